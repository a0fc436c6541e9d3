//! The process that answers on a host. It runs one call at a time, for one session from home.

use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::follow::Follow;
use super::forward::Forwarded;
use crate::api::live::screens::WatchScreens;
use crate::ipc::remote;
use crate::model::base::error::{Error, Result};
use crate::ops::autopilot::hosts::{Approve, ConfirmAction, PassOnFeedback};
use crate::ops::hosts::calls::{self, FromHost, Greeting, HostCall, HostSide, Json, ToHost};
use crate::ops::hosts::close::CloseOnHost;
use crate::ops::hosts::open::Open;
use crate::ops::hosts::records::ReadLanes;
use crate::ops::hosts::session::MAX_IDLE_TIME;
use crate::ops::hosts::update::{ReadCopy, UpdateCopy};
use crate::ops::landing::land::HandOver;
use crate::ops::setup::machines::ExamineHost;
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;

const TICK: Duration = Duration::from_secs(1);

struct Running {
    thread: JoinHandle<()>,
    only_reads: bool,
    inputs: mpsc::Sender<Json>,
    interrupt: Interrupt,
}

type Work = Box<dyn FnOnce(&mut HostSide) -> Result<Json> + Send>;

/// Gives whether the call only reads, and its work.
fn prepare<C: HostCall + Send + 'static>(arguments: &Json) -> Result<(bool, Work)> {
    let call: C = calls::decode(arguments)?;
    let only_reads = call.only_reads();
    Ok((
        only_reads,
        Box::new(|side| calls::encode(&call.run_on_host(side)?)),
    ))
}

fn find(name: &str, arguments: &Json) -> Result<(bool, Work)> {
    match name {
        Forwarded::NAME => prepare::<Forwarded>(arguments),
        ReadCopy::NAME => prepare::<ReadCopy>(arguments),
        UpdateCopy::NAME => prepare::<UpdateCopy>(arguments),
        ReadLanes::NAME => prepare::<ReadLanes>(arguments),
        Open::NAME => prepare::<Open>(arguments),
        CloseOnHost::NAME => prepare::<CloseOnHost>(arguments),
        HandOver::NAME => prepare::<HandOver>(arguments),
        Approve::NAME => prepare::<Approve>(arguments),
        ConfirmAction::NAME => prepare::<ConfirmAction>(arguments),
        PassOnFeedback::NAME => prepare::<PassOnFeedback>(arguments),
        Follow::NAME => prepare::<Follow>(arguments),
        WatchScreens::NAME => prepare::<WatchScreens>(arguments),
        ExamineHost::NAME => prepare::<ExamineHost>(arguments),
        _ => Err(
            Error::refused(format!("the host's Sluice has no call `{name}`"))
                .hint("`sluice host add NAME --copy` gives the host this program"),
        ),
    }
}

pub fn serve(link_timeout: &str) -> Result<()> {
    let local = LocalEnv::current()?;
    if crate::ops::calling_agent(&local).is_some() {
        return Err(Error::refused("an agent cannot answer for a host"));
    }
    let timeout = Duration::from_secs(link_timeout.parse().unwrap_or(30));
    let (outgoing, incoming) =
        remote::open(std::io::stdin(), std::io::stdout(), String::new(), timeout);
    let greeting = Greeting {
        version: calls::VERSION.into(),
        tmux: local.env.find_program("tmux", "/".as_ref()),
    };
    outgoing.send(&greeting, None)?;
    let mut running: Option<Running> = None;
    let mut used = Instant::now();
    while let Ok(received) = incoming.receive(TICK) {
        if running
            .as_ref()
            .is_some_and(|call| !call.thread.is_finished())
        {
            used = Instant::now();
        }
        match (received, &running) {
            // Home may take minutes to pack a project for its next call.
            (None, Some(call)) if call.only_reads && used.elapsed() > MAX_IDLE_TIME * 30 => break,
            (Some((ToHost::Input(input), _)), Some(call)) => drop(call.inputs.send(input)),
            (Some((ToHost::Cancel, _)), Some(call)) => call.interrupt.raise(),
            (
                Some((
                    ToHost::Call {
                        name,
                        arguments,
                        folder,
                    },
                    pack,
                )),
                _,
            ) => {
                let (only_reads, work) = find(&name, &arguments)
                    .unwrap_or_else(|error| (true, Box::new(|_| Err(error))));
                let (inputs, received) = mpsc::channel();
                let interrupt = Interrupt::default();
                let mut side = HostSide {
                    local: local.clone(),
                    folder,
                    outgoing: outgoing.clone(),
                    inputs: received,
                    interrupt: interrupt.clone(),
                    pack,
                };
                let thread = std::thread::spawn(move || {
                    let reply = FromHost::Reply(work(&mut side));
                    side.outgoing.send(&reply, side.pack.take()).ok();
                });
                used = Instant::now();
                running = Some(Running {
                    thread,
                    only_reads,
                    inputs,
                    interrupt,
                });
            }
            _ => {}
        }
    }
    // A command that changes something is finished, link or no link.
    if let Some(call) = running.filter(|call| !call.only_reads) {
        call.thread.join().ok();
    }
    Ok(())
}
