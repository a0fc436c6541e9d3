//! Spawning, ptys, locks, and what differs between systems.

pub mod disk;
pub mod editor;
pub mod env;
pub mod guarded;
pub mod interrupt;
pub mod kept;
pub mod local;
pub mod lock;
pub mod logging;
pub mod marked;
pub mod port;
pub mod privacy;
pub mod pty;
pub mod ssh;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{SystemTime, UNIX_EPOCH};

pub use rustix::process::Signal;

use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Timestamp;
use crate::model::evidence::receipt::Exit;

pub fn now() -> Timestamp {
    let since_epoch = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    Timestamp(i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX))
}

pub fn exit_of(status: ExitStatus) -> Exit {
    status
        .code()
        .map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code)
}

/// Gives a command a session of its own: it has no terminal, and no Ctrl-C or hang-up reaches it.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

fn pid(id: u32) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(i32::try_from(id).ok().filter(|id| *id > 1)?)
}

/// Whether the process was there to be signalled.
pub fn signal(id: u32, signal: Signal) -> bool {
    pid(id).is_some_and(|pid| rustix::process::kill_process(pid, signal).is_ok())
}

pub fn signal_group(id: u32, signal: Signal) -> bool {
    pid(id).is_some_and(|pid| rustix::process::kill_process_group(pid, signal).is_ok())
}

pub fn exists(id: u32) -> bool {
    pid(id)
        .is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

pub fn make_dir(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).context(format_args!("cannot create {}", path.display()))
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_dir(folder)?;
    let write = || {
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&draft, content)?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    };
    write().context(format_args!("cannot write {}", path.display()))
}

/// Makes or replaces a symbolic link in one step.
pub fn replace_link(target: &Path, link: &Path) -> Result<()> {
    let draft = link.with_extension(format!("{}.draft", std::process::id()));
    std::os::unix::fs::symlink(target, &draft)
        .and_then(|()| std::fs::rename(&draft, link))
        .context(format_args!("cannot write {}", link.display()))
}

/// The allocator would keep a pool for each thread, and cannot hand most of those back.
pub fn share_memory_among_threads() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` has no preconditions.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// macOS allows 256 open files at first, and a cockpit has a few for each lane. Child processes
/// inherit the limit, so it goes no higher than Linux's usual one, which `select` can handle.
pub fn allow_enough_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 1_024;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < ENOUGH) {
        let current = Some(limit.maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH)));
        // If this fails, the first file that cannot be opened says why.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

/// Hands freed memory back to the system, for a process that mostly waits.
pub fn trim_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Opens a regular file for reading, unless links lead out of `top`. The check is made on the open
/// file, so a link cannot be swapped in after it.
pub fn open_beneath(top: &Path, path: &Path) -> std::io::Result<std::fs::File> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    let file = std::fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(top.join(path))?;
    let real = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
        .or_else(|_| top.join(path).canonicalize())?;
    if !real.starts_with(top.canonicalize()?) {
        return Err(std::io::Error::other("it is outside the worktree"));
    }
    if !file.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Whether the process is the one that a sandbox was made for, and not a child of that.
pub fn leads_a_sandbox(id: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    status
        .lines()
        .any(|line| line.starts_with("NSpid:") && line.ends_with("\t2"))
}
