//! Reads typed values out of a document, and goes on after a mistake so as to find the rest.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Source;
use super::document::{self, Entry, Fault, Node, Value};
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::evidence::plan::Globs;
use crate::model::evidence::verdict;

const MAX_FAULTS: usize = 50;

type Faults = RefCell<Vec<Fault>>;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub key: &'a str,
    node: &'a Node,
    faults: &'a Faults,
}

/// Remembers which keys were asked for. Any other is a mistake.
pub struct Table<'a> {
    field: Field<'a>,
    entries: &'a [Entry],
    known: Vec<&'static str>,
}

/// Reads a whole file, whose top is a table.
pub fn read<T>(source: &Source, read: impl FnOnce(&mut Table) -> T) -> Result<T> {
    read_filled(source, None, read)
}

/// Like `read`. With `given`, each `{{name}}` in the file's strings first becomes the value of its
/// `[params]`.
pub fn read_filled<T>(
    source: &Source,
    given: Option<&BTreeMap<String, String>>,
    read: impl FnOnce(&mut Table) -> T,
) -> Result<T> {
    let mut filled = BTreeMap::new();
    let mut faults = match document::parse(&source.text, source.name.ends_with(".json")) {
        Err(faults) => faults,
        Ok(mut node) => {
            if let Some(given) = given {
                filled = super::params::fill(&mut node, given, &source.name)?;
            }
            let faults = Faults::default();
            let top = Field {
                key: "the file",
                node: &node,
                faults: &faults,
            };
            let value = top.table(read);
            let faults = faults.into_inner();
            if let Some(value) = value
                && faults.is_empty()
            {
                return Ok(value);
            }
            faults
        }
    };
    faults.sort_by_key(|fault| fault.at);
    let line = |at: usize| {
        source
            .text
            .bytes()
            .take(at)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    };
    let listed = faults
        .iter()
        .take(MAX_FAULTS)
        .map(|fault| format!("{}:{}: {}", source.name, line(fault.at), fault.cause));
    let more =
        (faults.len() > MAX_FAULTS).then(|| format!("and {} more", faults.len() - MAX_FAULTS));
    let hint = match faults.iter().find_map(|fault| filled.get(&fault.at)) {
        Some(name) => {
            format!("that value comes from the parameter `{name}`; use --set {name}=VALUE")
        }
        None => "fix the file, and try again".into(),
    };
    Err(Error::refused(listed.chain(more).collect::<Vec<_>>().join("\n")).hint(hint))
}

impl<'a> Field<'a> {
    /// Records a mistake at this field. It always returns `None`, so that a reader can end with it.
    pub fn fault<T>(self, cause: impl Into<String>) -> Option<T> {
        let mut faults = self.faults.borrow_mut();
        if faults.len() < 100 * MAX_FAULTS {
            faults.push(Fault {
                at: self.node.at,
                cause: text::cut(&cause.into(), 400),
            });
        }
        None
    }

    fn must_be<T>(self, kind: &str) -> Option<T> {
        self.fault(format!("`{}` must be {kind}", self.key))
    }

    pub fn is_text(self) -> bool {
        matches!(self.node.value, Value::Text(_))
    }

    pub fn is_false(self) -> bool {
        matches!(self.node.value, Value::Bool(false))
    }

