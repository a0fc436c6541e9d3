//! Opening lanes, and knowing how they stand.

mod branches;
mod closing;
mod habits;
mod history;
mod ignored_work;
mod names;
mod panes;

use std::collections::BTreeSet;
use std::io::Write;

use serde_json::json;

use crate::support::{Terminal, World, kill};

#[test]
fn a_new_lane_has_a_branch_a_worktree_and_a_window() {
    let world = World::new();
    let lane = world.open(&["--agent", "shell", "Please fix the rounding"]);
    lane.wait("settled");
    let shown = lane.show();
    let expected = json!({"name": "fix-rounding", "task": 1, "agent": "shell", "branch": "sluice/fix-rounding", "base": "main",
        "path": world.root.join("repo.lanes/fix-rounding"), "status": "open", "state": "settled", "evidence": "not_run"});
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&shown[key], value, "{key}"));
    assert_eq!(
        lane.sh("git branch --show-current; cat value; sluice brief"),
        "sluice/fix-rounding\n1\n# Task\n\nPlease fix the rounding"
    );
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!(
        world.open(&["--agent", "shell", "Fix rounding"]).name,
        "fix-rounding-2"
    );

    lane.keys(&["cat", "Enter"]);
    lane.wait("working");
    lane.keys(&["C-d"]);
    lane.wait("settled");
}

#[test]
fn the_agent_gets_every_byte_of_its_prompt() {
    let mut world = World::new();
    world.env.insert("SHELL".into(), "/bin/false".into());
    world.configure(r#"agents.echo.argv = ["sh", "-c", 'printf %s "$0" >$ROOT/arg; cp "$1" $ROOT/file', "{prompt}", "{prompt_file}"]"#);
    let prompt = format!(
        "-x {};",
        "'\"$(touch $ROOT/pwned)` #(id) {session} é日本\n".repeat(2_200)
    );
    world.open(&["--agent", "echo", &prompt]).wait("exited");
    assert!(prompt.len() > 100_000 && world.await_file("arg") == format!("# Task\n\n{prompt}\n"));
    assert!(
        world.await_file("file") == world.await_file("arg") && !world.root.join("pwned").exists()
    );
}

#[test]
fn a_pane_has_its_launchers_environment_and_cannot_reach_a_tmux_server() {
    let mut world = World::new();
    let users = Terminal::run(&world, "");
    let users_server = users.format("#{socket_path},#{pid},0");
    let first = world.shell("first").name;
    world.env.extend([
        ("SECRET".into(), "hunter2".into()),
        ("TMUX".into(), users_server),
    ]);
    let script = "tmux kill-server; tmux -L sluice kill-server; tmux -L ui kill-server; echo \"$SECRET [$TMUX]\" >$ROOT/seen";
    world.open(&["--agent", "script", script]).wait("exited");
    assert_eq!(world.await_file("seen"), "hunter2 []\n");
    world.lane(&first).wait("settled");
    world.sh("tmux -L ui has-session; ! grep -r hunter2 .git && ! tmux -L sluice show-environment -g SECRET");
}

#[test]
fn ten_lanes_opened_at_once_all_exist() {
    let world = World::new();
    let opened: BTreeSet<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..10)
            .map(|_| scope.spawn(|| world.open(&["--agent", "shell", "Same task"]).path))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(
        opened
            .iter()
            .filter(|path| path.join("value").exists())
            .count(),
        10
    );
    assert_eq!(world.sh("git branch | wc -l").trim(), "11");
}

#[test]
fn like_names_stay_apart_and_several_agents_share_a_task() {
    let world = World::new();
    world.put("home/.config/sluice/tmux.conf", "set -g base-index 1\n");
    assert_ne!(world.shell("feat/x").path, world.shell("feat-x").path);
    world
        .tmux(&["show", "-g", "base-index"])
        .says("base-index 1");
    Terminal::run(&world, "sluice attach feat/x").row(&["feat/x", "Ctrl-] back"]);
    let lanes = world.json(&["new", "--agent", "shell,puppet", "Try it"]);
    assert_eq!(
        (&lanes[0]["name"], &lanes[1]["name"]),
        (&json!("try-shell"), &json!("try-puppet"))
    );
    assert_eq!(lanes[0]["task"], lanes[1]["task"]);
}

