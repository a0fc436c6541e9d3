//! An environment as a value, so that it can be handed from one process to another.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

/// The supervisor's socket. Only an agent has it, which is how its commands are told from the
/// operator's.
pub const LANE_SOCKET: &str = "SLUICE_LANE_SOCKET";
/// Marks every process of a lane's panes, so that closing finds them all.
pub const LANE_MARK: &str = "SLUICE_LANE_MARK";
/// Marks every process of one run of a check, so that one that leaves its process group is found.
pub const CHECK_MARK: &str = "SLUICE_CHECK_MARK";
pub const LANE_NAME: &str = "SLUICE_LANE";
/// Set inside a sandbox, where Sluice can reach nothing but the supervisor.
pub const SANDBOXED: &str = "SLUICE_SANDBOXED";
pub const TMUX_SOCKET: &str = "SLUICE_TMUX_SOCKET";

/// These would point git at the repository of whoever called us, such as a git hook.
pub const GIT_LOCATION: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
];

/// Never stored, and never printed: it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Env(Vec<(Vec<u8>, Vec<u8>)>);

impl Env {
    pub fn current() -> Self {
        Self(
            std::env::vars_os()
                .map(|(key, value)| (key.into_vec(), value.into_vec()))
                .collect(),
        )
    }

    /// The variables that have been set on a command.
    pub fn of(command: &Command) -> Self {
        let set = command
            .get_envs()
            .filter_map(|(key, value)| Some((key, value?)));
        Self(
            set.map(|(key, value)| (key.as_bytes().into(), value.as_bytes().into()))
                .collect(),
        )
    }

    /// An empty value counts as none.
    pub fn get(&self, key: &str) -> Option<&OsStr> {
        self.iter()
            .find(|(name, value)| *name == key && !value.is_empty())
            .map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.to_str()
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from)
    }

    pub fn with(self, key: &str, value: impl Into<OsString>) -> Self {
        let mut env = self.without(&[key]);
        env.0.push((key.into(), value.into().into_vec()));
        env
    }

    pub fn with_all<'a>(self, more: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        more.into_iter()
            .fold(self, |env, (key, value)| env.with(key, value))
    }

    pub fn without(self, keys: &[&str]) -> Self {
        self.only(|name| !keys.contains(&name))
    }

    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.0
            .retain(|(name, _)| keep(&String::from_utf8_lossy(name)));
        self
    }

    /// Without what a lane's pane adds.
    pub fn outside_lane(self) -> Self {
        self.without(&[LANE_SOCKET, LANE_MARK, LANE_NAME, CHECK_MARK])
            .without(&GIT_LOCATION)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        self.iter()
            .map(|(key, value)| (key.to_string_lossy().into(), value.to_string_lossy().into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0
            .iter()
            .map(|(key, value)| (OsStr::from_bytes(key), OsStr::from_bytes(value)))
    }

    /// A command that gets exactly this environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.iter());
        command
    }

    /// `argv` as a command in `dir`. A program given by a relative path is looked for there.
    pub fn command_in(&self, argv: &[String], dir: &Path) -> Command {
        let program = argv.first().map_or("", String::as_str);
        let mut command = self.command(if program.contains('/') {
            dir.join(program)
        } else {
            program.into()
        });
        command
            .args(argv.iter().skip(1))
            .current_dir(dir)
            .env("PWD", dir);
        command
    }

    pub fn find_program(&self, program: &str, dir: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), dir).ok()
    }
}