    pub fn is_list(self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    pub fn text(self) -> Option<String> {
        match &self.node.value {
            Value::Text(text) if text.contains('\0') => self.must_be("free of NUL characters"),
            Value::Text(text) => Some(text.clone()),
            _ => self.must_be("a string, in quotes"),
        }
    }

    /// A string that is not blank.
    pub fn non_blank(self) -> Option<String> {
        self.text().and_then(|text| {
            if text.trim().is_empty() {
                self.fault(format!("`{}` must not be blank", self.key))
            } else {
                Some(text)
            }
        })
    }

    pub fn flag(self) -> Option<bool> {
        match self.node.value {
            Value::Bool(flag) => Some(flag),
            _ => self.must_be("true or false"),
        }
    }

    /// A whole number within the range.
    pub fn whole_number(self, range: RangeInclusive<u32>) -> Option<u32> {
        match self.node.value {
            Value::Number(n) if n.fract() == 0.0 && n >= 0.0 && range.contains(&(n as u32)) => {
                Some(n as u32)
            }
            _ if range.start() == range.end() => self.must_be(&range.start().to_string()),
            _ => self.must_be(&format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }

    pub fn number(self) -> Option<f64> {
        match self.node.value {
            Value::Number(number) if number.is_finite() && number >= 0.0 => Some(number),
            _ => self.must_be("a number, zero or more"),
        }
    }

    pub fn duration(self) -> Option<Duration> {
        let duration = match &self.node.value {
            Value::Number(seconds) => Duration::try_from_secs_f64(*seconds).ok(),
            Value::Text(text) => humantime::parse_duration(text).ok(),
            _ => None,
        };
        let positive = duration.filter(|duration| duration.as_millis() > 0);
        positive
            .or_else(|| self.must_be("a number of seconds above zero, or a time such as \"10m\""))
    }

    pub fn choice<T: Copy>(self, options: &[(&str, T)]) -> Option<T> {
        let word = self.text()?;
        options
            .iter()
            .find(|(name, _)| *name == word)
            .map(|(_, value)| *value)
            .or_else(|| {
                let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
                self.fault(format!(
                    "`{}` cannot be \"{word}\"; {}",
                    self.key,
                    text::suggest(&word, &names)
                ))
            })
    }

    pub fn list<T>(self, read: impl FnMut(Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        match &self.node.value {
            Value::List(nodes) => Some(
                nodes
                    .iter()
                    .map(|node| Field { node, ..self })
                    .filter_map(read)
                    .collect(),
            ),
            _ => self.must_be("a list"),
        }
    }

    pub fn texts(self) -> Option<Vec<String>> {
        self.list(|item| {
            if item.is_text() {
                item.text()
            } else {
                item.must_be("a list of strings, each in quotes")
            }
        })
    }

    pub fn argv(self) -> Option<Vec<String>> {
        match &self.node.value {
            Value::Text(line) => {
                let words = shlex::split(line)
                    .filter(|_| !line.contains(['|', '&', ';', '>', '<', '$', '*']));
                let words = words.unwrap_or_else(|| vec!["sh".into(), "-c".into(), line.clone()]);
                self.must_be(&format!("a list, since no shell runs it: {words:?}"))
            }
            Value::List(nodes)
                if nodes
                    .first()
                    .is_none_or(|node| matches!(&node.value, Value::Text(t) if t.is_empty())) =>
            {
                self.must_be("a list that starts with a program")
            }
            _ => self.texts(),
        }
    }

    pub fn pattern(self) -> Option<String> {
        let pattern = self.text()?;
        match verdict::pattern_of(&pattern) {
            Ok(_) => Some(pattern),
            Err(error) => self.fault(format!("invalid pattern: {error}")),
        }
    }

    pub fn globs(self) -> Option<Globs> {
        let glob = |item: Field| {
            let pattern = item.non_blank()?;
            match Globs::compile(&pattern) {
                Ok(_) => Some(pattern),
                Err(error) => item.fault(error.to_string()),
            }
        };
        self.list(glob).map(Globs)
    }

    pub fn variables(self) -> Option<BTreeMap<String, String>> {
        self.map(|value| {
            if value.key.is_empty() || value.key.contains(['=', '\0']) {
                return value.fault(format!("`{}` is not a valid variable name", value.key));
            }
            value.text()
        })
    }

    /// A table whose keys are the user's own.
    pub fn map<T>(
        self,
        mut read: impl FnMut(Field<'a>) -> Option<T>,
    ) -> Option<BTreeMap<String, T>> {
        Some(
            self.entries()?
                .iter()
                .filter_map(|entry| Some((entry.key.clone(), read(self.of(entry))?)))
                .collect(),
        )
    }

    pub fn table<T>(self, read: impl FnOnce(&mut Table<'a>) -> T) -> Option<T> {
        let mut table = Table {
            field: self,
            entries: self.entries()?,
            known: Vec::new(),
        };
        let value = read(&mut table);
        for entry in table
            .entries
            .iter()
            .filter(|entry| !table.known.contains(&entry.key.as_str()))
            .take(MAX_FAULTS)
        {
            let cause = format!(
                "unknown key `{}`; {}",
                text::cut(&entry.key, 60),
                text::suggest(&entry.key, &table.known)
            );
            self.faults.borrow_mut().push(Fault {
                at: entry.at,
                cause,
            });
        }
        Some(value)
    }

    fn entries(self) -> Option<&'a [Entry]> {
        let Value::Table(entries) = &self.node.value else {
            return self.must_be("a table");
        };
        let mut seen = HashSet::new();
        for entry in entries.iter().filter(|entry| !seen.insert(&entry.key)) {
            self.of(entry)
                .fault::<()>(format!("`{}` is given twice", entry.key));
        }
        Some(entries)
    }

    fn of(self, entry: &'a Entry) -> Self {
        Self {
            key: &entry.key,
            node: &entry.node,
            ..self
        }
    }
}

impl<'a> Table<'a> {
    /// JSON's `null` counts as absent.
    pub fn get(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.known.push(key);
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.key == key && !matches!(entry.node.value, Value::Null));
        entry.map(|entry| self.field.of(entry))
    }

    pub fn fault<T>(&self, cause: &str) -> Option<T> {
        self.field.fault(cause)
    }

    pub fn refuse_if_empty(&self, cause: &str) {
        if self.entries.is_empty() {
            self.field.fault::<()>(cause);
        }
    }

    pub fn need(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.get(key)
            .or_else(|| self.field.fault(format!("`{key}` is missing")))
    }

    /// The value of a key that may be left out.
    pub fn read<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Field<'a>) -> Option<T>,
    ) -> Option<T> {
        self.get(key).and_then(read)
    }
}
