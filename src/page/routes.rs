//! The server's addresses. All but the page's files and pairing need a device's token.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::guard::{self, Paired, Refusal};
use super::jobs::{self, Order};
use super::streams::{self, StreamQuery};
use super::views::{code, graph, masked, records};
use super::{Shared, assets, lock};
use crate::api::devices::{FollowedProject, LaneFiles};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::LaneId;
use crate::present::tone::Tone;
use crate::process;

type Server = State<Arc<Shared>>;
type LanePath = Path<(String, LaneId)>;
type Answer = Result<Json<Value>, Refusal>;

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/api/pair", post(pair))
        .route("/api/unpair", post(unpair))
        .route("/api/live", get(live_overview))
        .route("/api/projects/{project}/actions", post(act))
        .route("/api/projects/{project}/{what}", get(read_project))
        .route("/api/projects/{project}/lanes/{lane}/live", get(live_lane))
        .route(
            "/api/projects/{project}/lanes/{lane}/{what}",
            get(read_lane),
        )
        .fallback(get(assets::serve))
        .layer(middleware::from_fn(guard::guard))
        .with_state(shared)
}

#[derive(Deserialize)]
struct PairingRequest {
    code: String,
    name: String,
}

async fn pair(State(shared): Server, Json(request): Json<PairingRequest>) -> Answer {
    let now = process::now();
    let mut pairing = lock(&shared.pairing);
    let was_open = pairing.is_open(now);
    let right = pairing.redeem(&request.code, now).map_err(|error| {
        if was_open && !pairing.is_open(now) {
            let words = "Five wrong codes were tried, so this one no longer works.";
            (shared.on_pairing)(Tone::Doubt.say(words));
        }
        Refusal(StatusCode::FORBIDDEN, error)
    })?;
    let (device, token) = shared.devices.add(&request.name, right)?;
    let words = format!(
        "Paired {}, with the right to {}.",
        device.name,
        right.word()
    );
    (shared.on_pairing)(Tone::Good.say(words));
    Ok(Json(json!({"token": token})))
}

async fn unpair(State(shared): Server, paired: Paired) -> Answer {
    shared.devices.revoke(Some(&paired.device.name))?;
    Ok(Json(json!({})))
}

async fn act(
    State(shared): Server,
    paired: Paired,
    Path(project): Path<String>,
    Json(order): Json<Order>,
) -> Answer {
    let status = jobs::submit(&shared, &paired, &project, order).await?;
    let secrets = shared.board.project(&project)?.present().secrets();
    Ok(Json(masked(&status, [&*secrets])))
}

async fn live_overview(
    State(shared): Server,
    paired: Paired,
    Query(query): Query<StreamQuery>,
) -> Result<Response, Refusal> {
    streams::overview(&shared, paired, &query).await
}

async fn live_lane(
    State(shared): Server,
    paired: Paired,
    Path((project, lane)): LanePath,
    Query(query): Query<StreamQuery>,
) -> Result<Response, Refusal> {
    streams::lane(
        &shared,
        paired,
        &query,
        (shared.board.project(&project)?, lane),
    )
    .await
}

/// Reads away from the server's thread.
async fn read(
    shared: &Shared,
    paired: &Paired,
    project: &str,
    read: impl FnOnce(&FollowedProject) -> Result<Value> + Send + 'static,
) -> Answer {
    let project = shared.board.project(project)?;
    let turn = shared.reading_turns.clone().acquire_owned().await;
    let value = tokio::task::spawn_blocking(move || (read(&project), turn).0).await;
    if !paired.is_still_paired(shared) {
        return Err(Paired::refusal());
    }
    Ok(Json(value.context("cannot read that")??))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ProjectPart {
    Tasks,
    Choices,
}

async fn read_project(
    State(shared): Server,
    paired: Paired,
    Path((project, part)): Path<(String, ProjectPart)>,
) -> Answer {
    let read_part = move |project: &FollowedProject| {
        let secrets = project.present().secrets();
        Ok(match part {
            ProjectPart::Tasks => masked(&records::tasks(project)?, [&*secrets]),
            ProjectPart::Choices => json!(records::choices(project)?),
        })
    };
    read(&shared, &paired, &project, read_part).await
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum LanePart {
    Diff,
    Files,
    File,
    History,
    Log,
    Graph,
    Node,
}

#[derive(Deserialize)]
struct Named {
    /// A file's path, or the name of a check or a node.
    #[serde(default)]
    name: String,
}

fn hiding(files: &LaneFiles, value: &impl Serialize) -> Value {
    masked(value, [&files.secrets])
}

async fn read_lane(
    State(shared): Server,
    paired: Paired,
    Path((project, lane, part)): Path<(String, LaneId, LanePart)>,
    Query(Named { name }): Query<Named>,
) -> Answer {
    let read_part = move |project: &FollowedProject| {
        let files = LaneFiles::open(project, lane)?;
        Ok(match part {
            LanePart::Diff => json!(code::diff(&files, &name)?),
            LanePart::File => json!(code::file(&files, &name)?),
            LanePart::Files => json!(code::paths(&files)?),
            LanePart::History => hiding(&files, &records::history(project, lane)?),
            LanePart::Log => json!(records::log(project, lane, &name, &files.secrets)?),
            LanePart::Graph => hiding(&files, &graph::picture(project, lane)?),
            LanePart::Node => hiding(&files, &graph::node(project, lane, &name)?),
        })
    };
    read(&shared, &paired, &project, read_part).await
}
