//! An agent's manifest, and the command line that it gives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::brief::Brief;
use super::tracker::StateReport;
use crate::model::base::sandbox::AgentNeeds;
use crate::model::is_default;

/// Linux refuses a single argument of 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 120 << 10;
pub const PLACEHOLDERS: [&str; 5] = [
    "{prompt}",
    "{prompt_file}",
    "{session}",
    "{shell}",
    "{model}",
];

/// Every field is optional, so that one manifest can be laid over another. `docs/agents.md` has
/// their meanings.
macro_rules! manifest {
    ($($field:ident: $kind:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Manifest {
            $(#[serde(skip_serializing_if = "is_default")] pub $field: Option<$kind>,)*
            #[serde(skip_serializing_if = "is_default")]
            pub env: BTreeMap<String, String>,
            #[serde(skip_serializing_if = "is_default")]
            pub sandbox: AgentNeeds,
        }

        impl Manifest {
            pub fn overlay(&mut self, over: Manifest) {
                $(self.$field = over.$field.or(self.$field.take());)*
                self.env.extend(over.env);
                self.sandbox.overlay(over.sandbox);
            }
        }
    };
}

manifest! {
    about: String,
    install: String,
    argv: Vec<String>,
    start: Vec<String>,
    prompt: Vec<String>,
    resume: Vec<String>,
    model: Vec<String>,
    read_only: Vec<String>,
    once: Vec<String>,
    trust: Trust,
    resume_on_exit: u32,
    brief: Handover,
    bridge: Bridge,
    extensions: Vec<String>,
    approvals: Approvals,
    reports_state: bool,
    reports_tokens: bool,
    reports_cost: bool,
    title: Vec<Sign>,
    screen: Vec<Sign>,
    resumed: String,
    interrupt: String,
    clear: String,
    plain: bool,
    control: bool,
    state: Vec<String>,
    version: Vec<String>,
    tried: Vec<String>,
    login: Login,
}

/// How Sluice hears the agent's own events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bridge {
    None,
    Pi,
    Claude,
    Codex,
    Opencode,
    PiRpc,
    Acp,
}

/// How the brief gets to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    Argument,
    Stdin,
    /// As its first message.
    Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approvals {
    Cockpit,
    Native,
}

/// A pattern in a title or on a screen, and the state that it stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sign {
    pub pattern: String,
    pub report: StateReport,
}

/// Ways to tell that the agent has credentials, none of which calls a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub args: Option<Vec<String>>,
    /// What that command prints when the agent has no credentials, if it exits 0 either way.
    pub logged_out: Option<String>,
    pub variables: Vec<String>,
    /// Paths relative to the home folder.
    pub files: Vec<String>,
}

/// For an agent that trusts single folders, so that trust in a repository misses its worktrees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// A JSON file that maps each folder to the user's decision.
    pub file: Option<String>,
    /// A folder that has a subfolder, with a marker in it, for each trusted folder.
    pub markers: Option<String>,
    /// The arguments that extend the user's trust to the worktree.
    pub args: Vec<String>,
    /// The arguments with which the user refuses that.
    pub unless: Vec<String>,
}

/// What the placeholders stand for.
pub struct Fill<'a> {
    pub brief: &'a Brief,
    pub brief_file: &'a str,
    pub session: &'a str,
    pub shell: &'a str,
    pub model: Option<&'a str>,
    pub read_only: bool,
    /// The arguments that connect the agent to Sluice.
    pub wiring: &'a [String],
}

impl Manifest {
    pub fn bridge(&self) -> Bridge {
        self.bridge.unwrap_or(Bridge::None)
    }

    /// An agent that is driven by a protocol can take its brief only as a message.
    pub fn handover(&self) -> Handover {
        if self.bridge().is_driven() {
            Handover::Message
        } else {
            self.brief.unwrap_or(Handover::Argument)
        }
    }

    pub fn will_report(&self) -> bool {
        self.reports_state == Some(true)
            || self.bridge() != Bridge::None
            || self.title.is_some()
            || self.is_plain()
    }

    pub fn reports_tokens(&self) -> bool {
        self.reports_tokens.unwrap_or(self.bridge() != Bridge::None)
    }

    /// Codex knows no prices, and ACP leaves the cost to each agent.
    pub fn reports_cost(&self) -> bool {
        self.reports_cost.unwrap_or(matches!(
            self.bridge(),
            Bridge::Pi | Bridge::PiRpc | Bridge::Claude | Bridge::Opencode
        ))
    }