#[test]
fn a_worktree_is_ready_to_run_before_the_agent_starts() {
    let world = World::new();
    world.sh("git init -q ../lib; cd ../lib; echo lib >code; git add .; git commit -qm Lib; cd ../repo
        git -c protocol.file.allow=always submodule -q add ../lib lib; printf '.env\\nnotes\\n' >.worktreeinclude; git add .; git commit -qm Sub
        echo KEY=1 >.env; echo not-ignored >notes; echo private >other.log");
    world.configure("hooks.setup = ['sh', '-c', 'echo installing; cat .env lib/code >setup.log']");
    let config = world.sh("cat .git/config");
    let lane = world.open(&["--agent", "script", "cat setup.log >$ROOT/seen"]);
    lane.wait("exited");
    assert_eq!(world.await_file("seen"), "KEY=1\nlib\n");
    lane.await_screen("installing");
    assert_eq!(
        lane.sh("ls; git status --porcelain"),
        "lib\nsetup.log\nvalue"
    );
    assert_eq!(
        lane.sh("git -C lib remote get-url origin"),
        world.sh("git -C lib remote get-url origin")
    );
    assert_eq!(world.sh("cat .git/config"), config);
}

#[test]
fn a_failed_setup_keeps_the_agent_from_starting_until_it_is_resumed() {
    let world = World::new();
    world.configure(
        "hooks.setup = ['sh', '-c', 'test -e $ROOT/fixed || { echo no registry; exit 7; }']",
    );
    let lane = world.open(&["--agent", "script", "echo 2 >value"]);
    lane.wait("error");
    assert_eq!(
        (&lane.show()["state_detail"], lane.sh("cat value").as_str()),
        (&json!("setup failed: exit 7"), "1")
    );
    lane.await_screen("no registry");
    world.put("fixed", "");
    lane.sluice("resume", &[]).exits(0);
    lane.wait("exited");
    assert_eq!(lane.sh("cat value"), "2");
}

#[test]
fn an_agent_that_exits_at_once_leaves_its_output_and_is_not_given_its_brief_twice() {
    let world = World::new();
    let lane = world.open(&[
        "--agent",
        "script",
        "echo ran >>runs; echo no key found; exit 3",
    ]);
    lane.sluice("wait", &["--until", "settled"])
        .exits(3)
        .says("is exited, and will stay so");
    assert_eq!(lane.show()["exit_code"], 3);
    lane.await_screen("no key found");
    lane.sluice("resume", &[])
        .refuses("cannot go back to its conversation");
    assert_eq!(lane.sh("cat runs"), "ran");
}

#[test]
fn the_state_follows_the_agent_and_a_dead_supervisor_is_not_believed() {
    let world = World::new();
    let (idle, lane) = (
        world.shell("idle"),
        world.open(&["--agent", "puppet", "Obey"]),
    );
    lane.sluice("wait", &["--until", "settled", "--timeout", "0.1"])
        .exits(3)
        .says("timed out");
    for (said, state) in [
        ("working", "working"),
        ("error", "error"),
        ("done", "settled"),
        ("blocked", "waiting"),
    ] {
        lane.keys(&[said, "Enter"]);
        lane.wait(state);
    }
    let listed = world.json(&["ls"]);
    assert_eq!(
        (&listed[0]["name"], &listed[1]["name"]),
        (&json!(lane.name), &json!(idle.name))
    );
    kill(&lane.supervisor());
    lane.wait("stopped");
    world.tmux(&["kill-server"]);
    idle.wait("stopped");
    world.await_no_processes();
    idle.sluice("resume", &[]).exits(0);
    idle.wait("settled");
}

#[test]
fn a_dead_supervisors_last_words_stay_dead_while_its_lane_is_closed_or_another_starts() {
    let world = World::new();
    let lane = world.shell("a");
    lane.wait("settled");
    kill(&lane.supervisor());
    lane.wait("stopped");
    let lock = world.sh("ls $PWD/.git/sluice/locks/pane-*");

    let mut successor = std::fs::File::options()
        .write(true)
        .truncate(true)
        .open(&lock)
        .unwrap();
    successor.lock().unwrap();
    write!(
        successor,
        "{}",
        json!({"pid": std::process::id(), "purpose": "supervising"})
    )
    .unwrap();
    assert_eq!(lane.show()["state"], "stopped");
    successor.unlock().unwrap();

    // Closing would wait for this reader in vain if it took the lock itself.
    successor.lock_shared().unwrap();
    lane.sluice("close", &[]).exits(0);
}

#[test]
fn a_diff_has_committed_and_uncommitted_work_and_applies() {
    let world = World::new();
    let lane = world.shell("work");
    lane.sh("echo 2 >value; git commit -qam Two; echo new >untracked; echo noise >debug.log");
    world.sh("echo elsewhere >other; git add .; git commit -qm Other");
    assert_eq!(
        lane.sluice("diff", &["--stat"]).stdout,
        "A  untracked  +1 −0\nM  value      +1 −1\n"
    );
    assert_eq!(
        world.sh("sluice diff work | git apply; cat untracked value"),
        "new\n2"
    );
}

#[test]
fn attach_can_open_a_window_in_the_users_own_session() {
    let world = World::new();
    world
        .shell("side")
        .keys(&["echo in-the-$SLUICE_LANE", "Enter"]);
    let terminal = Terminal::run(&world, "sluice attach side --window");
    terminal.see("in-the-side");
    assert_eq!(
        terminal.format("#{session_windows} #{window_name}"),
        "2 side"
    );
    terminal.keys(&["C-]"]).see("attach side --window");
}

#[test]
fn json_escapes_the_characters_that_a_terminal_would_act_on() {
    let world = World::new();
    let lane = world.shell("a");
    let name = "caf\u{e9}\u{9b}31m\u{202e}\u{7f}\u{e0041}";
    std::fs::write(lane.path.join("value"), name).unwrap();
    let printed = lane.sluice("diff", &["--json"]).exits(0);
    assert!(
        printed.json().to_string().contains(name),
        "{}",
        printed.stdout
    );
    printed.says("caf\u{e9}\\u009b31m\\u202e\\u007f\\udb40\\udc41");
}
