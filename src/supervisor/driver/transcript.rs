//! A driven agent's pane: the conversation, and under it a line to type on.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc;

use super::Input;
use crate::model::base::text;
use crate::present::tone::Tone;

const RESULT_LINES: usize = 6;
const CTRL_C: u8 = 0x03;
const BACKSPACE: u8 = 0x08;
const CTRL_O: u8 = 0x0f;
const CTRL_U: u8 = 0x15;
const DELETE: u8 = 0x7f;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Page>>);

#[derive(Default)]
struct Page {
    /// The agent's words since its last line break.
    words: String,
    /// The agent's words since its last tool call.
    claim: String,
    reasoning: String,
    /// The last reasoning that was collapsed to one line. Ctrl-O prints it.
    collapsed: String,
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
        let mut quoted = String::new();
        for line in words.trim().lines() {
            quoted.push_str("\n› ");
            quoted.push_str(line);
        }
        self.note(Tone::Strong, &quoted);
        self.note(Tone::Plain, " ");
    }

    pub fn words(&self, more: &str) {
        let mut page = self.page();
        page.collapse_reasoning();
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
        let mut lines = String::new();
        for line in output.lines().take(RESULT_LINES) {
            lines += &format!("  {}\n", text::cut(line, 200));
        }
        let more = output.lines().count().saturating_sub(RESULT_LINES);
        if more > 0 {
            lines += &format!("  … {}", text::count(more, "more line"));
        }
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
            let mut bytes = [0; 4096];
            let mut parser = vte::Parser::new();
            while let Ok(length @ 1..) = std::io::stdin().read(&mut bytes) {
                let mut editor = Editor {
                    page: transcript.page(),
                    inputs: &inputs,
                };
                match &bytes[..length] {
                    b"\x1b" => editor.send(Input::Stop),
                    keys => parser.advance(&mut editor, keys),
                }
                editor.page.print(Tone::Plain, "");
            }
        });
    }
}

impl Page {
    fn collapse_reasoning(&mut self) {
        if !self.reasoning.trim().is_empty() {
            self.collapsed = std::mem::take(&mut self.reasoning);
            let words = text::count(self.collapsed.split_whitespace().count(), "word");
            self.print(
                Tone::Faint,
                &format!("▸ reasoning, {words} (Ctrl-O shows it)"),
            );
        }
    }

    fn flush(&mut self) {
        self.collapse_reasoning();
        let words = std::mem::take(&mut self.words);
        self.print(Tone::Plain, &words);
    }

    /// Prints above the line to type on.
    fn print(&self, tone: Tone, words: &str) {
        let mut out = CLEAR_LINE.to_owned();
        for line in words.lines() {
            out += &tone.say(line).painted();
            out += "\r\n";
        }
        if !self.closed {
            let columns = rustix::termios::tcgetwinsize(std::io::stdout())
                .map_or(80, |size| usize::from(size.ws_col));
            let prompt = if self.busy {
                "working, Esc stops › "
            } else {
                "› "
            };
            let draft = text::line(&self.draft);
            out = out
                + &Tone::Active.say(prompt).painted()
                + text::tail(&draft, columns.saturating_sub(text::width(prompt) + 1));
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

impl Editor<'_> {
    fn send(&self, input: Input) {
        // The receiver is gone only when the driver is ending.
        let _ = self.inputs.send(input);
    }
}

impl vte::Perform for Editor<'_> {
    fn print(&mut self, c: char) {
        if c == char::from(DELETE) {
            self.execute(BACKSPACE)
        } else {
            self.page.draft.push(c)
        }
    }

    fn execute(&mut self, byte: u8) {
        let page = &mut *self.page;
        match byte {
            b'\r' if !page.pasting && page.draft.trim().is_empty() => {}
            b'\r' if !page.pasting => {
                let text = std::mem::take(&mut page.draft);
                self.send(Input::Message {
                    id: None,
                    text,
                    steer: false,
                });
            }
            b'\r' | b'\n' => page.draft.push('\n'),
            b'\t' => page.draft.push('\t'),
            CTRL_C => self.send(Input::Stop),
            BACKSPACE | DELETE => {
                page.draft.pop();
            }
            CTRL_O => page.print(Tone::Faint, &page.collapsed),
            CTRL_U => page.draft.clear(),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        if let ('~', Some([mark @ (200 | 201)])) = (action, params.iter().next()) {
            self.page.pasting = *mark == 200;
        }
    }
}
