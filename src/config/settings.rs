//! Reads a config file, and lays one over another.

use std::collections::BTreeMap;

use super::Source;
use super::agent::{self, McpServer, Role};
use super::field::{self, Field, Table};
use crate::model::agent::Manifest;
use crate::model::error::Result;
use crate::model::ids::Digest;

use crate::model::plan::Plan;
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user's config, or the one in the git dir. Neither can arrive with a clone.
    Personal,
    /// The project's committed config.
    Shared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Theme {
    /// Only the terminal's own sixteen colours, which suit any background.
    #[default]
    Terminal,
    Dark,
    Light,
}

/// How the operator's terminal is told that a lane needs them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notify {
    #[default]
    Bell,
    Osc9,
    Osc777,
    Off,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub roles: BTreeMap<String, Role>,
    pub branch: Option<String>,
    pub lanes_dir: Option<String>,
    pub plan: Plan,
    pub setup: Option<Vec<String>>,
    pub attention: Option<Vec<String>>,
    pub agents: BTreeMap<String, Manifest>,
    pub mcp: BTreeMap<String, McpServer>,
    pub notify: Option<Notify>,
    /// Every approval takes a typed phrase.
    pub approval_phrase: Option<bool>,
    pub max_checks: Option<u32>,
    pub theme: Option<Theme>,
    pub back_key: Option<String>,
    /// From an action's name to its key.
    pub keys: BTreeMap<String, String>,
    /// What was read and has no effect.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn read(source: &Source, origin: Origin) -> Result<Self> {
        field::read(source, |top| {
            let mut personal = |key| {
                let field = top.get(key)?;
                match origin {
                    Origin::Personal => Some(field),
                    Origin::Shared => field.fault(format!("`{key}` belongs in a user's own config")),
                }
            };
            let themes = [("terminal", Theme::Terminal), ("dark", Theme::Dark), ("light", Theme::Light)];
            let max_checks = personal("max_checks").and_then(|field| field.whole(1..=256));
            let theme = personal("theme").and_then(|field| field.choice(&themes));
            let back_key = personal("back_key").and_then(back_key);
            let keys = personal("keys").and_then(|field| field.map(Field::text)).unwrap_or_default();
            let ways = [
                ("bell", Notify::Bell),
                ("osc9", Notify::Osc9),
                ("osc777", Notify::Osc777),
                ("off", Notify::Off),
            ];
            let notify = personal("notify").and_then(|field| field.choice(&ways));
            let approval_phrase = personal("approval_phrase").and_then(Field::flag);
            let mcp = personal("mcp").and_then(|field| field.map(agent::mcp_server)).unwrap_or_default();
            let hooks =
                |hooks: &mut Table| (hooks.read("setup", Field::argv), hooks.read("attention", Field::argv));
            let (setup, attention) = top.read("hooks", |field| field.table(hooks)).unwrap_or_default();
            top.read("integrate", |field| field.choice(&[("local", ())]));
            let warm = top.read("warm", Field::texts);
            Self {
                roles: top.read("roles", |roles| roles.map(agent::role)).unwrap_or_default(),
                branch: top.read("branch", branch),
                lanes_dir: top.read("lanes_dir", Field::words),
                plan: super::plan::checks_and_protect(top),
                setup,
                attention,
                mcp,
                notify,
                approval_phrase,
                agents: top.read("agents", |agents| agents.map(agent::agent)).unwrap_or_default(),
                max_checks,
                theme,
                back_key,
                keys,
                warnings: Vec::from_iter(
                    warm.map(|_| format!("{}: this version does not act on `warm`", source.name)),
                ),
            }
        })
    }

    /// A later check replaces an earlier one of the same name. Protected paths add up.
    pub fn overlay(&mut self, over: Settings) {
        let Settings {
            roles,
            attention,
            mcp,
            notify,
            approval_phrase,
            branch,
            lanes_dir,
            plan,
            setup,
            agents,
            max_checks,
            theme,
            back_key,
            keys,
            warnings,
        } = over;
        self.roles.extend(roles);
        self.mcp.extend(mcp);
        self.attention = attention.or(self.attention.take());
        self.notify = notify.or(self.notify);
        self.approval_phrase = approval_phrase.or(self.approval_phrase);
        self.branch = branch.or(self.branch.take());
        self.lanes_dir = lanes_dir.or(self.lanes_dir.take());
        self.setup = setup.or(self.setup.take());
        self.max_checks = max_checks.or(self.max_checks);
        self.theme = theme.or(self.theme);
        self.back_key = back_key.or(self.back_key.take());
        self.keys.extend(keys);
        self.warnings.extend(warnings);
        self.plan.checks.retain(|check| plan.check(&check.name).is_none());
        self.plan.checks.extend(plan.checks);
        self.plan.protect.extend(&plan.protect);
        for (name, manifest) in agents {
            self.agents.entry(name).or_default().overlay(manifest);
        }
    }

    /// Everything here that runs something, in full, for the operator to read.
    pub fn commands(&self) -> Vec<String> {
        let variables = |env: &BTreeMap<String, String>| -> String {
            env.iter().map(|(name, value)| format!("{name}={} ", text::command(&[value]))).collect()
        };
        let checks = self.plan.checks.iter().map(|check| {
            let run = &check.definition;
            let cwd = run.cwd.as_ref().map(|cwd| format!(" (in {cwd})")).unwrap_or_default();
            let stdin = run.stdin.as_ref().map(|stdin| format!(" (given {stdin:?})")).unwrap_or_default();
            let report = run
                .report
                .as_ref()
                .map(|report| format!(" (deletes and reads {})", report.path))
                .unwrap_or_default();
            format!("check {}: {}{}{cwd}{stdin}{report}", check.name, variables(&run.env), run.describe())
        });
        let hooks = [("setup", &self.setup), ("attention", &self.attention)];
        let hooks = hooks
            .into_iter()
            .filter_map(|(name, argv)| Some(format!("{name}: {}", text::command(argv.as_ref()?))));
        let agents = self.agents.iter().map(|(name, manifest)| {
            format!("agent {name}: {}", serde_json::to_string(manifest).unwrap_or_default())
        });
        checks.chain(hooks).chain(agents).collect()
    }

    /// Changes when any command does.
    pub fn commands_digest(&self) -> Digest {
        Digest::of(self.commands().join("\0"))
    }
}

fn branch(field: Field) -> Option<String> {
    let pattern = field.words()?;
    if !pattern.contains("{name}") || pattern.replace("{name}", "").replace("{user}", "").contains(['{', '}'])
    {
        return field.fault("`branch` must hold {name}, and may hold {user}");
    }
    Some(pattern)
}

fn back_key(field: Field) -> Option<String> {
    let key = field.words()?;
    let modified = key.strip_prefix("Ctrl-").or(key.strip_prefix("Alt-"));
    let function = key.strip_prefix('F').and_then(|number| number.parse::<u8>().ok());
    if modified.is_some_and(|rest| rest.len() == 1)
        || function.is_some_and(|number| (1..=12).contains(&number))
    {
        return Some(key);
    }
    field.fault("`back_key` must be a key such as \"Ctrl-]\", \"Alt-q\" or \"F12\"")
}
