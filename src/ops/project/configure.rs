//! The project's settings: gathering them and trusting them.

use std::path::Path;

use super::hosted::HomeSettings;
use crate::agents;
use crate::config::detect::{self, Detected};
use crate::config::{self, Origin, Role, Settings, Source};
use crate::git::Blob;
use crate::model::agent::manifest::Manifest;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::Digest;
use crate::model::base::text;
use crate::ops::Project;
use crate::present::tone::{Sentence, Tone};
use crate::process::local::LocalEnv;

const ROLES: [&str; 3] = ["coding", "everyday", "review"];
pub const SHARED: &str = ".sluice/config.toml";

#[derive(Clone, Debug, Default)]
pub struct Config {
    settings: Settings,
    /// A file with a mistake is left out, and named here.
    pub faults: Vec<Error>,
    pub untrusted: Option<Untrusted>,
}

/// Commands from the project's committed config that the operator has not seen in this form.
#[derive(Clone, Debug, PartialEq)]
pub struct Untrusted {
    pub file: String,
    pub commands: Vec<String>,
    digest: Digest,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub manifest: Manifest,
    pub installed: bool,
}

impl Untrusted {
    /// `None` if there are no commands, or exactly these have been trusted.
    pub fn among(project: &Project, file: &str, commands: Vec<String>) -> Result<Option<Self>> {
        let digest = Digest::of(commands.join("\0"));
        Ok(
            (!commands.is_empty() && !project.journal.is_trusted(&digest)?).then(|| Self {
                file: file.into(),
                commands,
                digest,
            }),
        )
    }

    /// Every command in full, with nothing hidden in it.
    pub fn describe(&self) -> Vec<Sentence> {
        let mut lines = Tone::Plain.lines(
            0,
            &format!("{} would have Sluice run these as you:", self.file),
        );
        lines.extend(
            self.commands
                .iter()
                .flat_map(|command| Tone::Strong.lines(2, &text::reveal(command))),
        );
        lines
    }
}

impl Config {
    /// The user's config alone, for when there is no project.
    pub fn personal(local: &LocalEnv) -> Self {
        let mut config = Self::default();
        if let Some(dir) = local.config_dir() {
            config.add(read(
                Source::read_if_present(&dir.join("config.toml")),
                Origin::Personal,
            ));
        }
        config
    }

    /// The committed file comes from the operator's checkout, or from `base` if that is not on it.
    pub fn load(project: &Project, base: Option<&str>) -> Result<Self> {
        let mut config = Self::personal(project.local());
        if let Some(home) = HomeSettings::read(&project.layout)? {
            return Ok(config.on_a_host(project, home.config_of(base)));
        }
        let source = shared_source(project, base);
        let file = match &source {
            Ok(Some(source)) => source.name.clone(),
            _ => String::new(),
        };
        let shared = read(source, Origin::Shared);
        if let Ok(settings) = &shared {
            config.untrusted = Untrusted::among(project, &file, settings.commands())?;
        }
        config.add(shared);
        config.add(read(
            Source::read_if_present(&project.layout.config()),
            Origin::Personal,
        ));
        Ok(config)
    }

    /// What home has trusted takes the place of the committed file.
    fn on_a_host(mut self, project: &Project, from_home: &[Source]) -> Self {
        for source in from_home {
            self.add(Settings::read(source, Origin::Personal));
        }
        let own = Source::read_if_present(&project.layout.config());
        self.add(read(own, Origin::Personal));
        let settings = &mut self.settings;
        settings.integrate = None;
        settings.hosts.clear();
        settings.autopilot.follow_no_issues();
        self
    }

    fn add(&mut self, layer: Result<Settings>) {
        match layer {
            Ok(settings) => self.settings.overlay(settings),
            Err(fault) => self.faults.push(fault),
        }
    }

    /// The settings, for appearance and limits. Their commands may be untrusted, and must not run.
    pub fn preferences(&self) -> &Settings {
        &self.settings
    }

