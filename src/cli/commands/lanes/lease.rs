use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::lane::lease::Lease;
use crate::ops::lanes::leases;
use crate::ops::status;
use crate::present::tone::Tone;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// End the lease that this lane's agent holds
    #[arg(long, value_name = "LANE")]
    pub end: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = if args.end.is_some() {
        session.project_to_change()?
    } else {
        session.project()?
    };
    args.end
        .map(|name| leases::end(&project, project.find(Some(&name))?.id))
        .transpose()?;
    let (mut views, mut rows, now) = (Vec::new(), Vec::new(), process::now());
    for view in status::list_quickly(&project)? {
        let Ok(lease) = Lease::of(&view.lane_state, now) else {
            continue;
        };
        let can: Vec<_> = lease
            .can
            .iter()
            .map(|capability| capability.word())
            .collect();
        rows.push([
            Tone::Strong.say(view.lane().name()),
            Tone::Plain.say(lease.describe(now)),
            Tone::Faint.say(can.join(", ")),
        ]);
        views.push(view);
    }
    session
        .console
        .result(&json::lanes(&views), &console::table(&rows));
    if views.is_empty() && !session.console.wants_json {
        session.console.note("No agent holds a lease.");
    }
    Ok(())
}
