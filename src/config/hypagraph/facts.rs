//! Converts Hypagraph's conditions. Its facts have free names, and here each is named by its node.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::object::Object;

/// No node can have this id, so a workflow that uses it does not validate.
const UNCONVERTED: &str = "?";

enum Fact {
    Value {
        node: String,
        name: String,
    },
    /// How a check ended, as a word.
    Status {
        node: String,
    },
    /// It has the value that goes with the chosen option.
    Answer {
        node: String,
        options: Vec<(String, Value)>,
    },
}

#[derive(Default)]
pub struct Facts {
    known: HashMap<String, Fact>,
    /// The checks whose passing or exit code the present condition reads.
    outcomes: HashSet<String>,
    outcomes_in_gates: HashSet<String>,
}

impl Facts {
    pub fn add(&mut self, theirs: String, node: &str, ours: &str) {
        let (node, name) = (node.into(), ours.into());
        self.known.insert(theirs, Fact::Value { node, name });
    }

    pub fn add_status(&mut self, theirs: String, node: &str) {
        self.known
            .insert(theirs, Fact::Status { node: node.into() });
    }

    pub fn add_answer(&mut self, theirs: String, node: &str, label: &str, value: Value) {
        let fact = self.known.entry(theirs).or_insert(Fact::Answer {
            node: node.into(),
            options: Vec::new(),
        });
        if let Fact::Answer { options, .. } = fact {
            options.push((label.into(), value));
        }
    }

    pub fn has_outcome_in_a_gate(&self, node: &str) -> bool {
        self.outcomes_in_gates.contains(node)
    }

    pub fn name(&mut self, theirs: &str, user: &Object) -> String {
        let Some(Fact::Value { node, name }) = self.known.get(theirs) else {
            user.remark(format!(
                "No node here produces the fact `{theirs}`. Rewrite the condition that uses it."
            ));
            return format!("{UNCONVERTED}.{theirs}");
        };
        if name == "passed" || name == "exit_code" {
            self.outcomes.insert(node.clone());
        }
        format!("{node}.{name}")
    }

    pub fn condition(&mut self, condition: Option<Object>, is_a_gates: bool) -> Option<String> {
        let text = self.test(condition?);
        let outcomes = std::mem::take(&mut self.outcomes);
        if is_a_gates {
            self.outcomes_in_gates.extend(outcomes);
        }
        Some(text)
    }

    fn test(&mut self, mut test: Object) -> String {
        let kind = test.text("kind");
        match kind.as_str() {
            "all" | "any" => {
                let parts = test.objects("conditions").into_iter();
                let parts = Vec::from_iter(parts.map(|part| format!("({})", self.test(part))));
                parts.join(if kind == "all" { " and " } else { " or " })
            }
            "not" => {
                let inner = test.object("condition").map(|inner| self.test(inner));
                format!("not ({})", inner.unwrap_or_default())
            }
            "exists" => format!("exists({})", self.name(&test.text("fact"), &test)),
            "compare" => self.comparison(&mut test),
            _ => format!("{UNCONVERTED}.condition"),
        }
    }

    fn comparison(&mut self, test: &mut Object) -> String {
        let (left, right) = (test.take("left"), test.take("right"));
        let operator = test.text("operator");
        let negation = match operator.as_str() {
            "eq" => Some(""),
            "neq" => Some("not "),
            _ => None,
        };
        let fact = left["name"].as_str().and_then(|name| self.known.get(name));
        match (fact, negation, right.get("value")) {
            (Some(Fact::Status { node }), Some(negation), Some(status))
                if status == "passed" || status == "failed" =>
            {
                self.outcomes.insert(node.clone());
                return format!("{negation}({node}.passed == {})", status == "passed");
            }
            (Some(Fact::Answer { node, options }), Some(negation), Some(wanted)) => {
                let matching = options.iter().filter(|(_, value)| value == wanted);
                let labels = Value::from_iter(matching.map(|(label, _)| label.as_str()));
                return format!("{negation}({node}.answer in {})", literal(&labels));
            }
            _ => {}
        }
        let sign = match operator.as_str() {
            "eq" => "==",
            "neq" => "!=",
            "gt" => ">",
            "gte" => ">=",
            "lt" => "<",
            "lte" => "<=",
            other => other,
        };
        let [left, right] = [left, right].map(|side| match side["name"].as_str() {
            Some(name) => self.name(name, test),
            None => literal(&side["value"]),
        });
        format!("{left} {sign} {right}")
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) if !text.contains('\'') => format!("'{text}'"),
        Value::String(text) if !text.contains('"') => format!("\"{text}\""),
        Value::String(_) => format!("{UNCONVERTED}.text"),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", "))
        }
        other => other.to_string(),
    }
}
