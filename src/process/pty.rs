//! Pseudo-terminals, and reading and writing terminals without blocking.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::OpenptFlags;
use rustix::termios::{self, LocalModes, OptionalActions, Termios, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// One end of a terminal.
pub struct Terminal(AsyncFd<OwnedFd>);

impl Terminal {
    fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        // SAFETY: the descriptor is owned, and nothing closes or replaces it while it is
        // registered.
        Ok(Self(unsafe { AsyncFd::register(fd) }?))
    }

    /// Our own terminal, switched to raw, and the modes that it had.
    pub fn own() -> io::Result<(Self, Termios)> {
        let fd = io::stdin().as_fd().try_clone_to_owned()?;
        Ok((Self::new(fd)?, go_raw()?))
    }

    /// A new pty, with `command` set up to lead a session on it.
    pub fn spawn_on(command: &mut Command, modes: &Termios, size: Winsize) -> io::Result<Self> {
        let master = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
        rustix::pty::grantpt(&master)?;
        rustix::pty::unlockpt(&master)?;
        let name = rustix::pty::ptsname(&master, Vec::new())?;
        let slave = rustix::fs::open(
            name,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        termios::tcsetattr(&slave, OptionalActions::Now, modes)?;
        termios::tcsetwinsize(&slave, size)?;
        command
            .stdin(slave.try_clone()?)
            .stdout(slave.try_clone()?)
            .stderr(slave);
        // SAFETY: `setsid` and `ioctl` are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdout())?)
            });
        }
        Self::new(master)
    }

    pub fn size(&self) -> io::Result<Winsize> {
        Ok(termios::tcgetwinsize(&self.0)?)
    }

    pub fn resize(&self, size: Winsize) -> io::Result<()> {
        Ok(termios::tcsetwinsize(&self.0, size)?)
    }

    /// The process group that has the terminal.
    pub fn foreground(&self) -> Option<u32> {
        termios::tcgetpgrp(&self.0)
            .ok()
            .map(|group| group.as_raw_nonzero().get().cast_unsigned())
    }

    /// Whether the program takes keys one by one, rather than whole lines.
    pub fn is_raw(&self) -> bool {
        termios::tcgetattr(&self.0)
            .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Zero once the other side is gone.
    pub async fn read(&self, buffer: &mut [u8]) -> usize {
        let read = |fd: &OwnedFd| {
            Ok(rustix::io::retry_on_intr(|| {
                rustix::io::read(fd, &mut *buffer)
            })?)
        };
        self.0.async_io(Interest::READABLE, read).await.unwrap_or(0)
    }

    /// What is there already, if anything.
    pub fn read_now(&self, buffer: &mut [u8]) -> usize {
        rustix::io::read(&self.0, buffer).unwrap_or(0)
    }

    /// Writes as much as fits, and says how much. Nothing is written if the future is dropped.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let mut ready = self.0.writable().await?;
            let closed = ready.ready().is_write_closed();
            match ready.try_io(|fd| Ok(rustix::io::retry_on_intr(|| rustix::io::write(fd, bytes))?))
            {
                Ok(written) => return written,
                Err(_) if closed => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(_) => {}
            }
        }
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes).await?..];
        }
        Ok(())
    }
}

/// Our own terminal's input. It stays a blocking one, since our output shares that setting.
pub struct Keyboard(AsyncFd<OwnedFd>);

impl Keyboard {
    pub fn open() -> io::Result<Self> {
        let fd = io::stdin().as_fd().try_clone_to_owned()?;
        // SAFETY: the descriptor is owned, and nothing closes or replaces it while it is
        // registered.
        Ok(Self(unsafe { AsyncFd::register(fd) }?))
    }

    /// Zero once the terminal is gone.
    pub async fn read(&self, buffer: &mut [u8]) -> usize {
        while let Ok(mut ready) = self.0.readable().await {
            match rustix::io::ioctl_fionread(&self.0) {
                Ok(0) if !ready.ready().is_read_closed() => ready.clear_ready(),
                Ok(1..) => {
                    let read =
                        rustix::io::retry_on_intr(|| rustix::io::read(&self.0, &mut *buffer));
                    return read.unwrap_or(0);
                }
                _ => break,
            }
        }
        0
    }
}

/// Drops keys that were typed for a program that has since given the terminal back.
pub fn discard_typed_ahead() {
    let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
}

/// Switches our own terminal to raw, and returns the modes that it had.
pub fn go_raw() -> io::Result<Termios> {
    let cooked = termios::tcgetattr(io::stdin())?;
    let mut raw = cooked.clone();
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    Ok(cooked)
}
