//! A sandbox made with bubblewrap. It starts empty, and holds only what is named here.

mod inside;
mod mounts;
pub mod reach;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use self::inside::Boundary;
pub use self::inside::{COMMAND, enter};
use crate::model::error::{Context, Error, Result};
use crate::model::receipt::Exit;
use crate::model::sandbox::Sandbox;
use crate::process::env;
use crate::process::guarded::{self, Finished, Limits, Stream};
use crate::process::host::Host;

#[derive(Clone, Serialize, Deserialize)]
pub struct Cell {
    pub kind: Sandbox,
    pub bubblewrap: PathBuf,
    /// Sluice itself, which probes the boundary from inside.
    pub exe: PathBuf,
    pub home: Option<PathBuf>,
    pub worktree: PathBuf,
    /// The file that stands in for the worktree's `.git`.
    pub link: PathBuf,
    /// What no entry of `read` or `write` uncovers.
    pub hidden: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Sluice's own exceptions within what is hidden.
    pub lent: Vec<PathBuf>,
    pub repository: PathBuf,
}

pub fn bubblewrap(host: &Host) -> Result<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Err(Error::refused("the sandbox needs Linux").hint("open the lane without one"));
    }
    host.env.find_program("bwrap", Path::new("/")).ok_or_else(|| {
        Error::refused("the sandbox needs bubblewrap, which is not installed")
            .hint("install it with your package manager")
    })
}

/// Only if it can make a sandbox here.
pub fn version(host: &Host) -> Result<String> {
    let program = bubblewrap(host)?;
    let ran = host
        .env
        .command(&program)
        .args(["--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"])
        .arg(&program)
        .arg("--version")
        .output()
        .context("cannot run bubblewrap")?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if ran.status.success() {
        Ok(text(&ran.stdout))
    } else {
        Err(Error::refused(text(&ran.stderr))
            .hint("it needs unprivileged user namespaces, which this system may forbid"))
    }
}

impl Cell {
    /// `command`, with its whole environment set, as it runs inside. It never starts unless the boundary holds.
    pub fn wrap(&self, command: &Command) -> Command {
        self.wrap_noting(command, None)
    }

    fn wrap_noting(&self, command: &Command, note: Option<&Path>) -> Command {
        let mut wrapped = Command::new(&self.bubblewrap);
        wrapped
            .current_dir("/")
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        for name in [
            "SSH_AUTH_SOCK",
            "TMUX",
            "TMUX_PANE",
            "TMUX_TMPDIR",
            "TMPDIR",
            "XDG_RUNTIME_DIR",
            env::TMUX_SOCKET,
        ] {
            wrapped.env_remove(name);
        }
        wrapped.env(env::SANDBOXED, "1");
        wrapped.args([
            "--unshare-user",
            "--unshare-pid",
            "--unshare-ipc",
            "--unshare-uts",
            "--die-with-parent",
            "--cap-drop",
            "ALL",
        ]);
        wrapped.args((self.kind == Sandbox::Offline).then_some("--unshare-net"));
        let sockets = reach::sockets();
        wrapped.args(mounts::arguments(self, &sockets, note));
        wrapped.arg("--chdir").arg(command.get_current_dir().unwrap_or(&self.worktree));
        let boundary =
            serde_json::to_string(&Boundary::of(self, &sockets, note.is_some())).unwrap_or_default();
        wrapped
            .arg("--")
            .arg(&self.exe)
            .args([COMMAND, &boundary])
            .arg(command.get_program())
            .args(command.get_args());
        wrapped
    }

    /// Like `guarded::run`. bubblewrap's own exit code could be taken for the command's, so that comes by a file.
    pub fn run(
        &self,
        command: &Command,
        stdin: Option<&str>,
        limits: Limits,
        sink: &mut dyn FnMut(Stream, &[u8]),
    ) -> Finished {
        let note = match NamedTempFile::new_in(self.link.parent().unwrap_or(&self.link))
            .context("cannot prepare the sandbox")
        {
            Ok(note) => note,
            Err(error) => return Finished { exit: Exit::NotStarted(error.cause), left_processes: false },
        };
        let mut said = Vec::new();
        let finished = guarded::run(
            self.wrap_noting(command, Some(note.path())),
            stdin,
            limits,
            &mut |stream, bytes| {
                said.extend(bytes.iter().take(400_usize.saturating_sub(said.len())));
                sink(stream, bytes);
            },
        );
        let noted = || serde_json::from_reader(std::io::Read::take(&note, 4_096)).ok();
        let exit = match finished.exit {
            Exit::Code(_) => noted().unwrap_or_else(|| {
                Exit::NotStarted(format!("the sandbox failed: {}", String::from_utf8_lossy(&said).trim()))
            }),
            exit => exit,
        };
        // All that it left has ended with its namespace.
        Finished { exit, left_processes: false }
    }
}
