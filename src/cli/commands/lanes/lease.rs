use crate::api::commands::{EndLease, ListLeases};
use crate::api::json;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// End the lease that this lane's agent holds
    #[arg(long, value_name = "LANE")]
    pub end: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    if let Some(name) = args.end {
        session.run(EndLease {
            holder: name.into(),
        })?;
    }
    let holders = session.run(ListLeases)?;
    let mut rows = Vec::new();
    for (view, lease) in &holders {
        let capabilities: Vec<_> = lease
            .can
            .iter()
            .map(|capability| capability.word())
            .collect();
        rows.push([
            Tone::Strong.say(view.lane().name()),
            Tone::Plain.say(lease.describe(process::now())),
            Tone::Faint.say(capabilities.join(", ")),
        ]);
    }
    let lanes: Vec<_> = holders.iter().map(|(view, _)| json::lane(view)).collect();
    session.console.result(&lanes, &console::table(&rows));
    if holders.is_empty() {
        session.console.remark("No agent holds a lease.");
    }
    Ok(())
}
