//! Sluice's private tmux server. Only this module speaks to tmux.

mod revive;
mod screens;

use std::fmt::Write;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tmux_interface::{CapturePane, NewSession, NewWindow, SetOption, TmuxCommand};

use serde::{Deserialize, Serialize};

use crate::model::agent::pane::Address;
use crate::model::base::error::{Context, Error, Kind, ProgramFailure, Result};
use crate::model::base::tiling::Tiling;
use crate::process::env::Env;
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;
use crate::process::logging::OrLog;
use crate::process::ssh;

const CONFIG: &str = include_str!("../../assets/tmux.conf");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

/// What a pane is attached on.
#[derive(Clone, Copy)]
pub enum Display {
    Terminal,
    /// The terminal that the cockpit emulates. It gets no status line.
    Panel {
        has_true_colour: bool,
    },
}

pub struct Window<'a> {
    pub session: &'a str,
    pub name: &'a str,
    /// Two or more words, so that tmux runs them with no shell.
    pub argv: &'a [&'a str],
    /// The operator's terminal.
    pub size: Size,
}

#[derive(Clone)]
pub struct Server {
    program: PathBuf,
    socket: PathBuf,
    env: Env,
}

impl Size {
    /// The columns and rows that a pane gets beside the status line.
    fn of_pane(self) -> (usize, usize) {
        (self.columns.max(20).into(), (self.rows.max(6) - 1).into())
    }
}

impl Server {
    pub fn new(local: &LocalEnv, socket: &Path) -> Result<Self> {
        let program = local
            .env
            .find_program("tmux", Path::new("/"))
            .ok_or_else(|| {
                Error::refused("tmux is not installed")
                    .hint("install tmux 3.2 or later with your package manager")
            })?;
        revive::socket(local, socket)?;
        // A server keeps the environment that started it. Panes get theirs another way, so it needs
        // little.
        let needed = |name: &str| {
            ["PATH", "HOME", "USER", "SHELL", "LANG", "TERM", "COLORTERM"].contains(&name)
                || ["LC_", "TERMINFO", "LD_LIBRARY_PATH", "LOCALE_ARCHIVE"]
                    .iter()
                    .any(|start| name.starts_with(start))
        };
        Ok(Self {
            program,
            socket: socket.into(),
            env: local.env.clone().only(needed),
        })
    }

    /// Such as `3.3a`.
    pub fn version(&self) -> Result<String> {
        Ok(output(self.env.command(&self.program).arg("-V"))?
            .trim_start_matches("tmux ")
            .to_owned())
    }

    fn command(&self) -> Command {
        let mut command = self.env.command(&self.program);
        command
            .current_dir("/")
            .arg("-u")
            .arg("-S")
            .arg(&self.socket);
        command
    }

