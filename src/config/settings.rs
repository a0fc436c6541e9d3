//! Reads a config file, and lays one over another.

use std::collections::BTreeMap;

use super::Source;
use super::field::{self, Field, Table};
use crate::model::agent::{Manifest, PLACEHOLDERS};
use crate::model::error::Result;
use crate::model::ids::Digest;
use crate::model::name::LaneName;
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub agent: Option<String>,
    pub branch: Option<String>,
    pub lanes_dir: Option<String>,
    pub plan: Plan,
    pub setup: Option<Vec<String>>,
    pub agents: BTreeMap<String, Manifest>,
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
            top.read("integrate", |field| field.choice(&[("local", ())]));
            let warm = top.read("warm", Field::texts);
            Self {
                agent: top.read("agent", Field::words),
                branch: top.read("branch", branch),
                lanes_dir: top.read("lanes_dir", Field::words),
                plan: super::plan::checks_and_protect(top),
                setup: top
                    .read("hooks", |hooks| hooks.table(|hooks| hooks.read("setup", Field::argv)))
                    .flatten(),
                agents: top.read("agents", |agents| agents.map(agent)).unwrap_or_default(),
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
            agent,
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
        self.agent = agent.or(self.agent.take());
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
            format!("check {}: {}{}{cwd}{stdin}", check.name, variables(&run.env), text::command(&run.argv))
        });
        let setup = self.setup.iter().map(|argv| format!("setup: {}", text::command(argv)));
        let agents = self.agents.iter().map(|(name, manifest)| {
            format!("agent {name}: {}", serde_json::to_string(manifest).unwrap_or_default())
        });
        checks.chain(setup).chain(agents).collect()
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

fn agent(field: Field) -> Option<Manifest> {
    if LaneName::parse(field.key).is_err() {
        return field.fault(format!("`{}` cannot name an agent; use letters, digits, - and _", field.key));
    }
    field.table(|table: &mut Table| Manifest {
        about: table.read("about", Field::text),
        install: table.read("install", Field::text),
        argv: table.read("argv", |field| placeholders(field, field.argv()?)),
        start: table.read("start", |field| placeholders(field, field.texts()?)),
        prompt: table.read("prompt", |field| placeholders(field, field.texts()?)),
        resume: table.read("resume", |field| placeholders(field, field.texts()?)),
        env: table.read("env", Field::variables).unwrap_or_default(),
        reports_state: table.read("reports_state", Field::flag),
        plain: table.read("plain", Field::flag),
    })
}

/// Braces may be the agent's own, so only an argument that is a near miss is refused.
fn placeholders(field: Field, args: Vec<String>) -> Option<Vec<String>> {
    for arg in args.iter().filter(|arg| arg.starts_with('{') && arg.ends_with('}') && arg.len() < 20) {
        let known = PLACEHOLDERS.iter().any(|name| arg.contains(name));
        if let Some(near) = text::nearest(arg, PLACEHOLDERS).filter(|_| !known) {
            field.fault::<()>(format!("unknown placeholder {arg}; did you mean {near}?"));
        }
    }
    Some(args)
}
