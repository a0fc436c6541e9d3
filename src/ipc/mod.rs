//! Sluice's unix sockets. They carry one JSON value a line.

pub mod remote;
mod requests;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncBufRead;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

pub use self::requests::{AgentAction, AgentRequest, Called, Reply, Request};
use crate::model::base::error::{Context, Error, Result};
use crate::process;

pub const LINE_LIMIT: u64 = 16 << 20;
/// A failure to accept most likely means that descriptors have run out, so a retry at once would
/// spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).context("cannot encode a message")?;
    line.push(b'\n');
    Ok(line)
}

fn decode<T: DeserializeOwned>(read: io::Result<usize>, line: &[u8]) -> Result<T> {
    read.map_err(|error| Error::inconclusive(format!("no answer came: {error}")))?;
    match line.last() {
        Some(b'\n') => serde_json::from_slice(line).context("cannot read a message"),
        _ if line.len() as u64 >= LINE_LIMIT => {
            Err(Error::refused("a message is over the limit of 16 MiB"))
        }
        _ => Err(Error::inconclusive("the other side hung up")),
    }
}

/// Splits at line feeds only, since Pi leaves other line separators in its text. `line` carries a
/// part over.
pub async fn next_line(
    from: &mut (impl AsyncBufRead + Unpin),
    line: &mut Vec<u8>,
) -> io::Result<Option<String>> {
    from.take(LINE_LIMIT.saturating_sub(line.len() as u64))
        .read_until(b'\n', line)
        .await?;
    match std::mem::take(line) {
        line if line.len() as u64 >= LINE_LIMIT => {
            Err(io::Error::other("a line is over the limit of 16 MiB"))
        }
        line => {
            Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim_end().to_owned()))
        }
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
        let socket = UnixListener::bind(path)
            .context(format_args!("cannot listen on {}", path.display()))?;
        Ok(Self {
            socket,
            path: path.into(),
        })
    }

    /// Lets others find it by a link that does not depend on their environment.
    pub fn publish(&self, link: &Path) -> Result<()> {
        process::replace_link(&self.path, link)
    }

    pub fn is_in_place(&self) -> bool {
        self.path.exists()
    }

    /// For a thread of its own, which waits for each.
    pub fn connections(&self) -> Result<impl Iterator<Item = Connection> + use<>> {
        let socket = self.socket.try_clone().context("cannot listen")?;
        Ok(std::iter::repeat_with(move || {
            loop {
                match socket.accept() {
                    Ok((stream, _)) => return Connection(BufReader::new(stream)),
                    Err(_) => std::thread::sleep(ACCEPT_RETRY_DELAY),
                }
            }
        }))
    }

    pub fn accept(&self, patience: Duration) -> Result<Connection> {
        let timeout = Timespec::try_from(patience).ok();
        let wait = || {
            rustix::event::poll(
                &mut [PollFd::new(&self.socket, PollFlags::IN)],
                timeout.as_ref(),
            )
        };
        if rustix::io::retry_on_intr(wait).context("cannot wait for a connection")? == 0 {
            return Err(Error::inconclusive(format!(
                "nothing connected within {} s",
                patience.as_secs()
            )));
        }
        let (stream, _) = self.socket.accept().context("cannot accept a connection")?;
        stream
            .set_read_timeout(Some(patience))
            .context("cannot set a time limit")?;
        Ok(Connection(BufReader::new(stream)))
    }

    pub fn incoming(&self) -> Result<Incoming> {
        let socket = self
            .socket
            .try_clone()
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        socket
            .and_then(tokio::net::UnixListener::from_std)
            .map(Incoming)
            .context("cannot listen")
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
                Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
            }
        }
    }
}

