//! JSON Schemas of the files that people write. `assets/schemas.json` has every kind of table, by
//! name.

use serde_json::{Map, Value, json};

use crate::model::base::error::{Context, Result};

pub const KINDS: [&str; 5] = ["config", "plan", "ritual", "workflow", "experiment"];
const REFERENCE: &str = "#/$defs/";

/// One of `KINDS`, with the definitions that it uses.
pub fn of(kind: &str) -> Result<Value> {
    let all: Value = serde_json::from_str(include_str!("../../assets/schemas.json"))
        .context("cannot read the schemas")?;
    let mut used = Map::new();
    let mut open = vec![&all[kind]];
    while let Some(value) = open.pop() {
        match value {
            Value::Object(entries) => open.extend(entries.values()),
            Value::Array(items) => open.extend(items),
            Value::String(text) => {
                if let Some(name) = text
                    .strip_prefix(REFERENCE)
                    .filter(|name| !used.contains_key(*name))
                {
                    used.insert(name.into(), all[name].clone());
                    open.push(&all[name]);
                }
            }
            _ => {}
        }
    }
    let mut schema = all[kind].clone();
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["$defs"] = used.into();
    Ok(schema)
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::config::workflow::Known;
    use crate::config::{Origin, Settings, Source, experiment, read_plan, ritual, workflow};

    /// For each table that the schema describes, a file with one unknown key there, and the keys that it lists.
    fn probes<'a>(whole: &'a Value, part: &'a Value) -> Vec<(Value, BTreeSet<&'a str>)> {
        if let Some(name) = part["$ref"].as_str() {
            return probes(whole, &whole["$defs"][&name[REFERENCE.len()..]]);
        }
        let within = |inner, wrap: &dyn Fn(Value) -> Value| {
            probes(whole, inner)
                .into_iter()
                .map(|(file, keys)| (wrap(file), keys))
                .collect::<Vec<_>>()
        };
        let mut found = Vec::new();
        if let Some(keys) = part["properties"].as_object() {
            found.push((
                json!({"0000": 0}),
                keys.keys().map(String::as_str).collect(),
            ));
            found.extend(
                keys.iter()
                    .flat_map(|(key, inner)| within(inner, &|file| json!({key: file}))),
            );
        }
        found.extend(
            part.get("items")
                .into_iter()
                .flat_map(|inner| within(inner, &|file| json!([file]))),
        );
        found.extend(
            part.get("additionalProperties")
                .into_iter()
                .flat_map(|inner| within(inner, &|file| json!({"any": file}))),
        );
        found.extend(
            part["anyOf"]
                .as_array()
                .into_iter()
                .flatten()
                .flat_map(|inner| probes(whole, inner)),
        );
        found
    }

    #[test]
    fn each_table_of_each_schema_has_the_keys_that_its_reader_has() {
        let known = Known {
            checks: Vec::new(),
            agents: Vec::new(),
            roles: Vec::new(),
        };
        let given = BTreeMap::new();
        for kind in KINDS {
            let schema = of(kind).unwrap();
            let probes = probes(&schema, &schema);
            assert!(probes.len() > 5, "{kind}");
            for (mut file, described) in probes {
                if let Some(param) = file.pointer_mut("/params/any") {
                    param["default"] = json!("");
                }
                if let Some(node) = file
                    .pointer_mut("/nodes/0")
                    .filter(|node| node.get("retry").is_some())
                {
                    node["check"] = json!({});
                }
                let source = Source {
                    name: "file.json".into(),
                    text: file.to_string(),
                };
                let refusal = match kind {
                    "config" => Settings::read(&source, Origin::Personal).err(),
                    "plan" => read_plan(&source, &Default::default()).err(),
                    "ritual" => ritual::read(&source, &known, &given).err(),
                    "workflow" => workflow::read(&source, &known, &given).err(),
                    _ => experiment::read(&source, &known).err(),
                };
                let cause = refusal.unwrap().cause;
                let listed = cause
                    .lines()
                    .find_map(|line| line.split_once("`0000`; choose from "))
                    .unwrap_or_else(|| panic!("{file}: {cause}"));
                assert_eq!(
                    listed.1.split(", ").collect::<BTreeSet<_>>(),
                    described,
                    "{kind}: {file}"
                );
            }
        }
    }
}
