use std::path::PathBuf;

use serde::Serialize;

use super::flow::assignment;
use crate::api::commands::{
    ListRituals, PreviewRitual, ReadRitualParams, RitualRef, RitualRun, RunRitual, SaveRitual,
    ShowLane, Values,
};
use crate::api::{self, Caller, Silent, json};
use crate::cli::commands::lanes::new;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the rituals
    Ls,
    /// Open a ritual's lanes and panes
    Run {
        /// A name or a file [default: `ritual` in the config]
        name: Option<String>,
        /// The value of its first parameter
        first: Option<String>,
        /// A value for one of its parameters
        #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
        set: Vec<(String, String)>,
        /// Only show what it would open
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Record the open lanes and their panes as a ritual
    Save {
        name: String,
        /// In .sluice/rituals, to be committed, rather than beside your config
        #[arg(long)]
        shared: bool,
    },
}

#[derive(Serialize)]
struct RitualRow<'a> {
    name: &'a str,
    about: &'a str,
    params: Vec<&'a str>,
}

#[derive(Serialize)]
struct Saved {
    path: PathBuf,
    left_out: Vec<String>,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::Ls => list(session),
        Command::Save { name, shared } => {
            let saved = session.run(SaveRitual { name, shared })?;
            let mut lines = Tone::Plain.lines(0, &format!("Wrote {}", saved.path.display()));
            if !saved.left_out.is_empty() {
                let names = saved.left_out.join(", ");
                let words = format!("A ritual opens no lane on a host, so it leaves out {names}.");
                lines.extend(Tone::Doubt.lines(0, &words));
            }
            let (path, left_out) = (saved.path, saved.left_out);
            session.console.result(&Saved { path, left_out }, &lines);
            Ok(())
        }
        Command::Run {
            name,
            first,
            set,
            dry_run,
        } => {
            let ritual = name.map_or(RitualRef::Default, RitualRef::NameOrFile);
            let values = ask_for_values(session, &ritual, Values { first, named: set })?;
            if dry_run {
                let lines = session.run(PreviewRitual { ritual, values })?;
                let plain: Vec<_> = lines.iter().map(Sentence::plain).collect();
                session.console.result(&plain, &lines);
                return Ok(());
            }
            report(session, &session.run(RunRitual { ritual, values })?)
        }
    }
}

fn list(session: &Session) -> Result<()> {
    let list = session.run(ListRituals {
        with_workflows: false,
    })?;
    for fault in &list.faults {
        session.console.aside(&console::explain(fault));
    }
    let mut listed = Vec::new();
    let mut rows = Vec::new();
    for offer in &list.offers {
        rows.push([
            Tone::Strong.say(&offer.found.name),
            Tone::Plain.say(&offer.about),
        ]);
        listed.push(RitualRow {
            name: &offer.found.name,
            about: &offer.about,
            params: offer
                .params
                .iter()
                .map(|param| param.name.as_str())
                .collect(),
        });
    }
    session.console.result(&listed, &console::table(&rows));
    Ok(())
}

/// A person is asked for the parameters that have no value.
fn ask_for_values(session: &Session, ritual: &RitualRef, mut values: Values) -> Result<Values> {
    if session.can_ask() {
        let missing = session.run(ReadRitualParams {
            ritual: ritual.clone(),
            values: values.clone(),
        })?;
        for param in missing {
            let value = session.answer(&format!("{} ({}):", param.about, param.name))?;
            values.named.push((param.name, value));
        }
    }
    Ok(values)
}

fn report(session: &Session, run: &RitualRun) -> Result<()> {
    if let Some(failure) = &run.failure {
        return Err(offer_undo(session, run, failure.clone())?);
    }
    let mut views = Vec::new();
    if session.console.wants_json {
        for opened in &run.opened {
            let caller = Caller {
                dir: opened.common_dir.clone(),
                ..session.caller.clone()
            };
            let show = ShowLane {
                lane: opened.lane.id.into(),
            };
            views.push(api::run(&caller, show, Default::default(), &Silent, |_| Ok(()))?.view);
        }
    }
    let lines: Vec<_> = run
        .opened
        .iter()
        .map(|each| new::opened(&each.lane))
        .collect();
    session.console.result(&json::lanes(&views), &lines);
    Ok(())
}

/// Gives the error that the command ends with.
fn offer_undo(session: &Session, run: &RitualRun, failure: Error) -> Result<Error> {
    let lanes: Vec<_> = (run.opened.iter())
        .filter(|each| each.lane.parent_lane().is_none())
        .map(|each| each.lane.name())
        .collect();
    if lanes.is_empty() {
        return Ok(failure);
    }
    if session.can_ask()
        && session
            .ask(&console::explain(&failure), "Close those again?")
            .is_ok()
    {
        session.run(run.undo())?;
        return Ok(Error::refused("the ritual was undone"));
    }
    Ok(failure.hint(format!("`sluice close {}` undoes that", lanes.join(" "))))
}