/// A connection that blocks.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn to(path: &Path) -> Result<Self> {
        let stream =
            UnixStream::connect(path).context(format_args!("cannot reach {}", path.display()))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// The socket that a supervisor gave this process as its standard input.
    pub fn inherited() -> Result<Self> {
        let socket = io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .context("cannot use the standard input")?;
        Ok(Self(BufReader::new(socket.into())))
    }

    /// One request and its reply.
    pub fn request(path: &Path, request: &Request) -> Result<Reply> {
        Self::to(path)?.call(request)
    }

    pub fn call(&mut self, request: &Request) -> Result<Reply> {
        self.send(request)?;
        self.receive::<Reply>()?.checked()
    }

    /// Joins the socket to our standard streams, until the other side is done.
    pub fn splice(mut self) -> io::Result<()> {
        let mut sending = self.0.get_ref().try_clone()?;
        std::thread::spawn(move || {
            pass(&mut io::stdin(), &mut sending)
                .and_then(|()| sending.shutdown(std::net::Shutdown::Write))
        });
        pass(&mut self.0, &mut io::stdout())
    }

    /// A second handle on the same socket, for sending from another thread.
    pub fn duplicate(&self) -> Result<Self> {
        let stream = self
            .0
            .get_ref()
            .try_clone()
            .context("cannot share a socket")?;
        Ok(Self(BufReader::with_capacity(0, stream)))
    }

    /// Like `duplicate`. From here on a send fails, rather than waits, if the other side has
    /// stopped reading.
    pub fn for_sending_without_waiting(&self) -> Result<Self> {
        let limited = self
            .0
            .get_ref()
            .set_write_timeout(Some(Duration::from_millis(1)));
        limited.context("cannot set a time limit")?;
        self.duplicate()
    }

    /// Ends the connection for every handle on it.
    pub fn hang_up(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.get_ref().shutdown(std::net::Shutdown::Both);
    }

    pub fn send(&mut self, value: &impl Serialize) -> Result<()> {
        self.send_encoded(&encode(value)?)
    }

    pub fn send_encoded(&self, lines: &[u8]) -> Result<()> {
        self.0
            .get_ref()
            .write_all(lines)
            .context("cannot send a message")
    }

    /// Like `receive`, with no limit on the size, for what Sluice's own service sends.
    pub fn receive_trusted<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        decode(self.0.read_until(b'\n', &mut line), &line)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        decode(
            (&mut self.0).take(LINE_LIMIT).read_until(b'\n', &mut line),
            &line,
        )
    }
}

/// Copies without holding anything back, as `io::copy` may.
fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 8192];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}

/// A connection for async code.
pub struct Link {
    stream: tokio::io::BufReader<tokio::net::UnixStream>,
    line: Vec<u8>,
}

impl Link {
    fn new(stream: tokio::net::UnixStream) -> Self {
        Self {
            stream: tokio::io::BufReader::with_capacity(1024, stream),
            line: Vec::new(),
        }
    }

    pub async fn to(path: &Path) -> Result<Self> {
        let stream = tokio::net::UnixStream::connect(path).await;
        stream
            .map(Self::new)
            .context(format_args!("cannot reach {}", path.display()))
    }

    /// A link, and its other end for a child process.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((
            Self::new(tokio::net::UnixStream::from_std(ours)?),
            theirs.into(),
        ))
    }

    /// The socket itself, for a child process. Nothing may have been sent past the last message.
    pub fn into_fd(self) -> io::Result<OwnedFd> {
        let socket = self.stream.into_inner().into_std()?;
        socket.set_nonblocking(false).map(|()| socket.into())
    }

    /// The process at the other end.
    pub fn peer(&self) -> Option<u32> {
        self.stream
            .get_ref()
            .peer_cred()
            .ok()?
            .pid()?
            .try_into()
            .ok()
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<()> {
        self.stream
            .write_all(&encode(value)?)
            .await
            .context("cannot send a message")
    }

    /// Nothing is lost if the future is dropped half way through a line.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let room = LINE_LIMIT.saturating_sub(self.line.len() as u64);
        let read = (&mut self.stream)
            .take(room)
            .read_until(b'\n', &mut self.line)
            .await;
        decode(read, &std::mem::take(&mut self.line))
    }

    /// Returns once the other side has hung up.
    pub async fn closed(&mut self) {
        while self
            .stream
            .read(&mut [0; 64])
            .await
            .is_ok_and(|length| length > 0)
        {}
    }
}
