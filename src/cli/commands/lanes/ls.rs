use crate::api::commands::ListLanes;
use crate::api::json;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::attention::Group;
use crate::model::base::error::Result;
use crate::model::base::ids::Timestamp;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// Also list closed lanes
    #[arg(long, short)]
    all: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let list = session.run(ListLanes {
        with_closed: args.all,
    })?;
    let now = process::now();
    let rows: Vec<_> = list.lanes.iter().map(|view| row(view, now)).collect();
    session
        .console
        .result(&json::lanes(&list.lanes), &console::table(&rows));
    if list.lanes.is_empty() && list.faults.is_empty() {
        session
            .console
            .remark("No lanes. `sluice new PROMPT` opens one.");
    }
    for fault in &list.faults {
        session.console.aside(&console::explain(fault));
    }
    Ok(())
}

fn row(view: &LaneView, now: Timestamp) -> [Phrase; 10] {
    let [mark, name, agent, state, age, evidence, size, pull, remark] = wording::row(view, now);
    let group = Tone::Faint.say(Group::of(view).word());
    [
        mark, name, group, agent, state, age, evidence, size, pull, remark,
    ]
}
