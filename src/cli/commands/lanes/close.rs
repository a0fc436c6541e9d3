use crate::api::commands::Close;
use crate::api::{LaneRef, json};
use crate::cli::output::progress::OnSignal;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// The lanes. Inside a lane's worktree its name may be left out
    pub lanes: Vec<String>,
    /// Run neither `before_close` nor `after_close`
    #[arg(long)]
    pub no_hooks: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let close = Close {
        lanes: LaneRef::all(args.lanes),
        runs_hooks: !args.no_hooks,
    };
    // Given from the lane's own shell, the command hangs up its own terminal, and must still
    // finish.
    let closed = session.run_with(close, OnSignal::GoOn)?;
    let mut lines = Vec::new();
    for lane in &closed {
        if let Some(warning) = &lane.warning {
            session.console.aside(&Tone::Doubt.lines(0, warning));
        }
        let name = &lane.name;
        let words = format!("Closed {name}. `sluice restore {name}` brings it back.");
        lines.extend(Tone::Plain.lines(0, &words));
    }
    session.console.result(&json::closed(&closed), &lines);
    Ok(())
}
