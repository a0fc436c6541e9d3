//! The screens at which the operator takes approvals. Each holds a lock and a socket of its own.
//! A request is put to all of them, and the first answer counts.

use std::time::Duration;

use futures_util::future::select_all;

use crate::ipc::{Link, Listener};
use crate::model::agent::approval::{Ask, Decision};
use crate::model::base::error::{Error, Result};
use crate::ops::Project;
use crate::process::lock::{self, Lock, Purpose};
use crate::store::Layout;

const MAX_SCREENS: usize = 16;
/// How often to look for a screen that has newly opened.
const RECONNECT_DELAY: Duration = Duration::from_millis(400);

pub struct Screen {
    pub listener: Listener,
    _lock: Lock,
}

impl Screen {
    pub fn register(project: &Project) -> Result<Self> {
        let layout = &project.layout;
        for number in 0..MAX_SCREENS {
            let Some(lock) = Lock::try_take(&layout.approvals_lock(number), Purpose::Other)? else {
                continue;
            };
            let name = format!("{}-{number}.asks", layout.key());
            let socket = project.local().run_dir()?.join(name);
            let listener = Listener::bind(&socket)?;
            listener.publish(&layout.approvals_link(number))?;
            return Ok(Self {
                listener,
                _lock: lock,
            });
        }
        Err(Error::refused(format!(
            "{MAX_SCREENS} screens are open on this project already"
        ))
        .hint("close one of them"))
    }
}

pub fn is_any_open(layout: &Layout) -> bool {
    (0..MAX_SCREENS).any(|number| lock::is_held(&layout.approvals_lock(number)))
}

/// Waits for the first answer, however long no screen is open. The connections to the other
/// screens then close, which takes the request off them.
pub async fn ask(layout: &Layout, ask: &Ask) -> Decision {
    let screens = (0..MAX_SCREENS).map(|number| {
        Box::pin(async move {
            loop {
                if let Some(decision) = ask_one(layout, number, ask).await {
                    return decision;
                }
                tokio::time::sleep(RECONNECT_DELAY).await;
            }
        })
    });
    select_all(screens).await.0
}

/// Only the process that holds the screen's lock is believed.
async fn ask_one(layout: &Layout, number: usize, ask: &Ask) -> Option<Decision> {
    let holder = lock::holder(&layout.approvals_lock(number))?;
    let socket = std::fs::read_link(layout.approvals_link(number)).ok()?;
    let mut screen = Link::to(&socket).await.ok()?;
    if screen.peer() != Some(holder.pid) {
        return None;
    }
    screen.send(ask).await.ok()?;
    let decision: Decision = screen.receive().await.ok()?;
    (decision.digest == ask.digest()).then_some(decision)
}
