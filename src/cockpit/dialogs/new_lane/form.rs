//! What the new-lane dialog holds, and what a key does in it.

use std::mem::take;

use crossterm::event::{KeyCode, KeyEvent};

use crate::api::commands::{AgentChoice, Choices, NewLane, OpenLanes, SaveLaneAsTask, Upon};
use crate::api::{Command, Request, RequestId};
use crate::cockpit::dialogs::ranked;
use crate::cockpit::widgets::{Editor, Field, step};
use crate::config::Role;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::sandbox::Sandbox;
use crate::model::lane::task;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Prompt,
    Agent,
    Role,
    Name,
    Base,
    Model,
    Issue,
    Plan,
    Sandbox,
    Host,
    DoneWhen,
}

impl Focus {
    pub const ALL: [Self; 11] = [
        Self::Prompt,
        Self::Agent,
        Self::Role,
        Self::Name,
        Self::Base,
        Self::Model,
        Self::Issue,
        Self::Plan,
        Self::Sandbox,
        Self::Host,
        Self::DoneWhen,
    ];
}

/// What is done with a filled form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Submission {
    Start,
    /// Opens the lane with a shell, and leaves the agent for later.
    Prepare,
    Backlog,
    Queue,
}

#[derive(Default)]
pub struct NewLaneForm {
    pub(super) prompt: Editor,
    /// Criteria and checks, typed one to a line.
    pub(super) done_when: Editor,
    pub(super) task: Option<TaskId>,
    /// What the lane starts from instead of a base, with a description to show.
    pub(super) upon: Option<(Upon, String)>,
    pub(super) focus: Focus,
    /// Absent until they are loaded.
    pub choices: Option<Choices>,
    agent: Option<String>,
    pub(super) agent_query: Field,
    pub(super) role: usize,
    /// Its place in `Sandbox::ALL`, counted from one.
    pub(super) sandbox: usize,
    /// Its place in `hosts`.
    pub(super) host: usize,
    pub(super) name: Field,
    pub(super) base: Field,
    pub(super) model: Field,
    pub(super) issue: Field,
    pub(super) plan: Field,
    pub error: Option<Error>,
    /// The request that is opening the lane. The form takes no keys meanwhile.
    pub sent: Option<RequestId>,
    /// The prompt and the criteria that were typed before a task took their place.
    set_aside: Option<(Editor, Editor)>,
}

impl NewLaneForm {
    /// Empties it for the next task. The agent and its model stay as they were chosen, unless
    /// they came with another role than the default.
    pub fn clear(&mut self) {
        let is_default_role = self.role == 0;
        let typed = self.agent_query.given().and(self.chosen());
        let agent = typed.map(|agent| agent.name.clone()).or(self.agent.take());
        let model = take(&mut self.model);
        let (prompt, done_when) = self.set_aside.take().unwrap_or_default();
        *self = Self {
            choices: self.choices.take(),
            sandbox: self.sandbox,
            host: self.host,
            ..Self::default()
        };
        if is_default_role {
            self.agent = agent;
            self.model = model;
        }
        self.prompt = prompt;
        self.done_when = done_when;
    }

    pub(super) fn take_task(&mut self, task: TaskId, prompt: &str) {
        self.leave_task();
        let typed = (take(&mut self.prompt), take(&mut self.done_when));
        self.clear();
        self.set_aside = Some(typed);
        self.task = Some(task);
        self.prompt = Editor::new(prompt);
    }

    pub(super) fn leave_task(&mut self) {
        if self.task.is_some() {
            self.clear();
        }
    }

    /// Drops what means something only in one project.
    pub fn leave_project(&mut self) {
        self.task = None;
        self.upon = None;
        self.choices = None;
        self.role = 0;
        self.host = 0;
    }

    /// What `--host` could be. With no host in the config there is nothing to choose.
    pub(super) fn hosts(&self) -> Vec<&str> {
        let named = self.choices.iter().flat_map(|choices| &choices.hosts);
        match Vec::from_iter(named.map(String::as_str)) {
            none if none.is_empty() || self.upon.is_some() => Vec::new(),
            named => [&["local", "auto"], &named[..]].concat(),
        }
    }

    pub(super) fn role(&self) -> Option<&(String, Role)> {
        self.choices.as_ref()?.roles.get(self.role)
    }

    pub(super) fn agents(&self) -> Vec<&AgentChoice> {
        let agents = self.choices.as_ref().map(|choices| &choices.agents[..]);
        ranked(
            agents.unwrap_or_default(),
            self.agent_query.text(),
            |agent| [&agent.name, &agent.name],
        )
    }

    /// The one that was picked if it is on offer, else the best match or the default.
    pub(super) fn chosen(&self) -> Option<&AgentChoice> {
        let offered = self.agents();
        let named = |name: &Option<String>| {
            (offered.iter().copied()).find(|agent| Some(&agent.name) == name.as_ref())
        };
        let default = self.role().map(|(_, role)| &role.agent);
        match default.filter(|_| self.agent_query.is_empty()) {
            // A default that is not installed is never silently swapped for another.
            Some(default @ Some(_)) => named(&self.agent).or_else(|| named(default)),
            _ => named(&self.agent).or(offered.first().copied()),
        }
    }

