use crossterm::event::KeyCode;

use super::*;
use crate::model::agent::approval::tests::call;
use crate::model::base::ids::{LaneId, Timestamp};

fn ask(lane: i64, number: u64, subject: Subject) -> Ask {
    Ask {
        is_from_a_device: false,
        lane: LaneId(lane),
        lane_name: "a".into(),
        agent: "pi".into(),
        generation: Timestamp(1),
        number,
        subject,
    }
}

fn shell(command: &str) -> Subject {
    Subject::Tool(call(Act::Shell(command.into())))
}

/// Each card is in the lane with its number. In `keys`, `.` is a quiet moment, `-` the withdrawal
/// of the first card and `<` a backspace.
fn decide_among(cards: &[(i64, Subject)], keys: &str) -> Vec<String> {
    let mut inbox = Inbox::default();
    for (number, (lane, subject)) in (1..).zip(cards) {
        inbox.add(
            ProjectNo(0),
            Origin::Request,
            ask(*lane, number, subject.clone()),
        );
    }
    let phrase = inbox.cards[0].phrase.clone().unwrap_or_default();
    let mut decided = Vec::new();
    for key in keys.replace("PHRASE", &phrase).chars() {
        match key {
            '.' => {
                let epoch = inbox.awaited_quiet().map_or(u64::MAX, |(epoch, _)| epoch);
                decided.extend(inbox.quiet(epoch));
            }
            '-' => drop(inbox.remove(&inbox.cards[0].digest.clone())),
            '<' => inbox.key(KeyCode::Backspace.into(), 0),
            '\n' => inbox.key(KeyCode::Enter.into(), 0),
            key => inbox.key(KeyCode::Char(key).into(), 0),
        }
    }
    let describe = |(card, decision): (Card, Decision)| {
        let mut words = match decision.answer {
            Answer::Deny { reason } => format!("{} {reason}", card.ask.number),
            Answer::Text { text } => format!("{} {text}", card.ask.number),
            answer => format!("{} {answer:?}", card.ask.number),
        };
        for rule in decision.rules {
            words += &format!(", {:?} {}", rule.scope, rule.kind);
        }
        words
    };
    decided.into_iter().map(describe).collect()
}

fn decide(subject: &Subject, keys: &str) -> Vec<String> {
    decide_among(&[(1, subject.clone()), (1, subject.clone())], keys)
}

#[test]
fn only_a_lone_key_on_a_card_that_has_been_seen_decides() {
    let tool = shell("ls");
    assert_eq!(decide(&tool, ".y."), ["1 Allow"]);
    assert_eq!(
        decide(&tool, ".y.y..l."),
        ["1 Allow", "2 Allow, Lane `ls …`"]
    );
    for keys in [
        "y..", "yyyy..", ".yes..", ".okay..", ".\n..", ".-y..", ".y-..", ".e\nl.", ".ey..",
    ] {
        assert_eq!(decide(&tool, keys), [""; 0], "{keys}");
    }
}

#[test]
fn a_landing_takes_its_own_phrase() {
    let landing = Subject::Command {
        verb: "land".into(),
        lines: Vec::new(),
    };
    assert_eq!(decide(&landing, ".PHRASE\n."), ["1 Allow"]);
    for keys in [".y.\n.", ".land\n.", "PHRASE\n..", ".-.PHRASE\n."] {
        assert_eq!(decide(&landing, keys), [""; 0], "{keys}");
    }
}

#[test]
fn a_denial_can_carry_a_reason() {
    assert_eq!(
        decide(&shell("npm i"), ".rUse pnpm\n."),
        ["1 The operator denied this. Use pnpm"]
    );
}

#[test]
fn a_digit_chooses_an_option() {
    let question = Subject::Dialog {
        title: "Which?".into(),
        message: String::new(),
        form: Form::Select(vec!["Warn".into(), "Remove".into()]),
    };
    assert_eq!(decide(&question, ".2."), ["1 Remove"]);
    assert_eq!(decide(&question, ".3.2x.."), [""; 0]);
}

#[test]
fn a_rule_releases_the_cards_that_it_covers_and_no_others() {
    let cards = [
        (1, shell("make lint")),
        (2, shell("make lint")),
        (1, shell("make docs && make lint")),
        (1, shell("make lint; rm x")),
    ];
    assert_eq!(
        decide_among(&cards, ".l."),
        ["1 Allow, Lane exactly `make lint`"]
    );
    assert_eq!(
        decide_among(&cards, ".e<<<<*\n.p."),
        ["1 Allow, Project `make …`", "2 Allow", "3 Allow"]
    );
    assert_eq!(decide_among(&cards, ".e<<<<docs\n.p."), [""; 0]);
}
