//! The full-screen cockpit.
//!
//! Keys and events update a plain `State`, and a frame is a pure function of it. All that can wait
//! on git, tmux, the disk or the highlighter is in `feeds` and `requests`, off this thread.

mod actions;
mod alert;
mod board;
mod browse;
mod compare;
mod dialog;
mod feeds;
mod form;
mod graph;
mod inbox;
mod keys;
mod landing;
mod message;
mod projects;
mod quitting;
mod requests;
mod rituals;
mod screen;
mod state;
mod update;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use self::alert::Alerts;
use self::board::ProjectNo;
use self::dialog::Dialog;
use self::message::{Effect, Message};
use self::projects::Projects;
use self::quitting::QuitSignals;
use self::screen::Screen;
pub use self::state::Guide;
use self::state::State;
use crate::api::Command;
use crate::api::live::Update;
use crate::api::local::{self, OpenProject};
use crate::model::base::error::{Context, Result};
use crate::process::{self, editor};
use crate::tmux::Server;

/// Changes to lanes share frames that are this far apart. A key is always drawn at once.
const LIVE_FRAME_INTERVAL: Duration = Duration::from_millis(200);

/// A dialog has a border and margins, and is no wider than this with them.
const MAX_DIALOG_WIDTH: u16 = 104;
const DIALOG_MARGINS: u16 = 6;

