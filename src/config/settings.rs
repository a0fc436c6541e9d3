//! Reads a config file, and lays one over another.

use std::collections::BTreeMap;

use super::Source;
use super::agent::{self, Role};
use super::autopilot::AutopilotSettings;
use super::connections::{self, BrowserSettings, McpServer, WebSettings};
use super::field::{self, Field, Table};
use super::machines;
use super::serve::{self, ServeSettings};
use crate::model::agent::manifest::Manifest;
use crate::model::base::error::Result;
use crate::model::base::hook::Hook;
use crate::model::base::machine::{Host, Runner};
use crate::model::base::ports::PortPool;
use crate::model::base::sandbox::Allowances;
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::landing::Style;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user's config, or the one in the git dir. Neither can arrive with a clone.
    Personal,
    /// The project's committed config.
    Shared,
}

impl Origin {
    /// Refuses a setting that a clone must not be able to choose for the user.
    pub(super) fn allow_personal<'a>(self, key: &str, field: Field<'a>) -> Option<Field<'a>> {
        match self {
            Self::Personal => Some(field),
            Self::Shared => field.fault(format!("`{key}` belongs in a user's own config")),
        }
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrate {
    Local,
    Pull,
}

/// What gives a new lane its title and its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    Prompt,
    Model,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub autopilot: AutopilotSettings,
    pub roles: BTreeMap<String, Role>,
    pub branch: Option<String>,
    pub names: Option<Names>,
    pub lanes_dir: Option<String>,
    pub plan: Plan,
    /// A file gives `checks`, if only to say with an empty list that there are none.
    pub has_checks_key: bool,
    pub hooks: BTreeMap<Hook, Vec<String>>,
    pub integrate: Option<Integrate>,
    pub style: Option<Style>,
    pub remote: Option<String>,
    pub ritual: Option<String>,
    pub warm: Option<Vec<String>>,
    pub ports: Option<PortPool>,
    pub low_disk_gb: Option<u32>,
    pub agents: BTreeMap<String, Manifest>,
    pub mcp: BTreeMap<String, McpServer>,
    pub web: Option<WebSettings>,
    pub browser: Option<BrowserSettings>,
    pub notify: Option<Notify>,
    pub timeline_content: Option<bool>,
    pub sandbox: Allowances,
    /// Every approval takes a typed phrase.
    pub approval_phrase: Option<bool>,
    pub max_checks: Option<u32>,
    /// The runner of the checks that name none.
    pub runner: Option<String>,
    pub runners: BTreeMap<String, Runner>,
    pub hosts: BTreeMap<String, Host>,
    pub serve: Option<ServeSettings>,
    pub theme: Option<Theme>,
    pub back_key: Option<String>,
    /// From an action's name to its key.
    pub keys: BTreeMap<String, String>,
}

