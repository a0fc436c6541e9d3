//! A conversation with the Sluice on a host, over one channel of ssh.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::NamedHost;
use super::calls::{self, FromHost, Greeting, HostCall, Json, ToHost, VERSION};
use crate::ipc::remote::{self, Incoming, Outgoing};
use crate::model::agent::pane::RemoteTmux;
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::text;
use crate::ops::{Project, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;
use crate::process::{self, ssh};

/// Where `host add` puts its copy of the program, from the host's home folder.
pub fn copied_program() -> String {
    format!(".local/share/sluice/sluice-{VERSION}")
}

const NOT_INSTALLED: &str = "sluice is not installed";
const TICK: Duration = Duration::from_millis(50);
/// A session is used again only so soon after its last call. The host ends it a little later.
pub const MAX_IDLE_TIME: Duration = Duration::from_secs(20);

/// Each with its host, and when its last call ended.
static IDLE: Mutex<Vec<(Session, Instant)>> = Mutex::new(Vec::new());

pub struct Session {
    host: NamedHost,
    folder: Option<PathBuf>,
    ssh: Ssh,
    outgoing: Outgoing,
    incoming: Incoming,
    tmux: Option<RemoteTmux>,
    late_interrupt: OnceLock<Interrupt>,
}

struct Ssh {
    child: Child,
    stderr: mpsc::Receiver<Vec<u8>>,
}

pub enum Heard {
    Nothing,
    Step(String),
    News(Json),
    Reply(Result<Json>, Option<File>),
}

impl Ssh {
    fn complaint(&self) -> String {
        let said = self.stderr.recv_timeout(Duration::from_millis(300));
        ssh::complaint(&said.unwrap_or_default())
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The folder of the project's copy. Its name lasts when the repository is moved.
fn folder_on(project: &Project, host: &NamedHost) -> Result<PathBuf> {
    let path = project.layout.hosts().join("folder");
    if !path.exists() {
        process::make_dir(&project.layout.hosts())?;
        let name = project
            .name()
            .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let id = uuid::Uuid::new_v4().simple().to_string();
        let draft = path.with_extension(&id);
        process::write_file(&draft, format!("{} {name}", &id[..8]))?;
        // Of two that race, the first one's name stands.
        let _ = std::fs::hard_link(&draft, &path);
        process::disk::remove(&draft)?;
    }
    let text = std::fs::read_to_string(&path).context("cannot read the project's name on hosts")?;
    let (id, name) = text.split_once(' ').unwrap_or((&text, "project"));
    Ok(format!("sluice-projects/{id}-{}/{name}", host.name).into())
}

impl Session {
    pub fn open(project: &Project, host: &NamedHost, reporter: &Reporter) -> Result<Self> {
        let folder = folder_on(project, host)?;
        Self::connect(project.local(), host, Some(folder), reporter)
    }

    pub fn connect(
        local: &LocalEnv,
        host: &NamedHost,
        folder: Option<PathBuf>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let timeout = host.settings.link_timeout;
        let script = ssh::after_login(&format!(
            "unset SLUICE_SCRIPT\nfor program in \"$HOME/{}\" sluice; do\n\
             command -v \"$program\" >/dev/null && exec \"$program\" {} {}\ndone\n\
             echo {NOT_INSTALLED} >&2\n",
            copied_program(),
            calls::COMMAND,
            timeout.as_secs(),
        ));
        let target = ssh::Target::resolve(local, &host.settings.destination)?;
        let mut command = target.run_script(local, &script);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run ssh")?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (complaints, stderr) = mpsc::channel();
        let ssh = Ssh { child, stderr };
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(Error::inconclusive("cannot speak to ssh"));
        };
        std::thread::spawn(move || {
            let mut said = Vec::new();
            stderr.take(1 << 20).read_to_end(&mut said).ok();
            complaints.send(said)
        });
        let (outgoing, incoming) = remote::open(stdout, stdin, script, timeout);
        let greeting = loop {
            reporter.interrupt.check()?;
            match incoming.receive::<Greeting>(TICK) {
                Ok(Some((greeting, _))) => break greeting,
                Ok(None) => {}
                Err(error) => return Err(no_greeting(host, &ssh.complaint(), &error)),
            }
        };
        if greeting.version != VERSION {
            let version = text::cut(&text::line(&greeting.version), 40);
            return Err(needs_program(host, &format!("has Sluice {version}")));
        }
        Ok(Self {
            host: host.clone(),
            folder,
            ssh,
            outgoing,
            incoming,
            late_interrupt: OnceLock::new(),
            tmux: greeting.tmux.map(|program| RemoteTmux {
                ssh: target.arguments,
                program,
            }),
        })
    }

    /// How to reach the panes of this host.
    pub fn tmux(&self) -> Option<&RemoteTmux> {
        self.tmux.as_ref()
    }

    /// For a caller that catches signals only once the host says that the work has begun.
    pub fn cancel_on(&self, interrupt: Interrupt) {
        self.late_interrupt.get_or_init(|| interrupt);
    }

    pub fn start<C: HostCall>(&self, call: &C, pack: Option<File>) -> Result<()> {
        let message = ToHost::Call {
            name: C::NAME.into(),
            arguments: calls::encode(call)?,
            folder: self.folder.clone(),
        };
        (self.outgoing.send(&message, pack)).map_err(|error| self.lost(&error))
    }

    pub fn input(&self, input: &impl Serialize) -> Result<()> {
        let message = ToHost::Input(calls::encode(input)?);
        (self.outgoing.send(&message, None)).map_err(|error| self.lost(&error))
    }

    pub fn next(&self, timeout: Duration) -> Result<Heard> {
        let received = self.incoming.receive(timeout);
        Ok(match received.map_err(|error| self.lost(&error))? {
            None => Heard::Nothing,
            Some((FromHost::Step(words), _)) => Heard::Step(words),
            Some((FromHost::News(news), _)) => Heard::News(news),
            Some((FromHost::Reply(reply), pack)) => Heard::Reply(reply, pack),
        })
    }

    pub fn ask<C: HostCall>(&self, call: &C, reporter: &mut Reporter) -> Result<C::Reply> {
        Ok(self.exchange(call, None, reporter, &mut |_| {})?.0)
    }

    /// Like `ask`, with a pack each way, and with the call's news.
    pub fn exchange<C: HostCall>(
        &self,
        call: &C,
        pack: Option<File>,
        reporter: &mut Reporter,
        hear: &mut dyn FnMut(Json),
    ) -> Result<(C::Reply, Option<File>)> {
        self.start(call, pack)?;
        let mut is_cancelled = false;
        loop {
            let interrupt = self.late_interrupt.get().unwrap_or(&reporter.interrupt);
            if interrupt.raised().is_some() && !is_cancelled {
                if call.only_reads() {
                    interrupt.check()?;
                }
                is_cancelled = self.outgoing.send(&ToHost::Cancel, None).is_ok();
            }
            match self.next(TICK) {
                Ok(Heard::Nothing) => {}
                Ok(Heard::Step(words)) => reporter.step(&words),
                Ok(Heard::News(news)) => hear(news),
                Ok(Heard::Reply(reply, pack)) => return Ok((calls::decode(&reply?)?, pack)),
                Err(error) if call.only_reads() => return Err(error),
                Err(error) => {
                    let cause = format!("{error}, so it is not known whether that was done");
                    let hint = "look at the lane once the link is back; nothing is sent twice";
                    return Err(Error::inconclusive(cause)
                        .of_kind(Kind::Unanswered)
                        .hint(hint));
                }
            }
        }
    }

    fn lost(&self, error: &Error) -> Error {
        let complaint = self.ssh.complaint();
        let cause = if complaint.is_empty() {
            &error.cause
        } else {
            &complaint
        };
        Error::inconclusive(format!("the link to {} was lost ({cause})", self.host.name))
            .of_kind(Kind::Network)
    }
}

/// For a call that only reads. It saves starting a program on the host for each file of a diff.
pub fn read<C: HostCall>(
    project: &Project,
    host: &NamedHost,
    call: &C,
    reporter: &mut Reporter,
) -> Result<C::Reply> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = Some(folder_on(project, host)?);
    let kept = {
        let mut sessions = idle();
        sessions.retain(|(_, since)| since.elapsed() < MAX_IDLE_TIME);
        let is_fit = |(kept, _): &(Session, Instant)| kept.host == *host && kept.folder == folder;
        let at = sessions.iter().position(is_fit);
        at.map(|at| sessions.swap_remove(at).0)
    };
    let was_kept = kept.is_some();
    let session = kept.map_or_else(|| Session::open(project, host, reporter), Ok)?;
    match session.ask(call, reporter) {
        Err(error) if error.kind == Kind::Network && was_kept => {
            read(project, host, call, reporter)
        }
        Err(error) => Err(error),
        Ok(reply) => {
            idle().push((session, Instant::now()));
            Ok(reply)
        }
    }
}

fn needs_program(host: &NamedHost, problem: &str) -> Error {
    let name = &host.name;
    Error::refused(format!("{name} {problem}, and this machine has {VERSION}"))
        .of_kind(Kind::Unsupported)
        .hint(format!(
            "`sluice host add {name}` offers to copy this program there"
        ))
}

fn no_greeting(host: &NamedHost, complaint: &str, error: &Error) -> Error {
    if complaint.contains(NOT_INSTALLED) {
        needs_program(host, "has no Sluice")
    } else if complaint.contains("--help") {
        needs_program(host, "has an older Sluice")
    } else {
        let cause = if complaint.is_empty() {
            &error.cause
        } else {
            complaint
        };
        ssh::unreachable(&host.settings.destination, cause)
    }
}
