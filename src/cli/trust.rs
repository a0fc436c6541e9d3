use serde::Serialize;

use super::session::Session;
use crate::model::error::Result;
use crate::model::wording::Tone;
use crate::ops::Project;
use crate::ops::configure::{self, Config};

const QUESTION: &str = "Trust these commands?";

#[derive(Serialize)]
struct Trusted<'a> {
    trusted: &'a [String],
}

pub fn run(session: &Session) -> Result<()> {
    let project = session.project_to_change("trust commands")?;
    let config = Config::load(&project, None)?;
    let Some(untrusted) = &config.untrusted else {
        config.trusted()?;
        session
            .console
            .result(&Trusted { trusted: &[] }, &Tone::Plain.lines(0, "There is nothing new to trust."));
        return Ok(());
    };
    session.confirm(&untrusted.describe(), QUESTION)?;
    configure::trust(&project, untrusted)?;
    session.console.result(
        &Trusted { trusted: &untrusted.commands },
        &Tone::Plain.lines(0, "Trusted, until they change."),
    );
    Ok(())
}

/// Saves a person the detour through `sluice trust`. Another command's `--yes` is no answer to this.
pub fn offer(session: &Session, project: &Project) -> Result<()> {
    if let Some(untrusted) = session
        .can_ask()
        .then(|| Config::load(project, None))
        .transpose()?
        .and_then(|config| config.untrusted)
    {
        session.ask(&untrusted.describe(), QUESTION)?;
        configure::trust(project, &untrusted)?;
    }
    Ok(())
}
