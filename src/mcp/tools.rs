//! Turns a tool call into commands of the API, and their output into the tool's result.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::api::commands::{
    Close, CreateLane, DeclareBlocked, FindLane, InterruptLane, Land, LandOptions, ListLeasedLanes,
    MessageLane, ObserveLane, ProposeLanding, ProposeRevision, ReadEvidence, RequestLease,
    ReturnLease, RunChecks,
};
use crate::api::{self, Action, Caller, LaneRef, Listener, json};
use crate::model::agent::approval::{Answer, Form, Subject};
use crate::model::agent::brief;
use crate::model::agent::control::Tool;
use crate::model::agent::pane::State;
use crate::model::attention::Attention;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::{Check, Criterion};
use crate::model::status::view::LaneView;

const DEFAULT_SCREEN_LINES: u32 = 40;
const DEFAULT_WAIT_SECONDS: u32 = 50;
const MAX_WAIT_SECONDS: u32 = 300;
const MAX_CHANGED_PATHS: usize = 200;

pub struct ToolResult {
    pub outcome: Outcome,
    pub value: Value,
}

/// An agent that calls tools, with its way to the operator.
pub struct ToolUser<'a> {
    pub caller: &'a Caller,
    pub listener: &'a dyn Listener,
    /// Gives no answer if the operator gave none in time.
    pub ask: &'a dyn Fn(&Subject) -> Result<Option<Answer>>,
}

#[derive(Serialize)]
struct Plan<'a> {
    checks: Vec<String>,
    criteria: &'a [Criterion],
    protect: &'a [String],
}

/// No more than a lease to list shows.
#[derive(Serialize)]
struct LaneSummary<'a> {
    name: &'a str,
    title: &'a str,
    agent: &'a str,
    state: State,
    evidence: Option<Reading>,
    attention: Attention,
}

#[derive(Serialize)]
struct Observation<'a> {
    #[serde(flatten)]
    lane: LaneSummary<'a>,
    changed: Vec<&'a str>,
    claim: Option<&'a str>,
    ledger: Option<json::Ledger<'a>>,
    screen: &'a [String],
}

fn summary(view: &LaneView) -> LaneSummary<'_> {
    let opening = &view.lane().opening;
    LaneSummary {
        name: opening.name.as_str(),
        title: &opening.title,
        agent: &opening.agent,
        state: view.lane_state.status().state,
        evidence: view.evidence(),
        attention: Attention::of(view),
    }
}

fn ended(outcome: Outcome, value: &impl Serialize) -> Result<ToolResult> {
    let value = serde_json::to_value(value).context("cannot encode the result")?;
    Ok(ToolResult { outcome, value })
}

fn done(value: &impl Serialize) -> Result<ToolResult> {
    ended(Outcome::Done, value)
}

