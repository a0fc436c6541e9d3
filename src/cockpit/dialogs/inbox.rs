//! Shows the inbox, a card at a time.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Dialog, Next};
use crate::cockpit::actions::Action;
use crate::cockpit::inbox::{Card, Origin, Writing};
use crate::cockpit::panels::{self, agent};
use crate::cockpit::state::{State, Tab};
use crate::cockpit::update::{attach, flow, perform};
use crate::cockpit::widgets::frame::{self, Hint};
use crate::cockpit::widgets::{Canvas, Target, cursor, prose};
use crate::model::agent::approval::Form;
use crate::model::agent::rule;
use crate::model::autopilot;
use crate::model::base::text;
use crate::present::tone::Tone;
use crate::present::wording;

const MAX_OPTIONS_SHOWN: usize = 9;
const LAST_WORDS_HEIGHT: usize = 4;
const SCREEN_HEIGHT: usize = 14;

pub struct InboxDialog;

pub fn open_at(state: &mut State, card: usize) {
    state.inbox.turn_to(card);
    state.dialogs.open(InboxDialog);
}

/// Opens the selected lane's card, or else the first.
pub fn open(state: &mut State) {
    let own = (state.inbox.cards.iter()).position(|card| Some(card.spot()) == state.spot());
    open_at(state, own.unwrap_or(0));
}

impl Dialog for InboxDialog {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let inbox = &state.inbox;
        let Some(card) = inbox.card() else {
            return Next::Stay;
        };
        let spot = card.spot();
        if key.code == KeyCode::Char(' ') && inbox.can_be_skipped() {
            state.go_to(spot);
            state.selection.is_visited = true;
            flow::next(state);
            return Next::Close;
        }
        let origin = card.origin.clone();
        let is_for_elsewhere = card.leads_elsewhere() && inbox.is_armed();
        match (key.code, origin) {
            (KeyCode::Enter, Origin::Terminal) if is_for_elsewhere => {
                state.go_to(spot);
                attach::open_lane(state);
            }
            (KeyCode::Enter, Origin::Hold) if is_for_elsewhere => {
                state.go_to(spot);
                panels::focus(state, Tab::Changes);
            }
            (KeyCode::Char('L'), Origin::Hold) if is_for_elsewhere => {
                state.go_to(spot);
                state.here.marked.clear();
                perform(state, Action::Land);
            }
            _ => {
                let furthest = Parts::of(state, card).overflow(state);
                state.inbox.key(key, furthest);
                return Next::Stay;
            }
        }
        Next::Close
    }

    fn escape(&mut self, state: &mut State) -> Next {
        if state.inbox.writing.is_none() {
            return Next::Close;
        }
        state.inbox.stop_writing();
        Next::Stay
    }

    fn paste(&mut self, state: &mut State, pasted: &str) {
        state.inbox.paste(pasted);
    }

    fn click(&mut self, state: &mut State, target: Target) -> Next {
        let Target::Item(choice) = target else {
            return Next::Stay;
        };
        state.inbox.choice = choice;
        self.key(state, KeyCode::Enter.into())
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let inbox = &state.inbox;
        let Some(card) = inbox.card() else {
            let area = frame::dialog(state, "Inbox", 1, &[("Esc", "close")], canvas);
            return canvas.put([&Line::from(" Nothing waits for you.")], area);
        };
        let parts = Parts::of(state, card);
        let height = parts.context.len() + parts.content.len() + parts.controls_height();
        let area = frame::dialog(
            state,
            &title(state, card),
            height,
            &hints(state, card),
            canvas,
        );
        let [context, content, options, controls] = area.layout(&Layout::vertical([
            Constraint::Length(parts.context.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(parts.options as u16),
            Constraint::Length(parts.controls.len() as u16),
        ]));
        canvas.put(&parts.context, context);
        canvas.put(parts.content.iter().skip(inbox.scroll), content);
        draw_options(state, card, options, canvas);
        canvas.put(&parts.controls, controls);

        let hidden =
            (parts.content.len()).saturating_sub(inbox.scroll + usize::from(content.height));
        let free_row = controls.rows().next().filter(|_| parts.options == 0);
        if let Some(mut row) = free_row
            .or(content.rows().next_back())
            .filter(|_| hidden > 0)
        {
            let words = format!(
                " ↓ {} to see, End for the last ",
                text::count(hidden, "more line")
            );
            canvas.put_last(&mut row, words.yellow().reversed());
        }
    }
}

