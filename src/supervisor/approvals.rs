//! Puts an agent's requests to the operator. A decision comes only as a screen's reply to our
//! own call.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::oneshot;

use super::context::PaneContext;
use crate::agents::questions::{self, Question};
use crate::model::agent::approval::{
    self, Act, Answer, Ask, Call, Decision, Scope, Stage, Subject,
};
use crate::model::agent::pane::Source;
use crate::model::agent::rule::NewRule;
use crate::model::agent::tracker::{Observation, StateReport};
use crate::model::base::error::{Error, Result};
use crate::model::lane::{Answerer, Event};
use crate::ops::agents::screens;

/// A tool call waits as long as its agent does, and any other request this long.
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_OPEN: usize = 64;

struct Open {
    number: u64,
    subject: Subject,
    /// The tool call that waits for the answer. The agent may show a dialog of its own for it.
    call: Option<Call>,
    /// The operator has typed in the pane since, and may have answered the agent's own dialog.
    may_be_answered: bool,
    /// Sending denies the request, and dropping withdraws it.
    withdraw: Option<oneshot::Sender<()>>,
}

#[derive(Default)]
pub struct Asks {
    open: RefCell<Vec<Open>>,
    count: Cell<u64>,
}

impl Asks {
    /// How many are open, and what the oldest is about.
    pub fn summary(&self) -> (usize, Option<String>) {
        let open = self.open.borrow();
        (open.len(), open.first().map(|first| first.subject.label()))
    }

    pub fn note_keys(&self) {
        for open in self.open.borrow_mut().iter_mut() {
            open.may_be_answered = true;
        }
    }

    /// Some agents keep their hook waiting after the pane's dialog has been answered.
    pub fn dialog_closed(&self) {
        self.withdraw(|open| open.may_be_answered && open.call.is_some());
    }

    pub fn ran(&self, call: &Call) {
        // The input of a question gains its answers, so there the tool's name must do.
        let is_the_call = |asked: &Call| {
            asked.tool == call.tool
                && (asked.arguments == call.arguments || asked.act == Act::Question)
        };
        self.withdraw(|open| open.call.as_ref().is_some_and(is_the_call));
    }

    /// For when the turn is over. Merely withdrawn, a request would open the agent's own dialog.
    pub fn deny_all(&self) {
        for open in self.open.borrow_mut().iter_mut() {
            open.withdraw.take().map(|deny| deny.send(()));
        }
    }

    fn withdraw(&self, wanted: impl Fn(&Open) -> bool) {
        for open in self.open.borrow_mut().iter_mut() {
            if wanted(open) {
                open.withdraw = None;
            }
        }
    }
}

/// `gone` ends when the asker has stopped waiting.
pub async fn tool(
    context: &PaneContext,
    stage: Stage,
    call: Call,
    gone: impl Future<Output = ()>,
) -> Result<Answer> {
    if stage == Stage::Permission
        && !context.policy.native
        && let Some(questions) = questions::of(&call)
    {
        return put_questions(context, &call, questions, gone).await;
    }
    match approval::automatic_answer(&call, stage, context.policy, &[]) {
        Some(Answer::Pass) if stage == Stage::Permission && !context.tracker.borrow().bridged => {
            context.observe(Observation::Said(
                Source::Events,
                StateReport::Blocked(Some(Subject::Tool(call).label())),
            ));
            return Ok(Answer::Pass);
        }
        Some(answer @ (Answer::Allow | Answer::Pass)) => return Ok(answer),
        _ => {}
    }
    let mut rules = context.recorder.project.journal.rules()?;
    rules.retain(|rule| rule.lane.is_none_or(|lane| lane == context.launch.lane));
    let Some(answer) = approval::automatic_answer(&call, stage, context.policy, &rules) else {
        // Withdrawn, it goes to the agent's own dialog if there is one.
        let unanswered = if stage == Stage::Permission {
            Answer::Pass
        } else {
            Answer::deny("The request was withdrawn.")
        };
        return Ok(ask(context, Subject::Tool(call), gone)
            .await?
            .unwrap_or(unanswered));
    };
    let ask = new_ask(context, Subject::Tool(call))?;
    record(context, &ask).await?;
    conclude(context, &ask, &answer, Answerer::Rule, &[]).await?;
    Ok(answer)
}