impl Settings {
    pub fn read(source: &Source, origin: Origin) -> Result<Self> {
        field::read(source, |top| {
            let mut personal = |key| origin.allow_personal(key, top.get(key)?);
            let themes = [
                ("terminal", Theme::Terminal),
                ("dark", Theme::Dark),
                ("light", Theme::Light),
            ];
            let max_checks = personal("max_checks").and_then(|field| field.whole_number(1..=256));
            let runner = personal("runner").and_then(Field::non_blank);
            let runners = personal("runners").and_then(|field| field.map(machines::runner));
            let hosts = personal("hosts").and_then(|field| field.map(machines::host));
            let serve = personal("serve").and_then(|field| field.table(serve::read));
            let theme = personal("theme").and_then(|field| field.choice(&themes));
            let back_key = personal("back_key").and_then(back_key);
            let keys = personal("keys")
                .and_then(|field| field.map(Field::text))
                .unwrap_or_default();
            let ways = [
                ("bell", Notify::Bell),
                ("osc9", Notify::Osc9),
                ("osc777", Notify::Osc777),
                ("off", Notify::Off),
            ];
            let notify = personal("notify").and_then(|field| field.choice(&ways));
            let approval_phrase = personal("approval_phrase").and_then(Field::flag);
            let mcp = personal("mcp")
                .and_then(|field| field.map(connections::mcp_server))
                .unwrap_or_default();
            let web = personal("web").and_then(|field| field.table(connections::web));
            let browser = personal("browser").and_then(|field| field.table(connections::browser));
            let sandbox = personal("sandbox")
                .and_then(|field| field.table(allowances))
                .unwrap_or_default();
            let timeline_content = personal("timeline_content").and_then(Field::flag);
            let hooks = |hooks: &mut Table| {
                Hook::ALL
                    .iter()
                    .filter_map(|(name, hook)| Some((*hook, hooks.read(name, Field::argv)?)))
                    .collect()
            };
            let routes = [("local", Integrate::Local), ("pr", Integrate::Pull)];
            let sources = [("prompt", Names::Prompt), ("model", Names::Model)];
            let autopilot = |table: &mut Table| AutopilotSettings::read(table, origin);
            Self {
                autopilot: top
                    .read("autopilot", |field| field.table(autopilot))
                    .unwrap_or_default(),
                roles: top
                    .read("roles", |roles| roles.map(agent::role))
                    .unwrap_or_default(),
                branch: top.read("branch", branch),
                names: top.read("names", |field| field.choice(&sources)),
                lanes_dir: top.read("lanes_dir", Field::non_blank),
                plan: super::plan::checks_and_protect(top),
                has_checks_key: top.get("checks").is_some(),
                hooks: top
                    .read("hooks", |field| field.table(hooks))
                    .unwrap_or_default(),
                integrate: top.read("integrate", |field| field.choice(&routes)),
                style: top.read("style", |field| field.choice(&Style::ALL)),
                remote: top.read("remote", Field::non_blank),
                ritual: top.read("ritual", Field::non_blank),
                warm: top.read("warm", Field::texts),
                ports: top.read("ports", ports),
                low_disk_gb: top.read("low_disk_gb", |field| field.whole_number(0..=1_000_000)),
                mcp,
                web,
                browser,
                notify,
                timeline_content,
                sandbox,
                approval_phrase,
                agents: top
                    .read("agents", |agents| agents.map(agent::agent))
                    .unwrap_or_default(),
                max_checks,
                runner,
                runners: runners.unwrap_or_default(),
                hosts: hosts.unwrap_or_default(),
                serve,
                theme,
                back_key,
                keys,
            }
        })
    }

    /// A later check replaces an earlier one of the same name. Protected paths add up.
    pub fn overlay(&mut self, over: Settings) {
        let Settings {
            autopilot,
            roles,
            hooks,
            integrate,
            style,
            remote,
            ritual,
            warm,
            ports,
            low_disk_gb,
            mcp,
            web,
            browser,
            notify,
            timeline_content,
            sandbox,
            approval_phrase,
            branch,
            names,
            lanes_dir,
            plan,
            has_checks_key,
            agents,
            max_checks,
            runner,
            runners,
            hosts,
            serve,
            theme,
            back_key,
            keys,
        } = over;
        self.autopilot.overlay(autopilot);
        self.roles.extend(roles);
        self.mcp.extend(mcp);
        self.web = web.or(self.web.take());
        self.browser = browser.or(self.browser.take());
        self.hooks.extend(hooks);
        self.integrate = integrate.or(self.integrate);
        self.style = style.or(self.style);
        self.remote = remote.or(self.remote.take());
        self.ritual = ritual.or(self.ritual.take());
        self.warm = warm.or(self.warm.take());
        self.ports = ports.or(self.ports.take());
        self.low_disk_gb = low_disk_gb.or(self.low_disk_gb);
        self.notify = notify.or(self.notify);
        self.timeline_content = timeline_content.or(self.timeline_content);
        self.sandbox.overlay(sandbox);
        self.approval_phrase = approval_phrase.or(self.approval_phrase);
        self.branch = branch.or(self.branch.take());
        self.names = names.or(self.names);
        self.lanes_dir = lanes_dir.or(self.lanes_dir.take());

        self.max_checks = max_checks.or(self.max_checks);
        self.runner = runner.or(self.runner.take());
        self.runners.extend(runners);
        self.hosts.extend(hosts);
        self.serve = serve.or(self.serve.take());
        self.theme = theme.or(self.theme);
        self.back_key = back_key.or(self.back_key.take());
        self.keys.extend(keys);

        self.has_checks_key |= has_checks_key;
        self.plan
            .checks
            .retain(|check| plan.check(&check.name).is_none());
        self.plan.checks.extend(plan.checks);
        self.plan.protect.extend(&plan.protect);
        for (name, manifest) in agents {
            self.agents.entry(name).or_default().overlay(manifest);
        }
    }

