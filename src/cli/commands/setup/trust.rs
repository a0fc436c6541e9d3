use serde::Serialize;

use crate::api::commands::Trust;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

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
    let trusted = session.run(Trust { base: args.base })?;
    let words = if trusted.is_empty() {
        "There is nothing new to trust."
    } else {
        "Trusted, until they change."
    };
    session
        .console
        .result(&Trusted { trusted: &trusted }, &Tone::Plain.lines(0, words));
    Ok(())
}