/// Asks the questions of one call in turn. Unless all get an answer, the agent's own dialog stays.
async fn put_questions(
    context: &PaneContext,
    call: &Call,
    questions: Vec<Question>,
    gone: impl Future<Output = ()>,
) -> Result<Answer> {
    let mut gone = std::pin::pin!(gone);
    let mut answers = Vec::new();
    for question in questions {
        match ask_for(context, question.subject(), Some(call.clone()), &mut gone).await? {
            Some(Answer::Text { text }) => answers.push((question, text)),
            Some(denial @ Answer::Deny { .. }) => return Ok(denial),
            _ => return Ok(Answer::Pass),
        }
    }
    Ok(questions::answer(&answers))
}

/// `None` if it was withdrawn or left too long.
pub async fn ask(
    context: &PaneContext,
    subject: Subject,
    gone: impl Future<Output = ()>,
) -> Result<Option<Answer>> {
    let call = subject.call().cloned();
    ask_for(context, subject, call, gone).await
}

async fn ask_for(
    context: &PaneContext,
    subject: Subject,
    call: Option<Call>,
    gone: impl Future<Output = ()>,
) -> Result<Option<Answer>> {
    if context.asks.summary().0 >= MAX_OPEN {
        return Err(Error::refused(format!(
            "the pane has {MAX_OPEN} requests open already"
        )));
    }
    let ask = new_ask(context, subject)?;
    let (withdraw, withdrawn) = oneshot::channel();
    context.asks.open.borrow_mut().push(Open {
        number: ask.number,
        subject: ask.subject.clone(),
        call,
        may_be_answered: false,
        withdraw: Some(withdraw),
    });
    let close = || {
        context
            .asks
            .open
            .borrow_mut()
            .retain(|open| open.number != ask.number);
        context.publish(|_| {});
    };
    // It is open already, so that it can be withdrawn while the journal is busy.
    if let Err(error) = record(context, &ask).await {
        close();
        return Err(error);
    }
    context.publish(|_| {});
    let mut unanswered = None;
    let decision = tokio::select! {
        biased;
        () = gone => None,
        ended = withdrawn => {
            unanswered = ended.ok().map(|()| Answer::deny("The turn was stopped."));
            None
        }
        () = tokio::time::sleep(APPROVAL_TIMEOUT), if matches!(ask.subject,
            Subject::Command { .. }) => None,
        decision = screens::ask(&context.recorder.project.layout, &ask) => Some(decision),
    };
    close();
    match decision {
        Some(Decision { answer, rules, .. }) => {
            conclude(context, &ask, &answer, Answerer::Operator, &rules)
                .await
                .map(|()| Some(answer))
        }
        None => conclude(
            context,
            &ask,
            unanswered.as_ref().unwrap_or(&Answer::Pass),
            Answerer::Nobody,
            &[],
        )
        .await
        .map(|()| unanswered),
    }
}

fn new_ask(context: &PaneContext, subject: Subject) -> Result<Ask> {
    let (project, generation) = (
        &context.recorder.project,
        context.recorder.pane().generation,
    );
    let lane = project.lane(context.launch.lane)?;
    context.asks.count.set(context.asks.count.get() + 1);
    Ok(Ask {
        lane: lane.id,
        lane_name: lane.name().into(),
        agent: lane.opening.agent,
        generation,
        number: context.asks.count.get(),
        subject,
        is_from_a_device: false,
    })
}

async fn record(context: &PaneContext, ask: &Ask) -> Result<()> {
    let asked = Event::Asked {
        digest: ask.digest(),
        subject: ask.subject.clone(),
    };
    let recorded = context
        .recorder
        .write(|writer| writer.append(ask.lane, &asked));
    recorded.await.map(drop)
}

/// An answer that cannot be recorded is not given.
async fn conclude(
    context: &PaneContext,
    ask: &Ask,
    answer: &Answer,
    by: Answerer,
    rules: &[NewRule],
) -> Result<()> {
    // What is typed into an extension's dialog may be a password.
    let recorded = if matches!(answer, Answer::Text { .. }) {
        Answer::Allow
    } else {
        answer.clone()
    };
    context
        .recorder
        .write(|writer| {
            writer.append(
                ask.lane,
                &Event::Answered {
                    digest: ask.digest(),
                    answer: recorded.clone(),
                    by,
                },
            )?;
            if *answer == Answer::Allow {
                for NewRule { scope, kind } in rules {
                    writer.add_rule((*scope == Scope::Lane).then_some(ask.lane), kind.clone())?;
                }
            }
            Ok(())
        })
        .await
}
