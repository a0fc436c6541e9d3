//! What people and their machines do to running lanes.

use std::fs;

use crate::support::{Terminal, World, until};

/// A stand-in for Claude Code, in which `tell EVENT` runs a hook.
fn with_claude(world: &World, script: &str) {
    let tell = r#"tell() { printf '{"hook_event_name":"%s","session_id":"s1","source":"startup","cwd":"%s"}' $1 "$PWD" | "$SLUICE_PROGRAM" __hook; }"#;
    let file = world.put("claude.sh", &format!("{tell}\n{script}"));
    world.configure(&format!(
        "agents.claude.argv = ['sh', '{file}']\nchecks = [{{ name = 'test', argv = ['true'] }}]"
    ));
}

fn reboot(world: &World) {
    world.tmux(&["kill-server"]).exits(0);
    world.await_no_processes();
}

#[test]
fn a_program_that_suspends_itself_is_continued_and_a_shell_keeps_its_job_control() {
    let world = World::new();
    let agent =
        "stty raw; echo up; head -c1 >/dev/null; stty -raw; kill -STOP 0; echo >$ROOT/continued";
    let lane = world.open(&["--agent", "script", agent]);
    lane.await_screen("up");
    lane.keys(&["C-z"]);
    world.await_file("continued");

    let shell = world.shell("shell");
    shell.keys(&["sh -c 'echo >$ROOT/started; exec sleep 600'", "Enter"]);
    world.await_file("started");
    shell.keys(&["C-z"]);
    shell.await_screen("Stopped");
    shell.keys(&["jobs >$ROOT/jobs", "Enter"]);
    assert!(world.await_file("jobs").contains("Stopped"));
}

#[test]
fn hooks_and_checks_go_on_after_an_upgrade_removes_the_program() {
    let world = World::new();
    with_claude(
        &world,
        "tell SessionStart; until test -e $ROOT/go; do sleep 0.05; done
        tell UserPromptSubmit; echo 2 >value; tell Stop; echo $? >$ROOT/told; exec sleep 600",
    );
    // As with mise, the version's own folder is all that the agent's PATH knows.
    let install = |version: &str| {
        let program = env!("CARGO_BIN_EXE_sluice");
        world.sh(&format!(
            "mkdir ../{version}; ln '{program}' ../{version}/ || cp '{program}' ../{version}/"
        ))
    };
    install("old");
    world.sh("../old/sluice new --agent claude --name a; rm -r ../old");
    install("new");
    world.sh("../new/sluice ls; touch $ROOT/go");
    assert_eq!(world.await_file("told"), "0\n");
    until("the automatic check", || {
        world
            .sh("../new/sluice show a --json")
            .contains("\"passed\"")
    });

    let copies = || {
        fs::read_dir(world.root.join("home/.local/state/sluice/programs"))
            .unwrap()
            .count()
    };
    assert_eq!(copies(), 2);
    world.sh("../new/sluice close a --yes");
    world.await_no_processes();
    world.sh("sluice ls");
    assert_eq!(copies(), 1);
}

#[test]
fn lanes_can_be_reached_after_the_whole_folder_of_sockets_is_swept() {
    let world = World::new();
    world.configure(crate::landing::pulls::LISTENER);
    let lane = world.open(&["--agent", "listener", "--name", "a"]);
    lane.wait("settled");
    let sweep = || world.sh("rm -r $ROOT/tmux-*");
    sweep();
    world.shell("b");
    assert_eq!(
        world.tmux(&["list-windows", "-a", "-F", "#W"]).stdout,
        "a\nb\n"
    );
    sweep();
    lane.sluice("send", &["hello"]).exits(0);
    assert!(world.await_file("heard").contains("hello"));
    Terminal::run(&world, "sluice attach a")
        .see("Ctrl-] back")
        .see("hello");
}

#[test]
fn lanes_can_be_reached_when_a_socket_that_nobody_listens_on_has_taken_the_servers_place() {
    let world = World::new();
    world.shell("a");
    let socket = world.tmux(&["display", "-p", "#{socket_path}"]).stdout;
    let replace_socket = || {
        std::fs::remove_file(socket.trim()).unwrap();
        std::os::unix::net::UnixListener::bind(socket.trim()).unwrap();
    };
    replace_socket();
    world.shell("b");
    let windows = world.tmux(&["list-windows", "-a", "-F", "#W"]);
    assert_eq!(windows.stdout, "a\nb\n");
    replace_socket();
    Terminal::run(&world, "sluice attach a").see("Ctrl-] back");
}

#[test]
fn an_agent_that_saved_no_conversation_starts_anew_and_one_that_worked_does_not() {
    let world = World::new();
    with_claude(
        &world,
        r#"case "$*" in *--resume*) echo no such conversation; exit 1;; esac
        echo "$*" >$ROOT/$SLUICE_LANE.start
        case $SLUICE_LANE in
            unprompted) tell SessionStart;;
            worked) tell SessionStart; tell UserPromptSubmit; tell Stop; echo >$ROOT/done;;
        esac; exec sleep 600"#,
    );
    let unprompted = world.open(&["--agent", "claude", "--name", "unprompted"]);
    // It never got past a dialog at its start.
    world.open(&["--agent", "claude", "--name", "blocked", "Do the work"]);
    let worked = world.open(&["--agent", "claude", "--name", "worked", "Do the work"]);
    unprompted.wait("settled");
    world.await_file("blocked.start");
    world.await_file("done");
    reboot(&world);
    world.sh("rm $ROOT/*.start; sluice resume --all");
    world.await_file("unprompted.start");
    unprompted.wait("settled");
    assert!(world.await_file("blocked.start").contains("Do the work"));
    worked.wait("exited");
    assert!(!world.root.join("worked.start").exists());
}

#[test]
fn resume_all_resumes_what_it_can_and_fails_if_a_lane_is_left() {
    let world = World::new();
    world
        .sluice(&["resume", "--all"])
        .exits(0)
        .says("No agent has lost its pane");
    world.open(&[
        "--agent",
        "script",
        "--name",
        "prompted",
        "echo >$ROOT/up; sleep 600",
    ]);
    let unprompted = world.open(&["--agent", "puppet", "--name", "unprompted"]);
    world.await_file("up");
    unprompted.keys(&["idle", "Enter"]);
    unprompted.wait("settled");
    reboot(&world);
    world
        .sluice(&["resume", "--all"])
        .refuses("prompted: script cannot go back")
        .says("Resumed unprompted");
}
