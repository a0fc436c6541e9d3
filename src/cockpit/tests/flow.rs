//! The round through the lanes, late replies, marks and drafts.

use super::*;
use crate::api::Command;
use crate::api::commands::{AgentChoice, Choices};
use crate::cockpit::dialogs::NewLaneDialog;
use crate::cockpit::state::{Focus, Tab};
use crate::cockpit::terminal::Leaving;
use crate::model::base::error::Error;
use crate::model::base::ids::{TaskId, TreeId};

const TO_THE_READY_LANE: &str = "jjj";

#[test]
fn space_opens_each_lane_that_needs_a_person_at_the_right_view() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press(" ")
        .shows("claude in deprecate-make-str asks");
    cockpit
        .press(" ")
        .shows("pi in document-measure-table asks");
    for (lane, tab) in [
        ("retry-failed-uploads", Tab::Evidence),
        ("accept-enabled-disabled", Tab::Changes),
        ("round-prices", Tab::Changes),
    ] {
        cockpit.press(" ");
        let selection = &cockpit.state.selection;
        assert_eq!(
            (cockpit.selected(), selection.tab, selection.focus),
            (lane, tab, Focus::Panel)
        );
    }
    cockpit
        .press(" ")
        .shows("claude in deprecate-make-str asks");
}

#[test]
fn a_sentence_typed_at_a_card_stays_in_the_inbox() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press("ja")
        .pause()
        .press("fix the lexer, quickly")
        .shows("pi in document-measure-table asks");
    assert!(
        cockpit
            .pause()
            .effects
            .iter()
            .all(|effect| matches!(effect, Effect::Send(..)))
    );
}

#[test]
fn every_blocked_or_held_lane_has_a_card_and_a_question_is_answered_on_it() {
    let mut cockpit = lanes::cockpit(25);
    let cards = cockpit.state.inbox.cards.iter();
    let mut lanes = Vec::from_iter(cards.map(|card| card.ask.lane.0));
    lanes.sort();
    assert_eq!(lanes, [1, 2, 5, 7]);

    cockpit
        .press("a")
        .shows("Task: Deprecate make_str")
        .shows("I found 14 callers");
    cockpit.pause().press("Warn now\n").pause();
    let Command::SendMessage(message) = &cockpit.sent("SendMessage")[0].command else {
        panic!("no message");
    };
    assert_eq!(message.text, "Warn now");
    assert_eq!(cockpit.tell(lanes::first(25)).state.inbox.cards.len(), 3);
}

#[test]
fn one_key_approves_what_was_reviewed_and_moves_on() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press(TO_THE_READY_LANE)
        .press("d")
        .pause()
        .press("Y")
        .propose(&[4]);
    assert_eq!(
        (cockpit.sent("LandWhenReady").len(), cockpit.selected()),
        (1, "round-prices")
    );

    // The key is held down.
    for _ in 0..40 {
        cockpit.state.now.0 += 40;
        cockpit.press("Y");
    }
    assert_eq!(cockpit.sent("ProposeLanding").len(), 1);
}

#[test]
fn one_key_approves_nothing_that_is_unseen_held_or_failing() {
    let mut edited = lanes::first(6);
    edited[3].review.as_mut().unwrap().ledger.tree = Some(TreeId("0ddba11".into()));
    for (keys, meanwhile, lane, words) in [
        ("jjj", lanes::first(6), 4, "Land accept-enabled-disabled"),
        ("jjjd", edited, 4, "has changed since you opened its review"),
        ("jjjjd", lanes::first(6), 5, "a accept"),
        ("jjd", lanes::first(6), 3, "It cannot land at once"),
    ] {
        let mut cockpit = lanes::cockpit(6);
        cockpit
            .press(keys)
            .pause()
            .tell(meanwhile)
            .press("Y")
            .propose(&[lane])
            .shows(words);
        assert!(cockpit.sent("LandWhenReady").is_empty(), "{keys}");
    }
}

#[test]
fn a_late_reply_opens_no_dialog_and_moves_no_selection() {
    let mut cockpit = lanes::cockpit(6);
    cockpit.press(TO_THE_READY_LANE).press("L\x1bjL");
    let [first, second] = cockpit.sent("ProposeLanding").try_into().ok().unwrap();
    cockpit
        .reply(first, Ok(cockpit.proposals(&[4])))
        .lacks("Land accept");
    cockpit
        .reply(second, Ok(cockpit.proposals(&[5])))
        .shows("Land round-prices");

    let opened = Output::OpenLanes(vec![lanes::first(1)[0].lane().clone()]);
    cockpit
        .press("\x1bnA task\n\x1bj")
        .answer("OpenLanes", opened);
    assert_eq!(cockpit.selected(), "faster-help");
}

#[test]
fn typing_at_a_lane_that_is_opening_never_becomes_commands() {
    let mut cockpit = lanes::cockpit(6);
    let opened = Output::OpenLanes(vec![lanes::first(1)[0].lane().clone()]);
    cockpit
        .press("nA task\nThe ne")
        .answer("OpenLanes", opened)
        .press("xt one");
    assert!(cockpit.sent("Close").is_empty());
}

