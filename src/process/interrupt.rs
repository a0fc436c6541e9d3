//! Turns signals into a flag, so that a job can record how it ended.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use super::Signal;
use crate::model::base::error::{Context, Error, Result};
use crate::model::evidence::receipt::Exit;

/// Tells a job that its answer is no longer wanted.
pub const CANCEL: Signal = Signal::USR1;

const INTERRUPTED: usize = 1;
const CANCELLED: usize = 2;

/// Says whether the work should stop. No signal raises one made by `default`.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicUsize>);

/// Makes a `CANCEL` wait until the new process calls `Interrupt::catch`. It would otherwise kill a
/// job that had only just started.
pub fn defer_cancel(command: &mut Command) {
    // SAFETY: `block_cancel` calls only async-signal-safe functions.
    unsafe {
        command.pre_exec(|| {
            block_cancel(libc::SIG_BLOCK);
            Ok(())
        });
    }
}

fn block_cancel(how: libc::c_int) {
    // SAFETY: the set is initialised before it is used.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, SIGUSR1);
        libc::pthread_sigmask(how, &signals, std::ptr::null_mut());
    }
}

impl Interrupt {
    /// From here on the signals only raise the flag. A second Ctrl-C still ends the process.
    pub fn catch() -> Result<Self> {
        let pressed = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register_conditional_default(SIGINT, pressed.clone())
            .and_then(|_| signal_hook::flag::register(SIGINT, pressed))
            .context("cannot catch signals")?;
        let flag = Self::default();
        for (signal, value) in [
            (SIGINT, INTERRUPTED),
            (SIGTERM, INTERRUPTED),
            (SIGHUP, INTERRUPTED),
            (SIGUSR1, CANCELLED),
        ] {
            signal_hook::flag::register_usize(signal, flag.0.clone(), value)
                .context("cannot catch signals")?;
        }
        block_cancel(libc::SIG_UNBLOCK);
        Ok(flag)
    }

    pub fn raise(&self) {
        self.0.store(INTERRUPTED, Ordering::Relaxed);
    }

    pub fn raised(&self) -> Option<Exit> {
        match self.0.load(Ordering::Relaxed) {
            INTERRUPTED => Some(Exit::Interrupted),
            CANCELLED => Some(Exit::Cancelled),
            _ => None,
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.raised() {
            Some(exit) => Err(Error::inconclusive(exit.to_string())),
            None => Ok(()),
        }
    }
}
