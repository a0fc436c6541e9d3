use std::path::PathBuf;

use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::status::attention::Tally;
use crate::ops::project::projects;
use crate::ops::{Project, status};
use crate::present::tone::Tone;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show this repository in every cockpit
    Add {
        /// [default: the one that you are in]
        folder: Option<PathBuf>,
    },
    /// List them, and who needs you in each
    Ls,
    /// Take one off the list. Its lanes and its files stay
    Remove {
        /// Its folder's name, or its path
        project: PathBuf,
    },
}

#[derive(Serialize)]
struct ProjectRow {
    name: String,
    path: PathBuf,
    #[serde(flatten)]
    tally: Option<Tally>,
    error: Option<String>,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let local = &session.local;
    match command {
        Command::Add { folder } => session.permit(&[]).and_then(|()| {
            projects::add(&Project::discover(
                local.clone(),
                &session.dir.join(folder.unwrap_or_default()),
            )?)
        })?,
        Command::Remove { project } => session
            .permit(&[])
            .and_then(|()| projects::remove(local, &session.dir, &project))?,
        Command::Ls => {}
    }
    let describe = |path: PathBuf| {
        let tally = projects::open(local, &path)
            .and_then(|project| Ok(Tally::of(&status::list_quickly(&project)?)));
        ProjectRow {
            name: path.file_name().unwrap_or_default().display().to_string(),
            path,
            tally: tally.clone().ok(),
            error: tally.err().map(|error| error.cause),
        }
    };
    let listed: Vec<_> = projects::list(local)?.into_iter().map(describe).collect();
    let row = |listed: &ProjectRow| {
        let needs: Vec<_> = listed
            .tally
            .iter()
            .flat_map(|tally| tally.phrases())
            .map(|phrase| phrase.text)
            .collect();
        [
            Tone::Strong.say(&listed.name),
            Tone::Faint.say(listed.path.to_string_lossy()),
            Tone::Doubt.say(listed.error.clone().unwrap_or(needs.join(" · "))),
        ]
    };
    session.console.result(
        &listed,
        &console::table(&listed.iter().map(row).collect::<Vec<_>>()),
    );
    if listed.is_empty() && !session.console.wants_json {
        session
            .console
            .note("None. A cockpit shows the repository that it is started in.");
    }
    Ok(())
}
