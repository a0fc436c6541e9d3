//! Listens on the supervisor's socket, and makes it again if a cleaner of `/tmp` has removed it.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::watch;

use super::context::PaneContext;
use super::service;
use crate::ipc::{Incoming, Listener};
use crate::model::base::error::Result;
use crate::process::privacy;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// It looks at the socket only when the pane prints or is resized, so an idle lane costs nothing.
pub async fn serve(mut incoming: Incoming, context: Rc<PaneContext>, shown: watch::Receiver<()>) {
    let mut activity = shown.clone();
    // Old listeners are kept, because dropping one would remove the newer socket at the same path.
    let mut replacements = Vec::new();
    loop {
        let replaced = async {
            loop {
                activity.changed().await.ok()?;
                if !context.launch.socket.exists()
                    && let Ok(listening) = listen_again(&context)
                {
                    return Some(listening);
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            () = service::serve(incoming, context.clone(), shown.clone()) => return,
            replacement = replaced => match replacement {
                Some((next, listener)) => {
                    incoming = next;
                    replacements.push(listener);
                }
                None => return,
            },
        }
        // A message may have been queued while the socket was missing.
        context.wake();
    }
}

fn listen_again(context: &PaneContext) -> Result<(Incoming, Listener)> {
    context.recorder.project.local().run_dir()?;
    // With no such folder, the lane's `tmux` would fall back to the user's own server.
    privacy::make_trusted_dir(&context.launch.socket.with_extension("tmux"))?;
    let listener = Listener::bind(&context.launch.socket)?;
    Ok((listener.incoming()?, listener))
}
