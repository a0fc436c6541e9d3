use super::session::Session;
use crate::model::attention::Tally;
use crate::model::error::Result;
use crate::model::wording::Tone;
use crate::ops::inspect;

#[derive(clap::Args)]
pub struct Args {
    /// For a status bar: print nothing when there is nothing to say, or no project here
    #[arg(long)]
    line: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let tally = match session.project().and_then(|project| inspect::list_quickly(&project)) {
        Err(_) if args.line => Tally::default(),
        views => Tally::of(&views?),
    };
    let parts: Vec<_> = tally.phrases().into_iter().map(|phrase| phrase.text).collect();
    let words = if parts.is_empty() && !args.line { "No lane needs you.".into() } else { parts.join(" · ") };
    session.console.result(&tally, &Tone::Plain.lines(0, &words));
    Ok(())
}
