//! Lanes on a host, with a scripted agent.

use serde_json::{Value, json};

use super::{add_host, with_host};
use crate::autopilot::{RESOLVE, add_list, configure, heard, reaches};
use crate::support::github::GitHub;
use crate::support::machine::{with_machines, with_world_and_machines};
use crate::support::{Lane, Terminal, World, eventually, until};

/// Its agent runs `task`, and `later` after each message.
fn work<'a>(world: &'a World, name: &str, task: &str, later: &str) -> Lane<'a> {
    world.put(&format!("turn-{name}"), later);
    world.open(&["--host", "box", "--name", name, task])
}

/// Waits for `ls`, which shows what the link has brought.
#[track_caller]
fn listed(world: &World, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(|| {
        let lanes = world.json(&["ls", "--all"]);
        let mut rows = lanes.as_array().unwrap().iter();
        let row = rows.find(|row| row["name"] == name && holds(row));
        row.cloned().ok_or(lanes.to_string())
    })
}

#[test]
fn adding_a_host_says_what_it_lacks_and_offers_this_program() {
    with_machines(["box"], |world, [machine]| {
        let add = |args: &[&str]| world.sluice(&[&["host", "add"], args].concat());
        add(&["auto"]).refuses("`auto` is reserved");
        add(&["a", "--", "-oProxyCommand=x"]).refuses("must be one destination");
        add(&["box"])
            .refuses("Copy this program to box?")
            .says("has no Sluice");
        machine.cut();
        add(&["box", "--yes"]).exits(3).says("cannot reach box");
        assert_eq!(world.json(&["host", "ls"]), json!([]));
        machine.mend();

        // The host gets tmux wherever it is installed here, and none of this machine's agents.
        world.sh("mkdir ../box/home/tools; ln -s \"$(command -v tmux)\" ../box/home/tools");
        let profile = "echo 'Welcome {to} the box'; PATH=$HOME/tools:$PATH";
        world.put("box/home/.profile", profile);
        add(&["big", "box", "--yes", "--max-lanes", "1"])
            .exits(0)
            .says("no coding agent");
        let doctor = world.sluice(&["doctor"]);
        doctor.says("host big").says("has Sluice, git and tmux");
        let open = || world.sluice(&["new", "--agent", "shell", "--host", "auto"]);
        open().exits(0).says("shell on big, in");
        open().refuses("no host has room");
        world.sluice(&["host", "ls"]).says("1 of 1 lanes");
        world
            .sluice(&["host", "remove", "big"])
            .refuses("has 1 open lane");
        world.sluice(&["close", "shell", "--yes"]).exits(0);
        world.sluice(&["host", "remove", "big"]).exits(0);
        assert!(
            world
                .sh("cat ../home/.config/sluice/config.toml")
                .contains("[agents.script]")
        );

        world.configure(
            "runners.pool.ssh = 'box'\n[[checks]]\nname = 'a'\nrunner = 'pool'\nargv = ['no-such-tool']",
        );
        world
            .sluice(&["doctor"])
            .exits(1)
            .says("box lacks no-such-tool");
    });
}

#[test]
fn the_lane_commands_work_on_a_host_and_its_work_lands_here_twice_and_is_undone() {
    with_host("", |world, machine| {
        let here = world.shell("here");
        let lane = work(world, "a", "echo 2 >value", "echo again >second");
        assert!(lane.path.starts_with(&machine.home));
        lane.wait("checked");
        listed(world, "a", |row| {
            row["ready"] == true && row["host"] == "box"
        });
        let taken = world.sluice(&["new", "--agent", "shell", "--name", "a"]);
        taken.refuses("there is a lane `a` already");
        lane.sluice("diff", &[]).says("+2");
        lane.sluice("brief", &[]).says("echo 2 >value");
        lane.sluice("check", &[]).exits(0);
        lane.sluice("rename", &["here"])
            .refuses("there is a lane `here`");
        let both = world.sluice(&["close", "a", "here", "--yes"]);
        both.refuses("different machines");

        here.sh("echo mine >mine");
        world.sluice(&["land", "here", "a", "--yes"]).exits(0);
        assert_eq!(world.sh("cat value mine; git status --short"), "2\nmine");
        assert!(
            world
                .sh("git notes --ref sluice show")
                .contains("sound: passed")
        );
        assert_eq!(lane.show()["status"], "landed");

        lane.sluice("send", &["more"]).exits(0).says("accepted");
        until("the second edit", || lane.path.join("second").exists());
        lane.wait("checked");
        lane.sluice("land", &[]).exits(0);
        assert_eq!(world.sh("git show --format= --name-only"), "second");
        world.sluice(&["undo", "--yes"]).exits(0);
        assert_eq!(world.sh("ls | xargs"), "list mine value");
        until("the host to hear of it", || lane.show()["files"] == 1);

        lane.sluice("rename", &["b"]).exits(0);
        let lane = world.lane("b");
        lane.sluice("close", &[]).exits(0);
        listed(world, "b", |row| row["status"] == "closed");
        lane.sluice("restore", &[]).exits(0);
        assert_eq!(lane.sh("cat second"), "again");
        lane.sluice("close", &[]).exits(0);
        lane.sluice("gc", &[]).exits(0);
        assert_eq!(world.shell("b").show()["host"], Value::Null);
        world.sluice(&["gc", "--yes"]).exits(0);
        until("the link to end", || {
            world.json(&["host", "ls"])[0]["connected"] == false
        });
    });
}

