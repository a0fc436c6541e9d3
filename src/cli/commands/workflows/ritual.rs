use std::path::PathBuf;

use serde::Serialize;

use super::flow::{assignment, values};
use crate::cli::commands::setup::trust;
use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::config;
use crate::model::base::error::{Error, Result};
use crate::ops::project::catalog;
use crate::ops::project::configure::Config;
use crate::ops::workflows::ritual::{self, Prepared};
use crate::ops::{Project, status};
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
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let project = session.project()?;
    match command {
        Command::Ls => {
            let (offers, faults) = ritual::offers(&project)?;
            faults
                .iter()
                .for_each(|fault| session.console.aside(&console::explain(fault)));
            let listed: Vec<_> = offers
                .iter()
                .map(|offer| RitualRow {
                    name: &offer.found.name,
                    about: &offer.about,
                    params: offer
                        .params
                        .iter()
                        .map(|param| param.name.as_str())
                        .collect(),
                })
                .collect();
            let rows: Vec<_> = listed
                .iter()
                .map(|listed| [Tone::Strong.say(listed.name), Tone::Plain.say(listed.about)])
                .collect();
            session.console.result(&listed, &console::table(&rows));
        }
        Command::Save { name, shared } => {
            let path = session
                .permit(&[])
                .and_then(|()| ritual::save(&project, &name, shared))?;
            let lines = Tone::Plain.lines(0, &format!("Wrote {}", path.display()));
            session.console.result(&Saved { path }, &lines);
        }
        Command::Run {
            name,
            first,
            set,
            dry_run,
        } => {
            let prepared = prepare(session, &project, name, first, set)?;
            if dry_run {
                let lines = prepared.describe();
                session.console.result(
                    &lines.iter().map(Sentence::plain).collect::<Vec<_>>(),
                    &lines,
                );
            } else {
                launch(session, &project, &prepared)?;
            }
        }
    }
    Ok(())
}

/// A person is asked for the parameters that have no value.
fn prepare(
    session: &Session,
    project: &Project,
    name: Option<String>,
    first: Option<String>,
    set: Vec<(String, String)>,
) -> Result<Prepared> {
    let unnamed = || {
        Error::refused("name a ritual: the config has no default")
            .hint("`sluice ritual ls` lists them")
    };
    // The config's default is never a path, which would be trusted by being named.
    let found = match name {
        Some(name) => catalog::choose(&session.dir, &name, catalog::rituals(project))?,
        None => catalog::named(
            &Config::load(project, None)?
                .preferences()
                .ritual
                .clone()
                .ok_or_else(unnamed)?,
            catalog::rituals(project),
        )?,
    };
    let mut given = values(&found.source, first, set)?;
    for param in config::params(&found.source)
        .into_iter()
        .filter(|param| param.default.is_none() && session.can_ask())
    {
        if !given.contains_key(&param.name) {
            given.insert(
                param.name.clone(),
                session.answer(&format!("{} ({}):", param.about, param.name))?,
            );
        }
    }
    ritual::prepare(project, &found, &given)
}

fn launch(session: &Session, project: &Project, prepared: &Prepared) -> Result<()> {
    trust::offer(session, project, None)?;
    prepared
        .untrusted
        .as_ref()
        .map(|untrusted| trust::require(session, project, untrusted))
        .transpose()?;
    session.permit(&[&prepared
        .describe()
        .iter()
        .map(Sentence::plain)
        .collect::<Vec<_>>()
        .join("\n")])?;
    let mut reporter = session.reporter(false)?;
    let launched = ritual::launch(project, prepared, session.size(), &mut reporter);
    if let Some(error) = launched.account() {
        let lanes: Vec<_> = launched
            .lanes
            .iter()
            .filter(|(_, lane)| lane.parent_lane().is_none())
            .map(|(_, lane)| lane.name())
            .collect();
        return Err(match lanes.as_slice() {
            [] => error,
            _ if session.can_ask()
                && session
                    .ask(&console::explain(&error), "Close those again?")
                    .is_ok() =>
            {
                launched
                    .undo(&mut reporter)
                    .map(|()| Error::refused("the ritual was undone"))?
            }
            lanes => error.hint(format!("`sluice close {}` undoes that", lanes.join(" "))),
        });
    }
    let views = launched
        .lanes
        .iter()
        .filter(|_| session.console.wants_json)
        .map(|(place, lane)| status::view(&place.open()?, lane.id))
        .collect::<Result<Vec<_>>>()?;
    session.console.result(
        &json::lanes(&views),
        &launched
            .lanes
            .iter()
            .map(|(_, lane)| crate::cli::commands::lanes::new::opened(lane))
            .collect::<Vec<_>>(),
    );
    Ok(())
}