#[test]
fn a_task_of_the_backlog_does_not_replace_a_draft() {
    let mut cockpit = lanes::cockpit(1);
    cockpit.press("nHalf a thought\x1b");
    NewLaneDialog::open_for_task(&mut cockpit.state, TaskId(1), "From the backlog");
    cockpit
        .shows("From the backlog")
        .press("\x1bn")
        .shows("Half a thought");
}

#[test]
fn an_unfinished_answer_stays_on_its_card() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press("a")
        .pause()
        .press("Warn for now\t")
        .lacks("Warn for now")
        .press("\x1ba")
        .shows("Warn for now");
}

#[test]
fn a_repeat_of_the_key_that_moved_on_is_ignored() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press(TO_THE_READY_LANE)
        .press("d")
        .pause()
        .press("Y")
        .propose(&[4]);
    cockpit.state.panels.changes.leave_tab();
    cockpit.state.selection.tab = Tab::Evidence;
    cockpit.press("Y");
    assert_eq!(cockpit.sent("ProposeLanding").len(), 1);
    cockpit.pause().press("Y");
    assert_eq!(cockpit.sent("ProposeLanding").len(), 2);
}

#[test]
fn a_failed_message_returns_to_its_own_lanes_draft() {
    let mut cockpit = lanes::cockpit(6);
    cockpit.press("iFor the first\njiFor the second");
    let request = cockpit.sent("SendMessage").remove(0);
    cockpit.reply(request, Err(Error::refused("the pane is gone")));
    cockpit
        .shows("For the second")
        .lacks("For the first")
        .shows("the pane is gone");
    cockpit
        .press("\x1bki")
        .shows("For the first")
        .lacks("For the second");
}

#[test]
fn marks_apply_to_closing_checking_and_messages() {
    let mut cockpit = lanes::cockpit(6);
    cockpit.press("+jjj+jcx\x1biStop there\n");
    let Command::Close(close) = &cockpit.sent("Close")[0].command else {
        panic!("nothing was closed");
    };
    assert_eq!(close.lanes.len(), 2);
    assert_eq!(
        [
            cockpit.sent("RunChecks").len(),
            cockpit.sent("SendMessage").len()
        ],
        [2, 2]
    );
}

#[test]
fn a_batch_names_the_conflicts_among_its_lanes() {
    let mut cockpit = lanes::cockpit(10).sized(120, 40);
    cockpit.press("*L").propose(&[4, 9, 10]);
    cockpit.shows("wrap-long-option conflicts with accept-enabled-disabled in CHANGES.md");
    cockpit.shows("It cannot land at once");
}

pub fn choices() -> Output {
    let agent = |name: &str| AgentChoice {
        name: name.into(),
        about: None,
    };
    Output::ListChoices(Choices {
        hosts: Vec::new(),
        agents: ["pi", "claude", "codex", "shell"].map(agent).into(),
        roles: ["coding", "review"]
            .map(|name| (name.into(), Default::default()))
            .into(),
        checks: vec!["tests".into()],
    })
}

#[test]
fn a_typed_agent_and_its_model_are_kept_for_the_next_lane() {
    let mut cockpit = lanes::cockpit(1);
    cockpit
        .press("n")
        .answer("ListChoices", choices())
        .press("A task\tcdx\t\t\t\tsmall\n");
    let opened = Output::OpenLanes(vec![lanes::first(1)[0].lane().clone()]);
    cockpit.answer("OpenLanes", opened).press("nAnother\n");
    let Command::OpenLanes(open) = &cockpit.sent("OpenLanes")[1].command else {
        panic!("no lane was opened");
    };
    let request = &open.request;
    assert_eq!(
        (request.agents[0].as_str(), request.model.as_deref()),
        ("codex", Some("small"))
    );
}

#[test]
fn nothing_takes_the_keys_from_a_terminal_and_none_are_commands_when_it_ends() {
    let mut cockpit = lanes::cockpit(6);
    cockpit.press("jjc\n");
    let check = cockpit.sent("RunChecks").remove(0);
    cockpit
        .reply(check, Err(Error::refused("no such program")))
        .shows("no such program");
    cockpit.tell(lanes::first(2));
    assert!(cockpit.state.dialogs.is_empty() && cockpit.state.selection.focus == Focus::Terminal);

    cockpit
        .take(Message::LeftTerminal(Leaving::Ended))
        .press("quit\n");
    assert!(
        !cockpit
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Quit))
    );
    cockpit.pause().press("q");
    assert!(matches!(cockpit.effects.last(), Some(Effect::Quit)));
}

#[test]
fn the_cursor_goes_through_all_files_as_one_diff() {
    let mut cockpit = lanes::cockpit(6);
    cockpit
        .press(TO_THE_READY_LANE)
        .press("d")
        .feed()
        .shows("✓ tests passed");
    cockpit
        .press(&"j".repeat(13))
        .press("C")
        .shows("Comment on src/shop/core.py:4");
    cockpit
        .press("\x1b")
        .press(&"k".repeat(4))
        .press("C")
        .shows("Comment on src/shop/types.py:8");
    cockpit.press("\x1b\x1bj");
    assert_eq!(cockpit.selected(), "round-prices");
}