#[test]
fn what_a_host_has_passed_is_checked_and_held_here_as_any_other_work() {
    with_host("", |world, _| {
        world.sh(
            "echo .env >.worktreeinclude; git add .; git commit -qm Include
            echo API_TOKEN=sk-live-0123456789abcdefghij >.env",
        );
        let lane = work(world, "a", "echo sk-live-0123456789abcdefghij >value", "");
        lane.wait("checked");
        assert!(!lane.path.join(".env").exists());
        lane.sluice("land", &[]).exits(3).says("held");
        lane.sluice("accept", &[]).exits(0);
        lane.sluice("land", &[]).exits(0);

        let lane = world.open(&["--host", "box", "--agent", "shell", "--name", "b"]);
        lane.sh("echo 5 >other");
        lane.sluice("check", &[]).exits(0);
        world.sh("echo bad >>list; git commit -qam Bad");
        lane.sluice("land", &[])
            .exits(1)
            .says("on the merged result, sound failed");
        reaches(&lane, "failed", "not landed");
        let on_the_host = world.sluice(&["-C", lane.path.to_str().unwrap(), "land", "--yes"]);
        on_the_host.refuses("lands at home");
    });
}

#[test]
fn approved_lanes_on_two_machines_resolve_their_conflict_land_and_close() {
    with_host("", |world, _| {
        let lanes = [
            work(world, "a", "echo a >>list", RESOLVE),
            work(world, "b", "echo b >>list", RESOLVE),
            crate::autopilot::work(world, "c", "echo c >>list", RESOLVE),
        ];
        for lane in &lanes {
            lane.wait("checked");
        }
        until("the hook at home", || {
            world.sh("sort -u ../notified | xargs") == "a b c"
        });
        world
            .sluice(&["land", "a", "b", "c", "--when-ready", "--yes"])
            .exits(0);
        for lane in &lanes {
            listed(world, &lane.name, |row| row["status"] == "closed");
        }
        assert_eq!(
            world.sh("tail -3 list | sort | xargs; git rev-list --count main"),
            "a b c\n5"
        );
    });
}

#[test]
fn a_stacked_lane_and_a_further_pane_stay_with_their_lane() {
    with_host("", |world, _| {
        let below = work(world, "a", "echo 2 >value", "");
        below.wait("checked");
        let above = world.open(&["--on", "a", "--name", "b", "echo b >b"]);
        above.wait("checked");
        assert_eq!(above.show()["host"], "box");
        world
            .sluice(&["pane", "add", "a", "--name", "side", "--agent", "shell"])
            .exits(0);
        listed(world, "a:side", |row| row["host"] == "box");
        above.sluice("land", &[]).exits(2).says("stacked on a");
        world.sluice(&["land", "b", "a", "--yes"]).exits(0);
        assert_eq!(world.sh("cat value b"), "2\nb");
    });
}

#[test]
fn a_stalled_link_holds_up_nothing_here_and_its_lanes_read_old_and_never_passed() {
    with_host("", |world, machine| {
        let lane = work(world, "far", "echo 2 >value", "");
        lane.wait("checked");
        let cockpit = Terminal::cockpit(world);
        cockpit.row(&["far", "ready to land", "worker@box"]);
        machine.stall();
        let near = world.shell("near");
        near.sh("echo 3 >near");
        near.sluice("land", &[]).exits(0);
        let row = listed(world, "far", |row| !row["unreachable_since"].is_null());
        assert_eq!(
            (&row["evidence"], &row["ready"]),
            (&json!("stale"), &json!(false))
        );
        cockpit
            .row(&["far", "no link to box; this is"])
            .click_on("no link to box")
            .keys(&["i"])
            .see("so the lane takes no input");
        machine.cut();
        machine.mend();
        lane.sluice("land", &[]).exits(0);
        cockpit.gone("no link to box;");
    });
}

