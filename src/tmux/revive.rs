//! Gets back in touch with a server whose socket was removed, as cleaners of `/tmp` do.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::model::base::error::{Error, Result};
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;
use crate::process::marked::{self, Marked};
use crate::process::{self, Signal};

/// In the server's environment, the path of its socket. `tmux.conf` keeps it from the panes.
pub const SERVER_MARK: &str = "SLUICE_TMUX_SERVER";
pub const START_LOCK: &str = "server.lock";
const REVIVE_TIMEOUT: Duration = Duration::from_secs(15);

/// Has a running server make its socket again. A second server would hide the first one's lanes for
/// good.
pub fn socket(local: &LocalEnv, socket: &Path) -> Result<()> {
    let server = || {
        let marked = marked::find(&format!("{SERVER_MARK}={}", socket.display()));
        marked.into_iter().find(|found| found.name.contains("tmux"))
    };
    if !is_dead(socket) || server().is_none() {
        return Ok(());
    }
    // A server that is just starting has no socket yet, and the signal would end it.
    let _start_lock = Lock::take(&local.run_dir()?.join(START_LOCK))?;
    let Some(Marked { pid, .. }) = server().filter(|_| is_dead(socket)) else {
        return Ok(());
    };
    if let Some(folder) = socket.parent() {
        process::privacy::make_trusted_dir(folder)?;
    }
    process::signal(pid, Signal::USR1);
    let started = Instant::now();
    while is_dead(socket) && server().is_some() {
        if started.elapsed() > REVIVE_TIMEOUT {
            return Err(Error::inconclusive(format!(
                "Sluice's tmux server (process {pid}) has not replaced the socket that it lost"
            ))
            .hint("try again, since the lanes are still running"));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// The file proves nothing: it is there before the server listens, and after the server has ended.
fn is_dead(socket: &Path) -> bool {
    UnixStream::connect(socket).is_err_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::NotFound | ErrorKind::ConnectionRefused
        )
    })
}
