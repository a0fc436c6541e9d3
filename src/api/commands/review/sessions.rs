//! Agents' sessions that Sluice did not start.

use std::path::PathBuf;

pub use crate::agents::coven::CovenSession;
use crate::api::commands::prelude::*;
use crate::model::base::ids::TaskId;
use crate::model::base::name::LaneName;
use crate::model::lane::Lane;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::project::secrets;
use crate::ops::review::sessions;
pub use crate::ops::review::sessions::SavedSession;
use crate::process::ssh::quote_all;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListSessions {
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Sessions {
    pub saved: Vec<SavedSession>,
    pub coven: Vec<CovenSession>,
    /// Why a running daemon's sessions are missing.
    pub coven_error: Option<String>,
}

impl Action for ListSessions {
    type Output = Sessions;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Sessions> {
        let project = call.project()?;
        let coven = sessions::in_coven(&project);
        Ok(Sessions {
            saved: sessions::saved(&project, self.limit)?,
            coven_error: coven.as_ref().err().map(|error| error.cause.clone()),
            coven: coven.unwrap_or_default(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LinkSession {
    pub file: PathBuf,
    /// Without one, the link is taken away.
    pub task: Option<TaskId>,
}

impl Action for LinkSession {
    type Output = SavedSession;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<SavedSession> {
        Ok(sessions::link(
            &*call.project()?,
            &call.path(self.file),
            self.task,
        )?)
    }
}

/// Opens a terminal in the checkout that is attached to a session of Coven's.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenCovenSession {
    pub id: String,
}

impl Action for OpenCovenSession {
    type Output = Vec<Lane>;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Vec<Lane>> {
        let project = call.project()?;
        let (_, session) = sessions::find_in_coven(&project, &self.id)?;
        let title = secrets::of_project(&project).mask(&session.title.unwrap_or_default());
        let request = NewLane {
            stem: Some(LaneName::from_prompt(&title, "coven")),
            agents: vec!["shell".into()],
            command: Some(quote_all(&["coven", "attach", &session.id])),
            upon: Upon::Checkout,
            size: call.caller.size,
            ..NewLane::default()
        };
        Ok(new_lane::open(&project, &request, &mut call.reporter()?)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MessageCovenSession {
    pub id: String,
    pub text: String,
}

impl Action for MessageCovenSession {
    type Output = CovenSession;

    fn access(&self) -> Access<'_> {
        Access::Change(&self.text)
    }

    fn run(self, call: &Call) -> Handled<CovenSession> {
        let project = call.project()?;
        let (daemon, session) = sessions::find_in_coven(&project, &self.id)?;
        daemon.send(&session, &secrets::of_project(&project).mask(&self.text))?;
        Ok(session)
    }
}
