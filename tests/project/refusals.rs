//! Bad input gets a cause, a hint and exit 2, and leaves nothing half made.

use std::process::Stdio;

use crate::support::{World, kill};

#[test]
fn outside_a_repository_or_before_its_first_commit() {
    let world = World::empty();
    for args in [&["ls"][..], &["new", "x"], &["init"], &[]] {
        world.sluice(args).refuses("is not in a git repository");
    }
    assert!(world.sluice(&["ls", "--json"]).exits(2).json()["hint"].is_string());
    world.sluice(&["-C", "nowhere", "ls"]).refuses("nowhere");
    world
        .sluice(&["doctor"])
        .exits(0)
        .says("is not in a git repository");
    assert_eq!(world.sh("ls -A; git init -q"), "");
    let before = world.footprint();
    world
        .sluice(&["new", "--agent", "shell"])
        .refuses("has no commits");
    assert_eq!(world.footprint(), before);
}

#[test]
fn a_lane_that_cannot_be_opened_leaves_nothing() {
    let world = World::new();
    world.configure("agents.absent.argv = ['no-such-agent']");
    world.sh("git branch sluice/taken");
    let plan = world.put("plan.toml", "[[checks]]\nname = 'a'\nagrv = ['true']\n");
    let long = world.put("long.txt", &"x".repeat((1 << 20) + 1));
    let before = world.footprint();
    for (args, cause) in [
        (
            &["--agent", "absent"][..],
            "found no program `no-such-agent`",
        ),
        (&["--agent", "shell,shel"], "did you mean `shell`?"),
        (
            &["--agent", "shell", "--plan", &plan],
            "plan.toml:3: unknown key `agrv`; did you mean `argv`?",
        ),
        (
            &["--agent", "shell", "--plan", "missing.json"],
            "cannot read",
        ),
        (
            &["--agent", "shell", "--plan", "/dev/zero"],
            "over the limit of 4 MiB",
        ),
        (
            &["--agent", "shell", "--prompt-file", &long],
            "over the limit of 1 MiB",
        ),
        (
            &["--agent", "shell", "--base", "nope"],
            "names no branch or commit",
        ),
        (
            &["--agent", "shell", "--base=--all"],
            "names no branch or commit",
        ),
        (&["--agent", "shell", "--name", "../up"], "cannot be a name"),
        (
            &["--agent", "shell", "--name", "taken"],
            "sluice/taken is in the way",
        ),
        (&["--agnet"], "there is no option"),
    ] {
        world.sluice(&[&["new"], args].concat()).refuses(cause);
        assert_eq!(world.footprint(), before, "{args:?}");
    }
}

#[test]
fn a_failure_half_way_through_opening_is_taken_back() {
    let world = World::new();
    world.sh("echo 'value filter=broken' >.gitattributes; git add .; git commit -qm Filter; mkdir $ROOT/bin
        printf '#!/bin/sh\\necho cannot start >&2; exit 1\\n' >$ROOT/bin/tmux; chmod +x $ROOT/bin/tmux");
    // Codex's sandbox leaves such a folder in /tmp. It does not make that a checkout.
    world.sh("mkdir $ROOT/.git");
    let before = world.footprint();
    let with = |script: &str| {
        world.run(
            world
                .command("sh")
                .args(["-c", &format!("{script} sluice new --agent shell --name a")]),
        )
    };
    with("PATH=$ROOT/bin:$PATH").refuses("tmux: cannot start");
    with("GIT_CONFIG_PARAMETERS=\"'filter.broken.smudge=false' 'filter.broken.required=true'\"")
        .refuses("filter");
    assert_eq!(world.footprint(), before);
    world.shell("a");
}

#[test]
fn a_lane_whose_opening_was_killed_is_shown_and_can_be_closed() {
    let world = World::new();
    world.sh("printf '#!/bin/sh\\necho >$ROOT/opening; sleep 600\\n' >.git/hooks/post-checkout; chmod +x .git/hooks/post-checkout");
    let mut opening = world
        .program(&["new", "--agent", "shell", "--name", "a"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    world.await_file("opening");
    assert_eq!(world.lane("a").show()["state"], "starting");
    kill(&opening.id().to_string());
    opening.wait().unwrap();
    world.sluice(&["ls"]).exits(0).says("opening was cut short");
    world.sluice(&["close", "a", "--yes"]).exits(0);
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "1");
}

#[test]
fn without_tmux() {
    let world = World::new();
    world.sh("mkdir $ROOT/bin; ln -s $(command -v git) $ROOT/bin");
    let before = world.footprint();
    let bare = |args: &[&str]| world.run(world.program(args).env("PATH", world.root.join("bin")));
    bare(&["new", "--agent", "shell"]).refuses("tmux is not installed");
    bare(&["demo"]).refuses("tmux is not installed");
    bare(&["doctor"]).exits(1).says("tmux is not installed");
    assert_eq!(world.footprint(), before);
}

#[test]
fn an_unknown_lane_or_check() {
    let world = World::checking("true");
    world.shell("rounding");
    for command in [
        "show", "brief", "diff", "attach", "resume", "check", "evidence", "replan", "land",
        "close", "restore",
    ] {
        world
            .sluice(&[command, "ronding", "--yes"])
            .refuses("no lane `ronding`")
            .says("did you mean `rounding`?");
    }
    world.sluice(&["show"]).refuses("name a lane");
    world
        .sluice(&["check", "rounding", "tset"])
        .refuses("no check `tset`");
    world
        .sluice(&["wait", "rounding", "--until", "setled"])
        .exits(2)
        .says("did you mean `settled`?");
    world
        .sluice(&["land", "rounding", "--yes"])
        .refuses("nothing to land");
    world.sluice(&[]).refuses("needs a terminal");
}

#[test]
fn a_broken_config_stops_what_needs_it_and_nothing_else() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    world.configure("[[check]]\nname = 'test'\n");
    world
        .sluice(&["new", "--agent", "shell"])
        .refuses("config.toml:1: unknown key `check`; did you mean `checks`?");
    lane.sluice("land", &[]).refuses("config.toml:1");
    world.sluice(&["doctor"]).exits(1).says("config.toml:1");
    lane.sluice("check", &[]).exits(0);
    lane.sluice("close", &[]).exits(0);
}

#[test]
fn a_newcomers_slips_say_what_to_do() {
    let world = World::checking("false");
    world
        .sluice(&["new", "fix", "the", "bug"])
        .exits(2)
        .says("needs quotes");
    let lane = world.open(&["--agent", "script", "--name", "a", "echo mine >value"]);
    lane.wait("checked");
    world.configure("roles.coding.agent = 'script'\nchecks = [{ name = 'test', argv = ['true'] }]");
    lane.sluice("check", &[])
        .exits(1)
        .says("`sluice replan --all`");

    world.sh("echo theirs >value; git commit -qam Theirs");
    lane.sluice("sync", &["--agent"])
        .exits(1)
        .says("Its agent is not running");

    let before = world.footprint();
    world
        .sluice(&["ritual", "run", "release-check"])
        .refuses("cannot be made read-only");
    assert_eq!(world.footprint(), before);
}
