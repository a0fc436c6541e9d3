//! What a review says before its diff: the holds, the checks, the conflicts and the agent's claim.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cockpit::actions::Action;
use crate::cockpit::state::State;
use crate::cockpit::widgets::prose;
use crate::model::base::text;
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

const MAX_CLAIM_LINES: usize = 3;
const MAX_CLAIM_WIDTH: usize = 1_000;

/// It takes at most half of `area`. What must not be missed comes first.
pub fn lines(state: &State, view: &LaneView, area: Rect) -> Vec<Line<'static>> {
    let Some(ledger) = view.ledger() else {
        return Vec::new();
    };
    let mut sentences = vec![checks(view, ledger)];
    for hold in &ledger.holds {
        sentences.extend(Tone::Doubt.lines(0, &format!("! Held: {}", text::reveal(&hold.text))));
    }
    for notice in &ledger.notices {
        sentences.extend(Tone::Doubt.lines(0, &format!("! {}", notice.text)));
    }
    sentences.extend(wording::integration(view, state.now));
    let mut lines = prose::lines(&sentences, area.width);
    let room = usize::from(area.height / 2).max(2);
    if lines.len() > room {
        lines.truncate(room - 1);
        let key = state.preferences.keymap.hint(Action::Evidence);
        let more = format!("… {key} shows all of this");
        lines.extend(prose::paragraph(Tone::Doubt, &more, area.width));
    }
    if let Some(claim) = &view.lane().claim {
        let words = format!(
            "The agent says: {}",
            text::cut(&text::line(claim), MAX_CLAIM_WIDTH)
        );
        let claim = prose::paragraph(Tone::Faint, &words, area.width);
        let spare = room.saturating_sub(lines.len()).min(MAX_CLAIM_LINES);
        lines.extend(claim.into_iter().take(spare));
    }
    lines
}

fn checks(view: &LaneView, ledger: &Ledger) -> Sentence {
    if view.is_outdated {
        return Sentence::new(
            0,
            [Tone::Doubt.say("The files have changed since this was read.")],
        );
    }
    if ledger.checks.is_empty() {
        return Sentence::new(
            0,
            [Tone::Doubt.say("No checks, so nothing is established.")],
        );
    }
    let mut checks = Vec::from_iter(&ledger.checks);
    checks.retain(|check| check.reading != Reading::NotApplicable);
    checks.sort_by_key(|check| check.reading);
    let mut phrases = Vec::new();
    for check in checks {
        let (glyph, word, tone) = check.reading.look();
        phrases.push(if check.running.is_some() {
            Tone::Active.say(format!("● {} running   ", check.name))
        } else {
            tone.say(format!("{glyph} {} {word}   ", check.name))
        });
    }
    let is_to_judge = |reading| reading == Reading::Judgment;
    let to_judge = (ledger.criteria.iter()).filter(|each| is_to_judge(each.reading));
    if let count @ 1.. = to_judge.count() {
        phrases.push(Tone::Active.say(format!("? {count} for you to judge")));
    }
    Sentence::new(0, phrases)
}
