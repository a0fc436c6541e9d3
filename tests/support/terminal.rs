//! The operator's terminal: a tmux of the test's own, typed into and read from.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{World, eventually};

pub struct Terminal<'a> {
    world: &'a World,
    session: String,
}

impl<'a> Terminal<'a> {
    /// A shell in the repository, at 100×30, into which `command` is typed.
    pub fn run(world: &'a World, command: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let terminal = Self {
            world,
            session: format!("t{}x", COUNT.fetch_add(1, Ordering::Relaxed)),
        };
        terminal.tmux(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-s",
            &terminal.session,
            "-x",
            "100",
            "-y",
            "30",
            "env",
            "PS1=$ ",
            "sh",
        ]);
        // tmux 3.2 passes over a new session's size.
        terminal.resize(100, 30).see("$");
        terminal.line(command);
        terminal
    }

    /// The cockpit, once it is ready for keys.
    pub fn cockpit(world: &'a World) -> Self {
        // Shells that are still starting would change places in the list under the test's keys.
        super::until("the shells to start", || {
            let listed = world.sluice(&["ls", "--json"]).stdout;
            let lanes: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap_or_default();
            let mut shells = lanes.iter().filter(|lane| lane["agent"] == "shell");
            shells.all(|lane| lane["state"] != "starting")
        });
        let terminal = Self::run(world, "sluice; echo cockpit ended with $?");
        terminal.see("? help");
        terminal
    }

    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        self.world
            .run(
                self.world
                    .command("tmux")
                    .args(["-u", "-L", "ui"])
                    .args(args),
            )
            .exits(0)
            .stdout
    }

    pub fn keys(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys", "-t", &self.session], keys].concat());
        self
    }

    pub fn text(&self, text: &str) -> &Self {
        self.keys(&["-l", "--", text])
    }

    pub fn line(&self, text: &str) -> &Self {
        self.text(text).keys(&["Enter"])
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.tmux(&[
            "set-buffer",
            "--",
            text,
            ";",
            "paste-buffer",
            "-p",
            "-t",
            &self.session,
        ]);
        self
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        let [x, y] = [columns, rows].map(|length| length.to_string());
        self.tmux(&["resize-window", "-t", &self.session, "-x", &x, "-y", &y]);
        self
    }

    /// Presses and releases the left button on the first of these words. What is before them on
    /// their line must have no wide characters.
    #[track_caller]
    pub fn click_on(&self, words: &str) -> &Self {
        let (row, column) = eventually(|| {
            let screen = self.screen();
            let place = |(row, line): (usize, &str)| {
                Some((row + 1, line[..line.find(words)?].chars().count() + 1))
            };
            let found = screen.lines().enumerate().find_map(place);
            found.ok_or_else(|| format!("no {words:?} in\n{screen}"))
        });
        self.text(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"))
    }

    pub fn format(&self, format: &str) -> String {
        self.tmux(&["display", "-p", "-t", &self.session, format])
            .trim()
            .into()
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-t", &self.session])
    }

    #[track_caller]
    pub fn when(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        eventually(|| {
            Some(self.screen())
                .filter(|screen| !holds(screen))
                .map_or(Ok(()), |screen| Err(format!("{what} in\n{screen}")))
        });
        self
    }

    #[track_caller]
    pub fn see(&self, words: &str) -> &Self {
        self.when(&format!("no {words:?}"), |screen| screen.contains(words))
    }

    #[track_caller]
    pub fn gone(&self, words: &str) -> &Self {
        self.when(&format!("still {words:?}"), |screen| {
            !screen.contains(words)
        })
    }

    /// Waits for one line that has all of these.
    #[track_caller]
    pub fn row(&self, words: &[&str]) -> &Self {
        self.when(&format!("no line with {words:?}"), |screen| {
            screen
                .lines()
                .any(|line| words.iter().all(|word| line.contains(word)))
        })
    }

    /// Opens the inbox at the card that says `words`, and types its phrase.
    #[track_caller]
    pub fn allow_by_phrase(&self, words: &str) -> &Self {
        self.see("a inbox (")
            .keys(&["a"])
            .see("To allow it, type: ")
            .keys(&["End"])
            .see(words)
            .see("Enter send");
        let screen = self.screen();
        let phrase: Vec<_> = screen
            .split("type: ")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .take(2)
            .collect();
        self.line(&phrase.join(" ")).gone("To allow it")
    }

    #[track_caller]
    pub fn quit(&self) {
        self.keys(&["q"]).see("cockpit ended with 0");
    }
}
