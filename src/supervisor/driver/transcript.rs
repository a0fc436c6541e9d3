//! A driven agent's pane: the conversation, and under it a line to type on.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc;

use super::Input;
use crate::model::base::text;
use crate::present::tone::Tone;

const RESULT_LINES: usize = 6;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Page>>);

#[derive(Default)]
struct Page {
    /// The agent's words since its last line break.
    words: String,
    /// Its words since its last tool call.
    claim: String,
    reasoning: String,
    /// The last reasoning that was folded.
    folded: String,
    draft: String,
    pasting: bool,
    busy: bool,
    closed: bool,
}

impl Transcript {
    fn page(&self) -> MutexGuard<'_, Page> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, tone: Tone, words: &str) {
        let mut page = self.page();
        page.flush();
        page.print(tone, words);
    }

    pub fn user(&self, words: &str) {
        self.take_claim();
        self.note(
            Tone::Strong,
            &words
                .trim()
                .lines()
                .fold(String::new(), |quoted, line| format!("{quoted}\n› {line}")),
        );
        self.note(Tone::Plain, " ");
    }

    pub fn words(&self, more: &str) {
        let mut page = self.page();
        page.fold();
        page.words.push_str(more);
        page.claim.push_str(more);
        if let Some(end) = page.words.rfind('\n') {
            let whole: String = page.words.drain(..=end).collect();
            page.print(Tone::Plain, &whole);
        }
    }

    pub fn reasoning(&self, more: &str) {
        self.page().reasoning.push_str(more);
    }

    pub fn take_claim(&self) -> String {
        std::mem::take(&mut self.page().claim)
    }

    pub fn tool(&self, what: &str) {
        self.take_claim();
        self.note(Tone::Active, &format!("● {}", text::cut(what, 300)));
    }

    pub fn result(&self, failed: bool, output: &str) {
        let shown = output
            .lines()
            .take(RESULT_LINES)
            .map(|line| format!("  {}\n", text::cut(line, 200)));
        let more = output
            .lines()
            .count()
            .checked_sub(RESULT_LINES)
            .filter(|more| *more > 0);
        let lines: String = shown
            .chain(more.map(|more| format!("  … {}", text::count(more, "more line"))))
            .collect();
        self.note(if failed { Tone::Bad } else { Tone::Faint }, &lines);
    }

    pub fn set_busy(&self, busy: bool) {
        self.page().busy = busy;
        self.note(Tone::Plain, "");
    }

    pub fn close(&self) {
        self.page().closed = true;
        self.note(Tone::Plain, "");
    }

    pub fn read_keys(&self, inputs: mpsc::UnboundedSender<Input>) {
        let transcript = self.clone();
        let _ = std::io::stdout().write_all(b"\x1b[?2004h");
        std::thread::spawn(move || {
            let (mut bytes, mut parser) = ([0; 4096], vte::Parser::new());
            while let Ok(length @ 1..) = std::io::stdin().read(&mut bytes) {
                let mut editor = Editor {
                    page: transcript.page(),
                    inputs: &inputs,
                };
                match &bytes[..length] {
                    b"\x1b" => drop(inputs.send(Input::Stop)),
                    keys => parser.advance(&mut editor, keys),
                }
                editor.page.print(Tone::Plain, "");
            }
        });
    }
}

impl Page {
    fn fold(&mut self) {
        if !self.reasoning.trim().is_empty() {
            self.folded = std::mem::take(&mut self.reasoning);
            let words = text::count(self.folded.split_whitespace().count(), "word");
            self.print(
                Tone::Faint,
                &format!("▸ reasoning, {words} (Ctrl-O shows it)"),
            );
        }
    }

    fn flush(&mut self) {
        self.fold();
        let words = std::mem::take(&mut self.words);
        self.print(Tone::Plain, &words);
    }

    /// Prints above the line to type on.
    fn print(&self, tone: Tone, words: &str) {
        let mut out = words.lines().fold(CLEAR_LINE.to_owned(), |out, line| {
            out + &tone.say(line).painted() + "\r\n"
        });
        if !self.closed {
            let columns = rustix::termios::tcgetwinsize(std::io::stdout())
                .map_or(80, |size| usize::from(size.ws_col));
            let lead = if self.busy {
                "working, Esc stops › "
            } else {
                "› "
            };
            let draft = text::line(&self.draft);
            out = out
                + &Tone::Active.say(lead).painted()
                + text::tail(&draft, columns.saturating_sub(text::width(lead) + 1));
        }
        let mut stdout = std::io::stdout().lock();
        let _ = stdout
            .write_all(out.as_bytes())
            .and_then(|()| stdout.flush());
    }
}

struct Editor<'a> {
    page: MutexGuard<'a, Page>,
    inputs: &'a mpsc::UnboundedSender<Input>,
}

impl vte::Perform for Editor<'_> {
    fn print(&mut self, c: char) {
        if c == '\x7f' {
            self.execute(0x08)
        } else {
            self.page.draft.push(c)
        }
    }

    fn execute(&mut self, byte: u8) {
        let page = &mut *self.page;
        match byte {
            b'\r' if !page.pasting && page.draft.trim().is_empty() => {}
            b'\r' if !page.pasting => {
                drop(self.inputs.send(Input::Message {
                    id: None,
                    text: std::mem::take(&mut page.draft),
                    steer: false,
                }));
            }
            b'\r' | b'\n' => page.draft.push('\n'),
            b'\t' => page.draft.push('\t'),
            0x03 => drop(self.inputs.send(Input::Stop)),
            0x08 | 0x7f => drop(page.draft.pop()),
            0x0f => page.print(Tone::Faint, &page.folded),
            0x15 => page.draft.clear(),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        if let ('~', Some([mark @ (200 | 201)])) = (action, params.iter().next()) {
            self.page.pasting = *mark == 200;
        }
    }
}
