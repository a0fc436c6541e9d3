//! Where Sluice's things are on this machine, worked out once from an environment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::env::{self, Env};
use super::privacy;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Digest;

/// A socket's path fails at 104 bytes on macOS. This leaves room for the longest name in the
/// folder.
const MAX_RUN_DIR_LENGTH: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
pub struct LocalEnv {
    /// The operator's environment.
    pub env: Env,
    /// This program, for starting supervisors and jobs. In an open project it is a copy that
    /// outlasts an upgrade.
    pub exe: PathBuf,
    pub tmux_socket: PathBuf,
}

impl LocalEnv {
    pub fn current() -> Result<Self> {
        Self::with_env(Env::current())
    }

    pub fn with_env(env: Env) -> Result<Self> {
        let exe = std::env::current_exe().context("cannot find Sluice's own program")?;
        let tmux_socket = env.path(env::TMUX_SOCKET).unwrap_or_else(|| {
            let asked = env
                .path("TMUX_TMPDIR")
                .and_then(|dir| dir.canonicalize().ok());
            asked
                .unwrap_or_else(|| "/tmp".into())
                .join(format!("tmux-{}/sluice", uid()))
        });
        Ok(Self {
            env: env.with(env::TMUX_SOCKET, &tmux_socket),
            exe,
            tmux_socket,
        })
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.env.path("HOME")
    }

    pub fn config_dir(&self) -> Option<PathBuf> {
        let asked = self
            .env
            .path("XDG_CONFIG_HOME")
            .filter(|dir| dir.is_absolute());
        Some(
            asked
                .or_else(|| Some(self.home()?.join(".config")))?
                .join("sluice"),
        )
    }

    /// Made if need be, and with no link in its path.
    pub fn cache_dir(&self) -> Result<PathBuf> {
        let asked = self
            .env
            .path("XDG_CACHE_HOME")
            .filter(|dir| dir.is_absolute());
        let no_folder =
            || Error::refused("there is no cache folder").hint("set HOME or XDG_CACHE_HOME");
        let dir = asked
            .or_else(|| Some(self.home()?.join(".cache")))
            .ok_or_else(no_folder)?
            .join("sluice");
        privacy::make_private_dir(&dir)?;
        dir.canonicalize()
            .context(format_args!("cannot use {}", dir.display()))
    }

    /// For what must outlast a restart and is no setting. It is made if need be.
    pub fn state_dir(&self) -> Result<PathBuf> {
        let asked = (self.env.path("XDG_STATE_HOME")).filter(|dir| dir.is_absolute());
        let no_folder = || Error::refused("there is no folder for Sluice's state").hint("set HOME");
        let dir = asked
            .or_else(|| Some(self.home()?.join(".local/state")))
            .ok_or_else(no_folder)?
            .join("sluice");
        privacy::make_private_dir(&dir)?;
        Ok(dir)
    }

    /// The private folder for sockets and machine-wide locks, beside tmux's socket if that leaves
    /// room.
    pub fn run_dir(&self) -> Result<PathBuf> {
        let mut dir = self.tmux_socket.with_extension("d");
        if dir.as_os_str().len() > MAX_RUN_DIR_LENGTH {
            let key = Digest::of(dir.as_os_str().as_encoded_bytes());
            dir = format!("/tmp/sluice-{}-{}", uid(), key.short()).into();
        }
        if let Some(parent) = self.tmux_socket.parent() {
            privacy::make_trusted_dir(parent)?;
        }
        privacy::make_trusted_dir(&dir)?;
        Ok(dir)
    }

    /// Points a stable link at the operator's present ssh agent, so that old panes follow a new
    /// login.
    pub fn refresh_ssh_link(&self) -> Option<PathBuf> {
        let link = self.run_dir().ok()?.join("ssh-agent");
        let agent = self.env.path("SSH_AUTH_SOCK")?;
        if agent != link && agent.exists() {
            let draft = link.with_extension(std::process::id().to_string());
            std::os::unix::fs::symlink(&agent, &draft)
                .and_then(|()| std::fs::rename(&draft, &link))
                .ok()?;
        }
        Some(link)
    }
}

pub fn uid() -> u32 {
    rustix::process::getuid().as_raw()
}
