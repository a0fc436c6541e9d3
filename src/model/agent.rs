//! An agent's manifest, and the command line that it gives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::lane::Brief;

/// Linux refuses a single argument of 128 KiB.
const LONGEST_ARGUMENT: usize = 120 << 10;
pub const PLACEHOLDERS: [&str; 4] = ["{prompt}", "{prompt_file}", "{session}", "{shell}"];

/// Every field is optional, so that one manifest can be laid over another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    #[serde(skip_serializing_if = "is_default")]
    pub about: Option<String>,
    /// How to get it.
    #[serde(skip_serializing_if = "is_default")]
    pub install: Option<String>,
    /// The program, and the arguments that it always gets.
    #[serde(skip_serializing_if = "is_default")]
    pub argv: Option<Vec<String>>,
    /// Added for a new conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<Vec<String>>,
    /// Added after that, if there is a prompt and `argv` has no place for it.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Option<Vec<String>>,
    /// Added to go back to a conversation. Without it the agent cannot be resumed.
    #[serde(skip_serializing_if = "is_default")]
    pub resume: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// It says when it works and when it is done.
    #[serde(skip_serializing_if = "is_default")]
    pub reports_state: Option<bool>,
    /// It is the operator's own terminal, not an agent.
    #[serde(skip_serializing_if = "is_default")]
    pub plain: Option<bool>,
}

/// What the placeholders stand for.
pub struct Fill<'a> {
    pub brief: &'a Brief,
    pub brief_file: &'a str,
    pub session: &'a str,
    pub shell: &'a str,
}

impl Manifest {
    pub fn overlay(&mut self, over: Manifest) {
        let Manifest { about, install, argv, start, prompt, resume, env, reports_state, plain } = over;
        self.about = about.or(self.about.take());
        self.install = install.or(self.install.take());
        self.argv = argv.or(self.argv.take());
        self.start = start.or(self.start.take());
        self.prompt = prompt.or(self.prompt.take());
        self.resume = resume.or(self.resume.take());
        self.env.extend(env);
        self.reports_state = reports_state.or(self.reports_state);
        self.plain = plain.or(self.plain);
    }

    pub fn is_plain(&self) -> bool {
        self.plain == Some(true)
    }

    pub fn program(&self, shell: &str) -> Option<String> {
        Some(self.argv.as_ref()?.first()?.replace("{shell}", shell))
    }

    /// Whether Sluice chooses the id of its conversation.
    pub fn takes_session(&self) -> bool {
        self.argv.iter().chain(&self.start).flatten().any(|arg| arg.contains("{session}"))
    }

    pub fn first_command(&self, fill: &Fill) -> Vec<String> {
        let has_place = self.argv.iter().flatten().any(|arg| holds_brief(arg));
        let prompt = self.prompt.iter().filter(|_| fill.brief.prompted && !has_place);
        let args = self.argv.iter().chain(&self.start).chain(prompt).flatten();
        args.filter(|arg| fill.brief.prompted || *arg != "{prompt}").map(|arg| fill.expand(arg)).collect()
    }

    /// The brief is left out: an agent that got it again would do the work again.
    pub fn resume_command(&self, fill: &Fill) -> Option<Vec<String>> {
        let resume = self.resume.as_ref()?;
        if fill.session.is_empty() && resume.iter().any(|arg| arg.contains("{session}")) {
            return None;
        }
        let args = self.argv.iter().flatten().filter(|arg| !holds_brief(arg)).chain(resume);
        Some(args.map(|arg| fill.expand(arg)).collect())
    }
}

fn holds_brief(arg: &str) -> bool {
    arg.contains("{prompt}") || arg.contains("{prompt_file}")
}

impl Fill<'_> {
    /// One pass, so that a placeholder inside the brief stays as it was written.
    fn expand(&self, arg: &str) -> String {
        let pointer = format!(
            "# Task\n\nYour brief is too long to pass here. Read all of {} and do it.",
            self.brief_file
        );
        let prompt = if self.brief.text.len() > LONGEST_ARGUMENT { &pointer } else { &self.brief.text };
        let values = [prompt, self.brief_file, self.session, self.shell];
        let mut expanded = String::new();
        let mut rest = arg;
        while let Some(at) = rest.find('{') {
            let found = PLACEHOLDERS.iter().zip(values).find(|(name, _)| rest[at..].starts_with(**name));
            let (name, value) = found.unwrap_or((&"{", "{"));
            expanded = expanded + &rest[..at] + value;
            rest = &rest[at + name.len()..];
        }
        expanded + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(argv: &[&str]) -> Manifest {
        let strings = |args: &[&str]| Some(args.iter().map(|arg| arg.to_string()).collect());
        Manifest {
            argv: strings(argv),
            prompt: strings(&["-i", "{prompt}"]),
            resume: strings(&["--resume={session}"]),
            ..Manifest::default()
        }
    }

    fn commands(argv: &[&str], text: &str) -> (Vec<String>, Option<Vec<String>>) {
        let brief = Brief { text: text.into(), prompted: !text.is_empty() };
        let fill = Fill { brief: &brief, brief_file: "/b.md", session: "s1", shell: "sh" };
        (manifest(argv).first_command(&fill), manifest(argv).resume_command(&fill))
    }

    #[test]
    fn the_brief_is_given_once_and_as_written() {
        assert_eq!(commands(&["a"], "use {session} {x").0, ["a", "-i", "use {session} {x"]);
        assert_eq!(commands(&["a"], "").0, ["a"]);
        let (first, again) = commands(&["a", "--file={prompt_file}"], "go");
        assert_eq!(first, ["a", "--file=/b.md"]);
        assert_eq!(again.unwrap(), ["a", "--resume=s1"]);
    }

    #[test]
    fn a_brief_too_long_for_an_argument_goes_by_file() {
        assert!(commands(&["a"], &"x".repeat(200_000)).0[2].contains("Read all of /b.md"));
    }
}
