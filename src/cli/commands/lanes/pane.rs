use super::show;
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Error, Result};
use crate::model::base::tiling::Tiling;
use crate::model::lane::Showing;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::lanes::{close, panes};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open a further pane in a lane's worktree and window. It is then addressed as LANE:NAME
    Add {
        lane: String,
        /// What its agent is to do
        prompt: Option<String>,
        /// The pane's name [default: its agent's]
        #[arg(long)]
        name: Option<String>,
        /// The agent. `shell` is a plain terminal [default: the role's]
        #[arg(long)]
        agent: Option<String>,
        /// Take the agent and model from this role of the config
        #[arg(long)]
        role: Option<String>,
        /// Deny the agent every tool that could change something
        #[arg(long)]
        read_only: bool,
        /// A terminal that runs this line with sh
        #[arg(long, conflicts_with_all = ["prompt", "agent", "role", "read_only"])]
        command: Option<String>,
        /// main, columns, rows or tiled
        #[arg(long, default_value = "main", value_parser = |word: &str| one_of(&Tiling::ALL, word))]
        layout: Tiling,
    },
    /// Take it out of its lane's window, the table and the wall. It goes on running
    Hide { pane: String },
    /// Put it first on the wall
    Pin { pane: String },
    /// Neither hide nor pin it
    Show { pane: String },
    /// End it. Its lane's files stay
    Close { pane: String },
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let project = session.project_to_change()?;
    let find = |name: &str| project.find(Some(name));
    let arrange = |name: &str, showing| {
        panes::arrange(&project, find(name)?.id, showing).and_then(|()| find(name))
    };
    let (pane, done) = match command {
        Command::Add {
            lane,
            prompt,
            name,
            agent,
            role,
            read_only,
            command,
            layout,
        } => {
            let (agents, upon) = (
                Vec::from_iter(agent.or(command.as_ref().map(|_| "shell".into()))),
                Upon::Pane(find(&lane)?.id, layout),
            );
            let request = NewLane {
                prompt: prompt.unwrap_or_default(),
                name,
                agents,
                role,
                read_only,
                command,
                upon,
                size: session.size(),
                ..NewLane::default()
            };
            (
                new_lane::open(&project, &request, &mut session.reporter(false)?)?
                    .pop()
                    .ok_or_else(|| Error::refused("no pane was opened"))?,
                "open",
            )
        }
        Command::Hide { pane } => (arrange(&pane, Showing::Hidden)?, "hidden"),
        Command::Pin { pane } => (arrange(&pane, Showing::Pinned)?, "pinned"),
        Command::Show { pane } => (arrange(&pane, Showing::Usual)?, "shown"),
        Command::Close { pane } => {
            let pane = Some(find(&pane)?)
                .filter(|pane| pane.parent_lane().is_some())
                .ok_or_else(|| {
                    Error::refused(format!("{pane} is a whole lane"))
                        .hint("`sluice close` closes it")
                })?;
            close::close(&project, pane.id, false, &mut session.reporter(false)?)?;
            (pane, "closed")
        }
    };
    show::briefly(
        session,
        &project,
        pane.id,
        &format!("{} is {done}", pane.name()),
    )
}
