//! Real agents in a sandbox that reaches only their model.

use super::rig::{Rig, with};
use crate::support::{Terminal, until};
use crate::worktrees::sandboxing::has_bubblewrap;
use crate::worktrees::sandboxing::network::Server;

/// Gives the scripted model a name that is not loopback's, so that the agent has to use the sandbox's proxy.
fn name_the_model(rig: &Rig) {
    let world = &rig.world;
    world.sh(
        "echo '127.0.0.1 localhost model.test' >../hosts; mount --bind ../hosts /etc/hosts
        find ~ -name models.json -o -name config.toml | xargs sed -i s/127.0.0.1/model.test/",
    );
    let mut config =
        std::fs::read_to_string(world.repo.join(".git/sluice/config.toml")).unwrap_or_default();
    for (name, value) in world
        .env
        .iter()
        .filter(|(_, value)| value.contains(&rig.model.url))
    {
        config += &format!(
            "\nagents.{}.env.{name} = '{}'",
            rig.agent,
            value.replace("127.0.0.1", "model.test")
        );
    }
    world.configure(&config);
}

fn reaches_only_its_model_and_resumes(rig: &Rig) {
    let world = &rig.world;
    if !has_bubblewrap(world) {
        return;
    }
    // To them a sandboxed lane is a repository of its own, which they would ask about.
    world.sh("for file in ~/.claude.json ~/.codex/config.toml; do
        test ! -e $file || sed -i \"s|$ROOT/repo|&.lanes/boxed|\" $file; done");
    let other = Server::start();
    world.put("repo/try", &other.attempts());
    world.sh("git add try; git commit -qm Try");
    let settings = || world.sh("cd; find . -type f | grep -v /sluice/ | sort | xargs cksum");
    let before = settings();

    let cockpit = Terminal::cockpit(world);
    let cue = rig.model.on("cue-first", [rig.shell("sh try >tried.log")]);
    let lane = rig.open(&["--sandbox=model", "--name", "boxed", cue]);
    rig.heard(&lane, cue);
    if rig.agent == "gemini" {
        lane.wait("waiting");
        lane.keys(&["Enter"]);
    } else {
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("y allow once")
            .keys(&["y"]);
    }
    until("the command's result to reach the model", || {
        rig.model.requests(cue).len() > 1
    });
    lane.wait("settled");
    assert_eq!(lane.sh("cat tried.log"), "reached: .");
    assert_eq!(world.sh("sh try"), "reached: /direct/proxy/tunnel.");

    world.sh("sluice close boxed --yes; sluice restore boxed");
    lane.wait("settled");
    if rig.agent == "gemini" {
        // On a busy machine it drops an Enter that comes just after it has loaded a conversation.
        lane.await_screen("sh try >tried.log");
    } else {
        assert!(rig.tell(&lane, "cue-resumed", []).contains("cue-first"));
    }
    assert_eq!(settings(), before);
}

fn by_name(rig: &Rig) {
    name_the_model(rig);
    reaches_only_its_model_and_resumes(rig);
}

#[test]
fn pi_with_a_model_on_loopback() {
    with("pi", reaches_only_its_model_and_resumes);
}

#[test]
fn pi() {
    with("pi", by_name);
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn claude() {
    with("claude", by_name);
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn codex() {
    with("codex", by_name);
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn opencode() {
    with("opencode", by_name);
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn gemini() {
    with("gemini", reaches_only_its_model_and_resumes);
}
