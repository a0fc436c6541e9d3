//! An object of Hypagraph's file, which names whatever was not taken out of it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::model::base::text;

pub type Remarks = Rc<RefCell<Vec<String>>>;

pub struct Object {
    fields: Map<String, Value>,
    /// Such as `tests.check`.
    path: String,
    remarks: Remarks,
}

impl Object {
    pub fn new(value: Value, path: &str, remarks: &Remarks) -> Self {
        let mut object = Self {
            fields: Map::new(),
            path: path.into(),
            remarks: remarks.clone(),
        };
        match value {
            Value::Object(fields) => object.fields = fields,
            other => object.report(path, &other),
        }
        object
    }

    pub fn rename(&mut self, path: &str) {
        self.path = path.into();
    }

    fn path_of(&self, key: &str) -> String {
        format!("{}.{key}", self.path)
            .trim_start_matches('.')
            .into()
    }

    pub fn remark(&self, words: String) {
        self.remarks.borrow_mut().push(words);
    }

    fn report(&self, path: &str, value: &Value) {
        let value = text::cut(&value.to_string(), 200);
        self.remark(format!("`{path}` has no equivalent. It was {value}"));
    }

    pub fn peek(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    pub fn take(&mut self, key: &str) -> Value {
        self.fields.remove(key).unwrap_or_default()
    }

    /// For keys that only describe the file's own form.
    pub fn skip(&mut self, keys: &[&str]) {
        self.fields.retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// Here and below, a value of another type stays, and so it is named.
    pub fn text(&mut self, key: &str) -> String {
        let text = self.peek(key).as_str().map(String::from);
        text.inspect(|_| self.skip(&[key])).unwrap_or_default()
    }

    /// JSON can write a whole number as `2.0`.
    pub fn whole_number(&mut self, key: &str) -> Option<u64> {
        let number =
            (self.peek(key).as_f64()).filter(|number| number.fract() == 0.0 && *number >= 0.0)?;
        self.skip(&[key]);
        Some(number as u64)
    }

    /// From milliseconds.
    pub fn duration(&mut self, key: &str) -> Value {
        let time = self.whole_number(key).map(Duration::from_millis);
        json!(time.map(|time| humantime::format_duration(time).to_string()))
    }

    pub fn list(&mut self, key: &str) -> Vec<Value> {
        let items = self.peek(key).as_array().cloned();
        items.inspect(|_| self.skip(&[key])).unwrap_or_default()
    }

    pub fn object(&mut self, key: &str) -> Option<Self> {
        let value = self.fields.remove(key)?;
        Some(Self::new(value, &self.path_of(key), &self.remarks))
    }

    pub fn objects(&mut self, key: &str) -> Vec<Self> {
        let items = self.list(key);
        let path = self.path_of(key);
        items
            .into_iter()
            .map(|item| Self::new(item, &path, &self.remarks))
            .collect()
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        for (key, value) in self.fields.iter().filter(|(_, value)| !is_empty(value)) {
            self.report(&self.path_of(key), value);
        }
    }
}

fn is_empty(value: &Value) -> bool {
    [json!(null), json!(""), json!([]), json!({})].contains(value)
}

/// Leaves out the entries that are empty.
pub fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let filled = entries.into_iter().filter(|(_, value)| !is_empty(value));
    Value::Object(filled.map(|(key, value)| (key.into(), value)).collect())
}

/// TOML has no such value. The converted workflow then fails to validate, which names the place.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => (items.into_iter().filter(|item| !item.is_null()))
            .map(without_nulls)
            .collect(),
        Value::Object(fields) => (fields.into_iter().filter(|(_, field)| !field.is_null()))
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        other => other,
    }
}
