//! Finds titles, the paste mode and OSC 7501 status sequences in an agent's output:
//! `ESC ] 7501 ; state=working:app=pi ESC \`.

use base64::Engine;

use crate::model::agent::tracker::StateReport;
use crate::model::base::text;

/// Some agents report only to a terminal that answers their query with this.
pub const ANSWER: &[u8] = b"\x1b]7501;?\x1b\\";

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const PASTE_MODE: &[u8] = b"?2004";
const MAX_SEQUENCE_BYTES: usize = 8 << 10;
const MAX_DIALOGS: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Found {
    Query,
    Report(StateReport),
    Title(String),
    /// Whether the program now tells a paste from typing.
    BracketedPaste(bool),
}

/// Where the last `CSI > flags u` in the bytes ends.
pub fn end_of_request_for_keys(bytes: &[u8]) -> Option<usize> {
    let is_request = |part: &[u8]| matches!(part, [ESC, b'[', b'>', b'1'..=b'9', b'u']);
    bytes.windows(5).rposition(is_request).map(|at| at + 5)
}

#[derive(Default)]
enum ScanState {
    #[default]
    Text,
    AfterEscape,
    InSequence(Vec<u8>),
    /// This far into the sequence that sets the paste mode.
    InMode(usize),
}

/// Keeps its place between reads, since a sequence can be split anywhere.
#[derive(Default)]
pub struct Scanner {
    state: ScanState,
    /// The agent's latest report on its overall state.
    overall: Option<StateReport>,
    /// The agent's open dialogs, by id.
    dialogs: Vec<(String, StateReport)>,
}

impl Scanner {
    pub fn scan(&mut self, bytes: &[u8]) -> Vec<Found> {
        let mut found = Vec::new();
        if matches!(self.state, ScanState::Text) && !bytes.contains(&ESC) {
            return found;
        }
        for &byte in bytes {
            match (&mut self.state, byte) {
                (ScanState::InSequence(body), ESC | BEL) => {
                    let body = std::mem::take(body);
                    self.state = if byte == ESC {
                        ScanState::AfterEscape
                    } else {
                        ScanState::Text
                    };
                    found.extend(self.sequence(&String::from_utf8_lossy(&body)));
                }
                (ScanState::InSequence(body), _) if body.len() < MAX_SEQUENCE_BYTES => {
                    body.push(byte)
                }
                (ScanState::AfterEscape, b']') => self.state = ScanState::InSequence(Vec::new()),
                (ScanState::AfterEscape, b'[') => self.state = ScanState::InMode(0),
                (ScanState::InMode(matched), _) if PASTE_MODE.get(*matched) == Some(&byte) => {
                    *matched += 1
                }
                (ScanState::InMode(matched), b'h' | b'l') if *matched == PASTE_MODE.len() => {
                    self.state = ScanState::Text;
                    found.push(Found::BracketedPaste(byte == b'h'));
                }
                (_, ESC) => self.state = ScanState::AfterEscape,
                (ScanState::Text, _) => {}
                _ => self.state = ScanState::Text,
            }
        }
        found
    }

    fn sequence(&mut self, body: &str) -> Option<Found> {
        if let Some(title) = body.strip_prefix("0;").or(body.strip_prefix("2;")) {
            return Some(Found::Title(title.into()));
        }
        let fields = body.strip_prefix("7501;")?;
        if fields == "?" {
            return Some(Found::Query);
        }
        let field = |name: &str| {
            fields
                .split(':')
                .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
        };
        let message =
            field("msg").and_then(|encoded| base64::prelude::BASE64_STANDARD.decode(encoded).ok());
        let detail = message.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let detail = detail
            .or_else(|| field("kind").map(String::from))
            .map(|words| text::cut(&text::line(&words), 200));
        let report = match field("state")? {
            "idle" => StateReport::Idle,
            "working" => StateReport::Working,
            "blocked" => StateReport::Blocked(detail),
            "done" => StateReport::Done,
            "error" => StateReport::Failed(detail),
            _ => StateReport::Clear,
        };
        match field("id") {
            None => {
                if report == StateReport::Clear {
                    self.dialogs.clear();
                }
                self.overall = Some(report);
            }
            Some(id) => {
                let open = self.dialogs.len();
                self.dialogs
                    .retain(|(other, _)| other != id && !other.starts_with(&format!("{id}/")));
                if matches!(report, StateReport::Blocked(_)) && self.dialogs.len() < MAX_DIALOGS {
                    self.dialogs.push((id.to_owned(), report));
                } else if self.dialogs.len() == open {
                    return None;
                }
            }
        }
        let blocked = self.dialogs.last().map(|(_, report)| report);
        Some(Found::Report(
            blocked
                .or(self.overall.as_ref())
                .cloned()
                .unwrap_or(StateReport::Clear),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reports(bodies: &[&str]) -> Vec<Found> {
        Scanner::default().scan(
            bodies
                .iter()
                .map(|body| format!("\x1b]7501;{body}\x1b\\"))
                .collect::<String>()
                .as_bytes(),
        )
    }

    #[test]
    fn a_sequence_is_found_wherever_a_read_splits_it() {
        let output =
            b"text\x1b[1m\x1b[?2004h\x1b]0;title\x07\x1b]7501;state=blocked:app=pi:msg=YmFzaA==\x1b\\\x1b]7501;?\x07";
        for split in 0..output.len() {
            let mut scanner = Scanner::default();
            let mut found = scanner.scan(&output[..split]);
            found.extend(scanner.scan(&output[split..]));
            assert_eq!(
                found,
                [
                    Found::BracketedPaste(true),
                    Found::Title("title".into()),
                    Found::Report(StateReport::Blocked(Some("bash".into()))),
                    Found::Query
                ]
            );
        }
    }

    #[test]
    fn a_part_that_waits_holds_the_whole_and_a_part_that_is_done_does_not_end_it() {
        let found = reports(&[
            "state=working",
            "state=blocked:id=a/b",
            "state=idle",
            "state=clear:id=a",
            "state=done:id=c",
        ]);
        let expected = [
            StateReport::Working,
            StateReport::Blocked(None),
            StateReport::Blocked(None),
            StateReport::Idle,
        ];
        assert_eq!(found, expected.map(Found::Report));
    }

    #[test]
    fn a_state_that_we_do_not_know_is_not_guessed() {
        assert_eq!(
            reports(&["state=pondering"]),
            [Found::Report(StateReport::Clear)]
        );
    }

    #[test]
    fn fuzzed_output_reads_the_same_however_it_is_split() {
        let sample = b"\x1b]7501;state=working:app=pi\x1b\\text\x1b[?2004h\x1b]0;title\x07\x1b]7501;state=blocked:id=a/b:msg=w6k=\x07\x1b]7501;?\x07\x1b]7501;state=clear:id=a\x07\x1b]7501;state=done\x07";
        crate::model::base::fuzz_inputs::fuzz(&[sample], |bytes| {
            for size in [1, 7] {
                let mut scanner = Scanner::default();
                assert_eq!(
                    bytes
                        .chunks(size)
                        .flat_map(|part| scanner.scan(part))
                        .collect::<Vec<_>>(),
                    Scanner::default().scan(bytes)
                );
            }
        });
    }
}