/// A card from top to bottom. Only its content scrolls.
struct Parts {
    /// The task, and the agent's last words.
    context: Vec<Line<'static>>,
    content: Vec<Line<'static>>,
    /// How many rows its options take.
    options: usize,
    controls: Vec<Line<'static>>,
}

impl Parts {
    fn of(state: &State, card: &Card) -> Self {
        let max_lines = usize::from(frame::max_lines(state));
        let mut controls = controls(state, card);
        // On a small screen the content comes first.
        let room = max_lines / 2 + usize::from(card.phrase.is_some());
        controls.drain(..controls.len().saturating_sub(room));
        let options = match card.form() {
            Some(Form::Select(options)) => options.len().min(MAX_OPTIONS_SHOWN).min(max_lines / 2),
            _ => 0,
        };
        let content = content(state, card);
        let spare = max_lines.saturating_sub(content.len() + options + controls.len());
        Self {
            context: context(state, card, spare),
            content,
            options,
            controls,
        }
    }

    fn controls_height(&self) -> usize {
        self.options + self.controls.len()
    }

    fn overflow(&self, state: &State) -> usize {
        (self.content.len() + self.controls_height()).saturating_sub(frame::max_lines(state).into())
    }
}

fn title(state: &State, card: &Card) -> String {
    let ask = &card.ask;
    let lane = state.prefix(card.project) + &ask.lane_name;
    let words = match &card.origin {
        Origin::Request | Origin::Run { .. } => {
            format!(
                "{} in {lane} asks: {}",
                ask.agent,
                text::cut(&ask.subject.label(), 30)
            )
        }
        Origin::Question => format!("{} in {lane} asks", ask.agent),
        Origin::Terminal => format!("{lane} is blocked"),
        Origin::Hold => format!("{lane} is held"),
    };
    format!(
        "{words} ({} of {})",
        state.inbox.at + 1,
        state.inbox.cards.len()
    )
}

/// It takes only the `spare` lines that the request leaves. Its height does not depend on the
/// agent's screen, so that the request does not move when that arrives.
fn context(state: &State, card: &Card, spare: usize) -> Vec<Line<'static>> {
    let Some(view) = state.view_at(card.spot()).filter(|_| spare >= 2) else {
        return Vec::new();
    };
    let width = frame::dialog_width(state);
    let room = usize::from(width).saturating_sub(8);
    let task = text::cut(&text::line(&view.lane().opening.title), room);
    let mut lines = vec![Line::from(vec![" Task: ".dim(), task.into()])];
    let wanted = if card.origin == Origin::Terminal {
        SCREEN_HEIGHT
    } else {
        LAST_WORDS_HEIGHT
    };
    let height = wanted.min(spare - 2);
    let claim = view.lane().claim.as_deref();
    let screen = state.panels.screens.get(&card.spot());
    let mut words = match (&card.origin, claim, screen) {
        (Origin::Question | Origin::Hold, Some(claim), _) => {
            let question = autopilot::open_question(&view.lane_state).unwrap_or_default();
            let claim = claim.trim_end().trim_end_matches(question).trim_end();
            let mut said = prose::paragraph(Tone::Plain, claim, width.saturating_sub(2));
            said.split_off(said.len().saturating_sub(height))
        }
        _ if view.lane_state.pane.is_none() => Vec::new(),
        (_, _, screen) => {
            let mut shown = agent::last_output(screen.map_or(&[], Vec::as_slice), height);
            if card.origin == Origin::Request {
                shown.resize(height, Line::default());
            }
            for line in &mut shown {
                line.spans.insert(0, " ".into());
            }
            shown
        }
    };
    for line in &mut words {
        line.spans.insert(0, " │".dim());
    }
    lines.extend(words);
    lines.push(Line::default());
    lines
}

