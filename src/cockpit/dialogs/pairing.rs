//! Shows the code that pairs a device with the page. The code works only while this is open.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::{Dialog, Next};
use crate::cockpit::message::Effect;
use crate::cockpit::serving::{PageEvent, PageOrder};
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, frame, prose};
use crate::model::base::device::Right;
use crate::page::Invitation;
use crate::present::tone::{Sentence, Tone};

/// A theme can change the first sixteen colours, and a camera needs these two.
const BLACK: Color = Color::Indexed(16);
const WHITE: Color = Color::Indexed(231);

#[derive(Default)]
pub struct Pairing {
    invitation: Option<Invitation>,
}

fn order(state: &mut State, order: PageOrder) {
    state.effects.push(Effect::Page(order));
}

impl Pairing {
    pub fn open(state: &mut State) {
        state.dialogs.open(Self::default());
        order(state, PageOrder::Invite(Right::Watch));
    }

    pub fn take(state: &mut State, event: PageEvent) {
        match event {
            PageEvent::Invited(invitation) => match state.dialogs.find::<Self>() {
                Some(dialog) => dialog.invitation = Some(invitation),
                None => order(state, PageOrder::WithdrawInvitation),
            },
            PageEvent::Ended(words) => {
                state.dialogs.close::<Self>();
                state.say(words.tone, words.text);
            }
            PageEvent::Failed(error) => {
                state.dialogs.close::<Self>();
                state.dialogs.open(super::Report::of_failure(&error));
            }
        }
    }
}

fn sentences(invitation: &Invitation) -> Vec<Sentence> {
    let Invitation { url, code, .. } = invitation;
    let mut lines = vec![
        Sentence::new(0, [Tone::Plain.say("Open "), Tone::Active.say(url)]),
        Sentence::new(
            0,
            [
                Tone::Plain.say("Pairing code "),
                Tone::Strong.say(code),
                Tone::Plain.say(". It works once, for five minutes."),
            ],
        ),
    ];
    for right in Right::ALL {
        let (mark, tone) = if right == invitation.right {
            ('●', Tone::Strong)
        } else {
            (' ', Tone::Faint)
        };
        let words = format!("{mark} {:<7} {}", right.word(), right.explanation());
        lines.push(Sentence::new(0, [tone.say(words)]));
    }
    if let Some(address) = invitation.behind_the_tunnel {
        lines.extend(Tone::Faint.lines(0, &format!("Your tunnel must lead to {address}.")));
    }
    if let Some(fingerprint) = &invitation.fingerprint {
        lines.extend(Tone::Faint.lines(0, &format!("Its certificate's SHA-256: {fingerprint}")));
    }
    if invitation.qr_code.is_empty() {
        let words = "Only this machine can reach it. For a phone, set `serve` in your config.";
        lines.extend(Tone::Faint.lines(0, words));
    }
    lines
}

impl Dialog for Pairing {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let right = match key.code {
            KeyCode::Char('w') => Right::Watch,
            KeyCode::Char('a') => Right::Answer,
            KeyCode::Char('l') => Right::Land,
            KeyCode::Char('x') => {
                order(state, PageOrder::Stop);
                state.say(Tone::Plain, "The page is no longer served.");
                return Next::Close;
            }
            _ => return Next::Stay,
        };
        order(state, PageOrder::Invite(right));
        Next::Stay
    }

    fn escape(&mut self, state: &mut State) -> Next {
        order(state, PageOrder::WithdrawInvitation);
        Next::Close
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let mut lines = vec![Line::from(" Starting…").dim()];
        if let Some(invitation) = &self.invitation {
            lines = prose::lines(&sentences(invitation), frame::dialog_width(state));
            if lines.len() + invitation.qr_code.len() <= frame::max_lines(state).into() {
                let row =
                    |row: &String| Line::from(vec![" ".into(), row.clone().fg(BLACK).bg(WHITE)]);
                lines.extend(invitation.qr_code.iter().map(row));
            } else if !invitation.qr_code.is_empty() {
                lines.push(Line::from(" A taller window also shows a QR code.").dim());
            }
        }
        let hints = [
            ("w", "watch"),
            ("a", "answer"),
            ("l", "land"),
            ("x", "stop serving"),
            ("Esc", "close"),
        ];
        frame::text_dialog(state, "Pair a device", &lines, 0, &hints, canvas);
    }
}
