//! The full-screen cockpit.
//!
//! Keys and events update a plain `State`, and a frame is a pure function of it. All that can wait
//! on git, tmux, the disk or the highlighter is in `feeds` and `requests`, off this thread.

mod actions;
mod alert;
mod dialogs;
mod draw;
mod event_loop;
mod feeds;
mod inbox;
mod keymap;
mod layout;
mod message;
mod panels;
mod projects;
mod quitting;
mod requests;
mod screen;
mod serving;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod widgets;

use tokio::sync::mpsc;

use self::alert::Alerts;
use self::event_loop::EventLoop;
use self::projects::Projects;
use self::quitting::QuitSignals;
use self::screen::Screen;
use self::serving::Serving;
pub use self::state::Guide;
use self::state::State;
use self::theme::Theme;
use crate::api::local::{self, OpenProject};
use crate::model::base::error::{Context, Result};
use crate::tmux::Server;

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
    let settings = config.preferences();
    let mut state = State::new(project.name.clone(), settings);
    state.preferences.guide = guide;
    state.faults.extend(config.faults.clone());

    let (to, mut messages) = mpsc::unbounded_channel();
    let (listing, project_lists) = mpsc::unbounded_channel();
    // The demo shows no project but its own.
    let _list = guide.is_none().then(|| {
        local::watch_projects(&caller, move |projects| {
            listing.send(projects).ok();
        })
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let serving = Serving::new(project.clone(), guide.is_none());
    let mut projects = Projects::new(to);
    let mut signals = runtime.block_on(async { QuitSignals::catch() })?;
    let served = runtime.block_on(async {
        projects.add(&mut state, project)?;
        for other in others {
            let fault = other
                .and_then(|other| projects.add(&mut state, other))
                .err();
            state.faults.extend(fault);
        }
        let screen = Screen::open()?;
        let palette = theme::query_terminal();
        let configured = settings.theme.unwrap_or_default();
        state.preferences.theme = Theme::new(configured, &local.env, palette.as_ref());
        state.size = screen.size()?;
        let is_inside_tmux = local.env.get("TMUX").is_some();
        let event_loop = EventLoop {
            state,
            screen,
            palette,
            alerts: Alerts::new(settings.notify.unwrap_or_default(), is_inside_tmux),
            projects: &mut projects,
            serving,
            local,
        };
        event_loop
            .run(&mut messages, project_lists, &mut signals)
            .await
    });
    runtime.block_on(quitting::wait_for(projects.finish(), &mut signals));
    quitting::report_outcomes(&mut messages);
    served
}
