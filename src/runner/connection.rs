//! The process through which a worker is reached. Nothing here waits for the link.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant};

use crate::model::base::error::{Context, Result};
use crate::process::guarded::Stream;

const BEAT_INTERVAL: Duration = Duration::from_millis(500);
/// The worker needs a second to stop its check.
const PARTING_TIME: Duration = Duration::from_secs(3);

enum Outgoing {
    /// No beat may follow it until the worker has read all of it.
    Payload(String, File),
    ResumeBeats,
}

pub enum Incoming {
    Bytes(Stream, Vec<u8>),
    Nothing,
    Closed,
}

pub struct Connection {
    child: Child,
    outgoing: Option<Sender<Outgoing>>,
    incoming: Receiver<(Stream, Vec<u8>)>,
}

impl Connection {
    /// `scripts` is the start of its input.
    pub fn open(mut command: Command, scripts: String) -> Result<Self> {
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start the runner")?;
        let (outgoing, to_send) = mpsc::channel();
        let (received, incoming) = mpsc::sync_channel(16);
        if let Some(input) = child.stdin.take() {
            std::thread::spawn(move || write(input, &scripts, &to_send));
        }
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            read_on_a_thread(stdout, Stream::Out, received.clone());
            read_on_a_thread(stderr, Stream::Err, received);
        }
        Ok(Self {
            child,
            outgoing: Some(outgoing),
            incoming,
        })
    }

    pub fn send_payload(&self, header: String, payload: File) {
        self.send(Outgoing::Payload(header, payload));
    }

    pub fn resume_beats(&self) {
        self.send(Outgoing::ResumeBeats);
    }

    fn send(&self, outgoing: Outgoing) {
        // A broken link shows on the reading side.
        if let Some(sender) = &self.outgoing {
            sender.send(outgoing).ok();
        }
    }

    /// This also tells the worker to stop, if it has not finished.
    pub fn close_input(&mut self) {
        self.outgoing = None;
    }

    pub fn receive(&self, timeout: Duration) -> Incoming {
        match self.incoming.recv_timeout(timeout) {
            Ok((stream, bytes)) => Incoming::Bytes(stream, bytes),
            Err(RecvTimeoutError::Timeout) => Incoming::Nothing,
            Err(RecvTimeoutError::Disconnected) => Incoming::Closed,
        }
    }

    /// Gives the worker time to stop, so that its slot is really free when the next check comes.
    pub fn part(&mut self) {
        self.close_input();
        let deadline = Instant::now() + PARTING_TIME;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if matches!(self.receive(left), Incoming::Closed) {
                break;
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn write(mut input: impl Write, scripts: &str, to_send: &Receiver<Outgoing>) -> io::Result<()> {
    input.write_all(scripts.as_bytes())?;
    let mut sends_beats = true;
    loop {
        match to_send.recv_timeout(BEAT_INTERVAL) {
            Ok(Outgoing::Payload(header, mut payload)) => {
                input.write_all(header.as_bytes())?;
                io::copy(&mut payload, &mut input)?;
                sends_beats = false;
            }
            Ok(Outgoing::ResumeBeats) => sends_beats = true,
            Err(RecvTimeoutError::Timeout) if sends_beats => input.write_all(b"\n")?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn read_on_a_thread(
    mut pipe: impl Read + Send + 'static,
    stream: Stream,
    received: SyncSender<(Stream, Vec<u8>)>,
) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(length @ 1..) if received.send((stream, buffer[..length].into())).is_ok() => {}
                _ => return,
            }
        }
    });
}
