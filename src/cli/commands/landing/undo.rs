use crate::api::commands::Undo;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// Take back this lane's last landing [default: the last landing, with the rest of its batch]
    lane: Option<String>,
    /// Land the revert even if checks fail, and record this reason
    #[arg(
        long,
        value_name = "REASON",
        value_parser = clap::builder::NonEmptyStringValueParser::new()
    )]
    anyway: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let undone = session.run(Undo {
        lane: args.lane.map(Into::into),
        anyway: args.anyway,
    })?;
    let lanes = undone.undone.join(", ");
    let words = format!(
        "Took back {lanes}. {} is at {}.",
        undone.base,
        undone.commit.short()
    );
    session
        .console
        .result(&undone, &Tone::Plain.lines(0, &words));
    Ok(())
}