impl ToolUser<'_> {
    pub fn call(&self, tool: Tool) -> Result<ToolResult> {
        let lane = LaneRef::Here;
        match tool {
            Tool::Plan {} => {
                let lane = self.read(FindLane { lane })?;
                done(&Plan {
                    checks: lane.plan().checks.iter().map(Check::in_full).collect(),
                    criteria: &lane.plan().criteria,
                    protect: &lane.plan().protect.0,
                })
            }
            Tool::Ledger {} => {
                let evidence = self.read(ReadEvidence { lane })?;
                done(&json::ledger(&evidence.ledger, &evidence.layout))
            }
            Tool::RunChecks { names } => {
                let checks = RunChecks {
                    names,
                    ..RunChecks::default()
                };
                let checked = self.run("check", "", checks)?;
                ended(checked.outcome, &json::checks_run(&checked))
            }
            Tool::AskOperator { question, options } => self.ask_question(question, options),
            Tool::ProposeRevision { path } => {
                let record = self.run("flow", "", ProposeRevision { path })?;
                done(&json::run_status(&record, &record.replay()?))
            }
            Tool::DeclareBlocked { kind, reason } => {
                let declared = self.run("flow", "", DeclareBlocked { kind, reason })?;
                done(&json::declared(&declared))
            }
            Tool::RequestLease {
                reason,
                capabilities,
                lanes,
                new_lanes,
                seconds,
            } => {
                let request = RequestLease {
                    reason,
                    capabilities,
                    lanes,
                    new_lanes,
                    duration: Duration::from_secs(seconds.into()),
                };
                done(&json::lane(&self.run("lease", "", request)?))
            }
            Tool::EndLease {} => done(&json::lane(&self.run("lease", "", ReturnLease)?)),
            Tool::ListLanes {} => {
                let views = self.read(ListLeasedLanes)?;
                done(&views.iter().map(summary).collect::<Vec<_>>())
            }
            Tool::ObserveLane { lane, lines } => self.observe(ObserveLane {
                lane,
                lines: lines.unwrap_or(DEFAULT_SCREEN_LINES),
                wait: None,
            }),
            Tool::WaitForLane { lane, seconds } => {
                let seconds = seconds
                    .unwrap_or(DEFAULT_WAIT_SECONDS)
                    .min(MAX_WAIT_SECONDS);
                self.observe(ObserveLane {
                    lane,
                    lines: 0,
                    wait: Some(Duration::from_secs(seconds.into())),
                })
            }
            Tool::MessageLane { lane, text, .. } => {
                let what = format!("Send this to {lane}:\n{text}");
                let sent = self.run("send", &what, MessageLane { lane, text })?;
                ended(sent.outcome(), &json::sent(&sent))
            }
            Tool::InterruptLane { lane, .. } => {
                let what = format!("Interrupt the agent of {lane}.");
                done(&summary(&self.run(
                    "stop",
                    &what,
                    InterruptLane { lane },
                )?))
            }
            Tool::CreateLane {
                prompt,
                name,
                agent,
                ..
            } => {
                let what = format!(
                    "Open {} with {}, for this task:\n{prompt}",
                    name.as_deref().unwrap_or("a lane"),
                    agent.as_deref().unwrap_or("the usual agent")
                );
                done(&summary(&self.run(
                    "new",
                    &what,
                    CreateLane {
                        prompt,
                        name,
                        agent,
                    },
                )?))
            }
            Tool::Land { lanes, .. } => self.land("land", lanes, LandOptions::default()),
            Tool::Push { lanes, .. } => {
                let options = LandOptions {
                    pull: true,
                    ..LandOptions::default()
                };
                self.land("pr", lanes, options)
            }
            Tool::Close { lanes, .. } => {
                let close = Close {
                    lanes: LaneRef::all(lanes),
                    runs_hooks: true,
                };
                done(&json::closed(&self.run("close", "", close)?))
            }
        }
    }

    /// If the command needs an approval, its card is called `verb` and begins with `what`.
    fn run<A: Action>(&self, verb: &str, what: &str, action: A) -> Result<A::Output> {
        api::run(
            self.caller,
            action,
            Default::default(),
            self.listener,
            |confirmation| {
                let subject = Subject::Command {
                    verb: verb.into(),
                    lines: what
                        .lines()
                        .map(String::from)
                        .chain(confirmation.lines())
                        .collect(),
                };
                Answer::require((self.ask)(&subject)?).map(drop)
            },
        )
    }

    fn read<A: Action>(&self, action: A) -> Result<A::Output> {
        api::run(
            self.caller,
            action,
            Default::default(),
            self.listener,
            |_| {
                Err(Error::refused(
                    "a tool that only reads cannot ask the operator",
                ))
            },
        )
    }

    fn ask_question(&self, question: String, options: Vec<String>) -> Result<ToolResult> {
        brief::check_prompt(&question)?;
        let form = if options.is_empty() {
            Form::Input(String::new())
        } else {
            Form::Select(options)
        };
        let subject = Subject::Dialog {
            title: "a question".into(),
            message: question,
            form,
        };
        let answer = Answer::require((self.ask)(&subject)?)?;
        done(&serde_json::json!({ "answer": answer }))
    }

    fn observe(&self, observe: ObserveLane) -> Result<ToolResult> {
        let observed = self.read(observe)?;
        let view = &observed.view;
        let changes = view.changes().iter().take(MAX_CHANGED_PATHS);
        done(&Observation {
            lane: summary(view),
            changed: changes.map(|change| change.path.as_str()).collect(),
            claim: view.lane().claim.as_deref(),
            ledger: view
                .ledger()
                .map(|ledger| json::ledger(ledger, &observed.layout)),
            screen: &observed.screen,
        })
    }

    fn land(&self, verb: &str, lanes: Vec<String>, options: LandOptions) -> Result<ToolResult> {
        let proposal = ProposeLanding {
            lanes: LaneRef::all(lanes),
            all_ready: false,
            options,
        };
        let land = Land {
            proposals: self.run(verb, "", proposal)?,
            shows_output: false,
        };
        let landings = self.run(verb, "", land)?;
        ended(landings.outcome(), &json::landings(&landings))
    }
}
