use serde::Serialize;

use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::ops::Project;
use crate::ops::project::configure::{self, Config, Untrusted};
use crate::present::tone::Tone;

const QUESTION: &str = "Trust these commands?";

#[derive(Serialize)]
struct Trusted<'a> {
    trusted: &'a [String],
}

#[derive(clap::Args)]
pub struct Args {
    /// The config on this branch, rather than the one in your checkout
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let config = Config::load(&project, args.base.as_deref())?;
    let Some(untrusted) = &config.untrusted else {
        config.trusted()?;
        session.console.result(
            &Trusted { trusted: &[] },
            &Tone::Plain.lines(0, "There is nothing new to trust."),
        );
        return Ok(());
    };
    session.confirm(&untrusted.describe(), QUESTION)?;
    configure::trust(&project, untrusted)?;
    session.console.result(
        &Trusted {
            trusted: &untrusted.commands,
        },
        &Tone::Plain.lines(0, "Trusted, until they change."),
    );
    Ok(())
}

/// Saves a person the detour through `sluice trust`. Another command's `--yes` is no answer to
/// this.
pub fn offer(session: &Session, project: &Project, base: Option<&str>) -> Result<()> {
    if let Some(untrusted) = session
        .can_ask()
        .then(|| Config::load(project, base))
        .transpose()?
        .and_then(|config| config.untrusted)
    {
        session.ask(&untrusted.describe(), QUESTION)?;
        configure::trust(project, &untrusted)?;
    }
    Ok(())
}

/// For a file of the project's that was given by its name. `--yes` is no answer to this either.
pub fn require(session: &Session, project: &Project, untrusted: &Untrusted) -> Result<()> {
    let asked = session.ask(&untrusted.describe(), QUESTION);
    asked.map_err(|error| {
        error.hint(format!(
            "a file that is given by its path is trusted by that: {}",
            untrusted.file
        ))
    })?;
    configure::trust(project, untrusted)
}
