//! What a pane runs: an agent's command, wired to Sluice, and all that its supervisor must know of
//! it.

use super::send;
use super::toolset::Toolset;
use crate::agents::trust::Decisions;
use crate::agents::wiring;
use crate::config::Settings;
use crate::model::agent::brief::Brief;
use crate::model::agent::manifest::{Fill, Handover, Manifest};
use crate::model::base::error::{Error, Result};
use crate::model::lane::Lane;
use crate::model::lane::autopilot::Policy;
use crate::ops::Project;
use crate::ops::project::configure::{self, Agent};
use crate::process;
use crate::sandbox::Locator;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
    pub manifest: Manifest,
    #[serde(flatten)]
    pub tools: Toolset,
    pub notices: Vec<String>,
    /// It runs a single command, and never shows a shell prompt.
    pub is_one_command: bool,
    /// It starts with a message to work on.
    pub prompted: bool,
    /// Set if the program starts a new conversation of the lane's agent.
    pub begins: Option<Beginning>,
    /// What to run instead if the agent turns out to have saved no conversation to resume.
    pub if_no_conversation: Option<Vec<String>>,
    /// What to run next if the agent ends with its manifest's `resume_on_exit`.
    #[serde(default)]
    pub after_restart: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Beginning {
    /// The conversation's id, if Sluice chose one.
    pub session: Option<String>,
}

/// Refuses a model or read-only mode if the agent's manifest has no way to ask for it.
pub fn require_support(agent: &Agent, model: Option<&str>, read_only: bool) -> Result<()> {
    let lacks = |what: &str, key: &str| {
        Err(
            Error::refused(format!("{} cannot be {what}", agent.name)).hint(format!(
                "choose another agent, or give its manifest `{key}`"
            )),
        )
    };
    match &agent.manifest {
        Manifest { model: None, .. } if model.is_some() => {
            lacks("told which model to use", "model")
        }
        Manifest {
            read_only: None, ..
        } if read_only => lacks("made read-only", "read_only"),
        _ => Ok(()),
    }
}

/// Refuses an agent that could run past a budget unseen.
pub fn require_budget_units(agent: &Agent, policy: &Policy) -> Result<()> {
    let manifest = &agent.manifest;
    if manifest.is_plain() {
        return Ok(());
    }
    for (key, budget) in [
        ("lane_budget", policy.lane_budget),
        ("day_budget", policy.day_budget),
    ] {
        let (unit, what) = if budget.tokens.is_some() && !manifest.reports_tokens() {
            ("tokens", "the tokens that it uses")
        } else if budget.usd.is_some() && !manifest.reports_cost() {
            ("usd", "what it costs")
        } else {
            continue;
        };
        let remedy = if manifest.reports_tokens() {
            "give the budget in `tokens` only"
        } else if manifest.reports_cost() {
            "give the budget in `usd` only"
        } else {
            "remove the budget"
        };
        return Err(Error::refused(format!(
            "{} does not report {what}, so Sluice cannot keep it within `autopilot.{key}.{unit}`",
            agent.name
        ))
        .hint(format!("choose another agent, or {remedy}")));
    }
    Ok(())
}

impl Program {
    pub fn shell(project: &Project) -> Self {
        let manifest = Manifest {
            plain: Some(true),
            ..Manifest::default()
        };
        Self {
            argv: vec![configure::shell(project.local())],
            manifest,
            ..Self::default()
        }
    }

    /// A line for `sh`, in which `sluice` is this program.
    pub fn command(project: &Project, line: &str) -> Self {
        let local = project.local();
        let path = format!(
            "{}:{}",
            local.env.text("PATH").unwrap_or_default(),
            local.exe.parent().unwrap_or(&local.exe).display()
        );
        Self {
            argv: ["/bin/sh", "-c", line].map(String::from).into(),
            env: [("PATH".into(), path)].into(),
            is_one_command: true,
            ..Self::shell(project)
        }
    }

    /// A new conversation, with the brief.
    pub fn fresh(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
    ) -> Result<Self> {
        Self::briefed(
            project,
            lane,
            agent,
            settings,
            project.journal.brief(lane.id)?,
        )
    }