    /// The settings, for running their commands. A mistake in any file is an error too, since that
    /// file might have held a check.
    pub fn trusted(&self) -> Result<&Settings> {
        if let Some(first) = self.faults.first() {
            let causes: Vec<_> = self
                .faults
                .iter()
                .map(|fault| fault.cause.as_str())
                .collect();
            return Err(Error {
                cause: causes.join("\n"),
                ..first.clone()
            });
        }
        match &self.untrusted {
            Some(untrusted) => Err(Error::refused(format!(
                "{} has commands that you have not trusted",
                untrusted.file
            ))
            .hint(match untrusted.file.strip_suffix(&format!(":{SHARED}")) {
                Some(base) => format!("run `sluice trust --base {base}` to review them"),
                None => "run `sluice trust` to review them".into(),
            })),
            None => Ok(&self.settings),
        }
    }

    /// The user's own agents, then the built-in ones. `dir` is where a relative program is looked
    /// for.
    pub fn agents(&self, local: &LocalEnv, dir: &Path) -> Result<Vec<Agent>> {
        let agent = |(name, manifest): (String, Manifest)| {
            let installed = manifest
                .program(&shell(local))
                .and_then(|program| local.env.find_program(&program, dir));
            Agent {
                name,
                manifest,
                installed: installed.is_some(),
            }
        };
        let mut own = self.settings.agents.clone();
        let mut built_in = Vec::new();
        for (name, text) in agents::MANIFESTS {
            let mut manifest = config::read_manifest(&Source {
                name: format!("{name}.toml"),
                text: text.to_string(),
            })?;
            manifest.overlay(own.remove(*name).unwrap_or_default());
            built_in.push((name.to_string(), manifest));
        }
        Ok(own.into_iter().chain(built_in).map(agent).collect())
    }

    /// With no name, the role `coding`. `everyday` and `review` fall back on its agent and model.
    pub fn role(&self, name: Option<&str>) -> Result<Role> {
        let roles = &self.settings.roles;
        let name = name.unwrap_or(ROLES[0]);
        let coding = roles.get(ROLES[0]).cloned().unwrap_or_default();
        let mut role = match roles.get(name).cloned() {
            Some(role) if role.agent.is_some() => role,
            Some(role) => Role {
                agent: coding.agent,
                model: role.model.or(coding.model),
                ..role
            },
            None if ROLES.contains(&name) => Role {
                read_only: None,
                ..coding
            },
            None => {
                return Err(Error::refused(format!("there is no role `{name}`"))
                    .hint(text::suggest(name, &self.role_names())));
            }
        };
        role.read_only.get_or_insert(name == "review");
        Ok(role)
    }

    pub fn role_names(&self) -> Vec<&str> {
        let own = self
            .settings
            .roles
            .keys()
            .map(String::as_str)
            .filter(|name| !ROLES.contains(name));
        ROLES.into_iter().chain(own).collect()
    }

    /// The named agent, or else the first that is installed. One that is missing is never swapped
    /// for another.
    pub fn agent(&self, local: &LocalEnv, dir: &Path, name: Option<&str>) -> Result<Agent> {
        let agents = self.agents(local, dir)?;
        let Some(name) = name else {
            let first = agents
                .into_iter()
                .find(|agent| agent.installed && !agent.manifest.is_plain());
            return first.ok_or_else(|| {
                Error::refused("no coding agent is installed").hint(
                    "`sluice doctor` says how to get one; `--agent shell` opens a plain terminal",
                )
            });
        };
        let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
        let unknown = || {
            Error::refused(format!("there is no agent `{name}`")).hint(text::suggest(name, &names))
        };
        let agent = agents
            .iter()
            .find(|agent| agent.name == name)
            .ok_or_else(unknown)?;
        match agent.manifest.program(&shell(local)) {
            _ if agent.installed => Ok(agent.clone()),
            None => Err(Error::refused(format!("the agent `{name}` has no `argv`"))
                .hint("give it one in the config")),
            Some(program) => {
                let install = agent
                    .manifest
                    .install
                    .as_ref()
                    .map(|how| format!("install it with `{how}`"));
                Err(Error::refused(format!(
                    "the agent `{name}` is not installed: found no program `{program}`"
                ))
                .hint(
                    install.unwrap_or_else(|| "install it, or fix its `argv` in the config".into()),
                ))
            }
        }
    }
}

