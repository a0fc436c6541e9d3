//! The real agents, used from inside the cockpit's panel and its inbox.

use serde_json::json;

use super::rig::Rig;
use crate::support::model::{LAST_WORD, Turn};
use crate::support::{Terminal, until};

/// A paste, Shift-Enter, wide characters, Escape, Ctrl-C, the mouse and a resize.
pub fn used_in_the_panel(rig: &Rig) {
    let lane = &rig.open(&["--name", "a", rig.model.on("cue-first", [])]);
    rig.heard(lane, "cue-first");
    lane.wait("settled");
    let cockpit = Terminal::cockpit(&rig.world);
    cockpit
        .resize(140, 40)
        .see(LAST_WORD)
        .click_on(LAST_WORD)
        .see("Ctrl-] back");

    cockpit
        .text("discarded")
        .see("discarded")
        .keys(&["C-c"])
        .gone("discarded");
    cockpit
        .text("価格 first")
        .see("価格 first")
        .text("\x1b[13;2u")
        .text("second ")
        .see("second");
    cockpit
        .paste(rig.model.on("cue-pasted", [Turn::Hang]))
        .see("second cue-pasted");
    until("the message to be sent", || {
        cockpit.keys(&["Enter"]);
        !rig.model.requests("cue-pasted").is_empty()
    });
    let request = rig.heard(lane, "cue-pasted");
    assert!(
        request.contains(r"価格 first\nsecond cue-pasted"),
        "{}",
        cockpit.screen()
    );
    lane.wait("working");
    cockpit.keys(&["Escape"]);
    lane.wait("settled");

    cockpit.resize(200, 40).keys(&["C-u"]);
    let long = "wide ".repeat(22) + "end";
    until("the agent to use its new width", || {
        rig.world
            .tmux(&["list-panes", "-a", "-F", "#{pane_width}"])
            .stdout
            .starts_with("134")
    });
    cockpit.text("\x1b[13;2u").paste(&long).see(&long);
    cockpit.click_on("Lanes").see("? help");
}

/// The first call is answered in the inbox, and the second in the agent's own dialog.
pub fn structured_questions_reach_the_inbox(rig: &Rig) {
    let question = |words: &str, is_multiple: bool| {
        let options = ["Warn", "Remove", "Keep"]
            .map(|label| json!({"label": label, "description": "An option"}));
        json!({"question": words, "header": "Plan", "options": options, "multiSelect": is_multiple})
    };
    let ask = |questions| Turn::Call("AskUserQuestion", json!({ "questions": questions }));
    let both = ask(vec![
        question("What now?", false),
        question("And later?", true),
    ]);
    let lane = &rig.open(&["--name", "a", rig.model.on("cue-ask", [both])]);
    let cockpit = Terminal::cockpit(&rig.world);
    cockpit
        .see("“What now?”")
        .keys(&["a"])
        .see("Enter choose")
        .keys(&["2"])
        .gone("asks:");
    cockpit
        .see("“And later?”")
        .keys(&["a"])
        .see("Enter send")
        .line("1 3");
    lane.wait("settled");
    let request = rig.model.requests("cue-ask").pop().unwrap();
    for answer in [r#"What now?\"=\"Remove"#, r#"And later?\"=\"Warn, Keep"#] {
        assert!(request.contains(answer), "{}", lane.screen());
    }

    rig.tell(lane, "cue-again", [ask(vec![question("Sure?", false)])]);
    cockpit
        .see("“Sure?”")
        .keys(&["Enter"])
        .see("Ctrl-] back")
        .see("1. Warn");
    // A dialog that has only just opened drops keys.
    until("the dialog to be answered", || {
        cockpit.keys(&["Enter"]);
        lane.show()["state"] == "settled"
    });
    cockpit.keys(&["C-]"]).see("? help").gone("inbox");
}
