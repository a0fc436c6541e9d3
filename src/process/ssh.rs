//! Runs a script on another machine through the user's own `ssh`.

use std::process::{Command, Stdio};

use super::local::LocalEnv;
use crate::model::base::error::{Error, Kind, Result};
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

/// The command that runs `script` at the destination. The caller writes the script to its input.
pub fn run_script(local: &LocalEnv, destination: &str, script: &str) -> Result<Command> {
    let mut command = connect(local, destination, "-T")?;
    command.arg(format!("sh -c {}", quote(&reader_of(script))));
    super::detach(&mut command);
    Ok(command)
}

/// The command that runs `argv` at the destination, on this terminal.
pub fn run_on_terminal(local: &LocalEnv, destination: &str, argv: &[String]) -> Result<Command> {
    let mut command = connect(local, destination, "-qtt")?;
    command.arg(quote_all(argv));
    Ok(command)
}

fn connect(local: &LocalEnv, destination: &str, mode: &str) -> Result<Command> {
    let ssh = || {
        let mut command = local.env.command("ssh");
        command.current_dir("/").env("SSH_ASKPASS_REQUIRE", "never");
        command
    };
    let resolved = ssh()
        .args(["-G", "--", destination])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| {
            Error::refused(format!("cannot run ssh: {error}")).hint("install OpenSSH")
        })?;
    let mut command = ssh();
    command.args([mode, "-e", "none"]);
    for option in OPTIONS {
        command.args(["-o", option]);
    }
    // A connection that the user shares already may be the only one that needs no password.
    if !String::from_utf8_lossy(&resolved.stdout).contains("\ncontrolpath ") {
        let name = format!("ssh-{}", Digest::of(&resolved.stdout).short());
        command.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-S"]);
        command.arg(local.run_dir()?.join(name));
    }
    command.args(["--", destination]);
    Ok(command)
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
