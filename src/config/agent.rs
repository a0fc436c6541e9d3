//! Reads agents' manifests and roles.

use serde::{Deserialize, Serialize};

use super::Source;
use super::field::{self, Field, Table};
use crate::model::agent::manifest::{
    Approvals, Bridge, Handover, Login, Manifest, PLACEHOLDERS, Sign, Trust,
};
use crate::model::agent::tracker::StateReport;
use crate::model::base::error::Result;
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::AgentNeeds;
use crate::model::base::text;

/// The agent and model for a kind of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub read_only: Option<bool>,
}

impl Role {
    /// The agents that were named, or else the role's own. `None` stands for the first that is
    /// installed.
    pub fn agents<'a>(&'a self, named: &'a [String]) -> Vec<Option<&'a str>> {
        match named {
            [] => vec![self.agent.as_deref()],
            named => named.iter().map(|name| Some(name.as_str())).collect(),
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    /// The role's model applies only to the role's agent, since another agent would not know the
    /// model's name.
    pub fn model_for(&self, agent: &str, manifest: &Manifest) -> Option<String> {
        if manifest.is_plain() || self.agent.as_ref().is_some_and(|own| own != agent) {
            return None;
        }
        self.model.clone()
    }
}

pub fn read_manifest(source: &Source) -> Result<Manifest> {
    field::read(source, manifest)
}

pub(super) fn agent(field: Field) -> Option<Manifest> {
    if LaneName::parse(field.key).is_err() {
        return field.fault(format!(
            "`{}` is not a valid agent name; use letters, digits, - and _",
            field.key
        ));
    }
    field.table(manifest)
}

fn manifest(table: &mut Table) -> Manifest {
    let args = |field: Field| placeholders(field, field.texts()?);
    let handovers = [
        ("argument", Handover::Argument),
        ("stdin", Handover::Stdin),
        ("message", Handover::Message),
    ];
    let approvals = [
        ("cockpit", Approvals::Cockpit),
        ("native", Approvals::Native),
    ];
    let bridges = [
        ("none", Bridge::None),
        ("pi", Bridge::Pi),
        ("claude", Bridge::Claude),
        ("codex", Bridge::Codex),
        ("opencode", Bridge::Opencode),
        ("pi-rpc", Bridge::PiRpc),
        ("acp", Bridge::Acp),
    ];
    Manifest {
        about: table.read("about", Field::text),
        install: table.read("install", Field::text),
        argv: table.read("argv", |field| placeholders(field, field.argv()?)),
        start: table.read("start", args),
        prompt: table.read("prompt", args),
        resume: table.read("resume", args),
        model: table.read("model", args),
        read_only: table.read("read_only", args),
        once: table.read("once", Field::texts),
        trust: table.read("trust", |field| field.table(trust)),
        resume_on_exit: table.read("resume_on_exit", |field| field.whole_number(1..=255)),
        brief: table.read("brief", |field| field.choice(&handovers)),
        bridge: table.read("bridge", |field| field.choice(&bridges)),
        extensions: table.read("extensions", Field::texts),
        approvals: table.read("approvals", |field| field.choice(&approvals)),
        env: table.read("env", Field::variables).unwrap_or_default(),
        reports_state: table.read("reports_state", Field::flag),
        reports_tokens: table.read("reports_tokens", Field::flag),
        reports_cost: table.read("reports_cost", Field::flag),
        title: table.read("title", |field| field.list(sign)),
        screen: table.read("screen", |field| field.list(sign)),
        resumed: table.read("resumed", Field::pattern),
        interrupt: table.read("interrupt", Field::text),
        clear: table.read("clear", Field::text),
        plain: table.read("plain", Field::flag),
        control: table.read("control", Field::flag),
        state: table.read("state", Field::texts),
        sandbox: table
            .read("sandbox", |field| field.table(sandbox_needs))
            .unwrap_or_default(),
        version: table.read("version", Field::texts),
        tried: table.read("tried", Field::texts),
        login: table.read("login", |field| field.table(login)),
    }
}

/// An agent may use braces in its own arguments, so an argument is refused only if it looks like a
/// misspelt placeholder.
fn placeholders(field: Field, args: Vec<String>) -> Option<Vec<String>> {
    for arg in args
        .iter()
        .filter(|arg| arg.starts_with('{') && arg.ends_with('}') && arg.len() < 20)
    {
        let known = PLACEHOLDERS.iter().any(|name| arg.contains(name));
        if !known && let Some(near) = text::nearest(arg, PLACEHOLDERS) {
            field.fault::<()>(format!("unknown placeholder {arg}; did you mean {near}?"));
        }
    }
    Some(args)
}

fn sign(field: Field) -> Option<Sign> {
    let states = [
        ("starting", &StateReport::Starting),
        ("working", &StateReport::Working),
        ("waiting", &StateReport::Blocked(None)),
        ("settled", &StateReport::Idle),
        ("error", &StateReport::Failed(None)),
    ];
    field.table(|table| {
        let report = table
            .need("state")
            .and_then(|state| state.choice(&states))
            .cloned();
        Some(Sign {
            pattern: table.need("pattern")?.pattern()?,
            report: report?,
        })
    })?
}

fn sandbox_needs(table: &mut Table) -> AgentNeeds {
    let path = |item: Field| {
        item.non_blank()
            .filter(|path| path.starts_with(['/', '$']) || path.starts_with("~/"))
            .or_else(|| item.fault("a path for the sandbox starts with /, ~/ or a $VARIABLE"))
    };
    let mut paths = |key| {
        table
            .read(key, |paths| paths.list(path))
            .unwrap_or_default()
    };
    AgentNeeds {
        provider_settings: paths("provider_settings"),
        history: paths("history"),
        logins: paths("logins"),
        env: table.read("env", variable_names).unwrap_or_default(),
        endpoints: table.read("endpoints", Field::texts).unwrap_or_default(),
        providers: table.read("providers", Field::texts).unwrap_or_default(),
        moved_by: table.read("moved_by", Field::variables).unwrap_or_default(),
    }
}

pub(super) fn variable_names(field: Field) -> Option<Vec<String>> {
    field.list(|item| {
        let name = item.non_blank()?;
        if name
            .strip_suffix('*')
            .unwrap_or(&name)
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Some(name);
        }
        item.fault(format!(
            "`{name}` must be the name of a variable, or the start of one and `*`"
        ))
    })
}

fn trust(table: &mut Table) -> Trust {
    Trust {
        file: table.read("file", Field::non_blank),
        markers: table.read("markers", Field::non_blank),
        unless: table.read("unless", Field::texts).unwrap_or_default(),
        args: table
            .need("args")
            .and_then(Field::texts)
            .unwrap_or_default(),
    }
}

fn login(table: &mut Table) -> Login {
    Login {
        args: table.read("args", Field::texts),
        logged_out: table.read("logged_out", Field::text),
        variables: table.read("variables", Field::texts).unwrap_or_default(),
        files: table.read("files", Field::texts).unwrap_or_default(),
    }
}

pub(super) fn role(field: Field) -> Option<Role> {
    field.table(|table| Role {
        agent: table.read("agent", Field::non_blank),
        model: table.read("model", Field::non_blank),
        read_only: table.read("read_only", Field::flag),
    })
}