    /// Opens a window, and the session and the server if need be.
    pub fn open(&self, local: &LocalEnv, window: &Window) -> Result<()> {
        let run_dir = local.run_dir()?;
        let _start_lock = Lock::take(&run_dir.join(revive::START_LOCK))?;
        let (columns, rows) = window.size.of_pane();
        let session = format!("={}:", window.session);
        let name = literal(window.name);
        let with_argv = |mut command: TmuxCommand<'_>| {
            command.push_param("--");
            words(command)
                .into_iter()
                .chain(window.argv.iter().map(|word| word.to_string()))
                .collect()
        };
        let size = SetOption::new()
            .global()
            .option("default-size")
            .value(format!("{columns}x{rows}"))
            .build();
        let add = NewWindow::new()
            .detached()
            .target_window(&session)
            .window_name(&name)
            .build();
        if output(self.command().args(sequence([words(size), with_argv(add)]))).is_ok() {
            return Ok(());
        }
        let config = run_dir.join("tmux.conf");
        crate::process::write_file(&config, self.config(local))?;
        let start = NewSession::new()
            .detached()
            .session_name(window.session)
            .window_name(&name);
        let start = sequence([with_argv(start.width(columns).height(rows).build())]);
        let attempt = || {
            let mut command = self.command();
            command
                .env(revive::SERVER_MARK, &self.socket)
                .arg("-f")
                .arg(&config)
                .args(&start);
            output(crate::process::detach(&mut command))
        };
        // A server that is exiting after its last window drops one connection, so try twice.
        attempt().or_else(|_| attempt()).map(drop)
    }

    fn config(&self, local: &LocalEnv) -> String {
        let is_known = output(self.env.command("infocmp").arg("tmux-256color")).is_ok();
        let terminal = if is_known {
            "tmux-256color"
        } else {
            "screen-256color"
        };
        let own = local
            .config_dir()
            .map(|dir| quote(&dir.join("tmux.conf").to_string_lossy()));
        let own = own
            .map(|file| format!("source-file -q {file}\n"))
            .unwrap_or_default();
        format!("{CONFIG}set -g default-terminal {terminal}\n{own}")
    }

    /// The command that shows a pane's window on the caller's terminal until `back` is pressed.
    ///
    /// It gets a session of its own with only that window. Two terminals can then show two lanes,
    /// and when a lane ends, the keys meant for it do not fall through to another.
    pub fn attach(local: &LocalEnv, address: &Address, back: &Key, on: Display) -> Result<Command> {
        let is_panel = matches!(on, Display::Panel { .. });
        // `new-session` would start a server if none answered, and that one would take the socket.
        let mut arguments = text(&["-N"]);
        let has_true_colour = match on {
            Display::Panel { has_true_colour } => has_true_colour,
            Display::Terminal => address.remote.is_some() && local.env.get("COLORTERM").is_some(),
        };
        if has_true_colour {
            arguments.extend(text(&["-T", "RGB"]));
        }
        arguments.extend(Self::attach_commands(address, back, !is_panel));
        let mut command = match &address.remote {
            None => {
                let mut command = Self::new(local, &address.tmux_socket)?.command();
                // tmux draws through the terminal of stdin. On stdout it only says that it has
                // detached.
                command.args(arguments).stdout(Stdio::null());
                command
            }
            Some(remote) => {
                let program = remote.program.to_string_lossy();
                let start =
                    [&program, "-u", "-S", &address.tmux_socket.to_string_lossy()].map(ssh::quote);
                let line = format!(
                    "{} {} >/dev/null",
                    start.join(" "),
                    ssh::quote_all(&arguments)
                );
                ssh::on_terminal(local, &remote.ssh, &line)
            }
        };
        // A host may not know this terminal's own name.
        if is_panel || address.remote.is_some() {
            command.env("TERM", "xterm-256color");
        }
        Ok(command)
    }

    fn attach_commands(address: &Address, back: &Key, has_status_line: bool) -> Vec<String> {
        let view = format!("view-{}", uuid::Uuid::new_v4().simple());
        let mut commands = vec![
            text(&["has-session", "-t", &address.tmux_pane]),
            text(&["select-pane", "-t", &address.tmux_pane]),
            text(&["bind-key", "-n", &back.tmux, "detach-client"]),
            words(
                SetOption::new()
                    .global()
                    .option("@sluice-back")
                    .value(&back.label)
                    .build(),
            ),
            text(&[
                "new-session",
                "-s",
                &view,
                "-n",
                "starting",
                "--",
                "cat",
                "-",
            ]),
            words(
                SetOption::new()
                    .option("destroy-unattached")
                    .value("on")
                    .build(),
            ),
        ];
        if !has_status_line {
            commands.push(text(&["set-option", "status", "off"]));
        }
        let window = format!("={view}:^");
        let pane = &address.tmux_pane;
        commands.push(text(&["link-window", "-k", "-s", pane, "-t", &window]));
        sequence(commands)
    }

    /// The command that puts what a lane needs in every status line, or with no words takes it out.
    pub fn announce(&self, pane: &str, words: &str) -> Command {
        let mut command = self.command();
        command.args(self::words(
            SetOption::new()
                .window()
                .target_pane(pane)
                .option("@sluice-needs")
                .value(words)
                .build(),
        ));
        command
    }

    /// The command that prints a pane's screen as plain text.
    pub fn capture(&self, pane: &str) -> Command {
        let mut command = self.command();
        command.args(words(CapturePane::new().stdout().target_pane(pane).build()));
        command
    }

    /// Like `capture`, with that much of what has scrolled off, and wrapped lines joined.
    pub fn capture_back(&self, pane: &str, lines: u32) -> Command {
        let mut command = self.capture(pane);
        command.args(["-J", "-S", &format!("-{lines}")]);
        command
    }

    /// Runs `argv` in a new pane of the window that `pane` is in.
    pub fn split(&self, pane: &str, argv: &[&str], tiling: Tiling) -> Result<()> {
        self.run(&[&["split-window", "-d", "-t", pane, "--"], argv].concat())?;
        self.tile(pane, tiling).or_log("tile the panes");
        Ok(())
    }

    /// Moves a pane into the window of another, or with none into a window of its own.
    pub fn move_pane(
        &self,
        pane: &str,
        beside: Option<(&str, Tiling)>,
        session: &str,
        name: &str,
    ) -> Result<()> {
        match beside {
            Some((other, tiling)) => self
                .run(&["join-pane", "-d", "-s", pane, "-t", other])
                .and_then(|()| self.tile(other, tiling)),
            None => self.run(&[
                "break-pane",
                "-d",
                "-s",
                pane,
                "-t",
                &format!("={session}:"),
                "-n",
                &literal(name),
            ]),
        }
    }

    fn tile(&self, pane: &str, tiling: Tiling) -> Result<()> {
        self.run(&["set-option", "-w", "-t", pane, "main-pane-width", "55%"])?;
        let layout = match tiling {
            Tiling::Main => "main-vertical",
            Tiling::Columns => "even-horizontal",
            Tiling::Rows => "even-vertical",
            Tiling::Tiled => "tiled",
        };
        self.run(&["select-layout", "-t", pane, layout])
    }

    fn run(&self, words: &[&str]) -> Result<()> {
        output(self.command().args(sequence([text(words)]))).map(drop)
    }

    pub fn rename(&self, pane: &str, name: &str) -> Result<()> {
        self.run(&["rename-window", "-t", pane, "--", &literal(name)])
    }

    pub fn kill(&self) {
        let _ = output(self.command().arg("kill-server"));
    }
}

