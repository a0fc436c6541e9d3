use super::session::Session;
use super::{console, json};
use crate::model::error::Result;
use crate::model::lease::Lease;
use crate::model::wording::Tone;
use crate::ops::{inspect, lead};
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// End the lease that this lane's agent holds
    #[arg(long, value_name = "LANE")]
    pub end: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = if args.end.is_some() { session.project_to_change()? } else { session.project()? };
    args.end.map(|name| lead::end(&project, project.find(Some(&name))?.id)).transpose()?;
    let (mut views, mut rows, now) = (Vec::new(), Vec::new(), process::now());
    for view in inspect::list_quickly(&project)? {
        let Ok(lease) = Lease::of(&view.standing, now) else { continue };
        let can: Vec<_> = lease.can.iter().map(|capability| capability.word()).collect();
        rows.push([
            Tone::Strong.say(view.lane().name()),
            Tone::Plain.say(lease.describe(now)),
            Tone::Faint.say(can.join(", ")),
        ]);
        views.push(view);
    }
    session.console.result(&json::lanes(&views), &console::table(&rows));
    if views.is_empty() && !session.console.wants_json {
        session.console.note("No agent holds a lease.");
    }
    Ok(())
}
