//! Adds, lists and removes the machines that lanes can run on.

use crate::api::commands::Finding;
use crate::api::commands::prelude::*;
use crate::model::base::error::Kind;
use crate::ops::hosts::cache::Contact;
use crate::ops::hosts::calls::VERSION;
pub use crate::ops::hosts::manage::HostRow;
use crate::ops::hosts::manage::{self, ConfigFile};
use crate::ops::hosts::session::copied_program;
use crate::ops::setup::machines;
use crate::present::tone::Tone;

const OPERATOR_ONLY: Access = Access::Operator {
    cause: "an agent cannot add or remove a host",
    hint: "ask the operator",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct AddHost {
    pub name: String,
    pub destination: Option<String>,
    pub max_lanes: Option<u32>,
    /// Copy this program even if the host has one of the same release.
    pub copies: bool,
}

impl Action for AddHost {
    type Output = Finding;

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<Finding> {
        let local = &call.caller.local;
        let name = &self.name;
        let (file, host) =
            ConfigFile::with_host(local, name, self.destination.as_deref(), self.max_lanes)?;
        let problem = match machines::examine_host(local, &host) {
            Ok(_) if self.copies => None,
            Ok(finding) => return save(call, &file, name, finding),
            Err(error) if error.kind == Kind::Unsupported => Some(error.cause),
            Err(error) => return Err(error.into()),
        };
        if let Some(platform) = manage::other_platform(local, &host)? {
            let cause = format!("{name} is {platform}, where this program cannot run");
            let hint = format!("install Sluice {VERSION} there, and add the host again");
            return Err(Error::refused(cause).hint(hint).into());
        }
        if let Some(problem) = problem {
            let words = format!("{problem}. The copy goes to ~/{}.", copied_program());
            let title = format!("Copy this program to {name}");
            let confirmation = Confirmation::new(title, Tone::Plain.lines(0, &words), "copy");
            call.confirm(confirmation, &host.settings.destination)?;
        }
        manage::copy_program(local, &host, &call.reporter()?.interrupt)?;
        save(call, &file, name, machines::examine_host(local, &host)?)
    }
}

fn save(call: &Call, file: &ConfigFile, name: &str, finding: Finding) -> Handled<Finding> {
    file.save()?;
    // A link that is waiting to try again does so now.
    if let Some(project) = call
        .project_in_use()
        .filter(|it| it.layout.hosts().exists())
    {
        Contact::note(&project, name, None);
    }
    Ok(finding)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListHosts;

impl Action for ListHosts {
    type Output = Vec<HostRow>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<HostRow>> {
        Ok(manage::list(
            &call.caller.local,
            call.project_in_use().as_deref(),
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveHost {
    pub name: String,
}

impl Action for RemoveHost {
    type Output = ();

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = call.project_in_use();
        Ok(manage::remove(
            &call.caller.local,
            project.as_deref(),
            &self.name,
        )?)
    }
}
