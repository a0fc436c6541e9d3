//! Prints a running command's progress on stderr.

use std::cell::OnceCell;

use indicatif::{ProgressBar, ProgressStyle};

use super::console::Console;
use crate::api::{Listener, Progress};
use crate::model::base::error::Result;
use crate::process::interrupt::Interrupt;

/// What Ctrl-C or a hang-up does once a command's work has begun.
#[derive(Clone, Copy)]
pub enum OnSignal {
    /// The work stops in good order.
    Stop,
    GoOn,
    /// The process ends. This is for a step that a question follows.
    Exit,
}

pub struct ProgressPrinter {
    console: Console,
    on_signal: OnSignal,
    trials: OnceCell<ProgressBar>,
}

impl ProgressPrinter {
    pub fn new(console: Console, on_signal: OnSignal) -> Self {
        Self {
            console,
            on_signal,
            trials: OnceCell::new(),
        }
    }

    fn show_trials(&self, done: usize, total: usize, last: Option<String>) {
        let bar = self.trials.get_or_init(|| {
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} trials, {eta} left");
            ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()))
        });
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        match last {
            Some(words) => bar.suspend(|| self.console.note(&format!("{done}/{total} {words}"))),
            None => bar.reset_eta(),
        }
    }
}

impl Listener for ProgressPrinter {
    fn hear(&self, progress: Progress) {
        match progress {
            Progress::Started => {}
            Progress::Step(words) | Progress::Output(words) => self.console.note(&words),
            Progress::Assumed(lines) => self.console.aside(&lines),
            Progress::Trials { done, total, last } => self.show_trials(done, total, last),
        }
    }

    fn interrupt(&self) -> Result<Interrupt> {
        match self.on_signal {
            OnSignal::Stop => Interrupt::catch(),
            OnSignal::GoOn => Interrupt::catch().map(|_| Interrupt::default()),
            OnSignal::Exit => Ok(Interrupt::default()),
        }
    }
}

impl Drop for ProgressPrinter {
    fn drop(&mut self) {
        if let Some(bar) = self.trials.get() {
            bar.finish_and_clear();
        }
    }
}
