//! `serve` and `devices`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde::Serialize;
use url::Url;

use crate::api::commands::{ListDevices, RevokeDevices};
use crate::api::local::{self, OpenProject};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::config::{self, ServeSettings};
use crate::model::base::device::{Device, Right};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::page::{self, Invitation, Server};
use crate::present::tone::{Phrase, Tone};
use crate::process;
use crate::process::interrupt::Interrupt;

/// How often it looks whether it has been told to stop.
const STOP_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A port, an IP address or both. Any address but loopback uses TLS [default: 127.0.0.1 and a
    /// free port]
    #[arg(long, value_name = "ADDRESS", value_parser = config::parse_listen)]
    listen: Option<SocketAddr>,
    /// The address of a tunnel or proxy in front of it
    #[arg(long, value_name = "URL", value_parser = config::parse_public_url)]
    public_url: Option<Url>,
    /// Your own certificate, as a PEM file [default: a self-signed one]
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// The certificate's key, as a PEM file
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
}

#[derive(Serialize)]
struct Serving<'a> {
    url: &'a str,
    fingerprint: Option<&'a str>,
}

impl Args {
    pub fn is_empty(&self) -> bool {
        self.listen.is_none() && self.public_url.is_none() && self.certificate.is_none()
    }

    fn over(self, configured: ServeSettings, session: &Session) -> ServeSettings {
        let whole = |file: PathBuf| session.caller.dir.join(file);
        ServeSettings {
            listen: self.listen.or(configured.listen),
            public_url: self.public_url.or(configured.public_url),
            certificate: (self.certificate.map(whole).zip(self.key.map(whole)))
                .or(configured.certificate),
        }
    }
}

/// The controlling terminal. Output can be redirected to a file or a pipe, and this cannot.
struct Terminal(File);

impl Terminal {
    fn open() -> Option<Self> {
        File::options()
            .read(true)
            .write(true)
            .open("/dev/tty")
            .ok()
            .map(Self)
    }

    fn say(&self, words: &str) {
        // If the terminal has gone, a signal ends the server.
        writeln!(&self.0, "{words}").ok();
    }

    fn show(&self, invitation: &Invitation) {
        self.say("");
        for row in &invitation.qr_code {
            self.say(&format!("\x1b[38;5;16;48;5;231m{row}\x1b[0m"));
        }
        if let Some(address) = invitation.behind_the_tunnel {
            self.say(&format!("Your tunnel must lead to {address}."));
        }
        let Invitation { code, right, .. } = invitation;
        self.say(&format!(
            "Pairing code \x1b[1m{code}\x1b[0m, for the right to {}. \
             It works once, for five minutes.",
            right.word()
        ));
    }

    fn explain_rights(&self) {
        self.say("For a new code, type a right and press Enter. Ctrl-C stops serving.");
        for right in Right::ALL {
            self.say(&format!("  {:<7} {}", right.word(), right.explanation()));
        }
    }

    fn lines(self: Arc<Self>, typed: mpsc::Sender<String>) {
        std::thread::spawn(move || {
            for line in BufReader::new(&self.0)
                .split(b'\n')
                .map_while(|line| line.ok())
            {
                typed
                    .send(String::from_utf8_lossy(&line).trim().to_lowercase())
                    .ok();
            }
        });
    }
}

pub fn serve(session: &Session, args: Args) -> Result<()> {
    page::require_operator(&session.caller)?;
    let interrupt = Interrupt::catch()?;
    let (project, others) = local::projects_to_show(&session.caller)?;
    for fault in others.iter().filter_map(|other| other.as_ref().err()) {
        session.console.aside(&console::explain(fault));
    }
    serve_until_interrupted(session, project, true, args, &interrupt)
}

pub fn serve_until_interrupted(
    session: &Session,
    project: OpenProject,
    shows_listed: bool,
    args: Args,
    interrupt: &Interrupt,
) -> Result<()> {
    let config = project.config()?;
    for fault in &config.faults {
        session.console.aside(&console::explain(fault));
    }
    let settings = args.over(
        config.preferences().serve.clone().unwrap_or_default(),
        session,
    );
    let terminal = Terminal::open().map(Arc::new);
    let told = terminal.clone();
    let server = Server::start(project, shows_listed, &settings, move |words| {
        told.iter().for_each(|terminal| terminal.say(&words.text));
    })?;
    let mut lines = Tone::Plain.lines(0, &format!("Serving {}", server.url));
    if let Some(fingerprint) = &server.fingerprint {
        let words =
            format!("Your browser should show this SHA-256 for the certificate:\n{fingerprint}");
        lines.extend(Tone::Plain.lines(0, &words));
    }
    if server.is_private() {
        let words = "Only this machine can reach it. For a phone, give --listen or --public-url.";
        lines.extend(Tone::Faint.lines(0, words));
    }
    let serving = Serving {
        url: &server.url,
        fingerprint: server.fingerprint.as_deref(),
    };
    session.console.result(&serving, &lines);

    let (typed, lines) = mpsc::channel();
    match &terminal {
        Some(terminal) => {
            terminal.show(&server.invite(Right::Watch));
            terminal.explain_rights();
            terminal.clone().lines(typed.clone());
        }
        None => session
            .console
            .note("There is no terminal, so no new device can be paired."),
    }
    while interrupt.check().is_ok() {
        let (Ok(line), Some(terminal)) = (lines.recv_timeout(STOP_INTERVAL), &terminal) else {
            continue;
        };
        // An empty line gives the first right.
        match Right::ALL
            .into_iter()
            .find(|right| right.word().starts_with(&line))
        {
            Some(right) => terminal.show(&server.invite(right)),
            None => terminal.explain_rights(),
        }
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct DevicesArgs {
    #[command(subcommand)]
    command: Option<DevicesCommand>,
}

#[derive(clap::Subcommand)]
enum DevicesCommand {
    /// List the paired devices
    Ls,
    /// End a device's pairing at once
    Revoke {
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Every device
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

pub fn devices(session: &Session, args: DevicesArgs) -> Result<()> {
    let console = session.console;
    if let Some(DevicesCommand::Revoke { name, .. }) = args.command {
        let revoked = session.run(RevokeDevices { name })?;
        let words = format!("Revoked {}.", text::count(revoked.len(), "device"));
        console.result(&revoked, &Tone::Plain.lines(0, &words));
        return Ok(());
    }
    let devices = session.run(ListDevices)?;
    console.result(
        &devices,
        &console::table(&Vec::from_iter(devices.iter().map(row))),
    );
    if devices.is_empty() {
        console.remark("No device is paired. `sluice serve` pairs one.");
    }
    Ok(())
}

fn row(device: &Device) -> [Phrase; 3] {
    let now = process::now();
    let (age, left) = (now.since(device.paired), device.expires.since(now));
    [
        Tone::Strong.say(&device.name),
        Tone::Plain.say(device.right.word()),
        Tone::Faint.say(format!(
            "paired {} ago, expires in {}",
            text::age(age),
            text::age(left)
        )),
    ]
}
