//! Converts a workflow of Hypagraph's into one of Sluice's.
//!
//! Each key is taken out of its object as it is converted, so whatever is left can be named.

mod checks;
mod facts;
mod object;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::facts::Facts;
use self::object::{Object, Remarks, table};
use super::Source;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;

#[derive(Serialize, Deserialize)]
pub struct Conversion {
    /// As TOML, with the differences as comments at its top.
    pub workflow: String,
    /// All that has no equivalent, or that works otherwise here.
    pub differences: Vec<String>,
}

fn definition(source: &Source) -> Option<Value> {
    let value: Value = serde_json::from_str(&source.text).ok()?;
    let is_hypagraphs =
        value["goal"].is_string() && value["nodes"].is_array() && value["objective"].is_null();
    is_hypagraphs.then_some(value)
}

pub(super) fn refuse_unconverted(source: &Source) -> Result<()> {
    if definition(source).is_none() {
        return Ok(());
    }
    let convert = text::command(&["sluice", "flow", "convert", &source.name]);
    Err(
        Error::refused(format!("{} is a workflow of Hypagraph's", source.name))
            .hint(format!("`{convert} >workflow.toml` converts it")),
    )
}

pub fn convert(source: &Source) -> Result<Conversion> {
    serde_json::from_str::<Value>(&source.text).map_err(|error| {
        Error::refused(format!("{} is not valid JSON: {error}", source.name))
            .hint("fix the file, and try again")
    })?;
    let definition = definition(source).ok_or_else(|| {
        Error::refused(format!("{} is not a workflow of Hypagraph's", source.name))
            .hint("such a file has a `goal` and `nodes`")
    })?;
    let remarks = Remarks::default();
    let workflow = workflow(Object::new(definition, "", &remarks));
    let differences = remarks.take();
    let comments = differences
        .iter()
        .map(|words| format!("# {}\n", text::line(words)));
    let body = toml::to_string(&object::without_nulls(workflow))
        .context(format_args!("cannot convert {}", source.name))?;
    Ok(Conversion {
        workflow: format!("{}\n{body}", String::from_iter(comments))
            .trim_start()
            .into(),
        differences,
    })
}

fn workflow(mut top: Object) -> Value {
    let mut facts = Facts::default();
    let mut originals = top.objects("nodes");
    // Conditions can name the facts of any node, so gates are converted last.
    let mut nodes = Vec::from_iter(
        originals
            .iter_mut()
            .map(|original| node(original, &mut facts)),
    );
    for (original, node) in originals.iter_mut().zip(&mut nodes) {
        if let Some(mut gate) = original.object("gate") {
            node["gate"] = table([
                (
                    "when",
                    json!(facts.condition(gate.object("condition"), true)),
                ),
                ("then", gate.take("onTrue")),
                ("else", gate.take("onFalse")),
            ]);
        }
    }
    for node in &mut nodes {
        if let Some(id) = node["id"]
            .as_str()
            .filter(|id| facts.has_outcome_in_a_gate(id))
        {
            top.remark(format!(
                "A gate reads how `{id}` ended, so its failure does not fail the run."
            ));
            node["check"]["allow_failure"] = json!(true);
        }
    }
    let loops = top.objects("loops").into_iter();
    let loops = Vec::from_iter(loops.map(|each| repetition(each, &mut nodes, &mut facts)));
    if top.take("policy") != Value::Null {
        top.remark(
            "`policy` is not needed: Sluice always keeps to the graph, and runs the checks itself."
                .into(),
        );
    }
    let budget = top
        .object("evaluation")
        .and_then(|mut evaluation| evaluation.object("budget"));
    let evaluations = budget.map(|mut budget| {
        table([
            ("development", budget.take("maximumDevelopmentEvaluations")),
            ("probe", budget.take("maximumProbeEvaluations")),
            ("holdout", budget.take("maximumHoldoutEvaluations")),
        ])
    });
    table([
        ("about", top.take("title")),
        ("objective", top.take("goal")),
        ("budget", table([("evaluations", json!(evaluations))])),
        ("nodes", json!(nodes)),
        ("loops", json!(loops)),
    ])
}