fn content(state: &State, card: &Card) -> Vec<Line<'static>> {
    let view = state.view_at(card.spot());
    let sentences = match (&card.origin, view) {
        (Origin::Terminal, Some(view)) => {
            let words = wording::headline(view, state.now).unwrap_or_else(|| wording::state(view));
            Tone::Strong.lines(0, &words.text)
        }
        (Origin::Hold, Some(view)) => wording::holds(view.holds()),
        _ => wording::subject(&card.ask.subject),
    };
    prose::lines(&sentences, frame::dialog_width(state))
}

fn draw_options(state: &State, card: &Card, area: Rect, canvas: &mut Canvas) {
    let Some(Form::Select(options)) = card.form() else {
        return;
    };
    let choice = state.inbox.choice;
    canvas.put_list(options.len(), choice, area, |at| {
        let option = prose::revealed(&options[at]);
        let option = if at == choice {
            option.bold()
        } else {
            option.into()
        };
        Line::from(vec![
            cursor(at == choice),
            format!("{} ", at + 1).cyan(),
            option,
        ])
    });
}

fn controls(state: &State, card: &Card) -> Vec<Line<'static>> {
    let inbox = &state.inbox;
    let width = frame::dialog_width(state);
    let say = |tone: Tone, words: &str| prose::paragraph(tone, &text::reveal(words), width);
    let mut lines = vec![Line::default()];
    match (inbox.writing, &card.phrase) {
        (Some(Writing::Reason), _) => lines.extend(say(Tone::Plain, "Tell the agent why not:")),
        (Some(Writing::Rule), _) => lines.extend(match &inbox.objection {
            Some(objection) => say(Tone::Bad, objection),
            None => say(
                Tone::Plain,
                "A * at the end of a command allows any further arguments.",
            ),
        }),
        (None, Some(phrase)) => {
            lines.extend(say(Tone::Doubt, &format!("To allow it, type: {phrase}")));
        }
        (None, None) if !card.kinds.is_empty() => {
            let kinds = card
                .kinds
                .iter()
                .map(|kind| text::cut(&kind.to_string(), 120));
            let words = format!(
                "A rule would allow {}",
                Vec::from_iter(kinds).join(", and ")
            );
            lines.extend(say(Tone::Faint, &words));
        }
        (None, None) if !inbox.is_typing() => lines.clear(),
        (None, None) => {}
    }
    if inbox.is_typing() {
        let mut field = inbox
            .field
            .spans(usize::from(width).saturating_sub(4), inbox.is_armed());
        field.insert(0, " > ".cyan());
        lines.push(field.into());
    }
    lines
}

fn hints(state: &State, card: &Card) -> Vec<Hint<'static>> {
    let inbox = &state.inbox;
    let mut hints = match (&card.origin, card.form()) {
        _ if !inbox.is_armed() => vec![("…", "")],
        _ if inbox.writing == Some(Writing::Reason) => {
            return vec![("Enter", "deny"), ("Esc", "back")];
        }
        _ if inbox.writing == Some(Writing::Rule) => {
            return vec![("Enter", "keep"), ("Esc", "back")];
        }
        (Origin::Terminal, _) => vec![("Enter", "go to it")],
        (Origin::Hold, _) => vec![("Enter", "review"), ("L", "accept and land")],
        (Origin::Question, _) => vec![("Enter", "send"), ("Ctrl-n", "dismiss")],
        (Origin::Run { .. }, Some(Form::Select(_))) => vec![("Enter", "choose")],
        (Origin::Run { .. }, _) => vec![("Enter", "send")],
        (Origin::Request, _) if inbox.is_typing() => {
            vec![("Enter", "send"), ("Ctrl-n", "deny"), ("Ctrl-r", "say why")]
        }
        (Origin::Request, Some(Form::Select(_))) => {
            vec![("Enter", "choose"), ("n", "deny"), ("r", "say why")]
        }
        (Origin::Request, _) => vec![("y", "allow once"), ("n", "deny"), ("r", "say why")],
    };
    if inbox.is_armed() && !inbox.is_typing() && !card.kinds.is_empty() {
        hints.extend([("l", "rule for lane"), ("p", "for project")]);
        if rule::as_patterns(&card.kinds).is_some() {
            hints.push(("e", "edit"));
        }
    }
    if inbox.cards.len() > 1 {
        hints.push(("Tab", "next"));
    }
    hints.push(("Esc", "later"));
    hints
}
