//! The first thing that runs in a sandbox. It looks for what should be out of reach, and only then
//! starts the command.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::gateway::Handover;
use super::{Pin, SandboxSpec};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::receipt::Exit;
use crate::process;

/// The hidden command.
pub const COMMAND: &str = "__cell";
pub(super) const EXIT_FILE: &str = "/.sluice-exit";

#[derive(Serialize, Deserialize)]
pub(super) struct Boundary {
    /// The files, folders and namespaces that must be out of reach, each with its device and inode
    /// outside the sandbox.
    outside: Vec<(PathBuf, (u64, u64))>,
    read_only: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    notes_exit: bool,
    handover: Option<Handover>,
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .map(|found| (found.dev(), found.ino()))
}

impl Boundary {
    pub fn of(
        spec: &SandboxSpec,
        sockets: &[PathBuf],
        notes_exit: bool,
        handover: Option<Handover>,
    ) -> Self {
        let spaces = ["pid", "mnt"]
            .into_iter()
            .chain((spec.kind != Sandbox::Online).then_some("net"))
            .map(|space| Path::new("/proc/self/ns").join(space));
        let sockets = sockets
            .iter()
            .filter(|socket| !spec.lent.contains(socket) && !socket.starts_with(&spec.worktree))
            .take(500);
        let links = spec.pins.iter().filter_map(|pin| match pin {
            Pin::Submodule { folder, .. } => Some(folder.join(".git")),
            Pin::ReadOnly(_) => None,
        });
        let state = spec
            .agent
            .state
            .mounts
            .iter()
            .filter(|mount| mount.is_writable);
        let paths = spec
            .hidden
            .iter()
            .chain(sockets)
            .cloned()
            .chain([spec.worktree.join(".git"), "/dev/pts".into()])
            .chain(links)
            .chain(state.map(|mount| mount.at.clone()))
            .chain(spaces);
        Self {
            outside: paths
                .filter_map(|path| identity(&path).map(|identity| (path, identity)))
                .collect(),
            read_only: spec
                .lent
                .iter()
                .filter(|path| path.is_dir())
                .cloned()
                .collect(),
            writable: vec![spec.worktree.clone(), spec.repository.clone()],
            notes_exit,
            handover,
        }
    }

    fn breach(&self) -> Option<String> {
        let can_write = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let reached = self
            .outside
            .iter()
            .find(|(path, outside)| identity(path) == Some(*outside))
            .map(|(path, _)| (path, "is within reach"));
        let written = self
            .read_only
            .iter()
            .find(|path| can_write(path))
            .map(|path| (path, "can be written"));
        let unwritable = self
            .writable
            .iter()
            .find(|path| !can_write(path))
            .map(|path| (path, "cannot be written"));
        reached
            .or(written)
            .or(unwritable)
            .map(|(path, fault)| format!("the sandbox does not hold: {} {fault}", path.display()))
    }
}

/// Abstract sockets, such as an X server's, come with a shared network. Landlock closes them off
/// from Linux 6.12.
#[cfg(target_os = "linux")]
fn close_off_abstract_sockets() {
    const SCOPE_ABSTRACT_UNIX_SOCKET: u64 = 1;
    // The kernel's `landlock_ruleset_attr`: rights to files, rights to the network, and scopes.
    let rules = [0, 0, SCOPE_ABSTRACT_UNIX_SOCKET];
    // SAFETY: the kernel only reads `rules`, and the descriptor that it returns is ours to close.
    unsafe {
        let ruleset = libc::syscall(
            libc::SYS_landlock_create_ruleset,
            rules.as_ptr(),
            size_of_val(&rules),
            0,
        );
        if ruleset >= 0 {
            libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0);
            libc::close(ruleset as libc::c_int);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn close_off_abstract_sockets() {}

pub fn enter(boundary: &str, program: &std::ffi::OsStr, args: &[std::ffi::OsString]) -> Result<()> {
    let boundary: Boundary = serde_json::from_str(boundary).context("cannot read the boundary")?;
    if let Some(breach) = boundary.breach() {
        return Err(Error::refused(breach));
    }
    close_off_abstract_sockets();
    let mut command = Command::new(program);
    if let Some(handover) = &boundary.handover {
        handover.complete(&mut command)?;
    }
    let not_started = |error| format!("{}: {error}", program.display());
    if !boundary.notes_exit {
        return Err(Error::refused(not_started(command.args(args).exec()))
            .hint("if it is installed, name its folder in `sandbox.read`"));
    }
    let exit = command.args(args).status().map_or_else(
        |error| Exit::NotStarted(not_started(error)),
        process::exit_of,
    );
    fs::write(EXIT_FILE, serde_json::to_vec(&exit).unwrap_or_default())
        .context("cannot record how the command ended")
}
