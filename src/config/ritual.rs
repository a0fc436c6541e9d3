//! Reads a ritual, in Sluice's form or in Psyche Build's.

use std::collections::BTreeMap;

use super::field::{self, Field, Table};
use super::workflow::Known;
use super::{Source, plan};
use crate::model::base::error::Result;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::tiling::Tiling;
use crate::model::workflow::ritual::{IsolationChoice, LaneRecipe, PaneRecipe, Ritual};

pub const BUILT_IN: [(&str, &str); 6] = [
    (
        "start-coding",
        include_str!("../../rituals/start-coding.toml"),
    ),
    (
        "terminal-first",
        include_str!("../../rituals/terminal-first.toml"),
    ),
    (
        "review-stack",
        include_str!("../../rituals/review-stack.toml"),
    ),
    (
        "test-first-bug-fix",
        include_str!("../../rituals/test-first-bug-fix.toml"),
    ),
    ("best-of-n", include_str!("../../rituals/best-of-n.toml")),
    (
        "release-check",
        include_str!("../../rituals/release-check.toml"),
    ),
];

const MAX_PANES: usize = 100;

pub fn read(source: &Source, known: &Known, given: &BTreeMap<String, String>) -> Result<Ritual> {
    field::read_filled(source, Some(given), |top| {
        for key in ["$schema", "about", "id", "name", "description", "scope"] {
            top.read(key, Field::text);
        }
        top.read("version", |field| field.whole_number(1..=1));
        top.read("params", super::params::check);
        let mut lanes = top
            .read("lanes", |field| {
                field.list(|item| item.table(|table| lane(table, known)))
            })
            .unwrap_or_default();
        lanes.extend(
            top.read("projects", |field| {
                field.list(|item| item.table(psyche_project))
            })
            .unwrap_or_default()
            .concat(),
        );
        let workflow = |table: &mut Table| {
            let set = table
                .read("set", |field| field.map(Field::text))
                .unwrap_or_default();
            Some((table.need("name")?.non_blank()?, set))
        };
        let ritual = Ritual {
            lanes,
            workflow: top.read("workflow", |field| field.table(workflow)?),
        };
        let panes = |lane: &LaneRecipe| {
            (1 + lane.panes.len())
                * (1 + lane.more_copies as usize)
                * lane.first.agents().len().max(1)
        };
        match ritual.lanes.first() {
            None if ritual.workflow.is_none() => {
                top.fault("a ritual needs `lanes` or a `workflow`")
            }
            Some(first) if first.isolation == IsolationChoice::Shared => {
                top.fault("the first lane cannot be `shared`, since no lane comes before it")
            }
            _ if ritual.lanes.iter().map(panes).sum::<usize>() > MAX_PANES => top.fault(&format!(
                "it opens more than the limit of {MAX_PANES} panes"
            )),
            _ => Some(()),
        };
        ritual
    })
}

/// A parameter that was left empty leaves its key out.
fn given(field: Field) -> Option<String> {
    field.text().filter(|text| !text.trim().is_empty())
}

fn pane(table: &mut Table) -> PaneRecipe {
    let pane = PaneRecipe {
        name: table.read("name", given),
        agent: table.read("agent", given),
        role: table.read("role", given),
        model: table.read("model", given),
        read_only: table.read("read_only", Field::flag).unwrap_or(false),
        prompt: table.read("prompt", given),
        command: table.read("command", given),
    };
    if pane.command.is_some() && pane.agents() != ["shell"] {
        table.fault::<()>("a pane can have an `agent` or a `command`, but not both");
    }
    pane
}

fn lane(table: &mut Table, known: &Known) -> LaneRecipe {
    // A number that comes from a parameter arrives as text.
    let copies = |field: Field| {
        if !field.is_text() {
            return field.whole_number(1..=20);
        }
        match field.text()?.trim().parse() {
            Ok(copies @ 1..=20) => Some(copies),
            _ => field.fault("`copies` must be a whole number from 1 to 20"),
        }
    };
    LaneRecipe {
        first: pane(table),
        isolation: table
            .read("isolation", |field| field.choice(&IsolationChoice::ALL))
            .unwrap_or_default(),
        layout: table
            .read("layout", |field| field.choice(&Tiling::ALL))
            .unwrap_or_default(),
        panes: table
            .read("panes", |field| field.list(|item| item.table(pane)))
            .unwrap_or_default(),
        base: table.read("base", given),
        review: table.read("review", given),
        sandbox: table.read("sandbox", |field| field.choice(&Sandbox::ALL)),
        plan: table
            .read("plan", |field| {
                field.table(|table| plan::plan(table, &known.checks))
            })
            .unwrap_or_default(),
        more_copies: table.read("copies", copies).unwrap_or(1) - 1,
        project: None,
    }
}

/// Reads a project in Psyche Build's format, where an agent has a worktree of its own and a
/// terminal runs in the project's folder.
fn psyche_project(table: &mut Table) -> Vec<LaneRecipe> {
    let project = table.read("projectRoot", given).filter(|root| root != ".");
    table.read("projectName", Field::text);
    let lane = |table: &mut Table| {
        let is_terminal = table
            .need("kind")
            .and_then(|kind| kind.choice(&[("agent", false), ("terminal", true)]))
            == Some(true);
        let mut first = pane(table);
        if is_terminal {
            first.agent = Some("shell".into());
        } else if first.agent.as_deref() == Some("coven-code") {
            first.agent = Some("coven".into());
        }
        LaneRecipe {
            first,
            isolation: if is_terminal {
                IsolationChoice::None
            } else {
                IsolationChoice::Worktree
            },
            project: project.clone(),
            ..LaneRecipe::default()
        }
    };
    table
        .need("panes")
        .and_then(|field| field.list(|item| item.table(lane)))
        .unwrap_or_default()
}

/// The default that Psyche Build's `rituals.json` names.
pub fn psyche_default(source: &Source) -> Result<Option<String>> {
    field::read(source, |top| {
        top.read("version", |field| field.whole_number(1..=1));
        top.read("defaultRitualId", given)
    })
}
