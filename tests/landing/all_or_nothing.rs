//! A landing or an undo changes the operator's checkout wholly or not at all, and says which.

use std::process::Stdio;

use serde_json::json;

use crate::support::real::{loopback_only, skip};
use crate::support::{Ran, World, kill, until};

const CHECKOUT: &str = "git rev-parse HEAD; git status --porcelain --ignored; git ls-files --stage; ls .git/*.lock 2>&1 || true
    find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; find . -name .git -prune -o -type f -exec cksum {} + | sort";

/// Lane `a` makes every kind of change. In the checkout, the filter of `*.bin` runs `$ROOT/filter` if that exists.
fn world_with_a_lane() -> World {
    let world = World::new();
    world.sh(r#"echo '*.bin filter=big' >.gitattributes; echo '*.txt eol=crlf' >>.gitattributes
        git config filter.big.clean cat; git config filter.big.required true
        git config filter.big.smudge 'if [ $PWD = $ROOT/repo ] && [ -e $ROOT/filter ]; then . $ROOT/filter; fi; cat'
        mkdir -m 700 private; mkdir folder; echo key >private/key; echo in >folder/in; echo file >file; echo run >run
        printf 'one\r\n' >lines.txt; echo old >m.bin; echo old >z.bin; ln -s folder link; git add .; git commit -qm More
        echo staged >mine; git add mine; echo unstaged >mine; mkdir empty"#);
    world.shell("a").sh(r"echo 2 >value; rm -r private folder file link; echo now >folder; chmod +x run
        mkdir -p file link empty deep/er; echo a >file/a; echo b >link/in; echo c >empty/c; echo d >deep/er/d
        printf 'one\r\ntwo\r\n' >lines.txt; echo new >m.bin; echo new >z.bin");
    world
}

fn hook(world: &World, name: &str, script: &str) {
    std::fs::write(
        world.repo.join(".git/hooks").join(name),
        format!("#!/bin/sh\n{script}\n"),
    )
    .unwrap();
    world.sh(&format!("chmod +x .git/hooks/{name}"));
}

#[test]
fn a_filter_that_fails_or_a_git_that_is_killed_leaves_the_checkout_as_it_was() {
    let world = world_with_a_lane();
    for verb in ["land", "undo"] {
        let before = world.sh(CHECKOUT);
        for filter in ["exit 1", "kill -9 $PPID; exit 1"] {
            world.put("filter", filter);
            world
                .sluice(&[verb, "a", "--yes"])
                .refuses("cannot move main")
                .says("nothing was changed");
            world.sh("rm $ROOT/filter");
            assert_eq!(world.sh(CHECKOUT), before, "{verb} with {filter}");
        }
        world.sluice(&[verb, "a", "--yes"]).exits(0);
    }
    assert_eq!(world.sh("cat value; git status --porcelain"), "1\nAM mine");
}

#[test]
fn a_branch_that_cannot_be_written_after_the_files_leaves_the_checkout_as_it_was() {
    let world = world_with_a_lane();
    for verb in ["land", "undo"] {
        let before = world.sh(CHECKOUT);
        hook(
            &world,
            "reference-transaction",
            "test $1 != prepared || ! grep -q refs/heads/main",
        );
        world
            .sluice(&[verb, "a", "--yes"])
            .refuses("nothing was changed");
        world.sh("rm .git/hooks/reference-transaction");
        assert_eq!(world.sh(CHECKOUT), before, "{verb}");
        world.sluice(&[verb, "a", "--yes"]).exits(0);
    }
}

/// Kills the command once `$ROOT/reached` is written, and returns the process id in that file.
fn kill_when_reached(world: &World, args: &[&str]) -> String {
    let mut command = world
        .program(args)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let pid = world.await_file("reached");
    command.kill().unwrap();
    command.wait().unwrap();
    world.sh("rm -f $ROOT/reached $ROOT/filter");
    pid
}

const WAIT: &str = "echo $PPID >$ROOT/reached; until test -e $ROOT/go; do sleep 0.05; done";

#[test]
fn after_sluice_and_git_are_both_killed_the_next_command_puts_the_checkout_back_around_later_edits()
{
    let world = world_with_a_lane();
    let before = world.sh(CHECKOUT);
    world.put("filter", WAIT);
    let git = kill_when_reached(&world, &["land", "a", "--yes"]);
    assert_eq!(world.lane("a").show()["status"], "open");
    assert_ne!(world.sh(CHECKOUT), before);
    kill(&git);
    until("git to end", || !crate::support::is_running(&git));
    world.sh("touch $ROOT/go; echo my own edit >deep/er/d");
    world.sluice(&["ls"]).exits(0);
    assert_eq!(world.sh("cat deep/er/d; rm -r deep"), "my own edit");
    assert_eq!(world.sh(CHECKOUT), before);
    assert_eq!(
        world.json(&["land", "--resume", "--yes"])["landed"],
        json!(["a"])
    );
}

#[test]
fn a_landing_whose_git_outlives_it_is_recorded_with_its_note() {
    let mut world = world_with_a_lane();
    // As in a landing that is slow enough for git to show its progress.
    world.env.insert("GIT_PROGRESS_DELAY".into(), "0".into());
    world.configure("checks = [{ name = 'two', argv = ['grep', '2', 'value'] }]");
    world.put("filter", WAIT);
    let git = kill_when_reached(&world, &["land", "a", "--yes"]);
    world.sluice(&["ls"]).exits(0);
    world.put("go", "");
    until("git to end", || !crate::support::is_running(&git));
    assert_eq!(world.lane("a").show()["status"], "landed");
    let note = world.sh("git notes --ref=sluice show main");
    assert!(
        note.starts_with("Landed by Sluice from the lane a, checked")
            && note.contains("two: passed"),
        "{note}"
    );
    assert_eq!(world.json(&["undo", "--yes"])["undone"], json!(["a"]));
}

#[test]
fn a_revert_that_is_killed_after_the_move_is_recorded_with_its_note() {
    let world = world_with_a_lane();
    world.sh("sluice land a --yes; git commit -qm Later mine");
    hook(&world, "post-merge", WAIT);
    let git = kill_when_reached(&world, &["undo", "--yes"]);
    world.put("go", "");
    until("git to end", || !crate::support::is_running(&git));
    world
        .sluice(&["undo", "--yes"])
        .refuses("there is no landing");
    assert_eq!(
        world.sh("cat value; git notes --ref=sluice show main"),
        "1\nReverted by Sluice, unchecked."
    );
}

/// Root may write anywhere, so it gives that right up. `None`, having said so, if it cannot.
fn unprivileged(world: &World, args: &[&str]) -> Option<Ran> {
    if world.sh("id -u") != "0" {
        return Some(world.sluice(args));
    }
    let limit = "--bounding-set=-dac_override,-dac_read_search,-fowner";
    if !world
        .command("setpriv")
        .args([limit, "true"])
        .status()
        .is_ok_and(|status| status.success())
    {
        skip("root can write to read-only folders, and `setpriv` cannot take that right away here");
        return None;
    }
    Some(
        world.run(
            world
                .command("setpriv")
                .args([limit, env!("CARGO_BIN_EXE_sluice")])
                .args(args),
        ),
    )
}

#[test]
fn a_read_only_folder_of_the_checkout_refuses_the_landing() {
    let world = world_with_a_lane();
    let before = world.sh(&format!("chmod 500 private; {CHECKOUT}"));
    let Some(ran) = unprivileged(&world, &["land", "a", "--yes"]) else {
        return;
    };
    ran.refuses("private is read-only");
    assert_eq!(world.sh(&format!("{CHECKOUT}; chmod 700 private")), before);
}

#[test]
fn read_only_folders_that_checks_leave_jam_neither_landings_nor_gc() {
    let world = World::checking(
        "for top in mods.log node_modules; do test -d $top || { mkdir -p $top/m; touch $top/m/f; chmod 555 $top/m $top; }; done; chmod 555 src",
    );
    world.sh("mkdir src; touch src/keep; git add .; git commit -qm Source");
    for name in ["x", "y"] {
        world.shell(name).sh(&format!("touch src/{name}"));
    }
    let steps = [
        "check x",
        "land x",
        "land y",
        "close x y",
        "gc --all --integration",
    ];
    for step in steps {
        let args: Vec<_> = step.split(' ').chain(["--yes"]).collect();
        let Some(ran) = unprivileged(&world, &args) else {
            return;
        };
        ran.exits(0);
    }
    assert_eq!(world.sh("ls src | xargs; ls -A ../repo.lanes"), "keep x y");
}

#[test]
fn a_disk_that_fills_during_or_after_the_move_gets_a_true_report() {
    loopback_only(|mut world| {
        world.sh("mkdir ../disk; mount -t tmpfs -o size=24m none ../disk; cp -a . ../disk/repo");
        world.repo = world.root.join("disk/repo");
        world.configure("low_disk_gb = 0");
        let fill = "cat /dev/zero >$ROOT/disk/filler 2>/dev/null || true";
        world.sh(&format!(
            "echo 'z filter=fill' >.gitattributes; git add .; git commit -qm Filter
            git config filter.fill.smudge 'if rm $PWD/../armed 2>/dev/null; then {fill}; fi; cat'"
        ));
        let lane = world.shell("a");
        lane.sh("echo 2 >value; echo new >z");
        let before = world.sh(&format!("touch ../armed; {CHECKOUT}"));
        let ran = lane.sluice("land", &[]);
        assert_eq!(world.sh(CHECKOUT), before);
        assert_ne!(ran.says("disk is full").code, Some(0));
        world.sh("rm ../filler");

        for (verb, git_hook, status) in [
            ("land", "post-merge", "landed"),
            ("undo", "post-checkout", "open"),
        ] {
            hook(
                &world,
                git_hook,
                &format!("test $PWD != $ROOT/disk/repo || {{ {fill}; }}"),
            );
            lane.sluice(verb, &[])
                .exits(0)
                .says("the next command records that");
            world.sh(&format!("rm ../filler .git/hooks/{git_hook}"));
            assert_eq!(lane.show()["status"], status);
            world.sh("git notes --ref=sluice list | grep -q .");
        }
        world
            .sluice(&["undo", "--yes"])
            .refuses("there is no landing");
        assert_eq!(
            world.sh(&format!("{CHECKOUT}; cd /; umount -l $ROOT/disk")),
            before
        );
    });
}
