use std::path::PathBuf;

use serde::Serialize;

use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::lane::Lane;
use crate::ops::Reporter;
use crate::ops::lanes::close;
use crate::present::tone::Tone;
use crate::process::interrupt::Interrupt;

#[derive(clap::Args)]
pub struct Args {
    /// The lanes. Inside a lane's worktree its name may be left out
    pub lanes: Vec<String>,
    /// Run neither `before_close` nor `after_close`
    #[arg(long)]
    pub no_hooks: bool,
}

#[derive(Serialize)]
struct Closed<'a> {
    name: &'a str,
    trash: PathBuf,
    dropped: Vec<String>,
    survivors: Vec<u32>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lanes = project.find_all(&args.lanes)?;
    lanes
        .iter()
        .try_for_each(|lane| close::refuse_unless_closable(&project, lane.id).map(drop))?;
    let names: Vec<_> = lanes.iter().map(Lane::name).collect();
    session.confirm(
        &Tone::Faint.lines(0, close::EXPLANATION),
        &format!("Close {}?", names.join(", ")),
    )?;
    // Given from the lane's own shell, the command hangs up its own terminal, and must still
    // finish.
    let mut reporter = Reporter {
        interrupt: Interrupt::default(),
        ..session.reporter(false)?
    };
    let (mut report, mut lines) = (Vec::new(), Vec::new());
    for lane in &lanes {
        let (closed, name) = (
            close::close(&project, lane.id, !args.no_hooks, &mut reporter)?,
            lane.name(),
        );
        closed
            .warning()
            .inspect(|warning| session.console.aside(&Tone::Doubt.lines(0, warning)));
        lines.extend(Tone::Plain.lines(
            0,
            &format!("Closed {name}. `sluice restore {name}` brings it back."),
        ));
        let survivors = closed.survivors.iter().map(|process| process.pid).collect();
        report.push(Closed {
            name,
            trash: closed.saved.trash,
            dropped: closed.saved.dropped,
            survivors,
        });
    }
    session.console.result(&report, &lines);
    Ok(())
}
