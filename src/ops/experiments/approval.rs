//! Puts a trial's prompt to the operator, in the inbox of every screen.

use std::time::{Duration, Instant};

use crate::model::agent::approval::{Answer, Ask, Subject};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::LaneId;
use crate::ops::Project;
use crate::ops::agents::screens;
use crate::process;
use crate::process::interrupt::Interrupt;

const STOP_INTERVAL: Duration = Duration::from_millis(100);

pub struct Prompt<'a> {
    /// Such as "rounding-3".
    pub trial: &'a str,
    /// It counts from 1.
    pub number: usize,
    pub text: &'a str,
}

/// Returns only if the operator allows it within `timeout`.
pub fn require(
    project: &Project,
    prompt: &Prompt,
    timeout: Duration,
    interrupt: &Interrupt,
) -> Result<()> {
    let Prompt {
        trial,
        number,
        text,
    } = *prompt;
    let heading = format!("Send prompt {number} to the agent of the trial {trial}:");
    let ask = Ask {
        lane: LaneId::NONE,
        lane_name: trial.into(),
        agent: "an experiment".into(),
        generation: process::now(),
        number: number as u64,
        subject: Subject::Command {
            verb: "experiment".into(),
            lines: vec![heading, text.into()],
        },
        is_from_a_device: false,
    };
    let began = Instant::now();
    let given_up = async {
        while began.elapsed() < timeout && interrupt.raised().is_none() {
            tokio::time::sleep(STOP_INTERVAL).await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let answer = runtime.context("cannot ask the operator")?.block_on(async {
        tokio::select! {
            decision = screens::ask(&project.layout, &ask) => Some(decision.answer),
            () = given_up => None,
        }
    });
    match answer {
        Some(Answer::Allow) => Ok(()),
        Some(_) => Err(Error::refused(format!(
            "the operator denied prompt {number}"
        ))),
        None => Err(Error::refused(format!(
            "nobody allowed prompt {number} in time"
        ))),
    }
}