/// The key that returns from a lane.
#[derive(Clone, Debug)]
pub struct Key {
    tmux: String,
    label: String,
}

impl Key {
    /// `label` is spelled as in the config: `Ctrl-]`, `Alt-q`, `F12`.
    pub fn new(label: &str) -> Self {
        Self {
            tmux: label.replacen("Ctrl-", "C-", 1).replacen("Alt-", "M-", 1),
            label: label.into(),
        }
    }
}

/// Opens a window in the tmux session that the caller is in. This is the only touch of the user's
/// own server.
pub fn open_in_users_session(local: &LocalEnv, name: &str, argv: &[&str]) -> Result<()> {
    if local.env.get("TMUX").is_none() {
        return Err(
            Error::refused("this terminal is not inside tmux").hint("attach without --window")
        );
    }
    let mut open = words(NewWindow::new().window_name(literal(name)).build());
    open.extend(["--"].iter().chain(argv).map(|word| word.to_string()));
    output(local.env.command("tmux").args(sequence([open]))).map(drop)
}

/// tmux expands formats in names, and `#(...)` would run a command.
fn literal(name: &str) -> String {
    name.replace('#', "##")
}

/// One word of a command that tmux parses. Anything that it might expand is written in octal.
fn quote(word: &str) -> String {
    let mut quoted = String::from('"');
    for byte in word.bytes() {
        if byte.is_ascii_alphanumeric() || b" /_.-".contains(&byte) {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "\\{byte:03o}");
        }
    }
    quoted + "\""
}

fn text(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

fn words(command: TmuxCommand) -> Vec<String> {
    command.to_vec().into_iter().map(String::from).collect()
}

/// Commands as one command line. tmux takes a `;` at the end of any argument for a separator.
fn sequence(commands: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let escape = |word: String| {
        word.strip_suffix(';')
            .map(|start| format!("{start}\\;"))
            .unwrap_or(word)
    };
    let commands: Vec<Vec<_>> = commands
        .into_iter()
        .map(|command| command.into_iter().map(escape).collect())
        .collect();
    commands.join(&";".to_owned())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .context("cannot run tmux")?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    // A server that cannot make its socket complains, and its client exits 0 all the same.
    if output.status.success() && !output.stderr.starts_with(b"error creating") {
        Ok(text(&output.stdout))
    } else {
        let source = ProgramFailure {
            program: "tmux",
            ending: text(&output.stderr),
        };
        Err(Error::refused(source.to_string()).caused_by(Kind::Other, source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_leaves_nothing_to_expand() {
        assert_eq!(quote("a $b;\"~é"), r#""a \044b\073\042\176\303\251""#);
    }
}
