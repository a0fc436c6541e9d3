use serde::Serialize;

use super::console;
use super::session::Session;
use crate::model::error::{Error, Result};
use crate::model::text;
use crate::model::wording::{Phrase, Tone};
use crate::ops::gc::{self, Holding};

#[derive(clap::Args)]
pub struct Args {
    /// The closed lanes to delete [default: those with nothing left to land]
    lanes: Vec<String>,
    /// Every closed lane, even with work that has not landed
    #[arg(long, conflicts_with = "lanes")]
    all: bool,
    /// Also the integration worktree, with its build caches
    #[arg(long)]
    integration: bool,
    /// Only show what takes room
    #[arg(long, short = 'n')]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    lanes: Vec<Entry<'a>>,
    integration_bytes: u64,
    free_bytes: Option<u64>,
    deleted: Vec<&'a str>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    bytes: u64,
    closed: bool,
    unlanded: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let named = args.lanes.iter().map(|name| project.find(Some(name))).collect::<Result<Vec<_>>>()?;
    if let Some(open) = named.iter().find(|lane| !lane.is_closed()) {
        return Err(
            Error::refused(format!("{} is not closed", open.name())).hint("only closed lanes are deleted")
        );
    }
    let survey = gc::survey(&project)?;
    let wanted = |holding: &&Holding| match named.as_slice() {
        [] => holding.is_spent() || (args.all && holding.lane.is_closed()),
        named => named.iter().any(|lane| lane.id == holding.lane.id),
    };
    let chosen: Vec<_> = survey.lanes.iter().filter(wanted).filter(|_| !args.dry_run).cloned().collect();
    let mut rows: Vec<_> = survey.lanes.iter().map(Holding::row).collect();
    let others = [(Some(survey.integration), "the integration worktree"), (survey.free, "free")];
    rows.extend(others.iter().filter_map(|(bytes, what)| {
        Some([
            Tone::Plain.say(format!("{:>9}", text::size((*bytes)?))),
            Phrase::default(),
            Tone::Faint.say(what),
        ])
    }));
    let mut lines = console::table(&rows);
    let with_integration = args.integration && !args.dry_run;
    if with_integration || !chosen.is_empty() {
        let also = with_integration
            .then(|| format!("The integration worktree goes too: {}.", text::size(survey.integration)));
        let what = [gc::describe(&chosen), Tone::Plain.lines(0, &also.unwrap_or_default())].concat();
        session.confirm(&what, "Delete these?")?;
        let mut audience = session.audience(false)?;
        chosen.iter().try_for_each(|holding| gc::remove(&project, holding, &mut audience))?;
        with_integration.then(|| gc::remove_integration(&project, &mut audience)).transpose()?;
        lines = Tone::Plain.lines(0, &format!("Deleted {}.", text::count(chosen.len(), "lane")));
    }
    let lanes = survey.lanes.iter().map(|Holding { lane, bytes, unlanded }| Entry {
        name: lane.name(),
        bytes: *bytes,
        closed: lane.is_closed(),
        unlanded: *unlanded,
    });
    let deleted = chosen.iter().map(|holding| holding.lane.name()).collect();
    session.console.result(
        &Report {
            lanes: lanes.collect(),
            integration_bytes: survey.integration,
            free_bytes: survey.free,
            deleted,
        },
        &lines,
    );
    Ok(())
}
