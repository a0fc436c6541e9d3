//! Runs a script on another machine through the user's own `ssh`.

use std::fs::File;
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::interrupt::Interrupt;
use super::local::LocalEnv;
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::ids::Digest;
use crate::model::base::text;

/// Nothing is asked of the user, and the other machine gets no way back to this one.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "PermitLocalCommand=no",
];

/// One word for a POSIX shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn quote_all(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

/// A script for `sh -c` that runs `script`, which must be the start of its input. It reads no byte
/// more, and any login shell passes it on unchanged.
pub fn reader_of(script: &str) -> String {
    format!(r#"eval "$(dd bs=1 count={} 2>/dev/null)""#, script.len())
}

/// `script` as it runs after the user's profile, where their tools and logins are set up. That
/// script should unset `SLUICE_SCRIPT`.
pub fn after_login(script: &str) -> String {
    format!(
        "export SLUICE_SCRIPT={}\ncase $SHELL in '' | *csh) shell=sh ;; *) shell=$SHELL ;; esac\n\
         exec \"$shell\" -l -c 'exec sh -c \"$SLUICE_SCRIPT\"'\n",
        quote(script)
    )
}

/// How ssh reaches one destination.
pub struct Target {
    destination: String,
    /// They end with the destination.
    pub arguments: Vec<String>,
}

fn program(local: &LocalEnv) -> Command {
    let mut command = local.env.command("ssh");
    command.current_dir("/").env("SSH_ASKPASS_REQUIRE", "never");
    // A service outlives the login that started it.
    if local
        .env
        .path("SSH_AUTH_SOCK")
        .is_some_and(|agent| !agent.exists())
        && let Some(newer) = local.refresh_ssh_link()
    {
        command.env("SSH_AUTH_SOCK", newer);
    }
    command
}

/// The command that runs a line for the shell on this terminal, with a `Target`'s arguments.
pub fn on_terminal(local: &LocalEnv, arguments: &[String], line: &str) -> Command {
    let mut command = program(local);
    command.arg("-qtt").args(arguments).arg(line);
    command
}

impl Target {
    pub fn resolve(local: &LocalEnv, destination: &str) -> Result<Self> {
        let missing =
            |error| Error::refused(format!("cannot run ssh: {error}")).hint("install OpenSSH");
        let mut ask = program(local);
        ask.args(["-G", "--", destination]).stdin(Stdio::null());
        let settings = ask.output().map_err(missing)?.stdout;
        let mut arguments = vec!["-e".to_owned(), "none".into()];
        for option in OPTIONS {
            arguments.extend(["-o".into(), option.into()]);
        }
        // A connection that the user shares already may be the only one that needs no password.
        let has = |line: &str| String::from_utf8_lossy(&settings).contains(line);
        if !has("\ncontrolpath ") {
            let socket = (local.run_dir()?).join(format!("ssh-{}", Digest::of(&settings).short()));
            let shared = ["-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-S"];
            arguments.extend(shared.map(String::from));
            arguments.push(socket.to_string_lossy().replace('%', "%%"));
        } else if has("\ncontrolpersist no\n") {
            // Otherwise our first ssh would be the master, and its end would cut every session.
            arguments.extend(["-o".into(), "ControlPersist=60".into()]);
        }
        arguments.extend(["--".into(), destination.into()]);
        Ok(Self {
            destination: destination.into(),
            arguments,
        })
    }

    /// The command that runs `script` there. The caller writes the script to its input.
    pub fn run_script(&self, local: &LocalEnv, script: &str) -> Command {
        let mut command = program(local);
        command.arg("-T").args(&self.arguments);
        command.arg(format!("sh -c {}", quote(&reader_of(script))));
        super::detach(&mut command);
        command
    }

    /// Runs `script` there to its end, and gives what it printed.
    pub fn output(
        &self,
        local: &LocalEnv,
        script: &str,
        input: Option<File>,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<String> {
        let rest: Box<dyn Read + Send> = match input {
            Some(file) => Box::new(file),
            None => Box::new(io::empty()),
        };
        let input = io::Cursor::new(script.to_owned()).chain(rest);
        let command = self.run_script(local, script);
        output_of(command, input, &self.destination, timeout, interrupt)
    }
}

/// What a command prints that reaches `machine`.
pub fn output_of(
    mut command: Command,
    mut input: impl Read + Send + 'static,
    machine: &str,
    timeout: Duration,
    interrupt: &Interrupt,
) -> Result<String> {
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run ssh")?;
    let id = child.id();
    if let Some(mut stdin) = child.stdin.take() {
        std::thread::spawn(move || io::copy(&mut input, &mut stdin));
    }
    let (ended, ending) = mpsc::channel();
    std::thread::spawn(move || ended.send(child.wait_with_output()));
    let started = Instant::now();
    let output = loop {
        if let Ok(output) = ending.recv_timeout(Duration::from_millis(50)) {
            break output.context("cannot read from ssh")?;
        }
        if started.elapsed() > timeout || interrupt.raised().is_some() {
            super::signal(id, super::Signal::KILL);
            interrupt.check()?;
            return Err(unreachable(machine, ""));
        }
    };
    let complaint = complaint(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Some(255) | None => Err(unreachable(machine, &complaint)),
        Some(_) => Err(Error::refused(format!("on {machine}: {complaint}"))),
    }
}

/// The last lines of what ssh or a program behind it complained of.
pub fn complaint(stderr: &[u8]) -> String {
    let said = text::clean(&String::from_utf8_lossy(stderr));
    let is_noise = |line: &str| {
        line.is_empty() || line.starts_with("mux_client") || line.starts_with("ControlSocket")
    };
    let lines: Vec<_> = (said.lines().map(str::trim))
        .filter(|line| !is_noise(line))
        .collect();
    text::cut(&lines[lines.len().saturating_sub(2)..].join("; "), 300)
}

pub fn unreachable(destination: &str, cause: &str) -> Error {
    let cause = if cause.is_empty() { "no answer" } else { cause };
    Error::inconclusive(format!("cannot reach {destination}: {cause}"))
        .of_kind(Kind::Network)
        .hint(format!(
            "`ssh {destination} true` must work with no question"
        ))
}