fn node(original: &mut Object, facts: &mut Facts) -> Value {
    let id = original.text("id");
    original.rename(&id);
    let words = [original.text("title"), original.text("description")].join("\n\n");
    let words = words.trim();
    let acceptance = original.take("acceptance");
    let kind = original.text("kind");
    // A condition that needs a fact which nothing here produces is named where it is converted.
    original.take("produces");
    let mut node = table([("id", json!(id)), ("needs", original.take("requires"))]);
    match kind.as_str() {
        "" | "task" => {
            let paths = original
                .object("scope")
                .map(|mut scope| scope.take("paths"));
            node["task"] = table([
                ("prompt", json!(words)),
                ("criteria", acceptance),
                ("paths", json!(paths)),
            ]);
            return node;
        }
        "gate" => {}
        "check" => {
            node["check"] = json!(
                original
                    .object("check")
                    .map(|check| checks::convert(check, &id, facts))
            )
        }
        "interaction" => {
            node["ask"] = json!(
                original
                    .object("interaction")
                    .map(|asked| question(asked, &id, facts))
            )
        }
        _ => {
            original.take(&kind);
            original.remark(format!(
                "`{id}` is a node of the kind `{kind}`, which Sluice cannot run. It asks you to do that step."
            ));
            node["ask"] =
                json!({"question": format!("Do this step yourself: {words}"), "options": ["done"]});
        }
    }
    if acceptance
        .as_array()
        .is_some_and(|criteria| !criteria.is_empty())
    {
        original.remark(format!(
            "Only a task has criteria, so `{id}` has lost these: {acceptance}"
        ));
    }
    node
}

fn question(mut asked: Object, id: &str, facts: &mut Facts) -> Value {
    asked.skip(&["kind", "version"]);
    if let Some(mut presentation) = asked.object("presentation") {
        presentation.skip(&["class"]);
        if presentation.peek("kind") == "none" {
            presentation.skip(&["kind"]);
        }
    }
    let mut options = Vec::new();
    for mut response in asked.objects("responses") {
        let label = response.text("label");
        for mut fact in response.objects("publish") {
            fact.skip(&["type"]);
            facts.add_answer(fact.text("name"), id, &label, fact.take("value"));
        }
        options.push((response.take("id"), label));
    }
    let mut text = asked.text("question");
    if let Some(mut open) = asked.object("openAnswer") {
        open.skip(&["fact"]);
        text = format!("{text} {}", open.text("prompt"));
    }
    let mut timeout = asked.object("timeout");
    let deadline = timeout
        .as_mut()
        .map(|timeout| timeout.duration("durationMs"));
    let mut of_timeout = |key| {
        timeout
            .as_mut()
            .map(|timeout| timeout.take(key))
            .unwrap_or_default()
    };
    let selected = of_timeout("selectResponseId");
    if of_timeout("onTimeout") == "block" {
        asked.remark(format!(
            "`{id}` fails at its deadline, where Hypagraph would block it."
        ));
    }
    let default = options.iter().find(|(id, _)| *id == selected);
    table([
        ("question", json!(text)),
        (
            "options",
            options.iter().map(|(_, label)| label.as_str()).collect(),
        ),
        ("deadline", json!(deadline)),
        ("default", json!(default.map(|(_, label)| label))),
    ])
}

/// Here a loop goes from its first node to its last, and has no edge back.
fn repetition(mut original: Object, nodes: &mut [Value], facts: &mut Facts) -> Value {
    let id = original.text("id");
    original.rename(&id);
    for mut edge in original.objects("feedbackEdges") {
        let (from, to) = (edge.take("from"), edge.take("to"));
        let target = nodes.iter_mut().find(|node| node["id"] == to);
        if let Some(needs) = target.and_then(|node| node.get_mut("needs")?.as_array_mut()) {
            needs.retain(|need| *need != from);
        }
    }
    let (entry, evaluator) = (original.take("entry"), original.take("evaluateAfter"));
    let mut members = original.list("nodes");
    members.sort_by_key(|member| (*member == evaluator, *member != entry));
    let progress = original.object("progress").map(|mut progress| {
        let metric = facts.name(&progress.text("fact"), &progress);
        let mut converted = table([
            ("min_delta", progress.take("minDelta")),
            ("patience", original.take("patience")),
        ]);
        converted[progress.text("direction")] = json!(metric);
        converted
    });
    let mut converted = table([
        ("id", json!(id)),
        ("nodes", json!(members)),
        ("max_iterations", original.take("maxIterations")),
        ("progress", json!(progress)),
        (
            "on_failure",
            json!(original.text("failurePolicy").replace('-', "_")),
        ),
    ]);
    converted["until"] = json!(facts.condition(original.object("successWhen"), false));
    if let Some(mut evaluation) = original.object("evaluation") {
        converted["valid_when"] = json!(facts.condition(evaluation.object("validWhen"), false));
        converted["max_invalid"] = evaluation.take("maximumInvalidEvaluations");
    }
    converted
}
