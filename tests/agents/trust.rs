//! The agents' own dialogs about trusting a folder.

use serde_json::json;

use super::rig::Rig;
use crate::support::until;

/// Pi asks only about a project that has something for it to load.
fn give_pi_something_to_trust(rig: &Rig) {
    rig.world.sh(
        "mkdir .pi; echo Rule-of-the-project >.pi/APPEND_SYSTEM.md; git add .pi; git commit -qm Rule",
    );
}

pub fn asks_nothing_in_a_trusted_repository(rig: &Rig) {
    let world = &rig.world;
    let settings = match rig.agent {
        "pi" => {
            give_pi_something_to_trust(rig);
            let trusted = json!({world.repo.display().to_string(): true});
            world.put("home/.pi/agent/trust.json", &trusted.to_string());
            "cat ~/.pi/agent/trust.json"
        }
        "gemini" => "cat ~/.gemini/trustedFolders.json",
        "codex" => "grep -c 'trust' ~/.codex/config.toml",
        _ => "grep -o 'hasTrustDialogAccepted\": *true' ~/.claude.json | wc -l",
    };
    let before = world.sh(settings);
    let lane = rig.open(&[rig.model.on("cue-first", [])]);
    let request = rig.heard(&lane, "cue-first");
    assert_eq!(request.contains("Rule-of-the-project"), rig.agent == "pi");
    lane.wait("settled");
    rig.tell(&lane, "cue-second", []);
    assert_eq!(world.sh(settings), before);
    if rig.agent == "pi" {
        world.configure("agents.pi.argv = ['pi', '-na']");
        let lane = rig.open(&[rig.model.on("cue-refused", [])]);
        assert!(
            !rig.heard(&lane, "cue-refused")
                .contains("Rule-of-the-project")
        );
    }
}

pub fn waits_at_its_trust_dialog(rig: &Rig) {
    give_pi_something_to_trust(rig);
    let saved = "cat ~/.gemini/trustedFolders.json ~/.pi/agent/trust.json 2>/dev/null || true";
    rig.world.sh("rm -f ~/.gemini/trustedFolders.json");
    let lane = rig.open(&[rig.model.on("cue-first", [])]);
    lane.wait("waiting");
    lane.await_screen("Trust parent folder");
    lane.sluice("send", &[rig.model.on("cue-held", [])])
        .exits(0)
        .says("queued");
    assert_eq!(rig.world.sh(saved), "");

    until("the folder to be trusted", || {
        let is_trusted = !rig.world.sh(saved).is_empty();
        if !is_trusted {
            lane.keys(&["Enter"]);
        }
        is_trusted
    });
    assert!(rig.heard(&lane, "cue-held").contains("cue-first"));
}
