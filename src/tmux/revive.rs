//! Gets back in touch with a server whose socket was removed, as cleaners of `/tmp` do.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::model::base::error::Result;
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;
use crate::process::{self, Signal, marked};

/// In the server's environment, the path of its socket. `tmux.conf` keeps it from the panes.
pub const SERVER_MARK: &str = "SLUICE_TMUX_SERVER";
pub const START_LOCK: &str = "server.lock";
const REVIVE_TIMEOUT: Duration = Duration::from_secs(3);

/// Has a running server make its socket again. A second server would hide the first one's lanes for
/// good.
pub fn socket(local: &LocalEnv, socket: &Path) -> Result<()> {
    let server = || {
        let marked = marked::find(&format!("{SERVER_MARK}={}", socket.display()));
        marked.into_iter().find(|found| found.name.contains("tmux"))
    };
    if socket.exists() || server().is_none() {
        return Ok(());
    }
    // A server that is just starting has no socket yet, and the signal would end it.
    let _start_lock = Lock::take(&local.run_dir()?.join(START_LOCK))?;
    let Some(server) = server() else {
        return Ok(());
    };
    if socket.exists() {
        return Ok(());
    }
    if let Some(folder) = socket.parent() {
        process::privacy::make_trusted_dir(folder)?;
    }
    process::signal(server.pid, Signal::USR1);
    let started = Instant::now();
    while !socket.exists() && process::exists(server.pid) && started.elapsed() < REVIVE_TIMEOUT {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