pub fn shell(local: &LocalEnv) -> String {
    local.env.text("SHELL").unwrap_or("/bin/sh").to_owned()
}

fn read(source: Result<Option<Source>>, origin: Origin) -> Result<Settings> {
    source?.map_or_else(
        || Ok(Settings::default()),
        |source| Settings::read(&source, origin),
    )
}

fn shared_source(project: &Project, base: Option<&str>) -> Result<Option<Source>> {
    let repo = &project.repo;
    let checkout = project.checkout();
    let on_disk = || {
        checkout.as_ref().map_or(Ok(None), |checkout| {
            Source::read_if_present(&checkout.work_tree.join(SHARED))
        })
    };
    let current = repo.head_branch(checkout.as_ref())?;
    let base = base
        .filter(|base| repo.is_branch_name(base))
        .or(current.as_deref());
    let Some(base) = base.filter(|base| checkout.is_none() || Some(*base) != current.as_deref())
    else {
        return on_disk();
    };
    let Some(tip) = repo.branch(base)? else {
        return on_disk();
    };
    let Some(blob) = repo.file(&tip, SHARED)? else {
        return on_disk();
    };
    let name = format!("{base}:{SHARED}");
    match repo.blob(&blob, config::FILE_LIMIT as u64, None)? {
        Blob::Bytes(bytes) => Ok(Some(Source {
            text: config::read_text(&bytes[..], &name, config::FILE_LIMIT)?,
            name,
        })),
        Blob::TooLarge(_) => {
            Err(Error::refused(format!("{name} is over the limit of 4 MiB"))
                .hint("make it smaller"))
        }
    }
}

/// The parts of the config files that a host gets, in the order in which they apply.
pub fn parts_for_hosts(project: &Project, base: &str) -> Result<Vec<Source>> {
    let personal = project
        .local()
        .config_dir()
        .map(|dir| dir.join("config.toml"));
    let personal = personal.map_or(Ok(None), |path| Source::read_if_present(&path))?;
    let mut parts = Vec::new();
    for (source, origin) in [
        (personal, config::ConfigOrigin::Personal),
        (
            shared_source(project, Some(base))?,
            config::ConfigOrigin::Committed,
        ),
        (
            Source::read_if_present(&project.layout.config())?,
            config::ConfigOrigin::Private,
        ),
    ] {
        if let Some(source) = source {
            parts.push(config::part_for_hosts(&source, origin)?);
        }
    }
    Ok(parts)
}

/// It changes whenever the config, or the trust in it, does.
pub fn fingerprint(project: &Project) -> Result<Digest> {
    Ok(Digest::of(format!("{:?}", Config::load(project, None)?)))
}

/// The user's rules for git to ignore files, which no commit holds.
pub fn ignore_rules(project: &Project) -> String {
    let usual = (project.local().config_dir()).map(|dir| dir.with_file_name("git/ignore"));
    project.repo.uncommitted_ignore_rules(usual)
}

/// Trusts exactly what was shown. If the file has changed since, it stays untrusted.
pub fn trust(project: &Project, shown: &Untrusted) -> Result<()> {
    project
        .journal
        .write(|writer| writer.trust(&shown.digest, &shown.commands))
}

pub fn how_to_add_checks(project: &Project) -> String {
    let config = project.layout.config();
    if config.exists() {
        format!(
            "put your test command under [[checks]] in {}",
            config.display()
        )
    } else {
        "`sluice init` writes a config, with the test command if it finds one".into()
    }
}

pub fn detect(project: &Project) -> Detected {
    let top = project.location.checkout.as_deref();
    top.map(|top| detect::detect(top, &project.local().env))
        .unwrap_or_default()
}

pub fn back_key(settings: &Settings) -> &str {
    settings.back_key.as_deref().unwrap_or("Ctrl-]")
}
