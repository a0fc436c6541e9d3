use serde::Serialize;

use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::CommitId;
use crate::ops::landing::land;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// Take back this lane's last landing [default: the last landing, with the rest of its batch]
    lane: Option<String>,
    /// Land the revert whatever the checks say, with this reason on the record
    #[arg(
        long,
        value_name = "REASON",
        value_parser = clap::builder::NonEmptyStringValueParser::new()
    )]
    anyway: Option<String>,
}

#[derive(Serialize)]
struct Undone<'a> {
    undone: &'a [String],
    base: &'a str,
    commit: &'a CommitId,
    reverted: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = args
        .lane
        .map(|name| project.find(Some(&name)))
        .transpose()?;
    let undoing = land::propose_undo(&project, lane.map(|lane| lane.id), args.anyway)?;
    session.confirm(&undoing.describe(), "Undo it?")?;
    let commit = land::undo(&project, &undoing, &mut session.reporter(false)?)?;
    let (undone, base) = (&undoing.names, &undoing.base);
    let words = format!(
        "Took back {}. {base} is at {}.",
        undone.join(", "),
        commit.short()
    );
    session.console.result(
        &Undone {
            undone,
            base,
            commit: &commit,
            reverted: undoing.revert.is_some(),
        },
        &Tone::Plain.lines(0, &words),
    );
    Ok(())
}
