//! What the page's scripts get. `assets/page/types.d.ts` has the same shapes.

pub mod code;
pub mod graph;
pub mod lane;
pub mod overview;
pub mod records;
pub mod terminal;

use serde::Serialize;
use serde_json::Value;

use crate::model::base::secrets::{self, Secrets};
use crate::model::base::text;

/// The fields that Sluice itself fills, and that the scripts compare or send back.
const OWN_FIELDS: &str = "key project digest version group tone kind state right";

/// The value as JSON, with the secrets in each of its texts masked.
pub fn masked<'a>(value: &impl Serialize, secrets: impl IntoIterator<Item = &'a Secrets>) -> Value {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    for secrets in secrets {
        mask(&mut value, secrets);
    }
    value
}

/// For what has been cut into lines, or has scrolled, and so may have lost a key's header.
pub fn mask_text(text: &str, secrets: &Secrets) -> String {
    let masked = secrets.mask_for_review(text);
    let lines = masked.split('\n').map(|line| {
        if secrets::is_a_line_of_a_key(line) {
            "[a line of a key]"
        } else {
            line
        }
    });
    Vec::from_iter(lines).join("\n")
}

fn mask(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = mask_text(text, secrets),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if !(field.is_string() && text::is_among(OWN_FIELDS, name)) {
                    mask(field, secrets);
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
