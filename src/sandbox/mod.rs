//! A sandbox made with bubblewrap. It starts empty, and holds only what is named here.

mod agent_state;
mod gateway;
mod inside;
mod locator;
mod mounts;
mod providers;
pub mod reach;
mod settings_file;
mod variables;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use self::agent_state::AgentState;
pub use self::agent_state::StateSource;
pub use self::gateway::Gateway;
use self::inside::Boundary;
pub use self::inside::{COMMAND, enter};
pub use self::locator::Locator;
pub use self::providers::ModelAccess;
use self::settings_file::LoginSharing;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::receipt::Exit;
use crate::process::env;
use crate::process::guarded::{self, Finished, Limits, Stream};
use crate::process::local::LocalEnv;

#[derive(Clone, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub kind: Sandbox,
    pub bubblewrap: PathBuf,
    /// Sluice itself, which probes the boundary from inside.
    pub exe: PathBuf,
    /// The home folder and its like, which are empty and go with the sandbox.
    pub scratch: Vec<PathBuf>,
    pub worktree: PathBuf,
    /// The file that stands in for the worktree's `.git`.
    pub link: PathBuf,
    /// Paths that stay hidden even if `read` or `write` includes them.
    pub hidden: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Paths inside hidden ones that Sluice itself makes readable.
    pub lent: Vec<PathBuf>,
    pub repository: PathBuf,
    pub pins: Vec<Pin>,
    /// The variables that go in besides the harmless ones.
    pub variables: Vec<String>,
    pub agent: AgentAccess,
}

/// A part of the worktree that the sandbox can neither move nor replace.
#[derive(Clone, Serialize, Deserialize)]
pub enum Pin {
    ReadOnly(PathBuf),
    /// `link` stands in for the folder's `.git`, and leads to `repository`.
    Submodule {
        folder: PathBuf,
        link: PathBuf,
        repository: PathBuf,
    },
}

/// What the agent gets, and its checks and set-up do not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AgentAccess {
    pub variables: Vec<String>,
    pub state: AgentState,
    pub gateway: Option<Gateway>,
}

pub fn bubblewrap(local: &LocalEnv) -> Result<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Err(Error::refused("the sandbox needs Linux").hint("open the lane without one"));
    }
    local
        .env
        .find_program("bwrap", Path::new("/"))
        .ok_or_else(|| {
            Error::refused("the sandbox needs bubblewrap, which is not installed")
                .hint("install it with your package manager")
        })
}

/// The version of bubblewrap. Fails if bubblewrap cannot make a sandbox here.
pub fn version(local: &LocalEnv) -> Result<String> {
    let program = bubblewrap(local)?;
    let ran = local
        .env
        .command(&program)
        .args([
            "--unshare-user",
            "--unshare-pid",
            "--ro-bind",
            "/",
            "/",
            "--proc",
            "/proc",
        ])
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

impl SandboxSpec {
    pub fn without_agent(&self) -> Self {
        Self {
            agent: AgentAccess::default(),
            ..self.clone()
        }
    }

    /// Keeps the agent's logins the same inside and out, until the result is dropped.
    pub fn share_logins(&self) -> Option<LoginSharing> {
        let logins = &self.agent.state.logins;
        (!logins.is_empty()).then(|| LoginSharing::start(logins.clone()))
    }

    /// `command`, with its whole environment set, as it runs inside. It never starts unless the
    /// boundary holds.
    pub fn wrap(&self, command: &Command) -> Result<Command> {
        self.wrap_with_exit_file(command, None)
    }

    fn wrap_with_exit_file(&self, command: &Command, exit_file: Option<&Path>) -> Result<Command> {
        let mut wrapped = Command::new(&self.bubblewrap);
        wrapped.current_dir("/").env_clear();
        let named = [self.variables.as_slice(), &self.agent.variables].concat();
        for (name, value) in command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)))
        {
            if variables::passes(&name.to_string_lossy(), &value.to_string_lossy(), &named) {
                wrapped.env(name, value);
            }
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
        if self.kind != Sandbox::Online {
            wrapped.arg("--unshare-net");
        }
        let sockets = reach::sockets();
        wrapped.args(mounts::arguments(self, &sockets, exit_file));
        wrapped
            .arg("--chdir")
            .arg(command.get_current_dir().unwrap_or(&self.worktree));
        let handover = match &self.agent.gateway {
            Some(gateway) => Some(
                gateway
                    .serve(&mut wrapped)
                    .context("cannot connect the sandbox to the model")?,
            ),
            None => None,
        };
        let boundary = Boundary::of(self, &sockets, exit_file.is_some(), handover);
        let boundary = serde_json::to_string(&boundary).context("cannot describe the sandbox")?;
        wrapped
            .arg("--")
            .arg(&self.exe)
            .args([COMMAND, &boundary])
            .arg(command.get_program())
            .args(command.get_args());
        Ok(wrapped)
    }

    /// Like `guarded::run`. bubblewrap's own exit code could be taken for the command's, so that
    /// comes by a file.
    pub fn run(
        &self,
        command: &Command,
        stdin: Option<&str>,
        limits: Limits,
        sink: &mut dyn FnMut(Stream, &[u8]),
    ) -> Finished {
        let prepare = || {
            let folder = self.link.parent().unwrap_or(&self.link);
            let exit_file = NamedTempFile::new_in(folder).context("cannot prepare the sandbox")?;
            Ok::<_, Error>((
                self.wrap_with_exit_file(command, Some(exit_file.path()))?,
                exit_file,
            ))
        };
        let (wrapped, exit_file) = match prepare() {
            Ok(prepared) => prepared,
            Err(error) => {
                return Finished {
                    exit: Exit::NotStarted(error.cause),
                    left_processes: false,
                };
            }
        };
        let mut first_output = Vec::new();
        let finished = guarded::run(wrapped, stdin, limits, &mut |stream, bytes| {
            first_output.extend(
                bytes
                    .iter()
                    .take(400_usize.saturating_sub(first_output.len())),
            );
            sink(stream, bytes);
        });
        let recorded = || serde_json::from_reader(std::io::Read::take(&exit_file, 4_096)).ok();
        let exit = match finished.exit {
            Exit::Code(_) => recorded().unwrap_or_else(|| {
                Exit::NotStarted(format!(
                    "the sandbox failed: {}",
                    String::from_utf8_lossy(&first_output).trim()
                ))
            }),
            exit => exit,
        };
        // Any process that the command left behind has ended with the namespace.
        Finished {
            exit,
            left_processes: false,
        }
    }
}
