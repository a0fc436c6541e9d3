use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::status::attention::Tally;
use crate::ops::{Project, status};
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// For a status bar: print nothing when there is nothing to say, or no project here
    #[arg(long)]
    line: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    // A status bar runs this in every repository that its user visits, and should leave no journal
    // in them.
    let views = if args.line && !Project::exists(&session.dir) {
        Ok(Vec::new())
    } else {
        session
            .project()
            .and_then(|project| status::list_quickly(&project))
    };
    let tally = match views {
        Err(_) if args.line => Tally::default(),
        views => Tally::of(&views?),
    };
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
