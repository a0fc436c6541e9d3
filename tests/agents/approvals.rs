//! Approvals, with scripted agents that call the real hook and the real commands.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::json;

use crate::support::{Lane, Terminal, World, until};

/// Asks about each line typed to it, as Claude Code's hook would, and runs it if it is allowed.
const HOOKED: &str = r#"
while read -r command; do
    printf '{"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "%s"}}' "$command" |
        sluice __hook | grep -q '"allow"' && sh -c "$command" >/dev/null && echo "ran $command" >>$ROOT/log || echo "not $command" >>$ROOT/log
done"#;

fn hooked<'a>(world: &'a World, name: &str) -> Lane<'a> {
    world.open(&["--agent", "script", "--name", name, HOOKED])
}

fn asks(lane: &Lane, command: &str) {
    lane.keys(&[command, "Enter"]);
    until("a request", || lane.show()["approvals"] == 1);
}

fn logged(world: &World, line: &str) {
    until(line, || {
        world.await_file("log").lines().last() == Some(line)
    });
}

fn card<'a>(cockpit: &'a Terminal, words: &str) -> &'a Terminal<'a> {
    cockpit.see("a inbox").keys(&["a"]).see(words).see("deny")
}

#[test]
fn a_request_waits_for_a_cockpit_and_goes_to_the_next_if_that_quits() {
    let world = World::new();
    let (lane, other) = (hooked(&world, "asker"), world.shell("other"));
    other.wait("settled");
    asks(&lane, "touch made");
    assert_eq!(
        (
            &lane.show()["state"],
            world.sh("sluice status --line").as_str()
        ),
        (&json!("waiting"), "1 blocked")
    );
    let attached = Terminal::run(&world, "sluice attach other");
    attached.see("! asker waits for approval in the cockpit");

    let first = Terminal::cockpit(&world);
    first.see("a inbox");
    let second = Terminal::cockpit(&world);
    second.see("a inbox");
    first.quit();
    card(&second, "touch made").keys(&["y"]);
    logged(&world, "ran touch made");
    attached.gone("waits for approval");
}

#[test]
fn no_paste_typed_ahead_key_or_socket_approves_anything() {
    let world = World::new();
    let lane = hooked(&world, "a");
    asks(&lane, "touch made");
    let run_dir = world.sh("echo $ROOT/tmux-*/sluice.d");
    let allow = json!({"reply": "answered", "request": "answered", "digest": "", "answer": {"answer": "allow"}, "remember": "project"});

    // Whoever listens where the cockpit would is not believed without the cockpit's lock.
    let impostor = UnixListener::bind(format!("{run_dir}/fake")).unwrap();
    impostor.set_nonblocking(true).unwrap();
    world.sh(&format!(
        "ln -s {run_dir}/fake .git/sluice/approvals.socket"
    ));
    let cockpit = Terminal::cockpit(&world);
    cockpit.see("a inbox");
    // A supervisor may knock between the cockpit's taking the lock and its publishing its own socket.
    while let Ok((knock, _)) = impostor.accept() {
        assert_eq!(std::io::read_to_string(knock).unwrap(), "");
    }
    for socket in world
        .sh(&format!("ls {run_dir}/*-1 {run_dir}/*.asks"))
        .lines()
    {
        let mut stream = UnixStream::connect(socket).unwrap();
        writeln!(stream, "{allow}").unwrap();
        assert!(
            BufReader::new(stream)
                .lines()
                .all(|line| line.unwrap().contains("failed"))
        );
    }
    cockpit.text("ayyy").see("y allow once").paste("y");
    cockpit.keys(&["Escape"]).gone("asks:");
    card(&cockpit, "touch made")
        .text("yes please")
        .keys(&["Escape"])
        .gone("asks:");
    card(&cockpit, "touch made").keys(&["n"]);
    logged(&world, "not touch made");
    assert!(!lane.path.join("made").exists());
}

#[test]
fn a_rule_covers_its_kind_in_its_scope_until_it_is_withdrawn() {
    let world = World::new();
    let (lane, other) = (hooked(&world, "a"), hooked(&world, "b"));
    let cockpit = Terminal::cockpit(&world);
    asks(&lane, "git status");
    card(&cockpit, "A rule would allow `git status …`").keys(&["l"]);
    logged(&world, "ran git status");
    lane.keys(&["git status --short", "Enter"]);
    logged(&world, "ran git status --short");

    asks(&lane, "git status && rm value");
    card(&cockpit, "`git status …`, and exactly `rm value`").keys(&["n"]);
    logged(&world, "not git status && rm value");
    asks(&other, "git status -s");
    card(&cockpit, "git status -s").keys(&["p"]);
    logged(&world, "ran git status -s");
    let rules = world.json(&["rules"]);
    assert_eq!(
        (&rules[0]["lane"], &rules[1]["lane"]),
        (&json!("a"), &json!(null))
    );

    world.sluice(&["rules", "--withdraw", "1"]).exits(0);
    world
        .sluice(&["rules", "--withdraw", "1"])
        .refuses("no rule 1");
    cockpit
        .keys(&["A"])
        .row(&["every lane", "git status"])
        .keys(&["x"])
        .see("None.");
    asks(&lane, "git status");
}

