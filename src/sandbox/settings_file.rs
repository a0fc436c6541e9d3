//! One file of an agent's settings, which both the operator and a sandbox's copy go on changing.
//!
//! The operator's changes go to the copy. Only a login's renewed tokens come back: a provider ends
//! the old refresh token when it gives a new one, so the operator would otherwise be logged out.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::base::ids::Digest;
use crate::process;

const MAX_BYTES: u64 = 32 << 20;
const SHARING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub struct SettingsFile {
    real: PathBuf,
    copy: PathBuf,
    /// The real file as it was when the copy was last refreshed. The sandbox cannot reach its
    /// folder.
    base: PathBuf,
}

impl SettingsFile {
    pub fn new(real: &Path, copy: &Path, store: &Path) -> Self {
        let name = Digest::of(copy.file_name().unwrap_or_default().as_encoded_bytes());
        Self {
            real: real.into(),
            copy: copy.into(),
            base: store.join(format!("base-{}", name.short())),
        }
    }

    /// Gives the copy what has changed in the real file. In JSON, the copy keeps its own changes to
    /// other keys.
    pub fn refresh(&self) -> io::Result<()> {
        let Ok(real) = fs::read(&self.real) else {
            return Ok(());
        };
        let base = fs::read(&self.base).ok();
        let copy = self.read_copy();
        if copy.is_some() && base.as_ref() == Some(&real) {
            return Ok(());
        }
        let merged = match (
            base.as_deref().and_then(parse),
            parse(&real),
            copy.as_deref().and_then(parse),
        ) {
            (Some(base), Some(real), Some(copy)) => {
                serde_json::to_vec_pretty(&merge(&base, &real, &copy))?
            }
            _ => real.clone(),
        };
        if self
            .copy
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
        {
            fs::remove_dir_all(&self.copy)?;
        }
        replace(&self.copy, &merged, &self.base)?;
        replace(&self.base, &real, &self.base)
    }

    /// Takes the tokens that were renewed in the sandbox, and gives it those that were renewed
    /// outside.
    pub fn share_login(&self) -> io::Result<()> {
        let read = |path: &Path| parse(&fs::read(path).ok()?);
        // A file that cannot be parsed is probably being written right now.
        let Some(real) = read(&self.real) else {
            return Ok(());
        };
        if let (Some(base), Some(copy)) = (
            read(&self.base),
            self.read_copy().as_deref().and_then(parse),
        ) {
            let mut renewed = real.clone();
            take_tokens(&mut renewed, &base, &copy);
            if renewed != real {
                let file = self.real.canonicalize()?;
                replace(&file, &serde_json::to_vec_pretty(&renewed)?, &file)?;
            }
        }
        self.refresh()
    }

    fn read_copy(&self) -> Option<Vec<u8>> {
        let file =
            process::open_beneath(self.copy.parent()?, self.copy.file_name()?.as_ref()).ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

fn parse(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice(bytes).ok()
}

/// Renames a new private file, made in the folder of `beside`, over whatever is at `path`.
fn replace(path: &Path, content: &[u8], beside: &Path) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(beside.parent().unwrap_or(beside))?;
    draft.write_all(content)?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

/// Where both have changed a value, the real one wins.
fn merge(base: &Value, real: &Value, copy: &Value) -> Value {
    let (Value::Object(real_keys), Value::Object(copy_keys)) = (real, copy) else {
        return if real == base {
            copy.clone()
        } else {
            real.clone()
        };
    };
    let mut merged = Map::new();
    for key in real_keys.keys().chain(copy_keys.keys()) {
        let value = match (base.get(key), real_keys.get(key), copy_keys.get(key)) {
            (_, Some(real), Some(copy)) => Some(merge(&base[key], real, copy)),
            (base, real, copy) if base == real => copy.cloned(),
            (_, real, _) => real.cloned(),
        };
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    merged.into()
}

/// Adds no key and takes no text that could be a command, since some agents run what their login
/// file names.
fn take_tokens(real: &mut Value, base: &Value, copy: &Value) {
    let Value::Object(entries) = real else { return };
    for (key, value) in entries {
        let renewed = &copy[key];
        if value.is_object() {
            take_tokens(value, &base[key], renewed);
        } else if *value == base[key] && names_a_token(key) && is_a_token(renewed) {
            *value = renewed.clone();
        }
    }
}

pub fn names_a_token(key: &str) -> bool {
    let key = key.to_lowercase();
    key == "access" || key.ends_with("refresh") || key.ends_with("token") || key.contains("expir")
}

fn is_a_token(value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_number();
    };
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.~+/=:;,".contains(c))
}

/// Shares logins with a running sandbox, and once more when it is dropped.
pub struct LoginSharing {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl LoginSharing {
    pub(super) fn start(logins: Vec<SettingsFile>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            let mut is_running = true;
            while is_running {
                is_running =
                    stopped.recv_timeout(SHARING_INTERVAL) == Err(RecvTimeoutError::Timeout);
                for login in &logins {
                    // The next round tries again, and the next start reports the fault.
                    let _ = login.share_login();
                }
            }
        });
        Self {
            stop,
            thread: thread.ok(),
        }
    }
}

impl Drop for LoginSharing {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
