//! Takes out of an exchange what is secret, and what differs from one lane to the next.

use std::path::PathBuf;

use serde_json::{Value, json};
use tiny_http::Request;

use super::Asked;
use crate::model::ids::Digest;
use crate::model::secrets::Secrets;

const WORKTREE: &str = "{sluice:worktree}";

pub struct Scrubber {
    pub variables: Vec<(String, String)>,
    /// The project's worktrees as they are now.
    pub worktrees: Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
}

/// What one request's reply is cleaned or filled in with.
pub(super) struct Scrubbed {
    pub asked: Asked,
    secrets: Secrets,
    worktree: Option<String>,
}

fn is_credential(name: &str) -> bool {
    ["key", "token", "auth", "secret", "cookie", "password", "sig", "credential"]
        .iter()
        .any(|sign| name.to_lowercase().contains(sign))
}

impl Scrubber {
    pub(super) fn scrub(&self, request: &Request, body: &[u8]) -> Scrubbed {
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let (given, kept): (Vec<_>, Vec<_>) = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .partition(|pair| is_credential(pair.split('=').next().unwrap_or_default()));
        let headers = request
            .headers()
            .iter()
            .filter(|header| is_credential(header.field.as_str().as_str()))
            .flat_map(|header| header.value.as_str().split([' ', ';']));
        let values = headers
            .filter(|word| !word.eq_ignore_ascii_case("bearer"))
            .chain(given.iter().filter_map(|pair| Some(pair.split_once('=')?.1)));
        let secrets = Secrets::among(
            values.map(|value| ("CREDENTIAL".into(), value.into())).chain(self.variables.clone()),
        );

        let text = std::str::from_utf8(body).ok();
        // The longest, since one lane's path can be the start of another's.
        let worktree = (self.worktrees)()
            .into_iter()
            .map(|path| path.display().to_string())
            .filter(|path| text.is_some_and(|text| text.contains(path)))
            .max_by_key(String::len);
        let path = secrets.mask(
            &[path]
                .into_iter()
                .chain((!kept.is_empty()).then_some(kept.join("&").as_str()))
                .collect::<Vec<_>>()
                .join("?"),
        );
        let mut scrubbed = Scrubbed {
            asked: Asked { method: request.method().to_string(), path, body: Value::Null },
            secrets,
            worktree,
        };
        scrubbed.asked.body = match text.map(|text| scrubbed.clean(text)) {
            Some(text) => serde_json::from_str(&text).unwrap_or(text.into()),
            // A compressed body could hide a credential.
            None => json!({ "sha256": Digest::of(body) }),
        };
        scrubbed
    }
}

impl Scrubbed {
    pub fn clean(&self, text: &str) -> String {
        self.worktree.iter().fold(self.secrets.mask(text), |text, worktree| text.replace(worktree, WORKTREE))
    }

    pub fn fill(&self, text: &str) -> String {
        self.worktree.as_ref().map_or_else(|| text.into(), |worktree| text.replace(WORKTREE, worktree))
    }
}
