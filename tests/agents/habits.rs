//! Ctrl-Z, and a reboot before the first prompt.

use std::time::Duration;

use super::rig::Rig;
use crate::support::model::Turn;

/// To Codex, keys that follow each other sooner than this are one paste.
const PASTE_WINDOW: Duration = Duration::from_millis(250);

pub fn resumed_unprompted_and_suspended(rig: &Rig) {
    let lane = &rig.open(&["--name", "a"]);
    lane.wait("settled");
    rig.world.tmux(&["kill-server"]).exits(0);
    lane.wait("stopped");
    rig.world.sluice(&["resume", "--all"]).exits(0);
    lane.wait("settled");
    rig.tell(lane, "cue-resumed", [Turn::Say("Resumed")]);
    lane.wait("settled");

    lane.keys(&["C-z"]);
    let cue = rig.model.on("cue-continued", [Turn::Say("Continued")]);
    // Codex drops what is typed while it is suspended, and takes an Enter right after text for part of a paste.
    crate::support::eventually(|| {
        if !lane.screen().contains(cue) {
            lane.keys(&[cue]);
        }
        std::thread::sleep(PASTE_WINDOW);
        lane.keys(&["Enter"]);
        rig.model.requests(cue).pop().ok_or_else(|| lane.screen())
    });
}
