//! The live streams. Each sends the latest state whenever its client can take more, so nothing
//! piles up for a client that has stalled.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;

use super::guard::{Paired, Refusal};
use super::views::lane::LaneDetails;
use super::views::overview::Overview;
use super::views::{mask_text, masked, terminal};
use super::{Shared, lock};
use crate::api::devices::{FollowedProject, LaneFiles};
use crate::api::live::screens::{self, WatchScreens};
use crate::model::agent::pane::Address;
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::secrets::Secrets;

const MAX_STREAMS: usize = 64;
const MAX_STREAMS_OF_A_DEVICE: usize = 12;
/// A page that hears nothing for much longer marks itself stale.
const HEARTBEAT: Duration = Duration::from_secs(3);
const SCROLLBACK_LINES: u32 = 1_000;
const SCREEN_RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
pub struct StreamQuery {
    /// A new stream takes the place of the device's last with this name, whose connection may have
    /// died unnoticed.
    name: Option<String>,
    /// For a lane: whether to send its terminal too.
    terminal: Option<TerminalMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TerminalMode {
    Live,
    /// Once, with the lines that have scrolled off.
    Earlier,
}

struct Open {
    device: String,
    name: Option<String>,
    task: AbortHandle,
}

#[derive(Default)]
pub struct Streams(Mutex<Vec<Open>>);

/// Makes a stream's next message from the present overview, if there is anything new.
type Source = Box<dyn FnMut(&Arc<Overview>) -> Option<Value> + Send>;

fn open(
    shared: &Arc<Shared>,
    paired: Paired,
    query: &StreamQuery,
    source: Source,
    screens: Option<Screens>,
) -> Result<Response, Refusal> {
    let mut streams = lock(&shared.streams.0);
    let device = paired.device.name.clone();
    let is_replaced =
        |open: &Open| open.device == device && open.name.is_some() && open.name == query.name;
    for ended in streams.extract_if(.., |open| open.task.is_finished() || is_replaced(open)) {
        ended.task.abort();
    }
    let own = streams.iter().filter(|open| open.device == device).count();
    if own >= MAX_STREAMS_OF_A_DEVICE || streams.len() >= MAX_STREAMS {
        return Err(Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many pages are open",
            "close some of them",
        ));
    }
    let (sender, mut messages) = mpsc::channel(1);
    let task = tokio::spawn(feed(shared.clone(), paired, source, screens, sender));
    streams.push(Open {
        device,
        name: query.name.clone(),
        task: task.abort_handle(),
    });
    let events = futures_util::stream::poll_fn(move |context| {
        let event =
            |message: Value| Ok::<_, Infallible>(Event::default().data(message.to_string()));
        messages
            .poll_recv(context)
            .map(|message| message.map(event))
    });
    Ok(Sse::new(events).into_response())
}

async fn feed(
    shared: Arc<Shared>,
    paired: Paired,
    mut source: Source,
    screens: Option<Screens>,
    sender: mpsc::Sender<Value>,
) {
    let mut overview = shared.board.subscribe();
    let (screen_sender, mut screen) = watch::channel(Value::Null);
    let watched = overview.clone();
    let following = async {
        match screens {
            Some(screens) => screens.follow(watched, screen_sender.clone()).await,
            None => std::future::pending().await,
        }
    };
    let sending = async {
        let mut last_sent = Instant::now();
        while let Ok(place) = sender.reserve().await {
            let message = tokio::select! {
                () = sender.closed() => return,
                _ = overview.changed() => source(&overview.borrow_and_update().clone()),
                _ = screen.changed() => Some(screen.borrow_and_update().clone()),
            };
            if !paired.is_still_paired(&shared) {
                return;
            }
            if let Some(message) = message.or((last_sent.elapsed() >= HEARTBEAT).then(|| json!({})))
            {
                place.send(message);
                last_sent = Instant::now();
            }
        }
    };
    tokio::select! {
        () = following => {}
        () = sending => {}
    }
}

/// The lanes and the inbox: first all of them, and then what has changed.
pub async fn overview(
    shared: &Arc<Shared>,
    paired: Paired,
    query: &StreamQuery,
) -> Result<Response, Refusal> {
    shared.board.reload_secrets().await;
    let greeting = json!({"instance": shared.instance, "device": paired.device});
    let mut sent: Option<Arc<Overview>> = None;
    let source = move |present: &Arc<Overview>| {
        let earlier = sent.replace(present.clone());
        let mut message = present.since(earlier.as_deref())?;
        if earlier.is_none() {
            message["greeting"] = greeting.clone();
        }
        Some(message)
    };
    open(shared, paired, query, Box::new(source), None)
}

async fn secrets_of(project: &Arc<FollowedProject>, lane: LaneId) -> Result<Arc<Secrets>> {
    let project = project.clone();
    let opened = tokio::task::spawn_blocking(move || LaneFiles::open(&project, lane));
    Ok(Arc::new(
        opened.await.context("cannot read the lane")??.secrets,
    ))
}

pub async fn lane(
    shared: &Arc<Shared>,
    paired: Paired,
    query: &StreamQuery,
    (project, lane): (Arc<FollowedProject>, LaneId),
) -> Result<Response, Refusal> {
    let own_secrets = secrets_of(&project, lane).await?;
    project.prefer(lane);
    let screens = query.terminal.map(|mode| Screens {
        project: project.clone(),
        lane,
        scrollback: (mode == TerminalMode::Earlier).then_some(SCROLLBACK_LINES),
        secrets: own_secrets.clone(),
    });
    let mut sent = None;
    let source = move |overview: &Arc<Overview>| {
        let details = LaneDetails::of(&project.present().view, lane);
        if sent.as_ref() == Some(&details) {
            return None;
        }
        let secrets = overview.secrets().chain([&*own_secrets]);
        let message = json!({"lane": masked(&details, secrets)});
        sent = Some(details);
        Some(message)
    };
    open(shared, paired, query, Box::new(source), screens)
}

struct Screens {
    project: Arc<FollowedProject>,
    lane: LaneId,
    scrollback: Option<u32>,
    secrets: Arc<Secrets>,
}

impl Screens {
    fn address(&self) -> Option<Address> {
        let present = self.project.present();
        let pane = present
            .view
            .lanes
            .get(&self.lane)?
            .lane_state
            .pane
            .as_ref()?;
        Some(pane.address.clone())
    }

    /// It goes on with the lane's next pane, as after a resume.
    async fn follow(
        self,
        mut overview: watch::Receiver<Arc<Overview>>,
        sender: watch::Sender<Value>,
    ) {
        loop {
            let address = self.address();
            let wanted = WatchScreens {
                panes: Vec::from_iter(address.clone().map(|address| (self.lane, address))),
                size: None,
                scrollback: self.scrollback,
            };
            let (project, own_secrets, screens) =
                (self.project.clone(), self.secrets.clone(), sender.clone());
            let hear = move |_, screen: String| {
                let shared_secrets = project.present().secrets();
                let mask = |text: &str| mask_text(&mask_text(text, &shared_secrets), &own_secrets);
                let message = json!({"screen": terminal::lines(&screen, &mask)});
                screens
                    .send_if_modified(|last| std::mem::replace(last, message.clone()) != message);
            };
            let following = async {
                if let Err(error) = screens::follow(self.project.caller(), wanted, hear).await {
                    sender.send_replace(json!({"fault": error.cause}));
                }
                tokio::time::sleep(SCREEN_RETRY_DELAY).await;
            };
            tokio::select! {
                () = following => {}
                _ = overview.wait_for(|_| self.address() != address) => {}
            }
        }
    }
}
