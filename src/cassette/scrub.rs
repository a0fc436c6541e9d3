//! Takes out of an exchange what is secret, and what differs from one lane to the next.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tiny_http::Request;

use super::RecordedRequest;
use crate::model::base::ids::Digest;
use crate::model::base::secrets::Secrets;

const WORKTREE: &str = "{sluice:worktree}";
const BODY_CREDENTIALS: [&str; 6] = [
    "api_key",
    "apiKey",
    "access_token",
    "refresh_token",
    "client_secret",
    "password",
];

pub struct Scrubber {
    /// The project's secrets, and the credentials of every request so far.
    known: Mutex<Secrets>,
    worktrees: Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
}

/// What one request's reply is cleaned or filled in with.
pub(super) struct Scrubbed {
    pub asked: RecordedRequest,
    secrets: Secrets,
    worktree: Option<String>,
}

fn is_credential(name: &str) -> bool {
    [
        "key",
        "token",
        "auth",
        "secret",
        "cookie",
        "password",
        "sig",
        "credential",
    ]
    .iter()
    .any(|sign| name.to_lowercase().contains(sign))
}

fn basic_password(header: &str) -> Option<String> {
    let (_, encoded) = header
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    // Some services take their key as the user, with no password.
    pair.split_once(':')
        .map(|(user, password)| if password.is_empty() { user } else { password }.into())
}

/// The value of `name=value`. Any other word stays whole, with the padding of its Base64.
fn value_of(word: &str) -> &str {
    word.split_once('=')
        .map(|(_, value)| value)
        .filter(|value| !value.trim_matches('=').is_empty())
        .unwrap_or(word)
}

impl Scrubber {
    /// `worktrees` gives the project's, as they are at that moment.
    pub fn new(
        known: Secrets,
        worktrees: impl Fn() -> Vec<PathBuf> + Send + Sync + 'static,
    ) -> Self {
        Self {
            known: Mutex::new(known),
            worktrees: Box::new(worktrees),
        }
    }

    fn secrets<'a>(&self, credentials: impl Iterator<Item = &'a str>) -> Secrets {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        for value in credentials {
            known.add("CREDENTIAL", value);
            known.add("CREDENTIAL", &percent_decode_str(value).decode_utf8_lossy());
        }
        known.with_json_escapes()
    }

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
            .flat_map(|header| header.value.as_str().split([' ', ';']).map(value_of));
        let values = headers
            .filter(|word| !word.eq_ignore_ascii_case("bearer"))
            .chain(
                given
                    .iter()
                    .filter_map(|pair| Some(pair.split_once('=')?.1)),
            );
        let json = serde_json::from_slice::<Value>(body).ok();
        let in_the_body = BODY_CREDENTIALS
            .iter()
            .filter_map(|name| json.as_ref()?.get(name)?.as_str());
        let passwords: Vec<_> = request
            .headers()
            .iter()
            .filter_map(|header| basic_password(header.value.as_str()))
            .collect();
        let secrets = self.secrets(
            values
                .chain(in_the_body)
                .chain(passwords.iter().map(String::as_str)),
        );
        // The JSON is serialised again, so that no escape sequence can hide a secret.
        let plain = json.as_ref().map(Value::to_string);
        let text = plain.as_deref().or(std::str::from_utf8(body).ok());
        // The longest, since one lane's path can be the start of another's.
        let worktree = (self.worktrees)()
            .into_iter()
            .map(|path| path.display().to_string())
            .filter(|path| text.is_some_and(|text| text.contains(path)))
            .max_by_key(String::len);
        let path = if kept.is_empty() {
            secrets.mask(path)
        } else {
            secrets.mask(&format!("{path}?{}", kept.join("&")))
        };
        let mut scrubbed = Scrubbed {
            asked: RecordedRequest {
                method: request.method().to_string(),
                path,
                body: Value::Null,
            },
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
        let masked = self.secrets.mask(text);
        match &self.worktree {
            Some(worktree) => masked.replace(worktree, WORKTREE),
            None => masked,
        }
    }

    pub fn fill(&self, text: &str) -> String {
        self.worktree
            .as_ref()
            .map_or_else(|| text.into(), |worktree| text.replace(WORKTREE, worktree))
    }
}
