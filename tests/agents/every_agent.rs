//! What each agent that Sluice names as tested must do.

use std::net::TcpStream;
use std::process::{Child, Stdio};

use super::rig::Rig;
use crate::support::{Lane, Terminal, until};

const CHECK: &str = "[[checks]]\nname = 'made'\nargv = ['sh', '-c', 'test -e made']";

/// OpenClaw's daemon, which its users run themselves.
struct Gateway(Child);

impl Gateway {
    fn start(rig: &Rig) -> Self {
        let mut command = rig.world.command("openclaw");
        command
            .args(["gateway", "run"])
            .current_dir(&rig.world.root);
        let gateway = Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        until("the gateway", || {
            TcpStream::connect("127.0.0.1:18789").is_ok()
        });
        rig.world
            .sh("until openclaw health >/dev/null 2>&1; do sleep 1; done");
        gateway
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        crate::support::signal(&self.0.id().to_string(), libc::SIGTERM);
        self.0.wait().unwrap();
    }
}

fn allow(rig: &Rig, lane: &Lane, command: &str) {
    lane.wait("waiting");
    if ["gemini", "crush"].contains(&rig.agent) {
        return until("the command to run", || {
            lane.keys(&["Enter"]);
            lane.path.join("made").exists()
        });
    }
    let cockpit = Terminal::cockpit(&rig.world);
    cockpit.see("a inbox (").keys(&["a"]).see(command);
    cockpit
        .see("y allow once")
        .keys(&["y"])
        .gone("asks:")
        .quit();
}

pub fn is_checked_and_takes_a_second_message(rig: &Rig) {
    let world = &rig.world;
    world.put("home/.config/sluice/config.toml", CHECK);
    let _gateway = (rig.agent == "openclaw").then(|| Gateway::start(rig));
    let command = "touch made";
    let cue = rig.model.on("cue-first", [rig.shell(command)]);
    let lane = &rig.open(&["--name", "a", cue]);
    if rig.agent == "crush" {
        lane.wait("waiting");
        lane.await_screen("Would you like to initialize");
        lane.keys(&["n"]);
    }
    let request = rig.heard(lane, cue);
    assert!(rig.agent != "openclaw" || request.contains("repo.lanes/a"));
    allow(rig, lane, command);
    lane.wait("checked");
    assert_eq!(lane.evidence(), "passed", "{}", lane.screen());

    assert!(rig.tell(lane, "cue-second", []).contains("cue-first"));
    lane.wait("settled");
    assert_eq!(lane.show()["notices"], serde_json::json!([]));
    assert_eq!(lane.sh("git status --porcelain"), "?? made");
    if rig.agent == "crush" {
        return;
    }
    lane.sluice("close", &[]).exits(0);
    if rig.agent == "cline" {
        assert!(!world.sh("ps axww").contains("--cline-hub-daemon"));
    }
    lane.sluice("restore", &[]).exits(0);
    lane.wait("settled");
    assert!(rig.tell(lane, "cue-third", []).contains("cue-second"));
}

pub fn takes_a_model(rig: &Rig) {
    let lane = rig.open(&["--model", "m2", rig.model.on("cue-model", [])]);
    assert!(rig.heard(&lane, "cue-model").contains(r#""model":"m2""#));
}
