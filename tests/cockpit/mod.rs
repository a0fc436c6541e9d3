//! The cockpit, by keystrokes in a real tmux.

mod flow;
mod terminal;

use crate::support::{Terminal, World, kill, until};

#[test]
fn open_fail_attach_fix_pass_and_land() {
    let world = World::new();
    world.configure(
        "[[checks]]\nname = 'prints'\nargv = ['cat', 'value']\nexpect.stdout = \"2\\n\"
        [agents.sloppy]\nargv = ['sh', '-c', 'echo 3 >value; echo All done']",
    );
    let terminal = Terminal::cockpit(&world);
    terminal.see("No lanes are open").keys(&["n"]).see("sloppy");
    terminal
        .text("Make the value two")
        .keys(&["C-j"])
        .text("and nothing else")
        .keys(&["Tab"])
        .text("slop")
        .see("[sloppy]");
    terminal
        .keys(&["Enter"])
        .row(&["Make the value two", "sloppy", "1 of 1 failed"])
        .see("All done");
    terminal.keys(&["e"]).see(r#"expected "2", got "3""#);
    assert!(
        world
            .sh("sluice brief value-two")
            .contains("Make the value two\nand nothing else\n")
    );

    terminal
        .keys(&["Enter"])
        .see("Ctrl-] back")
        .keys(&["Enter"])
        .line("echo 2 >value; echo fixed-$SLUICE_LANE")
        .see("fixed-value");
    terminal.keys(&["C-]"]).row(&["value-two", "stale"]);
    terminal.keys(&["d"]).row(&["1 -", "1"]).row(&["1 +", "2"]);
    terminal
        .keys(&["c"])
        .row(&["value-two", "1 of 1 passed", "ready to land"]);
    terminal
        .keys(&["L"])
        .see("Land value-two")
        .keys(&["y"])
        .row(&["value-two", "landed"]);
    assert_eq!(
        world.sh("git show main:value; git log -1 --format=%s; git status --porcelain"),
        "2\nMake the value two"
    );
    terminal
        .see(&world.sh("git rev-parse --short=7 main"))
        .quit();
}

#[test]
fn quitting_stops_nothing_and_reopening_shows_all_as_it_was() {
    let world = World::checking("until test -e $ROOT/go; do sleep 0.05; done");
    let lane = world.open(&[
        "--agent",
        "script",
        "--name",
        "busy",
        "echo 2 >value; echo $$ >$ROOT/agent; echo still here; exec cat",
    ]);
    let (agent, supervisor) = (world.await_file("agent"), lane.supervisor());
    let first = Terminal::cockpit(&world);
    first
        .see("still here")
        .keys(&["c"])
        .row(&["busy", "checking"])
        .quit();
    world.put("go", "");
    until("the check to finish with no cockpit", || {
        lane.evidence() == "passed"
    });

    let second = Terminal::cockpit(&world);
    second
        .row(&["busy", "1 of 1 passed", "+1 −1"])
        .see("still here");
    assert!(crate::support::is_running(&agent) && lane.supervisor() == supervisor);
    lane.keys(&["typed later", "Enter"]);
    second.see("typed later");
}

#[test]
fn it_follows_edits_other_commands_and_deaths_unasked() {
    let world = World::checking("true");
    world.sh(
        "mkdir node_modules; echo 1 >node_modules/patched; git add -f node_modules; git commit -qm Patch",
    );
    let terminal = Terminal::cockpit(&world);
    let lane = world.shell("a");
    terminal.row(&["a", "settled", "no changes"]);
    lane.sh("echo 3 >value");
    terminal.row(&["a", "not run"]);
    for edit in [
        "echo 2 >value",
        "mkdir -p new/deep; sluice ls; echo x >new/deep/file",
        "echo y >new/deep/file",
        "echo 2 >node_modules/patched",
    ] {
        lane.sluice("check", &[]).exits(0);
        terminal.row(&["a", "passed"]);
        lane.sh(edit);
        terminal.row(&["a", "stale"]);
    }
    kill(&lane.supervisor());
    terminal
        .row(&["a", "stopped"])
        .keys(&["r"])
        .row(&["a", "settled"]);
    lane.keys(&["echo back-in-$SLUICE_LANE", "Enter"]);
    terminal.see("back-in-a");
}

/// A client that stayed would hold a dying server, and a control client can crash one.
#[test]
fn panes_are_previewed_at_the_size_of_the_panel_with_no_client_that_stays() {
    let world = World::new();
    let lane = world.shell("a");
    let terminal = Terminal::cockpit(&world);
    let window = "#{window_width}x#{window_height} #{window-size}";
    until("the window to fit", || {
        world.tmux(&["list-windows", "-a", "-F", window]).stdout == "98x25 latest\n"
    });
    for (key, number) in [("t", 1), ("w", 2)] {
        terminal.keys(&[key]);
        lane.keys(&[&format!("echo seen-$(({number}))"), "Enter"]);
        terminal.see(&format!("seen-{number}"));
        assert_eq!(world.tmux(&["list-clients"]).exits(0).stdout, "");
    }
}

#[test]
fn a_lane_is_closed_and_restored_by_keys_and_the_palette() {
    let world = World::new();
    let lane = world.shell("messy");
    lane.sh("echo draft >notes");
    let terminal = Terminal::cockpit(&world);
    terminal
        .keys(&["?"])
        .see("Land the lane")
        .keys(&["q"])
        .gone("Land the lane");
    terminal
        .keys(&["x"])
        .see("Close messy")
        .keys(&["n"])
        .gone("Close messy");
    terminal
        .keys(&[":"])
        .line("close")
        .see("Close messy")
        .keys(&["y"])
        .see("No lanes are open")
        .see("Closed messy");
    terminal
        .keys(&["."])
        .row(&["messy", "closed", "+1 −0"])
        .keys(&["r"])
        .row(&["messy", "settled"]);
    assert_eq!(lane.sh("cat notes"), "draft");
}

#[test]
fn a_paste_is_never_a_command_and_a_prompt_outlasts_a_refusal() {
    let world = World::new();
    world.put(
        "repo/.sluice/config.toml",
        "hooks.setup = ['echo', 'from the project']",
    );
    let terminal = Terminal::cockpit(&world);
    terminal
        .paste("q\n")
        .keys(&["n"])
        .see("shell")
        .paste("Pasted 日本語\nsecond line\n")
        .see("second line");
    terminal
        .keys(&["Tab"])
        .text("shell")
        .keys(&["Tab", "Tab", "Tab"])
        .line("nope")
        .see("Trust these commands")
        .see("from the project");
    terminal
        .keys(&["Enter", "y"])
        .see("`nope` names no branch or commit")
        .see("second line");
    terminal
        .keys(&["C-u", "Enter"])
        .row(&["pasted-日本語", "settled"])
        .see("from the project");
}

#[test]
fn a_project_with_no_checks_is_offered_its_test_command() {
    let world = World::new();
    world.sh(
        r#"echo '{"scripts": {"test": "true"}}' >package.json; git add .; git commit -qm Node"#,
    );
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let terminal = Terminal::cockpit(&world);
    terminal
        .see("no checks")
        .keys(&["c"])
        .see("tests: npm test (new)")
        .keys(&["y"])
        .gone("no checks");
    assert_eq!(lane.ledger()["checks"][0]["name"], "tests");
    assert_eq!(world.shell("b").ledger()["checks"][0]["name"], "tests");
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was() {
    let world = World::new();
    let terminal = Terminal::run(
        &world,
        "stty -g >$ROOT/before; sh -c 'echo $$ >$ROOT/pid; exec sluice'; stty -g >$ROOT/after",
    );
    terminal.see("? help");
    world.sh("kill $(cat $ROOT/pid)");
    assert_eq!(world.await_file("after"), world.await_file("before"));
    assert_eq!(
        terminal.format("#{alternate_on} #{mouse_any_flag} #{cursor_flag}"),
        "0 0 1"
    );
}

/// Closes a lane whose `before_close` hook waits for the file `go`, and quits meanwhile.
fn quit_during_a_hook(world: &World) -> Terminal<'_> {
    let script = "trap 'echo tidied >$ROOT/tidied; exit 1' TERM
        echo $$ >$ROOT/hook
        until test -e $ROOT/go; do sleep 0.05; done";
    let script = world.put("slow.sh", script);
    world.configure(&format!("hooks.before_close = ['sh', '{script}']"));
    world.shell("a").sh("echo 2 >value");
    let terminal = Terminal::cockpit(world);
    terminal
        .row(&["a", "settled"])
        .keys(&["x"])
        .see("Close a")
        .keys(&["y"]);
    world.await_file("hook");
    terminal
        .keys(&["C-c"])
        .see("Press Ctrl-C to stop it")
        .row(&["before_close", "slow.sh"]);
    terminal
}

#[test]
fn quitting_names_the_hook_that_it_waits_for_and_lets_it_finish() {
    let world = World::new();
    let terminal = quit_during_a_hook(&world);
    world.put("go", "");
    terminal.see("Closed a").see("cockpit ended with 0");
    assert_eq!(world.json(&["ls"]), serde_json::json!([]));
}

#[test]
fn a_second_ctrl_c_stops_the_hook_and_keeps_the_lane() {
    let world = World::new();
    let terminal = quit_during_a_hook(&world);
    terminal.keys(&["C-c"]).see("a was not closed");
    assert_eq!(world.await_file("tidied"), "tidied\n");
    assert!(!crate::support::is_running(world.await_file("hook").trim()));
    let lane = world.lane("a");
    assert_eq!(lane.show()["state"], "settled");
    assert_eq!(lane.sh("cat value"), "2");
}