#[test]
fn a_command_whose_answer_is_lost_is_not_sent_again_and_its_lane_is_found() {
    with_host("", |world, machine| {
        let slow = "echo >>$ROOT/opening; until test -e $ROOT/go; do sleep 0.1; done";
        let config = format!("hooks.before_create = ['sh', '-c', '{slow}']");
        world.put("box/home/.config/sluice/config.toml", &config);
        let mut new = world.program(&["new", "--host", "box", "--name", "a", "echo 2 >value"]);
        let new = new.stderr(std::process::Stdio::piped()).spawn().unwrap();
        world.await_file("opening");
        machine.cut();
        let said = new.wait_with_output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&said).contains("not known whether that was done"));
        world.put("go", "");
        machine.mend();
        listed(world, "a", |row| row["ready"] == true);
        assert_eq!(world.sh("wc -l <../opening"), "1");
        assert_eq!(world.json(&["task", "ls"]).as_array().unwrap().len(), 1);
    });
}

#[test]
fn the_cockpit_opens_shows_types_to_and_reviews_a_lane_on_a_host() {
    with_host("", |world, _| {
        let cockpit = Terminal::cockpit(world);
        cockpit
            .keys(&["n"])
            .see("[local]")
            .click_on("shell")
            .click_on("auto")
            .see("[auto]")
            .keys(&["Enter"])
            .see("shell@box");
        let lane = world.lane("shell");
        lane.wait("settled");
        cockpit.gone("New lane");
        eventually(|| {
            let screen = cockpit.keys(&["Z"]).screen();
            screen.contains("Ctrl-] back").then_some(()).ok_or(screen)
        });
        cockpit
            .gone("Lanes")
            .keys(&["C-u"])
            .line("echo whole-$((1 + 1))")
            .see("whole-2");
        cockpit.keys(&["C-]"]).see("Lanes").see("whole-2");
        cockpit
            .keys(&["Enter"])
            .see("Every other key")
            .line("echo typed-$((2 + 2)) >value; cat value")
            .see("typed-4")
            .keys(&["C-]"])
            .see("+1 −1")
            .keys(&["d"])
            .row(&["+", "typed-4"]);
    });
}

#[test]
fn the_backlog_spreads_over_the_hosts_within_their_caps_and_passes_over_a_dead_one() {
    with_world_and_machines(["box", "dead"], |world, [machine, dead]| {
        add_list(world);
        configure(world, "autopilot.max_lanes = 1");
        add_host(world, machine, "box", 2);
        add_host(world, dead, "dead", 5);
        dead.cut();
        for number in 1..=4 {
            let task = format!("until test -e $ROOT/go; do sleep 0.1; done; echo >file-{number}");
            world.sluice(&["task", "add", &task]).exits(0);
        }
        world
            .sluice(&["task", "start", "--all", "--auto-land"])
            .exits(0);
        let hosts = || {
            let lanes = world.json(&["ls"]);
            let mut hosts = Vec::from_iter(
                lanes
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|lane| lane["host"].to_string()),
            );
            hosts.sort();
            hosts.join(" ")
        };
        until("three lanes to open", || hosts() == r#""box" "box" null"#);
        world
            .sluice(&["autopilot", "log"])
            .says("dead could not start it");
        world.put("go", "");
        until("all four to land", || {
            world.sh("ls | grep -c file || true") == "4"
        });
        assert_eq!(world.sh("git rev-list --count main"), "6");
    });
}

