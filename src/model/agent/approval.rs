//! What the operator can be asked, and which tool calls need asking about.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::manifest::Bridge;
use super::rule::{self, NewRule, Rule};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId, Timestamp};
use crate::model::base::text;

const READ_ONLY: &str = "This pane is read-only. You can run ls, cat, head, tail, nl, wc, grep, \
    rg, find, sed -n with line numbers, and git's commands that only read, alone or in a pipe. \
    Stay in the worktree, put any pattern in single quotes, and use no backslash, variable or \
    redirection.";

/// A tool that an agent wants to use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub act: Act,
    /// Its arguments in full, one after another.
    pub arguments: Vec<(String, String)>,
    /// Where the words of a command lead, if that is through a link and out of the worktree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links_out: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Shell(String),
    Read(Target),
    Write(Target),
    /// The agent's own bookkeeping, which touches nothing.
    Inert,
    /// A question that can only be asked in the agent's own dialog.
    Question,
    Other,
}

/// A path with its links followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub path: PathBuf,
    pub in_worktree: bool,
}

/// The point at which Sluice hears of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Before every call of an agent that has no approvals of its own.
    Gate,
    /// Before every call of an agent whose own permission system comes next.
    Before,
    /// When the agent's own permission system would ask the user.
    Permission,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub read_only: bool,
    /// Tool calls are left to the agent's own dialogs.
    pub native: bool,
    pub bridge: Bridge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Answer {
    Allow,
    Deny {
        reason: String,
    },
    /// Sluice has nothing to say, and the agent does as it would without it.
    Pass,
    Text {
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Tool(Call),
    /// A Sluice command that an agent has called and that changes something, with what it would do.
    Command {
        verb: String,
        lines: Vec<String>,
    },
    /// A dialog of one of the agent's extensions.
    Dialog {
        title: String,
        message: String,
        form: Form,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Confirm,
    Select(Vec<String>),
    /// With the text to start from.
    Input(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub lane: LaneId,
    pub lane_name: String,
    pub agent: String,
    pub generation: Timestamp,
    /// Numbers the requests of one pane.
    pub number: u64,
    pub subject: Subject,
    /// A paired device asks for more than its right covers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_a_device: bool,
}

/// The operator's answer. It counts only as the reply on the connection that asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub digest: Digest,
    pub answer: Answer,
    #[serde(default)]
    pub rules: Vec<NewRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Lane,
    Project,
}

impl Answer {
    /// Fails unless the operator has allowed the request or answered it. It gives the answer's
    /// text, if that has any.
    pub fn require(answer: Option<Self>) -> Result<String> {
        match answer {
            Some(Self::Allow) => Ok(String::new()),
            Some(Self::Text { text }) => Ok(text),
            Some(Self::Deny { reason }) => Err(Error::refused(format!(
                "the request was not carried out. {reason}"
            ))
            .hint("nothing was done; do not ask again unless told to")),
            Some(Self::Pass) | None => Err(Error::inconclusive(
                "the operator did not answer within five minutes",
            )
            .hint("nothing was done")),
        }
    }

    pub fn deny(reason: &str) -> Self {
        Self::Deny {
            reason: reason.into(),
        }
    }
}

/// The answer that needs no operator, if there is one.
pub fn automatic_answer(
    call: &Call,
    stage: Stage,
    policy: Policy,
    rules: &[Rule],
) -> Option<Answer> {
    let only_reads = match &call.act {
        Act::Read(_) | Act::Inert | Act::Question => true,
        Act::Shell(command) => rule::only_reads(command),
        Act::Write(_) | Act::Other => false,
    };
    let in_worktree =
        matches!(&call.act, Act::Read(target) | Act::Write(target) if target.in_worktree);
    // In a read-only lane Sluice has Claude Code ask about every command, in case its hooks are
    // off.
    let asks_only_for_sluice = policy.read_only
        && policy.bridge == Bridge::Claude
        && matches!(call.act, Act::Shell(_))
        && call.links_out.is_empty();
    match stage {
        _ if policy.read_only && !only_reads => Some(Answer::deny(READ_ONLY)),
        Stage::Before => Some(Answer::Pass),
        Stage::Permission if asks_only_for_sluice => Some(Answer::Allow),
        _ if policy.native => Some(Answer::Pass),
        Stage::Permission if call.act == Act::Question => Some(Answer::Pass),
        Stage::Gate if in_worktree => Some(Answer::Allow),
        _ => {
            let kinds: Vec<_> = rules.iter().map(|rule| &rule.kind).collect();
            rule::allows(&kinds, call).then_some(Answer::Allow)
        }
    }
}

impl Ask {
    /// A digest of the content, the asker and its pane's generation. It differs for each request.
    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::to_vec(self).unwrap_or_default())
    }

    /// What must be typed to allow it, if one key is not enough.
    pub fn phrase(&self, everywhere: bool) -> Option<String> {
        let word = match &self.subject {
            Subject::Command { verb, .. }
                if ["land", "close", "trust", "pr", "undo", "gc", "lease"]
                    .contains(&verb.as_str()) =>
            {
                verb
            }
            Subject::Dialog {
                form: Form::Select(_) | Form::Input(_),
                ..
            } => return None,
            _ if everywhere => "allow",
            _ => return None,
        };
        Some(format!("{word} {}", self.digest().0.get(..4)?))
    }
}

