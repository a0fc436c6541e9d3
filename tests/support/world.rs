//! A repository with a HOME and tmux sockets of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{eventually, until};

pub struct World {
    pub root: PathBuf,
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
    _dir: tempfile::TempDir,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Lane<'a> {
    world: &'a World,
    pub name: String,
    pub path: PathBuf,
}

/// `script` runs the prompt as a shell script. `puppet` reports each line typed to it as its state.
const AGENTS: &str = r#"
[sandbox]
env = ["ROOT"]

[agents.script]
argv = ["sh", "-c", "eval \"$(sed '1,2d; /^# /,$d' \"$0\")\"", "{prompt_file}"]

[agents.puppet]
argv = ["sh", "-c", 'while read state; do printf "\033]7501;state=%s\033\\" "$state"; done']
reports_state = true
"#;

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout: {}\nstderr: {}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Exit 2, with this cause and some hint.
    #[track_caller]
    pub fn refuses(self, cause: &str) -> Self {
        self.exits(2).says(cause).says("hint: ")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON in\n{}\n{}", self.stdout, self.stderr))
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

impl World {
    /// With no repository yet.
    pub fn empty() -> Self {
        // Short, since sockets go in it.
        let dir = tempfile::Builder::new()
            .prefix("sl")
            .tempdir_in("/tmp")
            .unwrap();
        let root = dir.path().canonicalize().unwrap();
        let program_dir = Path::new(env!("CARGO_BIN_EXE_sluice"))
            .parent()
            .unwrap()
            .display();
        let env = [
            (
                "PATH",
                format!("{program_dir}:{}", std::env::var("PATH").unwrap()),
            ),
            ("HOME", root.join("home").display().to_string()),
            ("TMUX_TMPDIR", root.display().to_string()),
            ("TMPDIR", root.display().to_string()),
            ("ROOT", root.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("SHELL", "/bin/sh".into()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "xterm-256color".into()),
        ];
        let world = Self {
            repo: root.join("repo"),
            root,
            env: env.map(|(key, value)| (key.into(), value)).into(),
            _dir: dir,
        };
        world.put(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        world.put("home/.config/sluice/config.toml", AGENTS);
        fs::create_dir(&world.repo).unwrap();
        world
    }

    /// With one commit, in which `value` holds 1.
    pub fn new() -> Self {
        let world = Self::empty();
        world.sh("git init -q && echo 1 >value && printf '.env\\n*.log\\nnode_modules/\\n' >.gitignore && git add . && git commit -qm First");
        world
    }

    /// With one check, named `test`.
    pub fn checking(script: &str) -> Self {
        let world = Self::new();
        world.configure(&format!(
            "[[checks]]\nname = 'test'\nargv = ['sh', '-c', '''{script} ''']\n"
        ));
        world
    }

    pub fn configure(&self, config: &str) {
        write(&self.repo.join(".git/sluice/config.toml"), config);
    }

    /// Writes a file under the world's root, and returns its whole path.
    pub fn put(&self, path: &str, text: &str) -> String {
        write(&self.root.join(path), text);
        self.root.join(path).display().to_string()
    }

    /// Waits for a file under the world's root to hold a whole line.
    #[track_caller]
    pub fn await_file(&self, path: &str) -> String {
        eventually(|| {
            fs::read_to_string(self.root.join(path))
                .ok()
                .filter(|text| text.ends_with('\n'))
                .ok_or(format!("no {path}"))
        })
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.repo)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs a script in the repository, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(self.command("sh").args(["-ec", script]))
            .exits(0)
            .stdout
            .trim_end()
            .to_owned()
    }

    pub fn program(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_sluice"));
        command.args(args);
        command
    }

    pub fn sluice(&self, args: &[&str]) -> Ran {
        self.run(&mut self.program(args))
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(self.program(&["--json"]).args(args))
            .exits(0)
            .json()
    }

    /// Opens a lane with these arguments to `new`.
    #[track_caller]
    pub fn open(&self, args: &[&str]) -> Lane<'_> {
        let lanes = self.json(&[&["new"], args].concat());
        self.lane(lanes[0]["name"].as_str().unwrap())
    }

    /// Opens a plain terminal, whose files the test edits itself.
    #[track_caller]
    pub fn shell(&self, name: &str) -> Lane<'_> {
        self.open(&["--agent", "shell", "--name", name])
    }

    #[track_caller]
    pub fn lane(&self, name: &str) -> Lane<'_> {
        Lane {
            world: self,
            name: name.into(),
            path: self.json(&["show", name])["path"].as_str().unwrap().into(),
        }
    }

    /// Speaks to Sluice's own server.
    pub fn tmux(&self, args: &[&str]) -> Ran {
        self.run(self.command("tmux").args(["-u", "-L", "sluice"]).args(args))
    }

    /// All that a refusal must leave as it was.
    pub fn footprint(&self) -> String {
        self.sh("git for-each-ref; git worktree list; git status --porcelain; ls .. | grep lanes || true; sluice ls --all --json")
    }

    /// The processes that have this world's HOME. Only this test can have started them.
    pub fn processes(&self) -> Vec<String> {
        super::processes_with_home(&self.env["HOME"])
    }

    #[track_caller]
    pub fn await_no_processes(&self) {
        until("every process to end", || self.processes().is_empty());
    }

    /// Gives the Pi of the account in `home` the model `mock/m1`, which is served at `base_url`.
    pub fn give_pi_a_model(&self, home: &str, base_url: &str, key: &str) {
        let models = serde_json::json!({"providers": {"mock": {
            "baseUrl": base_url,
            "api": "openai-completions",
            "apiKey": key,
            "models": [{"id": "m1"}],
        }}});
        self.put(
            &format!("{home}/.pi/agent/models.json"),
            &models.to_string(),
        );
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A test may have failed while it had one stopped.
        self.processes()
            .iter()
            .for_each(|pid| super::signal(pid, libc::SIGCONT));
        for server in ["ui", "sluice"] {
            let _ = self
                .command("tmux")
                .current_dir("/")
                .args(["-L", server, "kill-server"])
                .output();
        }
        super::kill_all(|| self.processes());
    }
}

