//! The list of lanes and the inbox, for all projects.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::masked;
use crate::api::devices::{FollowedProject, right_to_answer};
use crate::api::live::LiveView;
use crate::api::local;
use crate::model::agent::approval::{Form, Subject};
use crate::model::attention::{Attention, Blocker, Group, Origin};
use crate::model::base::device::Right;
use crate::model::base::ids::{Digest, LaneId, Timestamp};
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Sentence};
use crate::present::wording;
use crate::process;

#[derive(PartialEq, Serialize)]
struct Project {
    key: String,
    name: String,
    /// Whether its lanes have come, and are still being followed.
    is_loaded: bool,
    faults: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct Row {
    key: String,
    project: String,
    id: LaneId,
    /// For a further pane, its lane.
    parent: Option<LaneId>,
    group: Group,
    /// Within a group, the lowest comes first.
    rank: u8,
    name: String,
    title: String,
    mark: Phrase,
    worker: Phrase,
    status: Phrase,
    age: Phrase,
    evidence: Phrase,
    size: Phrase,
    pull: Phrase,
    headline: Option<Phrase>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum CardKind {
    Confirm,
    Select,
    Input,
    Terminal,
    Hold,
}

#[derive(PartialEq, Serialize)]
struct Card {
    digest: Digest,
    project: String,
    lane: Option<LaneId>,
    lane_name: String,
    heading: String,
    body: Vec<Sentence>,
    kind: CardKind,
    options: Vec<String>,
    /// The text that an answer starts from.
    start: String,
    /// What saying no is called, if the card takes a no.
    refusal: Option<&'static str>,
    /// Without one, only the terminal can allow it.
    right: Option<Right>,
}

#[derive(Default)]
pub struct Overview {
    projects: Vec<Project>,
    rows: BTreeMap<String, Row>,
    cards: Vec<Card>,
    secrets: Vec<Arc<Secrets>>,
}

#[derive(Serialize)]
struct Changes<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    projects: Option<&'a [Project]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cards: Option<&'a [Card]>,
    changed: Vec<&'a Row>,
    removed: Vec<&'a str>,
}

impl Row {
    fn of(project: &str, live: &LiveView, view: &LaneView, now: Timestamp) -> Self {
        let lane = view.lane();
        let parent = lane.parent_lane();
        let owner = parent.and_then(|id| live.lanes.get(&id)).unwrap_or(view);
        let [mark, _, worker, status, age, evidence, size, pull, _] = wording::row(view, now);
        Self {
            key: format!("{project}/{}", lane.id),
            project: project.into(),
            id: lane.id,
            parent,
            group: Group::of(owner),
            rank: Attention::of(owner) as u8,
            name: text::line(lane.name()),
            title: text::line(&lane.opening.title),
            mark,
            worker,
            status,
            age,
            evidence,
            size,
            pull,
            headline: wording::headline(view, now),
        }
    }
}

impl Card {
    fn of(project: &str, live: &LiveView, card: &Blocker, now: Timestamp) -> Self {
        let Blocker { origin, ask } = card;
        let view = live.lanes.get(&ask.lane);
        let agent = text::line(&ask.agent);
        let (heading, body) = match (origin, &ask.subject) {
            (Origin::Hold, _) => {
                let holds = view.map(|view| wording::holds(view.holds()));
                ("Some changes are held".into(), holds.unwrap_or_default())
            }
            (Origin::Terminal, _) => {
                let headline = view.and_then(|view| wording::headline(view, now));
                let body = Vec::from_iter(headline.map(|words| Sentence::new(0, [words])));
                (format!("{agent} is blocked"), body)
            }
            (_, subject @ Subject::Dialog { .. }) => {
                (format!("{agent} asks"), wording::subject(subject))
            }
            (_, subject) => (
                format!("{agent} wants to use {}", subject.label()),
                wording::subject(subject),
            ),
        };
        let form = match &ask.subject {
            Subject::Dialog { form, .. } => form.clone(),
            Subject::Tool(_) | Subject::Command { .. } => Form::Confirm,
        };
        let (kind, options, start) = match (origin, form) {
            (Origin::Hold, _) => (CardKind::Hold, Vec::new(), String::new()),
            (Origin::Terminal, _) => (CardKind::Terminal, Vec::new(), String::new()),
            (_, Form::Confirm) => (CardKind::Confirm, Vec::new(), String::new()),
            (_, Form::Select(options)) => (CardKind::Select, options, String::new()),
            (_, Form::Input(start)) => (CardKind::Input, Vec::new(), start),
        };
        Self {
            digest: ask.digest(),
            project: project.into(),
            lane: view.map(|view| view.lane().id),
            lane_name: text::line(&ask.lane_name),
            heading,
            body,
            kind,
            options,
            start,
            refusal: match origin {
                Origin::Request => Some("Deny"),
                Origin::Question => Some("Dismiss"),
                _ => None,
            },
            right: right_to_answer(card),
        }
    }
}

impl Overview {
    pub fn of(projects: &[Arc<FollowedProject>]) -> Self {
        let now = process::now();
        let folders =
            (projects.iter()).map(|each| (each.project.name.clone(), each.project.top.clone()));
        let names = local::distinct_names(&Vec::from_iter(folders));
        let mut overview = Self::default();
        for (followed, name) in projects.iter().zip(names) {
            let (key, present) = (&followed.key, followed.present());
            let live = &present.view;
            overview.projects.push(Project {
                key: key.clone(),
                name: text::line(&name),
                is_loaded: present.is_loaded && followed.is_connected(),
                faults: live.warnings().map(text::line).collect(),
            });
            for view in live.lanes.values().filter(|view| !view.lane().is_closed()) {
                let row = Row::of(key, live, view, now);
                overview.rows.insert(row.key.clone(), row);
            }
            let cards = present.cards();
            (overview.cards).extend(cards.iter().map(|card| Card::of(key, live, card, now)));
            overview.secrets.push(present.secrets());
            let asking = cards
                .iter()
                .filter_map(|card| live.lanes.get(&card.ask.lane));
            let checks = asking.flat_map(|view| &view.lane().plan().checks);
            let declared = Secrets::among(checks.flat_map(|check| check.definition.env.clone()));
            overview.secrets.push(Arc::new(declared));
        }
        overview
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secrets> {
        self.secrets.iter().map(Arc::as_ref)
    }

    /// What a device lacks that has `earlier`. `None` if it lacks nothing.
    pub fn since(&self, earlier: Option<&Self>) -> Option<Value> {
        let is_new =
            |row: &&Row| earlier.is_none_or(|earlier| earlier.rows.get(&row.key) != Some(row));
        let known = earlier.iter().flat_map(|earlier| earlier.rows.keys());
        let changes = Changes {
            projects: (earlier.is_none_or(|earlier| earlier.projects != self.projects))
                .then_some(&self.projects),
            cards: (earlier.is_none_or(|earlier| earlier.cards != self.cards))
                .then_some(&self.cards),
            changed: self.rows.values().filter(is_new).collect(),
            removed: (known.filter(|key| !self.rows.contains_key(*key)))
                .map(String::as_str)
                .collect(),
        };
        let has_news = changes.projects.is_some()
            || changes.cards.is_some()
            || !changes.changed.is_empty()
            || !changes.removed.is_empty();
        has_news.then(|| masked(&changes, self.secrets()))
    }
}
