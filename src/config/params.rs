//! A file's `[params]`, whose values go wherever its strings say `{{name}}`.

use std::collections::BTreeMap;

use super::Source;
use super::document::{self, Entry, Node, Value};
use super::field::Field;
use crate::model::error::{Error, Result};
use crate::model::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: String,
    pub about: String,
    pub default: Option<String>,
}

fn entries(node: &Node) -> &[Entry] {
    if let Value::Table(entries) = &node.value { entries } else { &[] }
}

fn text_of(table: &Node, key: &str) -> Option<String> {
    let Value::Text(text) = &entries(table).iter().find(|entry| entry.key == key)?.node.value else {
        return None;
    };
    Some(text.clone())
}

fn declared(top: &Node) -> Vec<Param> {
    let param = |entry: &Entry| Param {
        name: entry.key.clone(),
        about: text_of(&entry.node, "about").unwrap_or_default(),
        default: text_of(&entry.node, "default"),
    };
    entries(top)
        .iter()
        .filter(|entry| entry.key == "params")
        .flat_map(|entry| entries(&entry.node))
        .map(param)
        .collect()
}

/// In the file's order. A file that cannot be read has none, and says why when it is read whole.
pub fn params(source: &Source) -> Vec<Param> {
    document::parse(&source.text, source.name.ends_with(".json"))
        .map(|top| declared(&top))
        .unwrap_or_default()
}

pub fn parses(source: &Source) -> bool {
    document::parse(&source.text, source.name.ends_with(".json")).is_ok()
}

/// The line that a list shows for the file.
pub fn about(source: &Source) -> String {
    let top = document::parse(&source.text, source.name.ends_with(".json")).ok();
    top.and_then(|top| {
        text_of(&top, "about").or_else(|| text_of(&top, "description")).or_else(|| text_of(&top, "objective"))
    })
    .unwrap_or_default()
}

/// Reports the mistakes in the table itself.
pub(super) fn check(field: Field) -> Option<()> {
    field
        .map(|param| {
            param.table(|table| (table.read("about", Field::text), table.read("default", Field::text)))
        })
        .map(drop)
}

/// Returns where each string with a value in it starts, and the first such parameter of it.
pub(super) fn fill(
    top: &mut Node,
    given: &BTreeMap<String, String>,
    file: &str,
) -> Result<BTreeMap<usize, String>> {
    let params = declared(top);
    if let Some(unknown) = given.keys().find(|name| !params.iter().any(|param| param.name == **name)) {
        let names: Vec<_> = params.iter().map(|param| param.name.as_str()).collect();
        return Err(Error::refused(format!("{file} has no parameter `{unknown}`"))
            .hint(if names.is_empty() { "it has none".into() } else { text::suggest(unknown, &names) }));
    }
    let value = |Param { name, about, default }: Param| {
        let missing = || {
            Error::refused(format!("{file} needs a value for `{name}`: {about}").trim_end_matches([':', ' ']))
                .hint(format!("give it with --set {name}=VALUE"))
        };
        Ok((format!("{{{{{name}}}}}"), given.get(&name).cloned().or(default).ok_or_else(missing)?))
    };
    let values = params.into_iter().map(value).collect::<Result<Vec<_>>>()?;
    let (mut open, mut room) = (vec![top], 16 * super::FILE_LIMIT);
    let mut filled = BTreeMap::new();
    while let Some(node) = open.pop() {
        match &mut node.value {
            Value::Text(text) => {
                let used = text
                    .contains("{{")
                    .then(|| values.iter().find(|(name, _)| text.contains(name)))
                    .flatten();
                filled.extend(used.map(|(name, _)| (node.at, name.trim_matches(['{', '}']).into())));
                *text = expand(text, &values, &mut room).ok_or_else(|| {
                    Error::refused(format!("{file} is over 64 MiB with its parameters"))
                        .hint("make it smaller")
                })?
            }
            Value::List(nodes) => open.extend(nodes),
            Value::Table(entries) => open.extend(entries.iter_mut().map(|entry| &mut entry.node)),
            _ => {}
        }
    }
    Ok(filled)
}

/// One pass, so that braces in a value stay as they are.
fn expand(text: &str, values: &[(String, String)], room: &mut usize) -> Option<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(at) = rest.find("{{") {
        let found = values.iter().find(|(name, _)| rest[at..].starts_with(name));
        let (name, value) = found.map_or(("{", "{"), |(name, value)| (name.as_str(), value.as_str()));
        *room = room.checked_sub(value.len())?;
        expanded = expanded + &rest[..at] + value;
        rest = &rest[at + name.len()..];
    }
    Some(expanded + rest)
}
