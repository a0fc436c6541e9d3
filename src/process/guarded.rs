//! Runs a command in a process group that cannot outlive us.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::interrupt::Interrupt;
use super::{Signal, exit_of, signal_group};
use crate::model::evidence::receipt::Exit;

/// Leads the group and waits on a pipe that only we hold. If we are killed, the pipe closes.
const GUARDIAN: &str = "trap '' HUP INT TERM; read line; kill -s KILL 0";
/// How long a command has to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Limits<'a> {
    pub timeout: Duration,
    pub interrupt: &'a Interrupt,
}

#[derive(Debug, PartialEq)]
pub struct Finished {
    pub exit: Exit,
    pub left_processes: bool,
}

/// Runs `command` with no terminal, and hands `sink` its output as it comes.
pub fn run(
    command: Command,
    stdin: Option<&str>,
    limits: Limits,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    let program = command.get_program().to_string_lossy().into_owned();
    let (mut guardian, mut child) = match start(command, stdin.is_some()) {
        Ok(started) => started,
        Err(error) => {
            return Finished {
                exit: Exit::NotStarted(format!("{program}: {error}")),
                left_processes: false,
            };
        }
    };
    if let (Some(mut pipe), Some(text)) = (child.stdin.take(), stdin.map(String::from)) {
        // A command need not read its input, so a broken pipe is no fault.
        std::thread::spawn(move || pipe.write_all(text.as_bytes()));
    }
    let streams = [
        (Stream::Out, child.stdout.take().map(OwnedFd::from)),
        (Stream::Err, child.stderr.take().map(OwnedFd::from)),
    ];
    let mut pipes = Pipes(
        streams
            .into_iter()
            .filter_map(|(stream, fd)| Some((stream, fd?.into())))
            .collect(),
    );

    let group = guardian.id();
    let started = Instant::now();
    let mut stopping: Option<(Exit, Instant)> = None;
    let mut pause = Duration::from_micros(100);
    let ended = loop {
        pipes.read(if pipes.0.is_empty() { pause } else { TICK }, sink);
        match child.try_wait() {
            Ok(Some(status)) => break exit_of(status),
            Ok(None) if pipes.0.is_empty() => pause = (pause * 2).min(TICK),
            Ok(None) => {}
            Err(_) => break Exit::Interrupted,
        }
        let timed_out = || (started.elapsed() > limits.timeout).then_some(Exit::TimedOut);
        match &stopping {
            Some((_, asked)) if asked.elapsed() > GRACE => {
                let _ = child.kill();
            }
            Some(_) => {}
            None => {
                stopping = limits
                    .interrupt
                    .raised()
                    .or_else(timed_out)
                    .map(|why| (why, Instant::now()));
                if stopping.is_some() {
                    signal_group(group, Signal::TERM);
                }
            }
        }
    };

    // With the guardian gone, whatever is still in the group was left behind.
    let guardian_pipe = guardian.stdin.take();
    let _ = guardian.kill().and_then(|()| guardian.wait());
    drop(guardian_pipe);
    let left = signal_group(group, Signal::KILL);
    // Bounded, since a process that escaped the group may go on writing.
    for _ in 0..64 {
        if !pipes.read(Duration::ZERO, sink) {
            break;
        }
    }
    Finished {
        left_processes: left && stopping.is_none(),
        exit: stopping.map_or(ended, |(why, _)| why),
    }
}

fn start(mut command: Command, has_input: bool) -> io::Result<(Child, Child)> {
    let mut guardian = Command::new("/bin/sh");
    guardian
        .args(["-c", GUARDIAN])
        .env_clear()
        .current_dir("/")
        .process_group(0);
    let mut guardian = guardian
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    command.process_group(guardian.id().cast_signed());
    command.stdin(if has_input {
        Stdio::piped()
    } else {
        Stdio::null()
    });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: the closure calls only `open`, `ioctl` and `close`, which are async-signal-safe.
    unsafe {
        // A background group that read the terminal would be stopped, and hang until its time-out.
        command.pre_exec(|| {
            let terminal = libc::open(c"/dev/tty".as_ptr(), libc::O_RDONLY | libc::O_NOCTTY);
            if terminal >= 0 {
                libc::ioctl(terminal, libc::TIOCNOTTY as _);
                libc::close(terminal);
            }
            Ok(())
        });
    }
    match command.spawn() {
        Ok(child) => Ok((guardian, child)),
        Err(error) => guardian.wait().and(Err(error)),
    }
}

struct Pipes(Vec<(Stream, io::PipeReader)>);

impl Pipes {
    /// Reads once from each pipe that is ready within `wait`. Says whether any was.
    fn read(&mut self, wait: Duration, sink: &mut dyn FnMut(Stream, &[u8])) -> bool {
        let mut polled: Vec<_> = self
            .0
            .iter()
            .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
            .collect();
        let _ = rustix::event::poll(&mut polled, Timespec::try_from(wait).ok().as_ref());
        let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        let mut readiness = ready.iter();
        let mut buffer = [0; 1 << 16];
        self.0.retain_mut(|(stream, pipe)| match readiness.next() {
            Some(true) => match pipe.read(&mut buffer) {
                Ok(0) => false,
                Ok(length) => {
                    sink(*stream, &buffer[..length]);
                    true
                }
                Err(error) => error.kind() == io::ErrorKind::Interrupted,
            },
            _ => true,
        });
        ready.contains(&true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str, stdin: Option<&str>, timeout: Duration) -> (Finished, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let mut output = Vec::new();
        let limits = Limits {
            timeout,
            interrupt: &Interrupt::default(),
        };
        let finished = run(command, stdin, limits, &mut |_, bytes| output.extend(bytes));
        (finished, String::from_utf8(output).unwrap())
    }

    #[test]
    fn input_output_and_exit_pass_through() {
        let input = "x".repeat(300_000);
        let (finished, output) = sh("cat; exit 4", Some(&input), Duration::MAX);
        assert_eq!(
            finished,
            Finished {
                exit: Exit::Code(4),
                left_processes: false
            }
        );
        assert_eq!(output, input);
    }

    #[test]
    fn what_is_left_behind_is_noted_and_not_waited_for() {
        let (finished, output) = sh("sleep 600 & echo done", None, Duration::MAX);
        assert_eq!(
            (finished, output.as_str()),
            (
                Finished {
                    exit: Exit::Code(0),
                    left_processes: true
                },
                "done\n"
            )
        );
    }

    #[test]
    fn a_time_out_is_not_hidden_by_a_clean_exit() {
        let script = "trap 'exit 0' TERM; sleep 600 & wait";
        assert_eq!(
            sh(script, None, Duration::from_millis(50)).0.exit,
            Exit::TimedOut
        );
    }
}