    /// Everything here that runs something, in full, for the operator to read.
    pub fn commands(&self) -> Vec<String> {
        let checks = self.plan.checks.iter().map(Check::in_full);
        let hooks = self
            .hooks
            .iter()
            .map(|(hook, argv)| format!("{}: {}", hook.name(), text::command(argv)));
        let agents = self.agents.iter().map(|(name, manifest)| {
            format!(
                "agent {name}: {}",
                serde_json::to_string(manifest).unwrap_or_default()
            )
        });
        checks.chain(hooks).chain(agents).collect()
    }

    /// The commands that make a new worktree ready, in order.
    pub fn setup(&self) -> Vec<Vec<String>> {
        [Hook::BeforeSetup, Hook::Setup, Hook::AfterSetup]
            .iter()
            .filter_map(|hook| self.hooks.get(hook))
            .cloned()
            .collect()
    }
}

fn branch(field: Field) -> Option<String> {
    let pattern = field.non_blank()?;
    if !pattern.contains("{name}")
        || pattern
            .replace("{name}", "")
            .replace("{user}", "")
            .contains(['{', '}'])
    {
        return field.fault("`branch` must contain {name}; the only other placeholder is {user}");
    }
    Some(pattern)
}

fn allowances(table: &mut Table) -> Allowances {
    let path = |item: Field| {
        item.non_blank()
            .filter(|path| path.starts_with('/') || path.starts_with("~/"))
            .or_else(|| item.fault("a path for the sandbox starts with / or ~/"))
    };
    Allowances {
        always: table.read("always", Field::flag),
        read: table
            .read("read", |paths| paths.list(path))
            .unwrap_or_default(),
        write: table
            .read("write", |paths| paths.list(path))
            .unwrap_or_default(),
        env: table.read("env", agent::variable_names).unwrap_or_default(),
    }
}

fn ports(field: Field) -> Option<PortPool> {
    let name = |item: Field| {
        let name = item.non_blank()?;
        if name.contains("PORT") && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Some(name);
        }
        item.fault(format!(
            "`{name}` must be the name of a variable, with PORT in it"
        ))
    };
    let pool = field.table(|table| {
        let usual = PortPool::default();
        let mut number = |key, least, usual| {
            table
                .read(key, |field| field.whole_number(least..=65_535))
                .map_or(usual, |number| number as u16)
        };
        PortPool {
            from: number("from", 1_024, usual.from),
            to: number("to", 1_024, usual.to),
            each: number("each", 1, usual.each),
            names: table
                .read("names", |names| names.list(name))
                .unwrap_or_default(),
        }
    })?;
    match pool.ranges(&[]).count() {
        0 => field.fault("`ports` must have at least `each` ports from `from` to `to`"),
        _ if pool.names.len() > pool.each.into() => {
            field.fault("in `ports`, `each` must be at least the number of `names`")
        }
        _ => Some(pool),
    }
}

fn back_key(field: Field) -> Option<String> {
    let key = field.non_blank()?;
    let modified = key.strip_prefix("Ctrl-").or(key.strip_prefix("Alt-"));
    let function = key
        .strip_prefix('F')
        .and_then(|number| number.parse::<u8>().ok());
    if modified.is_some_and(|rest| rest.len() == 1)
        || function.is_some_and(|number| (1..=12).contains(&number))
    {
        return Some(key);
    }
    field.fault("`back_key` must be a key such as \"Ctrl-]\", \"Alt-q\" or \"F12\"")
}