#[test]
fn a_hosts_lane_is_pushed_from_here_and_repairs_its_pull_request_with_no_access_to_the_forge() {
    with_world_and_machines(["box"], |world, [machine]| {
        add_list(world);
        let github = GitHub::start(world);
        configure(world, "integrate = 'pr'");
        add_host(world, machine, "box", 2);
        let lane = work(world, "a", "echo 2 >value", "echo fix $turn >value");
        lane.wait("checked");
        lane.sluice("land", &["--when-ready"]).exits(0);
        reaches(&lane, "working", "waiting for #1 to be merged");
        let head = || world.sh("git -C ../remote rev-parse sluice/a");
        let first = head();
        github.with(|hub| {
            hub.pulls[0]["headRefOid"] = json!(first);
            hub.report_ci(json!([{"__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "FAILURE"}]));
        });
        lane.sluice("pr", &["--status"]).says("CI failed");
        until("the fix to be pushed", || {
            world.sh("git -C ../remote show sluice/a:value") == "fix 1"
        });
        assert!(heard(world, "a").concat().contains("CI failed: lint"));
        assert_eq!(lane.sh("git remote"), "");

        // Only home knows whether the push is over.
        listed(world, "a", |row| {
            row["activity"] == "waiting for #1 to be merged"
        });
        world.sh("git -C ../remote update-ref refs/heads/main sluice/a");
        github.with(|hub| {
            hub.pulls[0]["headRefOid"] = json!(head());
            hub.pulls[0]["state"] = json!("MERGED");
            hub.pulls[0]["mergeCommit"] = json!({"oid": head()});
            hub.report_ci(json!([]));
        });
        listed(world, "a", |row| row["status"] == "closed");
        assert_eq!(heard(world, "a").len(), 1);
    });
}

#[test]
fn a_second_attempt_on_any_machine_stops_a_lane_from_landing_by_itself() {
    with_host("", |world, _| {
        let task = "until test -e $ROOT/go; do sleep 0.1; done; echo 2 >value";
        let task = task.replace("$ROOT", &world.root.to_string_lossy());
        for (number, first, second) in [("1", "box", "local"), ("2", "local", "box")] {
            let (name, rival) = (format!("a{number}"), format!("b{number}"));
            let lane = world.open(&["--host", first, "--name", &name, "--auto-land", &task]);
            let again = ["--host", second, "--task", number, "--name", &rival];
            let refused = world.sluice(&[&["new", "--auto-land"], &again[..]].concat());
            refused.refuses("only one attempt");
            world.open(&again);
            world.put("go", "");
            lane.wait("checked");
            listed(world, &name, |row| row["group"] == "review");
            world.sh("rm ../go");
        }
        assert_eq!(world.sh("git show main:value"), "1");
    });
}

#[test]
fn an_approval_that_is_withdrawn_while_the_link_is_down_stays_withdrawn() {
    with_host("", |world, machine| {
        let go = world.root.join("go");
        let task = format!(
            "until test -e {}; do sleep 0.1; done; echo 2 >value",
            go.display()
        );
        let lane = world.open(&["--host", "box", "--name", "a", "--auto-land", &task]);
        machine.cut();
        lane.sluice("land", &["--cancel"]).exits(0);
        world.put("go", "");
        machine.mend();
        lane.wait("checked");
        listed(world, "a", |row| row["group"] == "review");
        assert_eq!(world.sh("git show main:value"), "1");
    });
}

#[test]
fn a_lane_cannot_be_closed_while_it_lands_and_its_undone_work_is_not_taken_for_spent() {
    with_host("", |world, _| {
        let lane = work(world, "a", "echo 2 >value", "");
        lane.wait("checked");
        let hook = "#!/bin/sh\n[ $1 = prepared ] && grep -q refs/heads/main || exit 0
            echo yes >$ROOT/moving; until test -e $ROOT/go; do sleep 0.1; done";
        let hook = hook.replace("$ROOT", &world.root.to_string_lossy());
        let hook = world.put("hook", &hook);
        world.sh(&format!("install {hook} .git/hooks/reference-transaction"));
        std::thread::scope(|scope| {
            scope.spawn(|| lane.sluice("land", &[]).exits(0));
            world.await_file("moving");
            let closed = lane.sluice("close", &[]);
            world.put("go", "");
            closed.refuses("a is landing");
        });
        lane.sluice("close", &[]).exits(0);
        world.sluice(&["undo", "--yes"]).exits(0);
        world.sluice(&["gc", "--host", "box", "--yes"]).exits(0);
        lane.sluice("restore", &[]).exits(0);
        assert_eq!(lane.sh("cat value"), "2");
    });
}

#[test]
fn lanes_are_not_forgotten_while_their_folder_is_missing_on_the_host() {
    with_host("", |world, _| {
        let lane = work(world, "a", "echo 2 >value", "");
        lane.wait("checked");
        world.sh("cd ../box/home; mv sluice-projects elsewhere");
        let opened = world.sluice(&["new", "--host", "box", "--agent", "shell"]);
        opened.exits(3).says("no longer has the folder");
        world.sh("cd ../box/home; rm -rf sluice-projects; mv elsewhere sluice-projects");
        lane.sluice("land", &[]).exits(0);
    });
}