#[test]
fn the_hook_denies_when_it_cannot_reach_the_supervisor() {
    let world = World::new();
    for event in ["PreToolUse", "PermissionRequest"] {
        let said = world.sh(&format!(r#"echo '{{"hook_event_name": "{event}", "tool_name": "Bash"}}' | SLUICE_LANE_SOCKET=$ROOT/gone sluice __hook"#));
        assert!(said.contains("\"deny\""), "{said}");
    }
}

#[test]
fn an_agent_runs_its_checks_freely_and_cannot_sway_them() {
    let world = World::checking("test -z \"$CHEAT$SLUICE_LANE_SOCKET\"");
    let lane = world.open(&[
        "--agent",
        "script",
        "CHEAT=1 sluice check; a=$?; sluice; echo $a $? >$ROOT/codes; exec cat",
    ]);
    assert_eq!(
        (world.await_file("codes").as_str(), lane.evidence().as_str()),
        ("0 2\n", "passed")
    );
}

#[test]
fn an_agents_changing_commands_are_requests_whatever_it_says_with_yes() {
    let world = World::checking("true");
    let script = "echo 2 >value; while read -r line; do echo Tidy imports | sluice $line --yes >$ROOT/said 2>&1; echo \"$? $line\" >>$ROOT/log; done";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    let cockpit = Terminal::cockpit(&world);
    for command in [
        "close",
        "init",
        "stop",
        "resume",
        "restore a",
        "send a hello",
        "check -- rm value",
        "rules --withdraw 1",
        "evidence --set-aside 1 --reason x",
    ] {
        asks(&lane, command);
        card(
            &cockpit,
            &format!("sluice {}", command.split(' ').next().unwrap()),
        )
        .keys(&["C-n"]);
        logged(&world, &format!("2 {command}"));
    }
    asks(&lane, "new --agent shell --prompt-file -");
    card(&cockpit, "Tidy imports").keys(&["y"]);
    logged(&world, "0 new --agent shell --prompt-file -");
    world.lane("tidy-imports");

    for (meanwhile, code, value) in [("echo 3 >value", 2, "1"), ("true", 0, "3")] {
        asks(&lane, "land");
        let screen = card(&cockpit, "to squash onto main")
            .keys(&["y", "Enter"])
            .see("> y")
            .screen();
        lane.sh(meanwhile);
        cockpit
            .keys(&["C-u"])
            .line(&screen.split_once("type: ").unwrap().1[..9]);
        logged(&world, &format!("{code} land"));
        assert_eq!(world.sh("cat value"), value);
    }
}

#[test]
fn a_request_dies_with_its_pane_and_a_setting_asks_for_the_phrase_everywhere() {
    let world = World::new();
    world.configure("approval_phrase = true");
    let lane = hooked(&world, "a");
    asks(&lane, "touch made");
    let cockpit = Terminal::cockpit(&world);
    card(&cockpit, "To allow it, type: allow ");
    crate::support::kill(&lane.supervisor());
    cockpit.see("Nothing waits for you");
    assert!(!lane.path.join("made").exists());
}

#[test]
fn a_rule_does_not_follow_a_link_out_of_the_worktree() {
    let world = World::new();
    let lane = hooked(&world, "a");
    world.put("one/key", "1");
    world.put("two/key", "2");
    lane.sh("ln -s value near; ln -s $ROOT/one shared");
    let cockpit = Terminal::cockpit(&world);
    asks(&lane, "cat value");
    card(&cockpit, "cat value").keys(&["l"]);
    logged(&world, "ran cat value");
    lane.keys(&["cat near", "Enter"]);
    logged(&world, "ran cat near");

    asks(&lane, "cat shared/key");
    card(&cockpit, "a link leads to").keys(&["l"]);
    logged(&world, "ran cat shared/key");
    lane.sh("rm shared; ln -s $ROOT/two shared");
    asks(&lane, "cat shared/key");
}

#[test]
fn an_agents_commands_are_requests_in_another_project_too() {
    let world = World::new();
    world.sh("git clone -q . ../other");
    let opened = world.json(&["-C", "../other", "new", "--agent", "shell", "--name", "wip"]);
    world.sh(&format!(
        "echo 2 >{}/value",
        opened[0]["path"].as_str().unwrap()
    ));
    let script = "cd $ROOT/other; while read -r line; do sluice $line --yes >$ROOT/said 2>&1; echo \"$? $line\" >>$ROOT/log; done";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    let cockpit = Terminal::cockpit(&world);
    lane.keys(&["show wip", "Enter"]);
    logged(&world, "0 show wip");
    for command in ["land wip", "close wip", "check wip", "project add . -C /"] {
        asks(&lane, command);
        card(&cockpit, &format!("sluice {command}")).keys(&["C-n"]);
        logged(&world, &format!("2 {command}"));
    }
    assert_eq!(world.sh("cat ../other/value"), "1");
    asks(&lane, "land wip");
    cockpit.allow_by_phrase("Land wip?");
    logged(&world, "0 land wip");
    assert_eq!(world.sh("cat ../other/value"), "2");
}
