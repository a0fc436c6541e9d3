//! The new-lane dialog: what it holds, and what a key does in it.

use super::dialog::{self, ranked, step, type_into};
use crate::api::commands::{AgentChoice, Choices, NewLane, OpenLanes, SaveLaneAsTask, Upon};
use crate::api::{Command, RequestId};
use crate::config::Role;
use crate::model::base::error::Error;
use crate::model::base::ids::TaskId;
use crate::model::base::sandbox::Sandbox;
use crate::model::lane::task;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui_textarea::TextArea;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Prompt,
    Agent,
    Role,
    Name,
    Base,
    Plan,
    DoneWhen,
    Sandbox,
}

pub struct NewLaneForm {
    pub prompt: TextArea<'static>,
    /// Criteria and checks, typed one to a line.
    pub done_when: TextArea<'static>,
    pub task: Option<TaskId>,
    /// What the lane starts from instead of a base, with a description to show.
    pub upon: Option<(Upon, String)>,
    pub focus: Focus,
    /// Absent until they are loaded.
    pub choices: Option<Choices>,
    pub agent: Option<String>,
    pub agent_query: String,
    pub role: usize,
    /// Its place in `Sandbox::ALL`, counted from one.
    pub sandbox: usize,
    pub name: String,
    pub base: String,
    pub plan: String,
    pub error: Option<Error>,
    /// The request that is opening the lane. The form takes no keys meanwhile.
    pub sent: Option<RequestId>,
}

impl Default for NewLaneForm {
    fn default() -> Self {
        Self {
            prompt: dialog::editor(""),
            done_when: dialog::editor(""),
            task: None,
            upon: None,
            focus: Focus::Prompt,
            choices: None,
            agent: None,
            agent_query: String::new(),
            role: 0,
            sandbox: 0,
            name: String::new(),
            base: String::new(),
            plan: String::new(),
            error: None,
            sent: None,
        }
    }
}

impl NewLaneForm {
    pub fn role(&self) -> Option<&(String, Role)> {
        self.choices.as_ref()?.roles.get(self.role)
    }

    pub fn agents(&self) -> Vec<&AgentChoice> {
        let agents = self
            .choices
            .as_ref()
            .map_or(&[][..], |choices| &choices.agents);
        ranked(agents, &self.agent_query, |agent| {
            [&agent.name, &agent.name]
        })
    }