impl Subject {
    /// A few words for a lane's row.
    pub fn label(&self) -> String {
        let label = match self {
            Self::Tool(call) => call.tool.clone(),
            Self::Command { verb, .. } => format!("sluice {verb}"),
            Self::Dialog { title, .. } => title.clone(),
        };
        text::line(&text::cut(&label, 60))
    }

    /// One line for the history.
    pub fn gist(&self) -> String {
        if let Self::Tool(call) = self
            && let Some((_, value)) = call.arguments.first()
        {
            return format!("{} {}", self.label(), text::cut(value, 200));
        }
        self.label()
    }

    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Tool(call) => Some(call),
            Self::Command { .. } | Self::Dialog { .. } => None,
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::agent::rule::Kind;
    use crate::model::base::ids::RuleId;

    pub fn call(act: Act) -> Call {
        Call {
            tool: "tool".into(),
            act,
            arguments: Vec::new(),
            links_out: Vec::new(),
        }
    }

    #[test]
    fn only_file_tools_inside_the_worktree_pass_the_gate_unasked() {
        let target = |in_worktree| Target {
            path: "x".into(),
            in_worktree,
        };
        let rules = [Rule {
            id: RuleId(1),
            lane: None,
            kind: Kind::Command("rm x".into()),
        }];
        let open = Policy {
            read_only: false,
            native: false,
            bridge: Bridge::Codex,
        };
        let native = Policy {
            native: true,
            ..open
        };
        let read_only = Policy {
            read_only: true,
            ..native
        };
        let claude = Policy {
            read_only: true,
            bridge: Bridge::Claude,
            ..open
        };
        let denied = Some(Answer::deny(READ_ONLY));
        for (act, stage, policy, answer) in [
            (
                Act::Write(target(true)),
                Stage::Gate,
                open,
                Some(Answer::Allow),
            ),
            (Act::Write(target(true)), Stage::Permission, open, None),
            (Act::Read(target(false)), Stage::Gate, open, None),
            (Act::Shell("ls".into()), Stage::Gate, open, None),
            (Act::Inert, Stage::Gate, open, None),
            (Act::Other, Stage::Gate, open, None),
            (Act::Other, Stage::Before, open, Some(Answer::Pass)),
            (Act::Other, Stage::Gate, native, Some(Answer::Pass)),
            (
                Act::Shell("rm x".into()),
                Stage::Gate,
                open,
                Some(Answer::Allow),
            ),
            (
                Act::Shell("rm x".into()),
                Stage::Gate,
                read_only,
                denied.clone(),
            ),
            (
                Act::Write(target(true)),
                Stage::Before,
                read_only,
                denied.clone(),
            ),
            (
                Act::Shell("git diff".into()),
                Stage::Before,
                read_only,
                Some(Answer::Pass),
            ),
            (
                Act::Shell("git diff".into()),
                Stage::Permission,
                read_only,
                Some(Answer::Pass),
            ),
            (
                Act::Shell("git diff".into()),
                Stage::Permission,
                claude,
                Some(Answer::Allow),
            ),
            (
                Act::Shell("git commit".into()),
                Stage::Permission,
                claude,
                denied.clone(),
            ),
        ] {
            assert_eq!(
                automatic_answer(&call(act.clone()), stage, policy, &rules),
                answer,
                "{act:?} {stage:?} {policy:?}"
            );
        }
    }
}
