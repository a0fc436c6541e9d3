use std::path::Path;

use serde::Serialize;

use super::session::Session;
use crate::model::error::Result;
use crate::model::wording::Tone;
use crate::ops::configure;

#[derive(clap::Args)]
pub struct Args {
    /// Write .sluice/config.toml, to be committed, rather than a file in the git dir
    #[arg(long)]
    shared: bool,
}

#[derive(Serialize)]
struct Written<'a> {
    path: &'a Path,
    checks: Vec<Check<'a>>,
    setup: Option<&'a [String]>,
}

#[derive(Serialize)]
struct Check<'a> {
    name: &'a str,
    argv: &'a [String],
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change()?;
    let detected = configure::detect(&project);
    let path = configure::init(&project, &detected, args.shared)?;
    let mut lines = Tone::Plain.lines(0, &format!("Wrote {}", path.display()));
    lines.extend(detected.settings().commands().iter().flat_map(|command| Tone::Strong.lines(2, command)));
    if detected.checks.is_empty() {
        lines
            .extend(Tone::Doubt.lines(0, "Found no test command that Sluice knows. Put yours in that file."));
    }
    let checks =
        detected.checks.iter().map(|check| Check { name: &check.name, argv: &check.definition.argv });
    session
        .console
        .result(&Written { path: &path, checks: checks.collect(), setup: detected.setup.as_deref() }, &lines);
    Ok(())
}
