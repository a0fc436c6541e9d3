//! Edits the text of a streamed reply, in which a word can be split over several events.

use std::collections::BTreeMap;

use serde_json::Value;

/// The providers send these in pieces.
const PIECES: [&str; 8] = [
    "response",
    "text",
    "partial_json",
    "thinking",
    "content",
    "reasoning_content",
    "arguments",
    "delta",
];
/// These say which block of the reply a piece belongs to.
const PLACES: [&str; 4] = ["index", "item_id", "content_index", "type"];

/// A block in which `edit` finds a word across pieces is put whole in its first. The other events
/// stay as they are.
///
/// Events are server-sent, or lines of JSON.
pub fn edit(reply: &str, edit: impl Fn(&str) -> String) -> String {
    let event =
        |line: &str| serde_json::from_str::<Value>(line.strip_prefix("data:").unwrap_or(line)).ok();
    let parts = if event(reply).is_some() {
        vec![reply]
    } else {
        reply.split_inclusive('\n').collect()
    };
    let mut lines: Vec<_> = parts.into_iter().map(|line| (line, event(line))).collect();
    let mut blocks = BTreeMap::new();
    for (_, event) in &mut lines {
        if let Some(event) = event {
            gather(event, String::new(), &mut blocks);
        }
    }
    for pieces in blocks.into_values().filter(|pieces| pieces.len() > 1) {
        let whole: String = pieces.iter().map(|piece| piece.as_str()).collect();
        let mut edited = edit(&whole);
        if edited != pieces.iter().map(|piece| edit(piece)).collect::<String>() {
            // The first piece gets the whole text, and the others become empty.
            for piece in pieces {
                *piece = std::mem::take(&mut edited);
            }
        }
    }
    let line = |(line, now): (&str, Option<Value>)| {
        // Serialising the event again removes escapes that could hide a word from `edit`.
        let differs = |now: &Value| event(&edit(&now.to_string())) != event(&edit(line));
        let start = if line.starts_with("data:") {
            "data: "
        } else {
            ""
        };
        let end = &line[line.trim_end().len()..];
        now.filter(differs)
            .map_or(line.into(), |now| format!("{start}{now}{end}"))
    };
    edit(&lines.into_iter().map(line).collect::<String>())
}

fn gather<'a>(
    value: &'a mut Value,
    place: String,
    blocks: &mut BTreeMap<String, Vec<&'a mut String>>,
) {
    match value {
        Value::Array(items) => {
            for item in items.iter_mut().filter(|item| item.is_object()) {
                gather(item, place.clone(), blocks);
            }
        }
        Value::Object(fields) => {
            // A tool call names its type only in its first piece.
            let names = PLACES
                .iter()
                .filter(|name| **name != "type" || place.is_empty());
            let within = names
                .filter_map(|name| fields.get(*name))
                .fold(place.clone(), |place, part| format!("{place} {part}"));
            for (name, inner) in fields {
                if PIECES.contains(&name.as_str()) || !inner.is_string() {
                    gather(inner, format!("{within}/{name}"), blocks);
                }
            }
        }
        Value::String(piece) => blocks.entry(place).or_default().push(piece),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_across_the_pieces_of_one_block_and_of_no_two() {
        let shapes = [
            r#"{"delta":{"partial_json":"@"},"index":#}"#,
            r#"{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"@"},"index":#}]}}]}"#,
            r#"{"delta":"@","item_id":"i#"}"#,
        ];
        for shape in shapes {
            let stream = |pieces: [(u8, &str); 5]| {
                pieces
                    .map(|(block, piece)| {
                        format!(
                            "event: x\ndata: {}\n\n",
                            shape.replace('#', &block.to_string()).replace('@', piece)
                        )
                    })
                    .concat()
            };
            let edited = edit(
                &stream([
                    (0, "a se"),
                    (1, "sec"),
                    (0, "cret!"),
                    (2, "ret"),
                    (1, "ond"),
                ]),
                |text| text.replace("secret", "[X]"),
            );
            assert_eq!(
                edited,
                stream([(0, "a [X]!"), (1, "sec"), (0, ""), (2, "ret"), (1, "ond")])
            );
        }
    }

    #[test]
    fn a_word_is_found_behind_escapes_and_across_lines_of_json() {
        let edited = |reply| edit(reply, |text| text.replace("a/b+c", "[X]"));
        assert_eq!(
            edited("{\n \"said\": \"a\\/b\\u002Bc\"\n}\n"),
            "{\"said\":\"[X]\"}\n"
        );
        assert_eq!(
            edited("{\"response\":\"a/\"}\n{\"response\":\"b+c\"}\n"),
            "{\"response\":\"[X]\"}\n{\"response\":\"\"}\n"
        );
        let untouched = "data: { \"z\": \"a\\/b\" }\r\n\r\ndata: [DONE]\n";
        assert_eq!(edited(untouched), untouched);
    }

    #[test]
    fn what_only_stands_side_by_side_is_not_joined() {
        let calls = r#"{"calls":[{"arguments":"a secret"},{"arguments":"the secret"}]}"#;
        for reply in [calls, "{\"text\":\"a secret\"}\n{\"text\":\"more\"}\n"] {
            assert_eq!(
                edit(reply, |text| text.replace("secret", "[X]")),
                reply.replace("secret", "[X]")
            );
        }
    }
}
