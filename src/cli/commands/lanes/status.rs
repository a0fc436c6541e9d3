use crate::api::commands::CountLanes;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// For a status bar: print nothing when there is nothing to say, or no project here
    #[arg(long)]
    line: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let tally = session.run(CountLanes {
        for_status_bar: args.line,
    })?;
    let parts: Vec<_> = tally
        .phrases()
        .into_iter()
        .map(|phrase| phrase.text)
        .collect();
    let words = if parts.is_empty() && !args.line {
        "No lane needs you.".into()
    } else {
        parts.join(" · ")
    };
    session
        .console
        .result(&tally, &Tone::Plain.lines(0, &words));
    Ok(())
}
