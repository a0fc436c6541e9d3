//! `sluice cassette`, running in the background.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::Value;

use super::World;

pub struct Cassette {
    pub url: String,
    child: Child,
    _said: BufReader<ChildStderr>,
}

impl Cassette {
    pub fn start(world: &World, args: &[&str]) -> Self {
        let mut child = world
            .program(&["cassette", "--json"])
            .args(args)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut said, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        said.read_line(&mut line).unwrap();
        Self {
            url: line
                .trim()
                .strip_prefix("listening on ")
                .expect(&line)
                .into(),
            child,
            _said: said,
        }
    }

    pub fn stop(self) -> (i32, Value) {
        // SAFETY: `kill` has no preconditions.
        unsafe { libc::kill(self.child.id().cast_signed(), libc::SIGINT) };
        let output = self.child.wait_with_output().unwrap();
        (
            output.status.code().unwrap(),
            serde_json::from_slice(&output.stdout).unwrap(),
        )
    }
}
