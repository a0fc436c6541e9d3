//! The conflict radar, `sync`, and lanes that are stacked.

use super::pulls::LISTENER;
use crate::support::{Terminal, World};
use serde_json::json;

const WORK: &str =
    "git rev-parse HEAD; git status --porcelain --ignored; git diff; git diff --cached; cat *";

#[test]
fn the_radar_sees_uncommitted_work_and_merges_only_what_has_changed_and_can_collide() {
    let mut world = World::new();
    world.sh("seq 20 >long; mkdir old; seq 9 >old/a; git add .; git commit -qm More");
    let git = world.sh("command -v git");
    world.put(
        "bin/git",
        &format!(
            "#!/bin/sh\ncase \"$*\" in *merge-tree*) echo >>$ROOT/merges; esac\nexec {git} \"$@\""
        ),
    );
    world.sh("chmod +x ../bin/git; touch ../merges");
    world.env.insert(
        "PATH".into(),
        format!("{}/bin:{}", world.root.display(), world.env["PATH"]),
    );
    let merges = || world.sh("wc -l <../merges; : >../merges").trim().to_owned();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| world.shell(name));
    a.sh("echo a >value");
    b.sh("echo b >value");
    c.sh("echo 0 | cat - long >new; mv new long");
    d.sh("echo 21 >>long");
    let objects = world.sh("git count-objects");
    assert_eq!(
        world.json(&["conflicts"]),
        json!([{"lanes": ["a", "b"], "paths": ["value"]}])
    );
    assert_eq!(
        (merges().as_str(), world.sh("git count-objects")),
        ("2", objects)
    );

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .row(&["a ", "conflicts with b in value"])
        .row(&["b ", "conflicts with a in value"]);
    d.sh("echo 22 >>long");
    cockpit.row(&["d ", "+2 −0"]);
    c.sh("echo end >>long");
    cockpit.row(&["c ", "conflicts with d in long"]);
    merges();
    b.sh("echo a >value");
    cockpit.gone("conflicts with b");
    assert_eq!(merges(), "1");

    world.sh("echo a >value; git mv old new; git commit -qam Moved");
    d.sh("git checkout -q long; touch old/b");
    cockpit
        .row(&["a ", "landed elsewhere"])
        .row(&["d ", "conflicts with main in new/b"]);
    assert_eq!(
        (&a.show()["status"], &d.show()["conflicts_with_base"]),
        (&json!("landed"), &json!(["new/b"]))
    );
}

#[test]
fn a_sync_keeps_commits_staged_work_and_edits_what_they_were() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("touch own; git add .; git commit -qm Own --author='Agent <a@example.invalid>'; echo staged >own; git add own; echo edited >own; touch new .env");
    let status = "git status --porcelain --ignored; git show :own; cat own";
    let before = lane.sh(status);
    lane.sluice("sync", &[]).exits(0).says("up to date");
    world.sh("echo 2 >value; echo tracked >.env; git add -f .; git commit -qm Theirs");
    lane.sluice("sync", &[]).refuses("in the way of .env");
    world.sh("git rm -q .env; git commit -qm Again");
    lane.sluice("sync", &[]).exits(0);
    assert_eq!(
        (
            lane.sh(status),
            lane.sh("git log --format='%an %s'; cat value")
        ),
        (
            before,
            "Agent Own\nTest Again\nTest Theirs\nTest First\n2".into()
        )
    );
    assert_eq!(lane.show()["files"], 2);

    let busy = world.open(&["--agent", "puppet"]);
    busy.keys(&["working", "Enter"]);
    busy.wait("working");
    busy.sluice("sync", &[]).refuses("may be at work");
}

