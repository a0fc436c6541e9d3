use std::path::PathBuf;

use serde::Serialize;

use crate::api::commands::{AddProject, ListProjects, ListedProject, RemoveProject};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::attention::Tally;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show this repository in every cockpit
    Add {
        /// [default: the one that you are in]
        folder: Option<PathBuf>,
    },
    /// List the projects, and which lanes need you in each
    Ls,
    /// Take a project off the list. Its lanes and its files stay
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
    match command {
        Command::Add { folder } => session.run(AddProject {
            folder: folder.unwrap_or_default(),
        })?,
        Command::Remove { project } => session.run(RemoveProject { project })?,
        Command::Ls => {}
    }
    let mut listed = Vec::new();
    let mut rows = Vec::new();
    for ListedProject { path, tally } in session.run(ListProjects)? {
        let name = path.file_name().unwrap_or_default().display().to_string();
        let state = match &tally {
            Ok(tally) => {
                let needs: Vec<_> = tally
                    .phrases()
                    .into_iter()
                    .map(|phrase| phrase.text)
                    .collect();
                needs.join(" · ")
            }
            Err(error) => error.cause.clone(),
        };
        rows.push([
            Tone::Strong.say(&name),
            Tone::Faint.say(path.to_string_lossy()),
            Tone::Doubt.say(state),
        ]);
        listed.push(ProjectRow {
            name,
            path,
            tally: tally.clone().ok(),
            error: tally.err().map(|error| error.cause),
        });
    }
    session.console.result(&listed, &console::table(&rows));
    if listed.is_empty() {
        session
            .console
            .remark("None. A cockpit shows the repository that it is started in.");
    }
    Ok(())
}