    pub fn is_plain(&self) -> bool {
        self.plain == Some(true)
    }

    pub fn program(&self, shell: &str) -> Option<String> {
        Some(self.argv.as_ref()?.first()?.replace("{shell}", shell))
    }

    /// Whether Sluice chooses the id of its conversation.
    pub fn takes_session(&self) -> bool {
        self.argv
            .iter()
            .chain(&self.start)
            .flatten()
            .any(|arg| arg.contains("{session}"))
    }

    pub fn first_command(&self, fill: &Fill) -> Vec<String> {
        let has_place = self.argv.iter().flatten().any(|arg| holds_brief(arg));
        let by_argument = fill.brief.prompted && self.handover() == Handover::Argument;
        let prompt = if by_argument && !has_place {
            self.prompt.as_ref()
        } else {
            None
        };
        self.command(
            fill,
            |arg| by_argument || arg != "{prompt}",
            self.start.iter().chain(prompt).flatten(),
        )
    }

    /// The command that answers one question on its standard input, with no conversation.
    pub fn once_command(&self, model: Option<&str>) -> Option<Vec<String>> {
        let choice = self
            .model
            .iter()
            .flatten()
            .filter_map(|arg| Some(arg.replace("{model}", model?)));
        Some(
            self.argv
                .as_ref()?
                .first()
                .into_iter()
                .chain(self.once.as_ref()?)
                .cloned()
                .chain(choice)
                .collect(),
        )
    }

    /// The brief is left out: an agent that got it again would do the work again.
    pub fn resume_command(&self, fill: &Fill) -> Option<Vec<String>> {
        let resume = self
            .resume
            .as_deref()
            .or((self.bridge() == Bridge::Acp).then_some(&[]))?;
        let needs_session =
            self.bridge() == Bridge::Acp || resume.iter().any(|arg| arg.contains("{session}"));
        if needs_session && fill.session.is_empty() {
            return None;
        }
        Some(self.command(fill, |arg| !holds_brief(arg), resume.iter()))
    }

    fn command<'a>(
        &'a self,
        fill: &Fill,
        keep: impl Fn(&str) -> bool,
        last: impl Iterator<Item = &'a String>,
    ) -> Vec<String> {
        let argv = self.argv.as_deref().unwrap_or_default();
        // Options go before a `--`, which would make them part of the prompt.
        let (options, operands) = argv.split_at(
            argv.iter()
                .rposition(|arg| arg == "--")
                .unwrap_or(argv.len()),
        );
        let mut options: Vec<&String> = options.iter().collect();
        if fill.model.is_some() {
            options.extend(self.model.iter().flatten());
        }
        if fill.read_only {
            options.extend(self.read_only.iter().flatten());
        }
        let expand = |arg: &String| keep(arg).then(|| fill.expand(arg));
        options
            .into_iter()
            .filter_map(expand)
            .chain(fill.wiring.iter().cloned())
            .chain(operands.iter().chain(last).filter_map(expand))
            .collect()
    }
}

impl Bridge {
    /// Sluice is the agent's client, and shows the conversation itself.
    pub fn is_driven(self) -> bool {
        matches!(self, Self::PiRpc | Self::Acp)
    }

    pub fn can_steer(self) -> bool {
        matches!(self, Self::Pi | Self::PiRpc | Self::Opencode)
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
        let prompt = if self.brief.text.len() > MAX_ARGUMENT_BYTES {
            &pointer
        } else {
            &self.brief.text
        };
        let values = [
            prompt,
            self.brief_file,
            self.session,
            self.shell,
            self.model.unwrap_or_default(),
        ];
        let mut expanded = String::new();
        let mut rest = arg;
        while let Some(at) = rest.find('{') {
            let found = PLACEHOLDERS
                .iter()
                .zip(values)
                .find(|(name, _)| rest[at..].starts_with(**name));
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
        let brief = Brief {
            text: text.into(),
            prompted: !text.is_empty(),
        };
        let fill = Fill {
            brief: &brief,
            brief_file: "/b.md",
            session: "s1",
            shell: "sh",
            model: None,
            read_only: false,
            wiring: &[],
        };
        (
            manifest(argv).first_command(&fill),
            manifest(argv).resume_command(&fill),
        )
    }

    #[test]
    fn the_brief_is_given_once_and_as_written() {
        assert_eq!(
            commands(&["a"], "use {session} {x").0,
            ["a", "-i", "use {session} {x"]
        );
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
