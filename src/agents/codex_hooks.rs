//! Tells Codex, for one launch, that Sluice's own hooks need no review. Otherwise it opens a
//! dialog, and saves the answer in the user's config.

use serde_json::{Map, Value, json};

use crate::model::base::ids::Digest;

/// The value of `hooks.state` for these hooks, each given with its event.
///
/// Codex hashes a hook with its defaults filled in. If a later version hashes something else, it
/// asks the user as it would without this.
pub fn trusted_state<'a>(hooks: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let mut state = Map::new();
    for (event, mut hook) in hooks {
        let event = snake_case(event);
        hook["async"] = false.into();
        if hook["timeout"].is_null() {
            hook["timeout"] = if event == "interrupt" { 1 } else { 600 }.into();
        }
        let mut identity = json!({ "event_name": event, "hooks": [hook] });
        identity.sort_all_objects();
        let hash = format!("sha256:{}", Digest::of(identity.to_string()).0);
        let key = format!("/<session-flags>/config.toml:{event}:0:0");
        state.insert(key, json!({ "trusted_hash": hash }));
    }
    state.into()
}

fn snake_case(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.push('_');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}
