//! Who sends a command, and from where.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::ids::LaneId;
use crate::ops::{self, ProjectLocation};
use crate::process::local::LocalEnv;
use crate::tmux::Size;

/// It is set by the front end that received the command, and never read from the sender's input.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    pub role: Role,
    pub local: LocalEnv,
    /// Relative paths start here.
    pub dir: PathBuf,
    /// Without one, the project is the repository that `dir` is in.
    pub project: Option<ProjectLocation>,
    /// The size that a new pane starts with.
    pub size: Size,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Operator {
        /// A person is there to answer a question that they did not expect.
        can_be_asked: bool,
    },
    /// A process in a lane's pane. It may read, and must send anything else to its supervisor.
    InPane { supervisor: PathBuf },
    /// A lane's agent, for which its supervisor runs the command.
    Agent {
        lane: LaneId,
        /// The git common dir of the agent's own project.
        common_dir: Option<PathBuf>,
        reach: Reach,
    },
    /// The operator's own agent, which works in no lane.
    OutsideAgent,
}

/// What the commands of a lane's agent can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Whatever the operator could, from the folder that the agent is in.
    Anywhere,
    /// The lanes of its project. A command that names none is about the agent's own.
    Project,
    /// Its own lane alone, and only with the commands that suit a sandbox.
    Sandbox,
}

impl Caller {
    /// Whoever started this process: the operator, unless the environment is that of a pane.
    pub fn of_process(local: LocalEnv, dir: PathBuf, size: Size, can_be_asked: bool) -> Self {
        let role = match ops::calling_agent(&local) {
            Some(supervisor) => Role::InPane { supervisor },
            None => Role::Operator { can_be_asked },
        };
        Self {
            role,
            local,
            dir,
            project: None,
            size,
        }
    }

    pub fn is_operator(&self) -> bool {
        matches!(self.role, Role::Operator { .. })
    }

    /// The lane whose agent this is.
    pub fn lane(&self) -> Option<LaneId> {
        match self.role {
            Role::Agent { lane, .. } => Some(lane),
            _ => None,
        }
    }

    pub fn is_confined(&self) -> bool {
        matches!(
            self.role,
            Role::Agent {
                reach: Reach::Sandbox,
                ..
            }
        )
    }
}