/// It starts in `project`. `others` are the rest that it shows, or why one cannot be.
pub fn run(
    project: OpenProject,
    others: Vec<Result<OpenProject>>,
    guide: Option<Guide>,
) -> Result<()> {
    let caller = project.caller.clone();
    let local = &caller.local;
    Server::new(local, &local.tmux_socket)?;
    local.refresh_ssh_link();
    let config = project.config()?;
    let mut state = State::new(
        project.name.clone(),
        config.preferences(),
        local.env.get("NO_COLOR").is_none(),
        guide,
    );
    let alerts = Alerts::new(
        config.preferences().notify.unwrap_or_default(),
        local.env.get("TMUX").is_some(),
    );
    state.faults.extend(config.faults);

    let (to, mut inbox) = mpsc::unbounded_channel();
    let (adding, mut added) = mpsc::unbounded_channel();
    // The demo shows no project but its own.
    let _list = guide.is_none().then(|| {
        local::watch_projects(&caller, move |project| {
            adding.send(project).ok();
        })
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let mut shown = Projects::new(to);
    let mut signals = runtime.block_on(async { QuitSignals::catch() })?;
    let served = runtime.block_on(async {
        shown.add(&mut state, project)?;
        for other in others {
            let fault = other.and_then(|other| shown.add(&mut state, other)).err();
            state.faults.extend(fault);
        }
        serve(
            state,
            alerts,
            &mut inbox,
            &mut added,
            &mut shown,
            &mut signals,
        )
        .await
    });
    runtime.block_on(quitting::wait_for(shown.finish(), &mut signals));
    quitting::report_outcomes(&mut inbox);
    served
}

/// All that comes until the project's lanes do, so that neither the first frame nor the first key
/// finds none.
async fn until_lanes(
    inbox: &mut mpsc::UnboundedReceiver<(ProjectNo, Message)>,
    project: ProjectNo,
) -> VecDeque<(ProjectNo, Message)> {
    let mut early = VecDeque::new();
    let deadline = Instant::now() + Duration::from_secs(3);
    while let Ok(Some((from, message))) = tokio::time::timeout_at(deadline, inbox.recv()).await {
        let is_awaited = from == project
            && matches!(message, Message::Live(Update::Lanes(_) | Update::Fault(_)));
        early.push_back((from, message));
        if is_awaited {
            break;
        }
    }
    early
}

async fn serve(
    mut state: State,
    mut alerts: Alerts,
    inbox: &mut mpsc::UnboundedReceiver<(ProjectNo, Message)>,
    added: &mut mpsc::UnboundedReceiver<OpenProject>,
    shown: &mut Projects,
    signals: &mut QuitSignals,
) -> Result<()> {
    let mut screen = Screen::open()?;
    state.size = screen.size()?;
    let mut next = until_lanes(inbox, state.here.number).await;
    let mut last_change = Instant::now();
    let mut quiet: Option<(u64, Instant)> = None;
    let mut last_frame = Instant::now() - LIVE_FRAME_INTERVAL;
    loop {
        let mut can_wait = true;
        // All that has piled up is taken in before one frame is drawn.
        while let Some((from, message)) = next.pop_front().or_else(|| inbox.try_recv().ok()) {
            if matches!(message, Message::Live(Update::Lanes(_))) {
                last_change = Instant::now();
            }
            can_wait &= matches!(message, Message::Live(_));
            state.now = process::now();
            for effect in update::update(&mut state, from, message) {
                if matches!(effect, Effect::Quit) {
                    return Ok(());
                }
                if let Err(error) = carry_out(effect, &state, shown, &mut screen)? {
                    let size = state.size;
                    let error = Some(error);
                    next.push_back((from, Message::Returned { size, error }));
                }
            }
        }
        for (feeds, board) in shown.feeds.iter_mut().zip(state.boards()) {
            feeds.follow(&state, board, screen.is_ours());
        }
        let next_frame = last_frame + LIVE_FRAME_INTERVAL;
        let is_frame_owed = can_wait && Instant::now() < next_frame;
        if !is_frame_owed {
            screen.draw(&state)?;
            last_frame = Instant::now();
        }
        screen.emit(&alerts.terminal_output(&state, !screen.is_ours()));
        // Counted from now, when the card is on the screen.
        let awaited = state
            .inbox
            .awaited_quiet()
            .filter(|_| matches!(state.dialog, Some(Dialog::Inbox)));
        quiet = awaited.map(|(epoch, wait)| {
            quiet
                .filter(|(same, _)| *same == epoch)
                .unwrap_or((epoch, Instant::now() + wait))
        });
        let (epoch, deadline) = quiet.unwrap_or((0, last_change));
        // Ages are in seconds only for their first minute.
        let tick = Duration::from_secs(
            if last_change.elapsed().as_secs() <= 60 || matches!(state.dialog, Some(Dialog::Log(_)))
            {
                1
            } else {
                30
            },
        );
        let here = state.here.number;
        next.push_back(tokio::select! {
            biased;
            _ = signals.terminate.recv() => return Ok(()),
            _ = signals.hangup.recv() => return Ok(()),
            _ = signals.interrupt.recv() => return Ok(()),
            input = screen.next() => match input? {
                Some(message) => (here, message),
                None => return Ok(()),
            },
            () = tokio::time::sleep_until(deadline), if quiet.is_some() =>
                (here, Message::Quiet(epoch)),
            () = tokio::time::sleep_until(next_frame), if is_frame_owed => (here, Message::Tick),
            Some(message) = inbox.recv() => message,
            Some(project) = added.recv() => {
                (here, shown.add(&mut state, project).map_or_else(Message::Fault,
                    |()| Message::Tick))
            }
            () = tokio::time::sleep(tick) => (here, Message::Tick),
        });
    }
}

/// The outer error is the terminal's, and ends the cockpit. The inner one is for the operator.
fn carry_out(
    effect: Effect,
    state: &State,
    shown: &mut Projects,
    screen: &mut Screen,
) -> Result<Result<()>> {
    let here = &mut shown.requests[state.here.number.0];
    let mut guest = None;
    match effect {
        Effect::Send(request) => {
            let mut size = state.size;
            // Its confirmation draws the graph, and has to fit in a dialog.
            if matches!(request.command, Command::ResumeRun(_)) {
                size.columns = size
                    .columns
                    .min(MAX_DIALOG_WIDTH)
                    .saturating_sub(DIALOG_MARGINS);
            }
            here.send(*request, size);
        }
        Effect::SendTo(project, request) => shown.requests[project.0].send(*request, state.size),
        Effect::Attach(attachment) => guest = Some(attachment.command(&here.caller.local)),
        Effect::Edit(file) => guest = Some(editor::command(&here.caller.local.env, &file)),
        Effect::Decide(decision) => {
            for feeds in &shown.feeds {
                feeds.approvals.decide(decision.clone());
            }
        }
        Effect::Copy(text) => screen.copy(&text),
        Effect::Redraw => screen.clear()?,
        Effect::Quit => {}
    }
    match guest {
        Some(Ok(command)) => screen.hand_over(command).map(Ok),
        Some(Err(error)) => Ok(Err(error)),
        None => Ok(Ok(())),
    }
}
