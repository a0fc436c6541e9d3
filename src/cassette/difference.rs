//! The first place at which a request is not the recorded one.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::model::base::text;

/// Agents put the date and their session's id in their prompts.
static DATES_AND_IDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\b\d{4}-\d\d-\d\d\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b").ok()
});

pub fn first(recorded: &Value, asked: &Value, ignored: &[String]) -> Option<String> {
    at("", Some(recorded), Some(asked), ignored)
}

fn at(
    pointer: &str,
    recorded: Option<&Value>,
    asked: Option<&Value>,
    ignored: &[String],
) -> Option<String> {
    let [recorded, asked] = match (recorded, asked) {
        _ if recorded == asked || ignored.iter().any(|other| other == pointer) => return None,
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            return a
                .keys()
                .chain(b.keys())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .find_map(|key| {
                    let step = key.replace('~', "~0").replace('/', "~1");
                    at(
                        &format!("{pointer}/{step}"),
                        a.get(key),
                        b.get(key),
                        ignored,
                    )
                });
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            return (0..a.len().max(b.len())).find_map(|index| {
                at(
                    &format!("{pointer}/{index}"),
                    a.get(index),
                    b.get(index),
                    ignored,
                )
            });
        }
        (Some(Value::String(a)), Some(Value::String(b))) => {
            let [a, b] = [a, b].map(|text| {
                DATES_AND_IDS
                    .as_ref()
                    .map_or(text.into(), |pattern| pattern.replace_all(text, "…"))
            });
            let same = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
            if a == b {
                return None;
            }
            [a, b].map(|text| {
                format!(
                    "{:?}",
                    text.chars()
                        .skip(same.saturating_sub(20))
                        .take(80)
                        .collect::<String>()
                )
            })
        }
        _ => [recorded, asked]
            .map(|value| value.map_or("nothing".into(), |value| text::cut(&value.to_string(), 80))),
    };
    Some(format!(
        "at {}: recorded {recorded}, and now {asked}",
        pointer
            .strip_prefix("/body")
            .filter(|rest| !rest.is_empty())
            .unwrap_or(pointer)
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn dates_and_ignored_fields_aside_the_first_difference_is_named() {
        let recorded = json!({"id": 1, "said": ["On 2026-01-02", "one"]});
        for (asked, expected) in [
            (json!({"id": 2, "said": ["On 2027-03-04", "one"]}), None),
            (
                json!({"said": ["On 2026-01-02", "two"]}),
                Some(r#"at /said/1: recorded "one", and now "two""#),
            ),
            (
                json!({"said": ["On 2026-01-02", "one", 3]}),
                Some("at /said/2: recorded nothing, and now 3"),
            ),
        ] {
            assert_eq!(
                super::first(&recorded, &asked, &["/id".into()]).as_deref(),
                expected
            );
        }
    }
}