#[test]
fn a_conflict_is_left_alone_backed_out_of_resolved_by_hand_or_handed_to_the_agent() {
    let world = World::new();
    world.configure(LISTENER);
    let lane = world.open(&["--agent", "listener", "--name", "a"]);
    lane.wait("settled");
    let before = lane.sh(&format!(
        "echo staged >value; git add value; echo mine >value; echo new >new; {WORK}"
    ));
    world.sh("echo theirs >value; touch theirs; git add .; git commit -qm Theirs");
    assert_eq!(
        lane.sluice("sync", &["--json"]).exits(1).json()[0]["conflicts"],
        json!(["value"])
    );
    assert_eq!(lane.sh(WORK), before);

    lane.sluice("sync", &["--by-hand"]).exits(1);
    assert_eq!(
        lane.sh("git status --porcelain; grep -c '^<<<<<<< .*lane$' value"),
        "A  theirs\nUU value\n1"
    );
    lane.sluice("land", &[]).refuses("a conflict in value");
    lane.sluice("sync", &["--abort"]).exits(0);
    assert_eq!(lane.sh(WORK), before);
    lane.sluice("sync", &["--abort"]).refuses("no sync");

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("conflicts with main in value")
        .keys(&["="])
        .see("hand it to the agent")
        .keys(&["y"])
        .see("syncing: resolve value");
    assert!(world.await_file("heard").contains("- value"));
    lane.sh("git merge --abort; grep -q mine value; test -e new");
    cockpit
        .see("conflicts with main in value")
        .row(&["a ", "settled"])
        .keys(&["="])
        .see("h by hand")
        .keys(&["h"])
        .see("syncing: resolve value");
    lane.sh("git add value; git commit -q --no-edit");
    assert_eq!(lane.show()["holds"][0]["kind"], "markers");
    lane.sh("echo both >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value; ls | xargs"), "both\nnew theirs value");
}

#[test]
fn the_cockpit_sees_a_merge_end_though_no_file_changes() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo mine >value");
    world.sh("echo theirs >value; git commit -qam Theirs");
    lane.sluice("sync", &["--by-hand"]).exits(1);
    let cockpit = Terminal::cockpit(&world);
    cockpit.see("syncing: resolve value");
    lane.sh("git merge --quit");
    cockpit.gone("syncing: resolve value");
}

#[test]
fn a_stacked_lane_follows_its_parent_and_then_keeps_only_its_own_changes() {
    let world = World::checking("true");
    let parent = world.shell("parent");
    parent.sh("echo 2 >value; git commit -qam Two; echo draft >shared");
    let child = world.open(&["--agent", "shell", "--name", "child", "--on", "parent"]);
    child.sh("echo child >>shared; git commit -qam Child; touch loose");
    assert_eq!(
        (
            child.sluice("diff", &["--stat"]).stdout.lines().count(),
            world.json(&["conflicts"])
        ),
        (2, json!([]))
    );
    child.sluice("land", &[]).exits(2).says("stacked on parent");

    parent.sh("echo 3 >value");
    child.sluice("sync", &[]).exits(0).says("with parent");
    assert_eq!(
        (child.sh("cat value").as_str(), &child.show()["files"]),
        ("3", &json!(2))
    );
    parent.sh("echo 4 >value");
    parent.sluice("land", &[]).exits(0);
    child
        .sluice("land", &["--style", "merge"])
        .refuses("not its own");
    child.sluice("sync", &[]).exits(0).says("with main");
    assert_eq!(
        child.sh("git log --format=%s main..; git status --porcelain; cat value shared"),
        "Child\n?? loose\n4\ndraft\nchild"
    );

    let third = world.open(&["--agent", "shell", "--name", "third", "--on", "child"]);
    third.sh("rm loose; echo third >>shared");
    world.sluice(&["land", "third", "child", "--yes"]).exits(0);
    assert_eq!(
        world.sh("ls | xargs; cat shared | xargs"),
        "shared value\ndraft child third"
    );
}

#[test]
fn a_sync_moves_submodules_and_keeps_a_sparse_checkout_sparse() {
    let world = World::new();
    world.sh("git init -q ../lib; git -C ../lib commit -qm Lib --allow-empty; git -c protocol.file.allow=always submodule -q add ../lib lib
        mkdir in out; touch in/a out/a; git add .; git commit -qm Sub");
    let lane = world.shell("a");
    lane.sh("git sparse-checkout set in; echo 2 >value");
    world.sh("git -C lib commit -qm Next --allow-empty; echo 1 | tee in/b out/a >out/b; git add .; git commit -qm Theirs");
    lane.sluice("sync", &[]).exits(0);
    assert_eq!(
        lane.sh("git status --porcelain; test ! -e out/b; cat in/b"),
        " M value\n1"
    );
    assert_eq!(lane.sluice("diff", &["--stat"]).stdout, "M  value  +1 −1\n");
}
