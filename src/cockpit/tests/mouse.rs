use ratatui::layout::Position;

use super::*;
use crate::cockpit::state::{Focus, Tab};
use crate::cockpit::terminal::Leaving;

#[test]
fn lanes_tabs_rows_and_the_key_bar_can_be_clicked() {
    let mut cockpit = lanes::cockpit(25).sized(120, 40);
    cockpit.click("Accept enabled").click("Changes").feed();
    let selection = &cockpit.state.selection;
    assert_eq!(
        (selection.tab, selection.focus),
        (Tab::Changes, Focus::Panel)
    );
    cockpit
        .click("return True")
        .click("return True")
        .shows("Comment on src/shop/types.py:5");
    cockpit
        .click("Esc cancel")
        .click("6 landed")
        .shows("Fix the progress bar");
    cockpit
        .click("? help")
        .shows("A day's work")
        .click("Open a new lane")
        .shows("New lane");
    cockpit
        .click("×")
        .click("$4.10 today")
        .shows("The autopilot is on");
}

#[test]
fn a_dialog_takes_clicks_and_covers_what_is_beneath_it() {
    let mut cockpit = lanes::cockpit(6).sized(120, 40);
    cockpit.press("n").answer("ListChoices", flow::choices());
    cockpit
        .click("codex  ")
        .shows("[codex]")
        .click("Model")
        .press("small")
        .shows("Model   small");
    cockpit.click("Agent]");
    assert_eq!(cockpit.state.selection.focus, Focus::List);
    cockpit.click("Enter start");
    assert_eq!(cockpit.sent("OpenLanes").len(), 1);
}

#[test]
fn a_double_click_does_not_press_the_button_that_takes_the_first_ones_place() {
    let mut cockpit = lanes::cockpit(6);
    cockpit.press("jjjjL").propose(&[5]);
    cockpit.click("a accept").click("y land");
    assert!(cockpit.sent("Land").is_empty());
    cockpit.pause().click("y land");
    assert_eq!(cockpit.sent("Land").len(), 1);
}

#[test]
fn a_click_on_a_terminals_footer_only_leaves_the_terminal() {
    for column in 0..80 {
        let mut cockpit = lanes::cockpit(6);
        cockpit.press("jj\n").effects.clear();
        let footer = Position::new(column, cockpit.state.size.rows - 1);
        cockpit.take(Message::LeftTerminal(Leaving::Click(footer)));
        assert_eq!(cockpit.state.selection.focus, Focus::List);
        assert!(cockpit.sent("SendFailure").is_empty() && cockpit.state.dialogs.is_empty());
    }
}

#[test]
fn a_click_on_a_card_passes_the_same_guards_as_a_key() {
    let mut cockpit = lanes::cockpit(6);
    let decisions = |cockpit: &Cockpit| {
        (cockpit.effects.iter())
            .filter(|effect| matches!(effect, Effect::Decide(_)))
            .count()
    };
    cockpit
        .press("ja")
        .lacks("y allow")
        .pause()
        .click("y allow")
        .click("y allow")
        .pause();
    assert_eq!(decisions(&cockpit), 0);
    cockpit.click("y allow").pause();
    assert_eq!(decisions(&cockpit), 1);
}

#[test]
fn the_wheel_scrolls_what_it_is_over() {
    let mut cockpit = lanes::cockpit(6).sized(120, 40);
    cockpit.feed().mouse(MouseEventKind::ScrollUp, "I found 14");
    assert_eq!(
        (cockpit.state.panels.agent.scroll, cockpit.selected()),
        (3, "deprecate-make-str")
    );
    cockpit.mouse(MouseEventKind::ScrollDown, "Round prices");
    assert_eq!(cockpit.selected(), "document-measure-table");
}
