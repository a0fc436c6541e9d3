//! A file's `[params]`, whose values go wherever its strings say `{{name}}`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Source;
use super::document::{self, Entry, Node, Value};
use super::field::Field;
use super::script::{Language, Piece};
use crate::model::base::error::{Error, Result};
use crate::model::base::text;

const MAX_WORDS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub about: String,
    pub default: Option<String>,
}

fn entries(node: &Node) -> &[Entry] {
    if let Value::Table(entries) = &node.value {
        entries
    } else {
        &[]
    }
}

fn text_of(table: &Node, key: &str) -> Option<String> {
    let Value::Text(text) = &entries(table)
        .iter()
        .find(|entry| entry.key == key)?
        .node
        .value
    else {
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

/// The file's parameters, in its order. A file that cannot be parsed has none here; the error is
/// reported when the whole file is read.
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
        text_of(&top, "about")
            .or_else(|| text_of(&top, "description"))
            .or_else(|| text_of(&top, "objective"))
            .or_else(|| text_of(&top, "name"))
    })
    .unwrap_or_default()
}

/// Reports the mistakes in the table itself.
pub(super) fn check(field: Field) -> Option<()> {
    field.map(|param| {
        param.table(|table| {
            table.read("about", Field::text);
            table.read("default", Field::text);
        })
    })?;
    Some(())
}

/// Fills in the parameters. For each string that was changed, it returns the string's offset and
/// the first parameter in it.
pub(super) fn fill(
    top: &mut Node,
    given: &BTreeMap<String, String>,
    file: &str,
) -> Result<BTreeMap<usize, String>> {
    let params = declared(top);
    if let Some(unknown) = given
        .keys()
        .find(|name| !params.iter().any(|param| param.name == **name))
    {
        let names: Vec<_> = params.iter().map(|param| param.name.as_str()).collect();
        return Err(
            Error::refused(format!("{file} has no parameter `{unknown}`")).hint(
                if names.is_empty() {
                    "the file has no parameters".into()
                } else {
                    text::suggest(unknown, &names)
                },
            ),
        );
    }
    let value = |Param {
                     name,
                     about,
                     default,
                 }: Param| {
        let missing = || {
            Error::refused(
                format!("{file} needs a value for `{name}`: {about}").trim_end_matches([':', ' ']),
            )
            .hint(format!("give it with --set {name}=VALUE"))
        };
        Ok((
            format!("{{{{{name}}}}}"),
            given.get(&name).cloned().or(default).ok_or_else(missing)?,
        ))
    };
    let values = params.into_iter().map(value).collect::<Result<Vec<_>>>()?;
    let mut filler = Filler {
        values: &values,
        file,
        room: 16 * super::FILE_LIMIT,
        filled: BTreeMap::new(),
    };
    filler.fill(top, Language::Data)?;
    Ok(filler.filled)
}

struct Filler<'a> {
    /// Each parameter's name in its braces, and its value.
    values: &'a [(String, String)],
    file: &'a str,
    /// How many more bytes the values may add.
    room: usize,
    filled: BTreeMap<usize, String>,
}

impl Filler<'_> {
    fn fill(&mut self, node: &mut Node, language: Language) -> Result<()> {
        match &mut node.value {
            Value::Text(text) if text.contains("{{") => {
                *text = self.expand(text, node.at, language)?
            }
            Value::List(nodes) => {
                for node in nodes {
                    self.fill(node, Language::Data)?;
                }
            }
            Value::Table(entries) => self.fill_table(entries)?,
            _ => {}
        }
        Ok(())
    }

    fn fill_table(&mut self, entries: &mut [Entry]) -> Result<()> {
        let mut argv = Vec::new();
        if let Some(entry) = entries.iter_mut().find(|entry| entry.key == "argv") {
            argv = self.fill_argv(&mut entry.node)?;
        }
        for entry in entries {
            match (entry.key.as_str(), &mut entry.node.value) {
                ("argv", _) => {}
                // The keys of these are the user's own, and one may be called `command`.
                ("set" | "env", Value::Table(own)) => {
                    for entry in own {
                        self.fill(&mut entry.node, Language::Data)?;
                    }
                }
                ("command", _) => self.fill(&mut entry.node, Language::Shell)?,
                ("stdin", _) => self.fill(&mut entry.node, Language::of_input(&argv))?,
                _ => self.fill(&mut entry.node, Language::Data)?,
            }
        }
        Ok(())
    }

    /// Returns the command's first words, which say how its later ones are read.
    fn fill_argv(&mut self, argv: &mut Node) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let Value::List(nodes) = &mut argv.value else {
            return Ok(words);
        };
        for node in nodes {
            if let Value::Text(word) = &mut node.value {
                if word.contains("{{") {
                    *word = self.expand(word, node.at, Language::of_argument(&words))?;
                }
                if words.len() < MAX_WORDS {
                    words.push(word.clone());
                }
            }
        }
        Ok(words)
    }

    /// One pass, so that braces in a value stay as they are.
    fn expand(&mut self, text: &str, at: usize, language: Language) -> Result<String> {
        let file = self.file;
        let mut pieces = Vec::new();
        let mut names = Vec::new();
        let mut rest = text;
        while let Some(start) = rest.find("{{") {
            let Some((name, value)) = self
                .values
                .iter()
                .find(|(name, _)| rest[start..].starts_with(name))
            else {
                pieces.push(Piece::Written(&rest[..=start]));
                rest = &rest[start + 1..];
                continue;
            };
            self.room = self.room.checked_sub(value.len()).ok_or_else(|| {
                Error::refused(format!("{file} is over 64 MiB with its parameters"))
                    .hint("make it smaller")
            })?;
            self.filled
                .entry(at)
                .or_insert_with(|| name.trim_matches(['{', '}']).into());
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
            pieces.extend([Piece::Written(&rest[..start]), Piece::Value(value)]);
            rest = &rest[start + name.len()..];
        }
        pieces.push(Piece::Written(rest));
        language.join(&pieces).ok_or_else(|| {
            let shown = text::cut(&text::line(text), 80);
            Error::refused(format!(
                "{file}: the value of {} would be run as code in `{shown}`",
                names.join(" or ")
            ))
            .hint(
                "only a single word or number can go there; pass other text as an argument of \
                 its own",
            )
        })
    }
}
