use std::collections::BTreeMap;
use std::sync::mpsc;

use serde::Serialize;

use crate::api::commands::ListLanes;
use crate::api::live::{LiveView, Subscription, Update};
use crate::api::{json, local};
use crate::cli::output::console::Console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::Phase;
use crate::model::status::view::LaneView;

#[derive(clap::Args)]
pub struct Args {
    /// Keep running, and print a line whenever a lane changes
    #[arg(long, short)]
    follow: bool,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event<'a> {
    Lane {
        lane: Box<json::Lane<'a>>,
    },
    /// Every open lane has been printed once.
    Ready,
    Removed {
        name: &'a str,
    },
    Error {
        error: &'a str,
        hint: Option<&'a str>,
    },
}

impl<'a> Event<'a> {
    fn lane(view: &'a LaneView) -> Self {
        Self::Lane {
            lane: Box::new(json::lane(view)),
        }
    }

    fn error(error: &'a Error) -> Self {
        Self::Error {
            error: &error.cause,
            hint: error.hint.as_deref(),
        }
    }
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    if args.follow {
        return follow(session);
    }
    let list = session.run(ListLanes { with_closed: false })?;
    let lanes = list.lanes.iter().map(Event::lane);
    let faults = list.faults.iter().map(Event::error);
    for event in lanes.chain(faults).chain([Event::Ready]) {
        session.console.json_line(&event);
    }
    Ok(())
}

fn follow(session: &Session) -> Result<()> {
    local::require_own_process(&session.caller)?;
    let (sender, updates) = mpsc::channel();
    let _subscription = Subscription::start(&session.caller, move |update| {
        // The receiver goes only as the command ends.
        let _ = sender.send(update);
    })?;
    let mut view = LiveView::default();
    let mut printer = Printer {
        console: session.console,
        printed: BTreeMap::new(),
        is_ready: false,
        has_reader: true,
    };
    let mut has_lanes = false;
    while printer.has_reader
        && let Ok(first) = updates.recv()
    {
        for update in std::iter::once(first).chain(updates.try_iter()) {
            has_lanes |= matches!(update, Update::Lanes(_));
            if let Update::Fault(fault) = &update {
                printer.print(&Event::error(fault));
            }
            view.apply(update);
        }
        if has_lanes {
            printer.print_changes(&view);
        }
    }
    Ok(())
}

struct Printer {
    console: Console,
    /// Each lane's name, and the JSON that was last printed for it.
    printed: BTreeMap<LaneId, (String, String)>,
    is_ready: bool,
    has_reader: bool,
}

/// An open lane is not printed before its code has been read, since it would seem to have none.
fn is_complete(view: &LaneView) -> bool {
    let lane = view.lane();
    view.review.is_some() || lane.phase != Phase::Open || lane.parent_lane().is_some()
}

impl Printer {
    fn print(&mut self, event: &Event) {
        self.has_reader &= self.console.json_line(event);
    }

    fn print_changes(&mut self, view: &LiveView) {
        let gone = self
            .printed
            .extract_if(.., |lane, _| !view.lanes.contains_key(lane));
        for (_, (name, _)) in gone.collect::<Vec<_>>() {
            self.print(&Event::Removed { name: &name });
        }
        for (id, lane) in view.lanes.iter().filter(|(_, lane)| is_complete(lane)) {
            let event = Event::lane(lane);
            let entry = (
                lane.lane().name().into(),
                serde_json::to_string(&event).unwrap_or_default(),
            );
            let was_already_closed = lane.lane().is_closed() && !self.printed.contains_key(id);
            if !was_already_closed && self.printed.get(id) != Some(&entry) {
                self.printed.insert(*id, entry);
                self.print(&event);
            }
        }
        if !self.is_ready && view.lanes.values().all(is_complete) {
            self.is_ready = true;
            self.print(&Event::Ready);
        }
    }
}
