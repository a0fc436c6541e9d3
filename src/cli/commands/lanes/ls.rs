use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::ops::setup::rebuild;
use crate::ops::status;
use crate::present::wording;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// Closed lanes too
    #[arg(long, short)]
    all: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let (views, unreadable) = status::list(&project, args.all)?;
    let rows: Vec<_> = views
        .iter()
        .map(|view| wording::row(view, process::now()))
        .collect();
    session
        .console
        .result(&json::lanes(&views), &console::table(&rows));
    if views.is_empty() && unreadable.is_empty() && !session.console.wants_json {
        match rebuild::lacking(&project) {
            Some(error) => session.console.aside(&console::explain(&error)),
            None => session
                .console
                .note("No lanes. `sluice new PROMPT` opens one."),
        }
    }
    for damage in unreadable {
        session.console.aside(&console::explain(&damage.into()));
    }
    Ok(())
}
