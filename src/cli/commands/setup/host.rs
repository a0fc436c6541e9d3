use super::doctor;
use crate::api::commands::{AddHost, HostRow, ListHosts, RemoveHost};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::{Phrase, Tone};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a machine that ssh can reach, and say what it lacks
    Add {
        name: String,
        /// What you would give to ssh [default: NAME]
        destination: Option<String>,
        /// How many open lanes it takes in each project [default: 8]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=1_000))]
        max_lanes: Option<u32>,
        /// Copy this program there, even if it has one
        #[arg(long)]
        copy: bool,
    },
    /// List the hosts, and their lanes in this project
    Ls,
    /// Take a host out of your config. Its files stay
    Remove { name: String },
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let console = &session.console;
    match command {
        Command::Add {
            name,
            destination,
            max_lanes,
            copy,
        } => {
            let finding = session.run(AddHost {
                name: name.clone(),
                destination,
                max_lanes,
                copies: copy,
            })?;
            console.result(&finding, &doctor::table(std::slice::from_ref(&finding)));
            console.remark(&format!(
                "`sluice new --host {name} PROMPT` opens a lane there."
            ));
        }
        Command::Remove { name } => {
            session.run(RemoveHost { name: name.clone() })?;
            let words = format!("Removed {name}. Its folder `sluice-projects` is as it was.");
            console.result(&session.run(ListHosts)?, &Tone::Plain.lines(0, &words));
        }
        Command::Ls => {
            let hosts = session.run(ListHosts)?;
            console.result(
                &hosts,
                &console::table(&Vec::from_iter(hosts.iter().map(row))),
            );
            if hosts.is_empty() {
                console.remark("No hosts. `sluice host add NAME` adds one.");
            }
        }
    }
    Ok(())
}

fn row(host: &HostRow) -> [Phrase; 4] {
    let state = match &host.error {
        Some(error) => Tone::Doubt.say(error),
        None if host.connected => Tone::Good.say("connected"),
        None => Tone::Faint.say("not connected"),
    };
    [
        Tone::Strong.say(&host.name),
        Tone::Faint.say(&host.ssh),
        Tone::Plain.say(format!("{} of {} lanes", host.lanes, host.max_lanes)),
        state,
    ]
}
