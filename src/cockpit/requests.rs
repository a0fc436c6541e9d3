//! Dispatches the cockpit's requests away from its thread, and reports what came of each.

use std::thread::JoinHandle;

use tokio::sync::watch;

use super::message::{EventSender, Exchange, Message};
use crate::api::detached::Detached;
use crate::api::{self, Caller, Command, Listener, Progress, Request, RequestId};
use crate::model::base::error::Result;
use crate::process::interrupt::Interrupt;
use crate::tmux::Size;

pub struct Requests {
    pub caller: Caller,
    sender: EventSender,
    running: Vec<Running>,
}

/// A request that is running on a thread of this process.
pub struct Running {
    thread: JoinHandle<()>,
    listener: CockpitListener,
}

#[derive(Clone)]
struct CockpitListener {
    id: RequestId,
    sender: EventSender,
    interrupt: Interrupt,
    /// The step that the request has reached, such as a hook.
    step: watch::Sender<Option<String>>,
}

impl Listener for CockpitListener {
    fn hear(&self, progress: Progress) {
        match progress {
            Progress::Started => self.sender.send(Message::Started(self.id)),
            Progress::Step(words) => {
                self.sender.send(Message::Step(self.id, words.clone()));
                self.step.send_replace(Some(words));
            }
            Progress::Output(_) | Progress::Assumed(_) | Progress::Trials { .. } => {}
        }
    }

    fn interrupt(&self) -> Result<Interrupt> {
        Ok(self.interrupt.clone())
    }
}

impl Running {
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn interrupt(&self) {
        self.listener.interrupt.raise();
    }

    /// Gives each step only once.
    pub fn take_step(&self) -> Option<String> {
        self.listener.step.send_replace(None)
    }
}

/// These can take minutes, so they go on in a process of their own if the cockpit quits.
fn outlives_the_cockpit(command: &Command) -> bool {
    matches!(
        command,
        Command::RunChecks(_)
            | Command::CheckBase(_)
            | Command::Land(_)
            | Command::ReviewLane(_)
            | Command::Undo(_)
            | Command::PlanGoal(_)
    )
}

impl Requests {
    pub fn new(caller: Caller, sender: EventSender) -> Self {
        Self {
            caller,
            sender,
            running: Vec::new(),
        }
    }

    pub fn send(&mut self, request: Request, size: Size) {
        let caller = Caller {
            size,
            ..self.caller.clone()
        };
        let listener = CockpitListener {
            id: request.id,
            sender: self.sender.clone(),
            interrupt: Interrupt::default(),
            step: watch::Sender::new(None),
        };
        let own = listener.clone();
        let thread = std::thread::spawn(move || {
            if outlives_the_cockpit(&request.command) {
                return detach(&caller, request, own);
            }
            let result = api::dispatch(&caller, &request, &own).map(|reply| reply.body);
            own.sender
                .send(Message::Replied(Box::new(Exchange { request, result })));
        });
        self.running.retain(|running| !running.is_finished());
        self.running.push(Running { thread, listener });
    }

    /// What quitting has to wait for.
    pub fn into_running(self) -> Vec<Running> {
        self.running
    }
}

/// Returns once the process has the request. Quitting does not wait for the thread that is left.
fn detach(caller: &Caller, request: Request, listener: CockpitListener) {
    let started = Detached::start(caller, &request);
    std::thread::spawn(move || {
        let reply = started.and_then(|process| process.wait(&listener));
        let result = reply.map(|reply| reply.body);
        listener
            .sender
            .send(Message::Replied(Box::new(Exchange { request, result })));
    });
}
