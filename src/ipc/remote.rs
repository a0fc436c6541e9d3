//! Messages between two machines, over the standard streams of ssh.
//!
//! A message is a line of JSON. A file that goes with it comes first, in pieces that each follow a
//! line with `#` and their size. Each side sends an empty line every second that it is silent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::text;

/// What a login shell prints before this line is passed over.
const START: &[u8] = b"sluice speaks here\n";
const BEAT_INTERVAL: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 512 << 20;
const MAX_QUEUED_MESSAGES: usize = 64;

struct Frame {
    line: Vec<u8>,
    file: Option<File>,
}

#[derive(Clone)]
struct Liveness {
    heard: Arc<Mutex<Instant>>,
    max_silence: Duration,
}

impl Liveness {
    fn check(&self) -> Result<()> {
        let heard = *self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        if heard.elapsed() <= self.max_silence {
            return Ok(());
        }
        let silence = text::took(self.max_silence);
        Err(lost(format!("nothing was heard for {silence}")))
    }
}

fn lost(cause: impl Into<String>) -> Error {
    Error::inconclusive(cause).of_kind(Kind::Network)
}

#[derive(Clone)]
pub struct Outgoing {
    frames: SyncSender<Frame>,
    liveness: Liveness,
}

pub struct Incoming {
    frames: Receiver<Frame>,
    liveness: Liveness,
}

/// `preamble` is written first, as it is. The output closes when the last `Outgoing` is dropped.
pub fn open(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    preamble: String,
    max_silence: Duration,
) -> (Outgoing, Incoming) {
    let liveness = Liveness {
        heard: Arc::new(Mutex::new(Instant::now())),
        max_silence,
    };
    let (to_send, unsent) = mpsc::sync_channel(MAX_QUEUED_MESSAGES);
    let (received, unread) = mpsc::sync_channel(MAX_QUEUED_MESSAGES);
    let input = Noticing {
        input,
        heard: liveness.heard.clone(),
    };
    std::thread::spawn(move || write(output, &preamble, &unsent));
    std::thread::spawn(move || read(BufReader::new(input), &received));
    let outgoing = Outgoing {
        frames: to_send,
        liveness: liveness.clone(),
    };
    let incoming = Incoming {
        frames: unread,
        liveness,
    };
    (outgoing, incoming)
}

impl Outgoing {
    pub fn send(&self, message: &impl Serialize, file: Option<File>) -> Result<()> {
        let line = super::encode(message)?;
        let mut frame = Frame { line, file };
        loop {
            frame = match self.frames.try_send(frame) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(frame)) => frame,
                Err(TrySendError::Disconnected(_)) => return Err(lost("the link closed")),
            };
            self.liveness.check()?;
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Incoming {
    /// `None` if nothing came in that time, but the link is alive.
    pub fn receive<T: DeserializeOwned>(
        &self,
        timeout: Duration,
    ) -> Result<Option<(T, Option<File>)>> {
        match self.frames.recv_timeout(timeout) {
            Ok(Frame { line, file }) => {
                let message = serde_json::from_slice(&line).context("cannot read a message")?;
                Ok(Some((message, file)))
            }
            Err(RecvTimeoutError::Timeout) => self.liveness.check().map(|()| None),
            Err(RecvTimeoutError::Disconnected) => Err(lost("the link closed")),
        }
    }
}

/// Notes when any byte last arrived, so that a long message on a slow link is no silence.
struct Noticing<R> {
    input: R,
    heard: Arc<Mutex<Instant>>,
}

impl<R: Read> Read for Noticing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        *self.heard.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        Ok(length)
    }
}

fn write(mut output: impl Write, preamble: &str, unsent: &Receiver<Frame>) -> io::Result<()> {
    output.write_all(&[preamble.as_bytes(), b"\n", START].concat())?;
    loop {
        output.flush()?;
        let Frame { line, file } = match unsent.recv_timeout(BEAT_INTERVAL) {
            Ok(frame) => frame,
            Err(RecvTimeoutError::Timeout) => Frame {
                line: b"\n".into(),
                file: None,
            },
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        if let Some(mut file) = file {
            file.rewind()?;
            let mut piece = vec![0; 1 << 16];
            while let length @ 1.. = file.read(&mut piece)? {
                output
                    .write_all(&[format!("#{length}\n").as_bytes(), &piece[..length]].concat())?;
            }
        }
        output.write_all(&line)?;
    }
}

fn read(mut input: impl BufRead, received: &SyncSender<Frame>) -> io::Result<()> {
    let mut has_started = false;
    let mut file: Option<File> = None;
    loop {
        let mut line = Vec::new();
        (input.by_ref().take(MAX_LINE_BYTES)).read_until(b'\n', &mut line)?;
        match line.as_slice() {
            [] | [.., 0..=9 | 11..] => return Ok(()),
            line if !has_started => has_started = line == START,
            b"\n" => {}
            [b'#', size @ .., _] => {
                let size = String::from_utf8_lossy(size).parse();
                let mut piece = input.by_ref().take(size.map_err(io::Error::other)?);
                let mut whole = file.take().map_or_else(tempfile::tempfile, Ok)?;
                io::copy(&mut piece, &mut whole)?;
                file = Some(whole);
            }
            _ => {
                let mut file = file.take();
                if let Some(file) = &mut file {
                    file.rewind()?;
                }
                received
                    .send(Frame { line, file })
                    .map_err(io::Error::other)?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_and_its_file_arrive_after_a_login_banner_and_a_half_message_does_not() {
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let wait = Duration::from_secs(60);
        let (outgoing, _) = open(
            io::empty(),
            near.try_clone().unwrap(),
            "{Welcome".into(),
            wait,
        );
        let (_, incoming) = open(far, io::sink(), String::new(), wait);
        let content: Vec<u8> = (0..200_000).map(|at| (at % 251) as u8).collect();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&content).unwrap();
        outgoing.send(&"first", Some(file)).unwrap();

        let (message, file) = incoming.receive::<String>(wait).unwrap().unwrap();
        let mut arrived = Vec::new();
        file.unwrap().read_to_end(&mut arrived).unwrap();
        assert!(message == "first" && arrived == content);

        (&near).write_all(b"\"cut").unwrap();
        near.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(
            incoming.receive::<String>(wait).unwrap_err().kind,
            Kind::Network
        );
    }
}