impl Lane<'_> {
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.world
            .sh(&format!("cd '{}'\n{script}", self.path.display()))
    }

    /// `sluice COMMAND LANE --yes ARGS`.
    pub fn sluice(&self, command: &str, args: &[&str]) -> Ran {
        self.world.run(
            self.world
                .program(&[command, &self.name, "--yes"])
                .args(args),
        )
    }

    #[track_caller]
    pub fn show(&self) -> Value {
        self.world.json(&["show", &self.name])
    }

    #[track_caller]
    pub fn ledger(&self) -> Value {
        self.world.json(&["evidence", &self.name])
    }

    #[track_caller]
    pub fn evidence(&self) -> String {
        self.show()["evidence"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait(&self, states: &str) {
        let seconds = super::patience().as_secs().to_string();
        let waited = self.sluice("wait", &["--until", states, "--timeout", &seconds]);
        assert_eq!(waited.code, Some(0), "{}\n{}", waited.stderr, self.screen());
    }

    /// tmux's id for the lane's pane.
    fn pane(&self) -> String {
        let panes = self
            .world
            .tmux(&["list-panes", "-a", "-F", "#{pane_id} #{window_name}"])
            .stdout;
        panes
            .lines()
            .find_map(|line| line.strip_suffix(&format!(" {}", self.name)))
            .unwrap_or("%none")
            .into()
    }

    pub fn screen(&self) -> String {
        self.world
            .tmux(&["capture-pane", "-p", "-J", "-S", "-200", "-t", &self.pane()])
            .stdout
    }

    #[track_caller]
    pub fn await_screen(&self, words: &str) {
        eventually(|| {
            Some(self.screen())
                .filter(|screen| !screen.contains(words))
                .map_or(Ok(()), |screen| Err(format!("no {words:?} in\n{screen}")))
        });
    }

    #[track_caller]
    pub fn keys(&self, keys: &[&str]) {
        self.world
            .tmux(&[&["send-keys", "-t", &self.pane()], keys].concat())
            .exits(0);
    }

    pub fn supervisor(&self) -> String {
        self.world
            .tmux(&["display", "-p", "-t", &self.pane(), "#{pane_pid}"])
            .exits(0)
            .stdout
    }
}
