//! `.worktreeinclude`, and the other ignored files that a worktree needs.

use crate::support::{Lane, World};

fn including(ignored: &str, included: &str) -> World {
    let world = World::new();
    world.put(
        "repo/.gitignore",
        &format!("{}\n", ignored.replace(' ', "\n")),
    );
    world.put(
        "repo/.worktreeinclude",
        &format!("{}\n", included.replace(' ', "\n")),
    );
    world.sh("git add .; git commit -qm Include");
    world
}

fn record(lane: &Lane) -> String {
    lane.sh("tr '\\0' ' ' <$(git rev-parse --git-dir)/sluice-included")
}

fn warnings(lane: &Lane) -> String {
    lane.show()["warnings"].to_string()
}

#[test]
fn every_kind_of_pattern_is_copied_and_put_on_record() {
    let world = including(
        "*.local certs/ tmp/ data",
        "*.local !big.local /certs/ tmp/ .venv/pyvenv.cfg data/",
    );
    world.sh("mkdir -p a/b certs/old tmp .venv ../data; chmod 700 certs; ln -s ../data data; echo 1 >../data/set
        touch a/b/deep.local :odd.local big.local certs/old/key .venv/pyvenv.cfg .venv/other; echo '*' >.venv/.gitignore");
    let lane = world.shell("a");
    assert_eq!(
        record(&lane),
        ".venv/.gitignore .venv/pyvenv.cfg :odd.local a/b/deep.local certs/old/key data"
    );
    lane.sh("test -d tmp -a -e ./:odd.local -a -e .venv/pyvenv.cfg -a ! -e big.local -a ! -e .venv/other");
    assert_eq!(
        lane.sh("cat data/set; ls -ld certs | cut -c1-10; git status --porcelain"),
        "1\ndrwx------"
    );
    assert_eq!(warnings(&lane), "[]");
}

#[test]
fn a_link_leads_to_the_lanes_own_file_or_becomes_a_copy() {
    let world = including("*.env *.link", "*.link");
    world.sh("echo outside >../shared; echo dev >dev.env; ln -s ../shared relative.link; ln -s $ROOT/shared whole.link
        ln -s dev.env ignored.link; ln -s value tracked.link; ln -s $PWD/value own.link; ln -s own.link a-chain.link
        ln -s /bin/sh program.link");
    let lane = world.shell("a");
    let read = lane.sh(
        "echo 2 >value; cat relative.link whole.link ignored.link tracked.link own.link a-chain.link | xargs",
    );
    assert_eq!(read, "outside outside dev 2 2 2");
    assert_eq!(
        lane.sh("echo edited >whole.link; readlink program.link; cat $ROOT/shared"),
        "/bin/sh\noutside"
    );
}

#[test]
fn files_in_submodules_and_nested_repositories_are_copied() {
    let world = including("vendor/ .env", "vendor/ .env");
    world.sh(
        "git init -q ../lib; cd ../lib; echo .env >.gitignore; git add .; git commit -qm Lib; cd ../repo
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Sub; echo A=1 >lib/.env
        git init -q vendor/tool; git -C vendor/tool commit -qm Tool --allow-empty",
    );
    let lane = world.shell("a");
    assert_eq!(
        lane.sh("cat lib/.env; git -C vendor/tool log --format=%s; git status --porcelain"),
        "A=1\nTool"
    );
    assert!(
        record(&lane).starts_with("lib/.env vendor/tool/.git/"),
        "{}",
        record(&lane)
    );
}

#[test]
fn a_file_that_is_not_copied_is_named_and_the_rest_are_copied() {
    let world = including("*.local", "*.local notes pipe.local");
    world
        .sh("mkdir ../outside; ln -s $ROOT/outside conf; git add .; git commit -qm Link; rm conf; mkdir conf
        touch conf/a.local notes z.local; mkfifo pipe.local; ln -s ../nowhere gone.local");
    let opened = world
        .sluice(&["new", "--agent", "shell", "--name", "a"])
        .exits(0);
    opened
        .says("conf/a.local (conf is not a folder in the worktree)")
        .says("notes (not ignored by git in the worktree)")
        .says("pipe.local (not a regular file)")
        .says("gone.local (a link that leads nowhere)");
    let lane = world.lane("a");
    assert_eq!(record(&lane), "z.local");
    assert_eq!(
        lane.sh("ls . conf/ | xargs"),
        ".: conf value z.local conf/:"
    );
    assert!(warnings(&lane).contains("gone.local"));
}

#[test]
fn the_record_does_not_claim_what_was_included_only_later() {
    let world = World::new();
    let lane = world.shell("a");
    world.sh("echo .env >.worktreeinclude; echo A=1 >.env");
    lane.sh("echo MINE=1 >.env; echo 2 >value; sluice land --yes");
    assert_eq!(record(&lane), "");
}

/// The layouts of Husky 9 and Husky 8. Each has an ignored folder that its installer writes.
#[test]
fn huskys_hooks_run_in_a_lane_and_in_a_landing() {
    for install in [
        r#"git config core.hooksPath .husky/_; echo "$judge" >.husky/pre-commit
        printf '#!/bin/sh\nsh -e .husky/pre-commit\n' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit"#,
        r#"git config core.hooksPath .husky; touch .husky/_/husky.sh
        printf '#!/bin/sh\n. .husky/_/husky.sh\n%s\n' "$judge" >.husky/pre-commit; chmod +x .husky/pre-commit"#,
    ] {
        let world = World::new();
        world.sh(&format!(
            "judge='if grep -q bad value; then echo lint says no; exit 1; fi'
            mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; {install}; git add .; git commit -qm Husky"
        ));
        let lane = world.shell("a");
        assert_eq!(
            lane.sh("echo bad >value; git commit -qam Bad 2>&1 || true"),
            "lint says no"
        );
        lane.sluice("land", &[]).exits(1).says("lint says no");
        lane.sh("echo 2 >value");
        lane.sluice("land", &[]).exits(0);
        assert_eq!(world.sh("git show --format= --name-only"), "value");
    }
}