    pub(super) fn paste(&mut self, pasted: &str) {
        match self.focus {
            Focus::Prompt => self.prompt.paste(pasted),
            Focus::DoneWhen => self.done_when.paste(pasted),
            _ => self.edit_field(|field| field.paste(pasted)),
        }
    }

    fn edit_field(&mut self, change: impl FnOnce(&mut Field)) {
        change(match self.focus {
            Focus::Prompt | Focus::Role | Focus::Sandbox | Focus::Host | Focus::DoneWhen => return,
            Focus::Agent => {
                self.set_agent(None);
                &mut self.agent_query
            }
            Focus::Name => &mut self.name,
            Focus::Base => &mut self.base,
            Focus::Model => &mut self.model,
            Focus::Issue => &mut self.issue,
            Focus::Plan => &mut self.plan,
        });
    }

    /// A model belongs to the agent that it was typed for.
    fn set_agent(&mut self, agent: Option<String>) {
        self.agent = agent;
        self.model = Field::default();
    }

    pub(super) fn key(&mut self, key: KeyEvent) {
        let has_hosts = !self.hosts().is_empty();
        let mut move_focus = |by| loop {
            self.focus = Focus::ALL[step(self.focus as usize, by, Focus::ALL.len())];
            if self.focus != Focus::Host || has_hosts {
                break;
            }
        };
        match key.code {
            KeyCode::Tab => return move_focus(1),
            KeyCode::BackTab => return move_focus(-1),
            _ => {}
        }
        let has_choices = matches!(
            self.focus,
            Focus::Agent | Focus::Role | Focus::Sandbox | Focus::Host
        );
        match (key.code, self.focus) {
            (_, Focus::Prompt) => self.prompt.key(key),
            (_, Focus::DoneWhen) => self.done_when.key(key),
            (KeyCode::Down, Focus::Agent) => self.choose_next(1),
            (KeyCode::Up, Focus::Agent) => self.choose_next(-1),
            (KeyCode::Right, _) if has_choices => self.choose_next(1),
            (KeyCode::Left, _) if has_choices => self.choose_next(-1),
            (KeyCode::Down, _) => self.key(KeyCode::Tab.into()),
            (KeyCode::Up, _) => self.key(KeyCode::BackTab.into()),
            _ => self.edit_field(|field| field.key(key)),
        }
    }

    fn choose_next(&mut self, by: isize) {
        let choice = match self.focus {
            Focus::Role => {
                let count = self
                    .choices
                    .as_ref()
                    .map_or(0, |choices| choices.roles.len());
                step(self.role, by, count)
            }
            Focus::Host => step(self.host, by, self.hosts().len()),
            Focus::Sandbox => step(self.sandbox, by, Sandbox::ALL.len() + 1),
            _ => {
                let offered = self.agents();
                let chosen = self.chosen().map(|agent| &agent.name);
                let at = offered.iter().position(|agent| Some(&agent.name) == chosen);
                at.map_or(0, |at| step(at, by, offered.len()))
            }
        };
        self.choose(choice);
    }

    /// Takes a choice in the field that has the focus.
    pub(super) fn choose(&mut self, choice: usize) {
        match self.focus {
            Focus::Role => {
                self.role = choice;
                self.set_agent(None);
                self.agent_query = Field::default();
            }
            Focus::Sandbox => self.sandbox = choice,
            Focus::Host => self.host = choice,
            _ => self.set_agent(self.agents().get(choice).map(|agent| agent.name.clone())),
        }
    }

    fn issue_number(&self) -> Result<Option<u64>> {
        let Some(typed) = self.issue.given() else {
            return Ok(None);
        };
        match typed.trim_start_matches('#').parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(Error::refused(format!(
                "`{typed}` is not the number of an issue"
            ))),
        }
    }

    pub(super) fn request(&self, submission: Submission) -> Result<Request> {
        Ok(Request {
            host: self.hosts().get(self.host).map(|host| host.to_string()),
            ..Request::new(self.command(submission)?)
        })
    }

    fn command(&self, submission: Submission) -> Result<Command> {
        // If no agent is chosen, the command looks up the typed name or the default, and reports
        // any error.
        let agent = self.chosen().map(|agent| agent.name.clone());
        let request = NewLane {
            prepare_only: submission == Submission::Prepare,
            sandbox: self.sandbox.checked_sub(1).map(|at| Sandbox::ALL[at].1),
            task: self.task,
            extra_plan: task::plan_from_lines(self.done_when.lines())?,
            prompt: self.prompt.text(),
            name: self.name.given(),
            agents: Vec::from_iter(agent.or_else(|| self.agent_query.given())),
            role: self.role().map(|(name, _)| name.clone()),
            model: self.model.given(),
            base: self.base.given(),
            upon: self.upon.clone().unwrap_or_default().0,
            plan: self.plan.given().map(Into::into),
            ..NewLane::default()
        };
        let issue = self.issue_number()?;
        Ok(match submission {
            Submission::Start | Submission::Prepare => Command::OpenLanes(OpenLanes {
                request,
                issue,
                ..OpenLanes::default()
            }),
            _ if issue.is_some() => {
                let cause = "a lane for an issue starts at once";
                return Err(Error::refused(cause).hint("press Enter, or clear the issue"));
            }
            Submission::Backlog | Submission::Queue => Command::SaveLaneAsTask(SaveLaneAsTask {
                request,
                queues: submission == Submission::Queue,
            }),
        })
    }
}
