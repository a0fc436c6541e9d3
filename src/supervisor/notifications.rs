//! Announces when the lane needs the operator, and reads the agent's state from its screen if there
//! is no better source.

use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::watch;

use super::context::PaneContext;
use crate::agents::signs::Signs;
use crate::model::agent::pane::{Source, State};
use crate::model::agent::tracker::{Observation, StateReport};
use crate::model::autopilot;
use crate::model::base::error::Result;
use crate::model::evidence::verdict;
use crate::ops::project::autopilot::conditions_of;
use crate::ops::project::{page, service};
use crate::process::logging::OrLog;
use crate::process::{self, env};
use crate::tmux::Server;

/// How long a state must last to be announced, since an agent may only be passing through it.
const SETTLE_DELAY: Duration = Duration::from_millis(150);
/// An agent that has drawn nothing for this long has loaded its conversation, if the sign of that
/// was missed.
const LOAD_TIMEOUT: Duration = Duration::from_secs(9);
const SCREEN_INTERVAL: Duration = Duration::from_millis(300);

fn server(context: &PaneContext) -> Result<(Server, String)> {
    let address = &context.recorder.pane().address;
    Ok((
        Server::new(context.recorder.project.local(), &address.tmux_socket)?,
        address.tmux_pane.clone(),
    ))
}

/// The reason for the hook, and the words for tmux's status line.
fn need(context: &PaneContext) -> Option<(&'static str, &'static str)> {
    let pane = context.recorder.pane();
    match pane.status.state {
        _ if pane.plain => None,
        _ if pane.approvals > 0 => Some(("approval", "waits for approval in the cockpit")),
        _ if pane.usage_limit.is_some() => Some(("error", "has reached a usage limit")),
        _ if pane.stalled_since.is_some() => Some(("stalled", "has stalled")),
        State::Waiting => Some(("waiting", "waits for you")),
        State::Error => Some(("error", "has an error")),
        State::Settled if context.turns.get() == 0 || pane.sending.is_some() => None,
        State::Settled | State::Exited if pane.question.is_some() => {
            Some(("waiting", "has a question"))
        }
        State::Settled | State::Exited if !pane.checking => Some(("done", "")),
        _ => None,
    }
}

/// Starts the service for an agent at a usage limit, and says whether the operator need not hear.
fn leave_to_the_autopilot(context: &PaneContext, reason: &str) -> bool {
    let project = &context.recorder.project;
    if context.recorder.pane().usage_limit.is_some() {
        service::start_if_needed(project).or_log("start the project's service");
    }
    reason == "done"
        && context.launch.attention.is_some()
        && (project.lane(context.launch.lane))
            .is_ok_and(|lane| autopilot::is_quiet(&lane, &conditions_of(project, &lane)))
}

pub async fn announce(context: Rc<PaneContext>) {
    let mut changed = context.recorder.changed.subscribe();
    let mut announced = None;
    let mut shown = "";
    while changed.changed().await.is_ok() {
        if (need(&context), context.turns.get()) == announced.unwrap_or_default() {
            continue;
        }
        tokio::time::sleep(SETTLE_DELAY).await;
        let now = (need(&context), context.turns.get());
        if announced.replace(now) == Some(now) {
            continue;
        }
        let (reason, words) = now.0.unwrap_or_default();
        if !reason.is_empty()
            && !leave_to_the_autopilot(&context, reason)
            && let Some(argv) = &context.launch.attention
        {
            let lane_variable = |name| context.launch.env.get(name).unwrap_or_default();
            let link = page::link_to(&context.recorder.project.layout, context.launch.lane);
            let env = context
                .launch
                .location
                .local
                .env
                .clone()
                .outside_lane()
                .with_all(&context.launch.port_variables)
                .with("SLUICE_PROJECT", lane_variable("SLUICE_PROJECT"))
                .with(env::LANE_NAME, lane_variable(env::LANE_NAME))
                .with(page::LINK_VARIABLE, link)
                .with("SLUICE_ATTENTION", reason);
            let mut hook = env.command_in(argv, context.launch.helpers_dir());
            process::detach(&mut hook)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            tokio::task::spawn_local(super::helpers::watch(
                context.clone(),
                "the attention hook".into(),
                hook,
            ));
        }
        if shown == words {
            continue;
        }
        shown = words;
        if let Ok((server, pane)) = server(&context) {
            Command::from(server.announce(&pane, words))
                .stdin(Stdio::null())
                .output()
                .await
                .or_log("update tmux's status line");
        }
    }
}

pub async fn capture(context: &PaneContext) -> Option<String> {
    let (server, pane) = server(context).ok()?;
    let mut command = Command::from(server.capture(&pane));
    let output = command.stdin(Stdio::null()).output().await.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub async fn read_screen(context: Rc<PaneContext>, mut shown: watch::Receiver<()>) {
    let program = &context.launch.program;
    let signs = Signs::new(program.manifest.screen.as_deref().unwrap_or_default());
    if signs.is_empty() {
        return;
    }
    // Some agents show their prompt first, and would take a message without the conversation before
    // it.
    let mut loading = match &program.manifest.resumed {
        Some(pattern) if program.begins.is_none() => verdict::pattern_of(pattern).ok(),
        _ => None,
    };
    loop {
        tokio::select! {
            Ok(()) = shown.changed() => tokio::time::sleep(SCREEN_INTERVAL).await,
            () = tokio::time::sleep(LOAD_TIMEOUT), if loading.is_some() => loading = None,
            else => return,
        }
        let wanted = || context.tracker.borrow().wants_screen();
        if !wanted() {
            continue;
        }
        if let Some(screen) = capture(&context).await
            && wanted()
        {
            loading.take_if(|pattern| pattern.is_match(&screen));
            let report = if loading.is_some() {
                StateReport::Starting
            } else {
                signs.read(screen.trim_end())
            };
            context.observe(Observation::Said(Source::Screen, report));
        }
    }
}
