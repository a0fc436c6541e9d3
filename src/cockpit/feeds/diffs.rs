//! Draws one file's diff: plainly at once, and then in colour.

use std::sync::mpsc;

use ratatui::style::Stylize;

use super::highlight::Highlighter;
use super::page::{Page, remark};
use crate::api::Caller;
use crate::api::commands::{Blob, ReadBlob};
use crate::cockpit::browse::{DiffKey, Form, Row};
use crate::cockpit::message::{EventSender, Message};
use crate::cockpit::requests;
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::text;

const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn start(caller: Caller, updates: EventSender) -> mpsc::Sender<DiffKey> {
    let (sender, keys) = mpsc::channel::<DiffKey>();
    std::thread::spawn(move || {
        let mut newer = None;
        while let Some(key) = newer.take().or_else(|| keys.recv().ok()) {
            let key = keys.try_iter().last().unwrap_or(key);
            let read = |side| read(&caller, key.lane, side);
            let texts = match key.form {
                Form::Folded => Err(Error::refused(
                    "A lock file, folded. Open it to see its lines.",
                )),
                _ => read(&key.change.old).and_then(|old| Ok((old, read(&key.change.new)?))),
            };
            let send = |lines| updates.send(Message::Diff(key.clone(), lines));
            match texts {
                Ok((old, new)) => draw(&key, &old, &new, &send, &mut || {
                    newer = newer.take().or_else(|| keys.try_recv().ok());
                    newer.is_none()
                }),
                Err(error) => send(vec![remark(format!(" {}", text::line(&error.cause)).dim())]),
            }
        }
    });
    sender
}

fn read(caller: &Caller, lane: LaneId, side: &Side) -> Result<String> {
    match side {
        Side::Absent => Ok(String::new()),
        Side::Submodule(commit) => Ok(format!("Submodule at {commit}\n")),
        Side::File { blob, .. } => match requests::read(
            caller,
            ReadBlob {
                lane,
                blob: blob.clone(),
                max_bytes: MAX_FILE_BYTES,
            },
        )? {
            Blob::TooLarge(size) => Err(Error::refused(format!(
                "{} MiB is too large to show here. `sluice diff` prints it.",
                size >> 20
            ))),
            Blob::Bytes(bytes) if bytes.contains(&0) => Err(Error::refused(format!(
                "A binary file of {} bytes.",
                bytes.len()
            ))),
            // A byte that is not UTF-8 is spelled out, so that a change to it shows.
            Blob::Bytes(bytes) => Ok(bytes
                .utf8_chunks()
                .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
                .collect()),
        },
    }
}

/// `wanted` says whether this diff is still the one to show.
fn draw(
    key: &DiffKey,
    old: &str,
    new: &str,
    send: &dyn Fn(Vec<Row>),
    wanted: &mut dyn FnMut() -> bool,
) {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let hunks = match key.form {
        Form::Code => vec![
            (0..new.len())
                .map(|at| DiffLine::Same { old: at, new: at })
                .collect(),
        ],
        _ => change::hunks(&old, &new),
    };
    let page = |highlighters| Page {
        key,
        old: &old,
        new: &new,
        highlighters,
    };
    if let Some(rows) = page([None, None]).rows(&hunks, wanted) {
        send(rows);
    }
    let highlighters =
        [&old, &new].map(|lines| Highlighter::new(&key.change.path, lines, key.theme));
    if highlighters.iter().any(Option::is_some)
        && let Some(rows) = page(highlighters).rows(&hunks, wanted)
    {
        send(rows);
    }
}
