//! Runs devices' actions. A request that comes again with the same id gets the first one's outcome.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::guard::{Paired, Refusal};
use super::{Shared, lock};
use crate::api::devices::{Acted, Attempt, DeviceAction};
use crate::api::{Confirmation, Listener, Progress};
use crate::model::base::error::Error;
use crate::model::base::ids::{Digest, LaneId};
use crate::present::tone::Phrase;

const MAX_REMEMBERED: usize = 1_000;
const MAX_RUNNING_FOR_A_DEVICE: usize = 16;
/// A browser has few connections, so a longer job is asked about again.
const MAX_WAIT: Duration = Duration::from_millis(700);

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The device chooses it.
    id: String,
    /// The run of the server that the device is following. Another would not know the id.
    instance: String,
    action: DeviceAction,
    confirmed: Option<Digest>,
}

#[derive(Clone, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Status {
    Running {
        step: Option<String>,
    },
    Confirm {
        confirmation: Confirmation,
    },
    Done {
        words: Phrase,
        opened: Option<LaneId>,
    },
    Failed {
        error: String,
        hint: Option<String>,
    },
}

impl Status {
    fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }
}

struct Job {
    device: String,
    id: Digest,
    status: watch::Receiver<Status>,
}

#[derive(Default)]
pub struct Jobs(Mutex<VecDeque<Job>>);

struct StatusSender(watch::Sender<Status>);

impl Listener for StatusSender {
    fn hear(&self, progress: Progress) {
        if let Progress::Step(words) = progress {
            self.0.send_replace(Status::Running { step: Some(words) });
        }
    }
}

pub async fn submit(
    shared: &Arc<Shared>,
    paired: &Paired,
    project: &str,
    order: Order,
) -> Result<Status, Refusal> {
    if order.instance != shared.instance {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "Sluice has been restarted, and does not know whether this was done",
            "look before you try again",
        ));
    }
    let mut status = find_or_start(shared, paired, project, order)?;
    let ended = status.wait_for(|status| !status.is_running());
    drop(tokio::time::timeout(MAX_WAIT, ended).await);
    Ok(status.borrow().clone())
}

fn find_or_start(
    shared: &Arc<Shared>,
    paired: &Paired,
    project: &str,
    order: Order,
) -> Result<watch::Receiver<Status>, Refusal> {
    let mut jobs = lock(&shared.jobs.0);
    let (device, id) = (&paired.device.name, Digest::of(&order.id));
    let own = || jobs.iter().filter(|job| job.device == *device);
    if let Some(job) = own().find(|job| job.id == id) {
        return Ok(job.status.clone());
    }
    if own().filter(|job| job.status.borrow().is_running()).count() >= MAX_RUNNING_FOR_A_DEVICE {
        return Err(Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "this device has too many actions under way",
            "wait for one to end",
        ));
    }
    if own().count() >= MAX_REMEMBERED {
        let is_over = |job: &Job| job.device == *device && !job.status.borrow().is_running();
        let oldest = jobs.iter().position(is_over);
        oldest.map(|at| jobs.remove(at));
    }
    let followed = shared.board.project(project)?;
    let (sender, status) = watch::channel(Status::Running { step: None });
    jobs.push_back(Job {
        device: device.clone(),
        id,
        status: status.clone(),
    });
    let (shared, paired) = (shared.clone(), paired.clone());
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        let sender = StatusSender(sender);
        let attempt = Attempt {
            followed: &followed,
            device: &paired.device,
            action: &order.action,
            confirmed: order.confirmed.as_ref(),
            is_still_paired: &|| paired.is_still_paired(&shared),
            listener: &sender,
            runtime: &runtime,
        };
        let ended = match attempt.run() {
            Ok(Acted::Done(words, opened)) => Status::Done { words, opened },
            Ok(Acted::Confirm(confirmation)) => Status::Confirm { confirmation },
            Err(Error { cause, hint, .. }) => Status::Failed { error: cause, hint },
        };
        sender.0.send_replace(ended);
    });
    Ok(status)
}