    /// A new conversation, with `brief` instead of the lane's own.
    pub fn briefed(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
        brief: Brief,
    ) -> Result<Self> {
        let manifest = &agent.manifest;
        let session = manifest
            .takes_session()
            .then(|| uuid::Uuid::new_v4().to_string());
        let draft = Draft {
            project,
            lane,
            agent,
            settings,
            brief: &brief,
        };
        let mut program = draft
            .program(session.as_deref(), |manifest, fill| {
                Some(manifest.first_command(fill))
            })?
            .unwrap_or_default();
        if manifest.resume_on_exit.is_some() {
            let resumed = draft.program(session.as_deref(), Manifest::resume_command)?;
            program.after_restart = resumed.map(|resumed| resumed.argv);
        }
        match manifest.handover() {
            _ if !brief.prompted => {}
            Handover::Argument => program.prompted = true,
            Handover::Stdin => {
                program.prompted = true;
                program.stdin = Some(project.layout.brief(lane.id));
            }
            Handover::Message => {
                let is_brief = |id| {
                    project
                        .journal
                        .message(lane.id, id)
                        .is_ok_and(|text| text == brief.text)
                };
                // After a failed set-up, the brief is still in the queue.
                if !lane.outbox.queued().any(|message| is_brief(message.id)) {
                    project
                        .journal
                        .write(|writer| send::queue(writer, lane.id, &brief.text, true))?;
                }
            }
        }
        Ok(Self {
            begins: Some(Beginning { session }),
            ..program
        })
    }

    /// The first command again, with the same id for its conversation. An agent that has saved
    /// that conversation refuses the command.
    pub fn first_again(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        Self::in_own_session(project, lane, agent, settings, |manifest, fill| {
            Some(manifest.first_command(fill))
        })
    }

    /// The lane's own conversation, if the agent can go back to it.
    pub fn resumed(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        Self::in_own_session(project, lane, agent, settings, Manifest::resume_command)
    }

    /// `command`, with the lane's own brief and the id of its conversation.
    fn in_own_session(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
        command: impl FnOnce(&Manifest, &Fill) -> Option<Vec<String>>,
    ) -> Result<Option<Self>> {
        let draft = Draft {
            project,
            lane,
            agent,
            settings,
            brief: &project.journal.brief(lane.id)?,
        };
        draft.program(lane.session.as_deref(), command)
    }
}

struct Draft<'a> {
    project: &'a Project,
    lane: &'a Lane,
    agent: &'a Agent,
    settings: &'a Settings,
    brief: &'a Brief,
}

impl Draft<'_> {
    fn program(
        &self,
        session: Option<&str>,
        command: impl FnOnce(&Manifest, &Fill) -> Option<Vec<String>>,
    ) -> Result<Option<Program>> {
        let Self {
            project,
            lane,
            agent,
            settings,
            brief,
        } = *self;
        let local = project.local();
        let manifest = &agent.manifest;
        let opening = &lane.opening;
        require_support(agent, opening.model.as_deref(), opening.read_only)?;
        require_budget_units(agent, &settings.autopilot.policy())?;
        let file = project.layout.brief(lane.id);
        process::write_file(&file, &brief.text)?;

        let (tools, notices) = Toolset::of(project, lane, agent, settings);
        let exe = local.exe.display().to_string();
        let socket = project.socket(lane.id)?.display().to_string();
        let to_wire = wiring::Lane {
            session: session.map(String::from),
            driven: manifest.bridge().is_driven(),
            mcp: tools.connectors(&exe, &socket),
            ..wiring::Lane::default()
        };
        let site = wiring::Site {
            exe: &exe,
            folder: &project.layout.lane_dir(lane.id),
            worktree: &opening.path,
            env: &local.env.clone().with_all(&manifest.env),
            is_read_only: opening.read_only,
            is_sandboxed: opening.sandbox.is_some(),
        };
        let mut wired = manifest.clone();
        let mut wiring = wiring::wire(&mut wired, to_wire, &site)?;
        (wiring.args).extend(trust_args(manifest, &project.top(), &site));
        let argv = command(
            &wired,
            &Fill {
                brief,
                brief_file: &file.to_string_lossy(),
                session: session.unwrap_or_default(),
                shell: &configure::shell(local),
                model: opening.model.as_deref(),
                read_only: opening.read_only,
                wiring: &wiring.args,
            },
        );
        Ok(argv.map(|argv| Program {
            argv: [wiring.driver, argv].concat(),
            env: manifest.env.clone().into_iter().chain(wiring.env).collect(),
            manifest: manifest.clone(),
            tools,
            notices,
            ..Program::default()
        }))
    }
}

/// The arguments that spare the user a dialog about a repository that they already trust.
fn trust_args(manifest: &Manifest, repository: &Path, site: &wiring::Site) -> Vec<String> {
    let Some(trust) = &manifest.trust else {
        return Vec::new();
    };
    let locator = Locator {
        env: site.env,
        moved_by: &manifest.sandbox.moved_by,
    };
    let locate = |path: &Option<String>| locator.locate(path.as_deref()?);
    let mut decisions = Decisions::default();
    if let Some(file) = locate(&trust.file) {
        decisions.add_file(&file);
    }
    if let Some(folder) = locate(&trust.markers) {
        decisions.add_markers(&folder);
    }
    let settles_it = |own: &String| trust.args.contains(own) || trust.unless.contains(own);
    let is_settled = manifest.argv.iter().flatten().any(settles_it);
    if is_settled || !decisions.extend_to(repository, site.worktree) {
        return Vec::new();
    }
    trust.args.clone()
}