    /// The one that was picked if it is on offer, else the best match or the default.
    pub fn chosen(&self) -> Option<&AgentChoice> {
        let offered = self.agents();
        let named = |name: &Option<String>| {
            offered
                .iter()
                .find(|agent| Some(&agent.name) == name.as_ref())
                .copied()
        };
        let default = self
            .role()
            .map(|(_, role)| &role.agent)
            .filter(|_| self.agent_query.is_empty());
        match default {
            // A default that is not installed is never silently swapped for another.
            Some(default @ Some(_)) => named(&self.agent).or_else(|| named(default)),
            _ => named(&self.agent).or(offered.first().copied()),
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        let pasted = dialog::unpaste(pasted);
        if self.focus == Focus::Prompt {
            self.prompt.insert_str(pasted);
        } else if self.focus == Focus::DoneWhen {
            self.done_when.insert_str(pasted);
        } else if let Some(field) = self.line() {
            field.push_str(pasted.lines().next().unwrap_or_default());
        }
    }

    fn line(&mut self) -> Option<&mut String> {
        match self.focus {
            Focus::Prompt | Focus::Role | Focus::Sandbox | Focus::DoneWhen => None,
            Focus::Agent => Some(&mut self.agent_query),
            Focus::Name => Some(&mut self.name),
            Focus::Base => Some(&mut self.base),
            Focus::Plan => Some(&mut self.plan),
        }
    }

    /// The command, if the key submits the form.
    pub fn key(&mut self, key: KeyEvent) -> Option<Command> {
        const ORDER: [Focus; 8] = [
            Focus::Prompt,
            Focus::Agent,
            Focus::Role,
            Focus::Name,
            Focus::Base,
            Focus::Plan,
            Focus::Sandbox,
            Focus::DoneWhen,
        ];
        let at = ORDER
            .iter()
            .position(|focus| *focus == self.focus)
            .unwrap_or(0);
        match (key.code, key.modifiers, self.focus) {
            (KeyCode::Enter, KeyModifiers::NONE, _)
            | (KeyCode::Char('t' | 'r'), KeyModifiers::CONTROL, _) => {
                let request = match self.request(key.code == KeyCode::Char('r')) {
                    Ok(request) => request,
                    Err(error) => {
                        self.error = Some(error);
                        return None;
                    }
                };
                return Some(if key.code == KeyCode::Char('t') {
                    SaveLaneAsTask { request }.into()
                } else {
                    OpenLanes {
                        request,
                        ..OpenLanes::default()
                    }
                    .into()
                });
            }
            (KeyCode::Tab, ..) => self.focus = ORDER[step(at, 1, ORDER.len())],
            (KeyCode::BackTab, ..) => self.focus = ORDER[step(at, -1, ORDER.len())],
            (_, _, Focus::DoneWhen) => dialog::edit(&mut self.done_when, key),
            (_, _, Focus::Prompt) => dialog::edit(&mut self.prompt, key),
            (KeyCode::Left | KeyCode::Right, _, Focus::Role) => {
                let roles = self
                    .choices
                    .as_ref()
                    .map_or(0, |choices| choices.roles.len());
                self.role = step(
                    self.role,
                    if key.code == KeyCode::Left { -1 } else { 1 },
                    roles,
                );
                self.agent = None;
                self.agent_query = String::new();
            }
            (KeyCode::Left | KeyCode::Right, _, Focus::Sandbox) => {
                self.sandbox = step(
                    self.sandbox,
                    if key.code == KeyCode::Left { -1 } else { 1 },
                    Sandbox::ALL.len() + 1,
                )
            }
            (KeyCode::Down | KeyCode::Right, _, Focus::Agent) => self.pick(1),
            (KeyCode::Up | KeyCode::Left, _, Focus::Agent) => self.pick(-1),
            (KeyCode::Down, ..) => self.focus = ORDER[step(at, 1, ORDER.len())],
            (KeyCode::Up, ..) => self.focus = ORDER[step(at, -1, ORDER.len())],
            _ => {
                if self.focus == Focus::Agent {
                    self.agent = None;
                }
                if let Some(field) = self.line() {
                    type_into(field, key);
                }
            }
        }
        None
    }

    fn pick(&mut self, by: isize) {
        let offered = self.agents();
        let chosen = self.chosen().map(|agent| &agent.name);
        let at = offered
            .iter()
            .position(|agent| Some(&agent.name) == chosen)
            .map_or(0, |at| step(at, by, offered.len()));
        self.agent = offered.get(at).map(|agent| agent.name.clone());
    }

    fn request(&self, prepare_only: bool) -> Result<NewLane, Error> {
        let given =
            |field: &String| Some(field.trim().to_owned()).filter(|words| !words.is_empty());
        // If no agent is chosen, the command looks up the typed name or the default, and reports
        // any error.
        let agent = self
            .chosen()
            .map(|agent| agent.name.clone())
            .or_else(|| given(&self.agent_query));
        Ok(NewLane {
            prepare_only,
            sandbox: self.sandbox.checked_sub(1).map(|at| Sandbox::ALL[at].1),
            task: self.task,
            extra_plan: task::plan_from_lines(self.done_when.lines())?,
            prompt: self.prompt.lines().join("\n"),
            name: given(&self.name),
            agents: agent.into_iter().collect(),
            role: self.role().map(|(name, _)| name.clone()),
            base: given(&self.base),
            upon: self.upon.clone().unwrap_or_default().0,
            plan: given(&self.plan).map(Into::into),
            ..NewLane::default()
        })
    }
}
