//! Sluice's unix sockets. They carry one JSON value a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use crate::model::error::{Context, Error, Outcome, Result};

const LINE_LIMIT: u64 = 16 << 20;

/// What a supervisor can be asked.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Answered with a `Tick` whenever the pane has shown something new.
    Watch,
    /// Run planned checks, with the operator's environment rather than the asker's.
    Check { names: Vec<String> },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    Tick,
    Checked { outcome: Outcome },
    Failed { error: Error },
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).context("cannot encode a message")?;
    line.push(b'\n');
    Ok(line)
}

fn decode<T: DeserializeOwned>(read: io::Result<usize>, line: &[u8]) -> Result<T> {
    read.map_err(|error| Error::inconclusive(format!("no answer came: {error}")))?;
    match line.last() {
        Some(b'\n') => serde_json::from_slice(line).context("cannot read a message"),
        _ if line.len() as u64 >= LINE_LIMIT => Err(Error::refused("a message is over the limit of 16 MiB")),
        _ => Err(Error::inconclusive("the other side hung up")),
    }
}

/// A listening socket, whose file goes with it.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    /// The caller holds a lock that makes the path its own, so a file there is a dead process's.
    pub fn bind(path: &Path) -> Result<Self> {
        let _ = std::fs::remove_file(path);
        let socket = UnixListener::bind(path).context(format_args!("cannot listen on {}", path.display()))?;
        Ok(Self { socket, path: path.into() })
    }

    pub fn accept(&self, patience: Duration) -> Result<Connection> {
        let timeout = Timespec::try_from(patience).ok();
        let wait = || rustix::event::poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout.as_ref());
        if rustix::io::retry_on_intr(wait).context("cannot wait for a connection")? == 0 {
            return Err(Error::inconclusive(format!("nothing connected within {} s", patience.as_secs())));
        }
        let (stream, _) = self.socket.accept().context("cannot accept a connection")?;
        stream.set_read_timeout(Some(patience)).context("cannot set a time limit")?;
        Ok(Connection(BufReader::new(stream)))
    }

    pub fn incoming(&self) -> Result<Incoming> {
        let socket = self.socket.try_clone().and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        socket.and_then(tokio::net::UnixListener::from_std).map(Incoming).context("cannot listen")
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

pub struct Incoming(tokio::net::UnixListener);

impl Incoming {
    pub async fn next(&self) -> Link {
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => return Link::new(stream),
                // Out of descriptors, most likely. Trying again at once would spin.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

/// A connection that blocks.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn to(path: &Path) -> Result<Self> {
        let stream = UnixStream::connect(path).context(format_args!("cannot reach {}", path.display()))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn send(&mut self, value: &impl Serialize) -> Result<()> {
        self.0.get_mut().write_all(&encode(value)?).context("cannot send a message")
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        decode((&mut self.0).take(LINE_LIMIT).read_until(b'\n', &mut line), &line)
    }
}

/// A connection for async code.
pub struct Link {
    stream: tokio::io::BufReader<tokio::net::UnixStream>,
    line: Vec<u8>,
}

impl Link {
    fn new(stream: tokio::net::UnixStream) -> Self {
        Self { stream: tokio::io::BufReader::with_capacity(1024, stream), line: Vec::new() }
    }

    pub async fn to(path: &Path) -> Result<Self> {
        let stream = tokio::net::UnixStream::connect(path).await;
        stream.map(Self::new).context(format_args!("cannot reach {}", path.display()))
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<()> {
        self.stream.write_all(&encode(value)?).await.context("cannot send a message")
    }

    /// Nothing is lost if the future is dropped half way through a line.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let room = LINE_LIMIT.saturating_sub(self.line.len() as u64);
        let read = (&mut self.stream).take(room).read_until(b'\n', &mut self.line).await;
        decode(read, &std::mem::take(&mut self.line))
    }

    /// Returns once the other side has hung up.
    pub async fn closed(&mut self) {
        while self.stream.read(&mut [0; 64]).await.is_ok_and(|length| length > 0) {}
    }
}
