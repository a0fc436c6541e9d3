//! Continues a program that has suspended itself at Ctrl-Z, since its pane has no shell to type
//! `fg` in.
//!
//! The system does not stop a program that leads its session, so there is no stop to be told of. An
//! agent gives up raw mode, and waits for SIGCONT. The key itself is passed on, since some programs
//! undo with it.

use std::time::Duration;

use tokio::time::Instant;

use crate::process::pty::Terminal;
use crate::process::{self, Signal};

/// Ctrl-Z as it is sent plainly, by the kitty protocol and by xterm's `modifyOtherKeys`.
const CTRL_Z: [&[u8]; 4] = [b"\x1a", b"\x1b[122;5u", b"\x1b[122;5:1u", b"\x1b[27;5;122~"];
const FIRST_GAP: Duration = Duration::from_millis(100);
const LAST_GAP: Duration = Duration::from_secs(30);

/// Looks at the program after gaps that double, since a busy one may take long to act on the key.
#[derive(Default)]
pub struct Waker {
    pub next_look: Option<Instant>,
    gap: Duration,
    stage: Stage,
}

#[derive(Default, PartialEq)]
enum Stage {
    KeyPressed,
    Signalled,
    /// It has printed since it was signalled. Agents draw themselves anew at each signal, so that
    /// is enough.
    #[default]
    Answered,
}

impl Waker {
    /// A key for a program that has given up raw mode counts too, since the user may suspend it
    /// with another key.
    pub fn typed(&mut self, keys: &[u8], pty: &Terminal) {
        if CTRL_Z
            .iter()
            .any(|key| keys.windows(key.len()).any(|typed| typed == *key))
        {
            self.stage = Stage::KeyPressed;
            self.look_after(FIRST_GAP);
        } else if !pty.is_raw() && self.next_look.is_none() {
            // One look is enough.
            self.gap = LAST_GAP;
            self.next_look = Some(Instant::now() + FIRST_GAP);
        }
    }

    pub fn printed(&mut self) {
        if self.stage == Stage::Signalled {
            self.stage = Stage::Answered;
        }
    }

    /// A job that a shell has in the foreground is left to that shell.
    pub fn look(&mut self, pty: &Terminal, program: Option<u32>) {
        if let Some(group) = pty.foreground().filter(|group| Some(*group) == program)
            && (self.stage != Stage::Answered || !pty.is_raw())
        {
            process::signal_group(group, Signal::CONT);
            self.stage = Stage::Signalled;
        }
        self.look_after(self.gap * 2);
    }

    fn look_after(&mut self, gap: Duration) {
        self.gap = gap;
        self.next_look = (gap <= LAST_GAP).then(|| Instant::now() + gap);
    }
}
