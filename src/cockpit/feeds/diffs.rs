//! Draws one file's diff: plainly at once, and then in colour.

use std::path::PathBuf;
use std::sync::mpsc;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use super::Contents;
use super::highlight::Highlighter;
use crate::cockpit::message::{Message, Post};
use crate::cockpit::state::DiffKey;
use crate::cockpit::view::wrap;
use crate::config::Theme;
use crate::git::{Blob, Repo, Scratch};
use crate::model::change::{self, DiffLine, Side};
use crate::model::error::{Error, Result};
use crate::model::text;

const LARGEST_FILE: u64 = 4 << 20;
const WIDEST_LINE: usize = 2_000;
const MOST_LINES: usize = 20_000;

pub fn start(common_dir: PathBuf, contents: Contents, post: Post) -> mpsc::Sender<DiffKey> {
    let (sender, keys) = mpsc::channel::<DiffKey>();
    std::thread::spawn(move || {
        let repo = Repo::at(&common_dir);
        let mut newer = None;
        while let Some(key) = newer.take().or_else(|| keys.recv().ok()) {
            let key = keys.try_iter().last().unwrap_or(key);
            let content = contents.lock().get(&key.lane).cloned();
            let read =
                |side| read(&repo, side, content.as_ref().and_then(|content| content.scratch.as_ref()));
            let texts = read(&key.change.old).and_then(|old| Ok((old, read(&key.change.new)?)));
            let send = |lines| drop(post.send(Message::Diff(key.clone(), lines)));
            match texts {
                Ok((old, new)) => draw(&key, &old, &new, &send, &mut || {
                    newer = newer.take().or_else(|| keys.try_recv().ok());
                    newer.is_none()
                }),
                Err(error) => send(vec![Line::from(format!(" {}", text::line(&error.cause))).dim()]),
            }
        }
    });
    sender
}

fn read(repo: &Repo, side: &Side, scratch: Option<&Scratch>) -> Result<String> {
    match side {
        Side::Absent => Ok(String::new()),
        Side::Submodule(commit) => Ok(format!("Submodule at {commit}\n")),
        Side::File { blob, .. } => match repo.blob(blob, LARGEST_FILE, scratch)? {
            Blob::TooLarge(size) => Err(Error::refused(format!(
                "{} MiB is too large to show here. `sluice diff` prints it.",
                size >> 20
            ))),
            Blob::Bytes(bytes) if bytes.contains(&0) => {
                Err(Error::refused(format!("A binary file of {} bytes.", bytes.len())))
            }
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
    send: &dyn Fn(Vec<Line<'static>>),
    wanted: &mut dyn FnMut() -> bool,
) {
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let hunks = change::hunks(&old, &new);
    let page =
        Page { key, old: &old, new: &new, digits: old.len().max(new.len()).max(1).ilog10() as usize + 1 };
    page.lines(&hunks, [None, None], wanted).into_iter().for_each(send);
    let highlighters = [&old, &new].map(|lines| Highlighter::new(&key.change.path, lines, key.theme));
    if highlighters.iter().any(Option::is_some) {
        page.lines(&hunks, highlighters, wanted).into_iter().for_each(send);
    }
}

struct Page<'a> {
    key: &'a DiffKey,
    old: &'a [&'a str],
    new: &'a [&'a str],
    digits: usize,
}

impl<'a> Page<'a> {
    fn lines(
        &self,
        hunks: &[Vec<DiffLine>],
        [mut old, mut new]: [Option<Highlighter<'a>>; 2],
        wanted: &mut dyn FnMut() -> bool,
    ) -> Option<Vec<Line<'static>>> {
        let mut lines = Vec::new();
        if let (Side::File { mode: before, .. }, Side::File { mode: after, .. }) =
            (&self.key.change.old, &self.key.change.new)
            && before != after
        {
            lines.push(Line::from(format!(" mode {before} → {after}")).yellow());
        }
        if hunks.is_empty() {
            lines.push(Line::from(" No lines changed.").dim());
        }
        for (number, hunk) in hunks.iter().enumerate() {
            if number > 0 {
                lines.push(Line::from(format!(" {:>1$}", "⋮", self.digits)).dim());
            }
            for line in hunk {
                wanted().then_some(())?;
                if lines.len() >= MOST_LINES {
                    lines.push(
                        Line::from(" There is more than is shown here. `sluice diff` prints it all.")
                            .yellow(),
                    );
                    return Some(lines);
                }
                let (index, source, highlighter) = match *line {
                    DiffLine::Removed { old: index } => (index, self.old, &mut old),
                    DiffLine::Same { new: index, .. } | DiffLine::Added { new: index } => {
                        (index, self.new, &mut new)
                    }
                };
                let coloured = highlighter.as_mut().and_then(|highlighter| highlighter.line(index));
                lines.extend(self.rows(*line, index + 1, source[index], coloured));
            }
        }
        Some(lines)
    }

    /// One line of the diff, wrapped under its number and its sign.
    fn rows(
        &self,
        line: DiffLine,
        number: usize,
        source: &str,
        coloured: Option<Vec<Span>>,
    ) -> Vec<Line<'static>> {
        let (sign, ink, paper) = match (line, self.key.theme) {
            (DiffLine::Same { .. }, _) => (' ', Style::new().dim(), Color::Reset),
            (DiffLine::Added { .. }, Theme::Terminal) => ('+', Style::new().green().reversed(), Color::Reset),
            (DiffLine::Added { .. }, Theme::Dark) => {
                ('+', Style::new().green(), Color::Rgb(0x12, 0x30, 0x1c))
            }
            (DiffLine::Added { .. }, Theme::Light) => {
                ('+', Style::new().green(), Color::Rgb(0xdd, 0xf7, 0xe0))
            }
            (DiffLine::Removed { .. }, Theme::Terminal) => ('-', Style::new().red().reversed(), Color::Reset),
            (DiffLine::Removed { .. }, Theme::Dark) => {
                ('-', Style::new().red(), Color::Rgb(0x3c, 0x17, 0x1a))
            }
            (DiffLine::Removed { .. }, Theme::Light) => {
                ('-', Style::new().red(), Color::Rgb(0xff, 0xe3, 0xe0))
            }
        };
        let safe = |span: Span| {
            let piece = span.content.trim_end_matches('\n');
            let piece = if source.ends_with("\r\n") { piece.trim_end_matches('\r') } else { piece };
            Span::styled(text::reveal(&text::cut(piece, WIDEST_LINE)), span.style)
        };
        let mut spans: Vec<_> =
            coloured.unwrap_or_else(|| vec![Span::raw(source)]).into_iter().map(safe).collect();
        if (sign, self.key.theme) == ('-', Theme::Terminal) {
            spans.iter_mut().for_each(|span| span.style = Style::new().red());
        }
        match source.strip_suffix('\n') {
            _ if sign == ' ' => {}
            Some(rest) if rest.ends_with('\r') => spans.push("\\r".dim()),
            Some(_) => {}
            None => spans.push("  (no newline at the end)".dim()),
        }
        let room = usize::from(self.key.width).saturating_sub(self.digits + 4).max(8);
        let row = |(at, spans): (usize, Vec<Span<'static>>)| {
            let label = if at == 0 { number.to_string() } else { String::new() };
            let gutter = [Span::styled(format!(" {label:>0$} {sign}", self.digits), ink), Span::raw(" ")];
            Line::from_iter(gutter.into_iter().chain(spans)).bg(paper)
        };
        wrap(&spans, room).into_iter().enumerate().map(row).collect()
    }
}
