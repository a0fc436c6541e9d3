//! The operator's git hooks run a sandboxed lane's code only in the sandbox.

use super::{has_bubblewrap, inside};
use crate::support::World;
use crate::support::github::GitHub;

/// Stands for the project's tests, which a hook runs. The lane's version leaves a mark if it is run outside.
const ESCAPE: &str = "echo 'test -n \"$SLUICE_SANDBOXED\" || touch $ROOT/escaped' >suite";

fn hook(world: &World, path: &str, script: &str) {
    let path = world.put(&format!("repo/{path}"), &format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {path}"));
}

#[test]
fn commit_hooks_run_inside_and_the_commit_is_signed_outside() {
    for style in ["squash", "merge", "rebase"] {
        let world = World::checking("true");
        if !has_bubblewrap(&world) {
            return;
        }
        world.sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
            echo \"test@example.invalid $(cat ~/.ssh/key.pub)\" >~/signers
            git config gpg.format ssh; git config user.signingKey ~/.ssh/key; git config commit.gpgSign true
            git config gpg.ssh.allowedSignersFile ~/signers; git config hooks.trailer Hooked");
        hook(
            &world,
            ".git/hooks/pre-commit",
            "sh suite && ! grep bad value",
        );
        hook(
            &world,
            ".git/hooks/commit-msg",
            "sh suite; printf '\\n%s\\n' $(git config hooks.trailer) >>$1",
        );
        for name in ["post-commit", "post-checkout", "prepare-commit-msg"] {
            hook(
                &world,
                &format!(".git/hooks/{name}"),
                "test ! -e suite || sh suite",
            );
        }
        let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
        inside(
            &lane,
            &format!("{ESCAPE}; echo bad >value; git add .; git commit -qm Work"),
        );
        lane.sluice("land", &["--style", style])
            .exits(1)
            .says("a commit hook refused");
        inside(
            &lane,
            "echo good >value; git commit -qa --amend -m Work; echo more >more",
        );
        world.open(&["--on", "boxed", "--agent", "shell"]);
        lane.sluice("land", &["--style", style]).exits(0);
        assert_eq!(
            world.sh("cat value more; git log -1 --format=%G?"),
            "good\nmore\nG",
            "{style}"
        );
        assert!(world.sh("git log -1 --format=%B").contains("Hooked"));
        assert_eq!(
            world.sh("git log -1 --format=%p | wc -w"),
            if style == "merge" { "2" } else { "1" }
        );
        assert!(!world.root.join("escaped").exists(), "{style}");
    }
}

#[test]
fn hooks_that_the_lane_writes_into_the_projects_hooks_folder_never_run_outside() {
    let world = World::checking("true");
    if !has_bubblewrap(&world) {
        return;
    }
    hook(
        &world,
        "hooks/pre-commit",
        "echo formatted >>value; git add value",
    );
    world.sh("git add .; git commit -qm Hooks; git config core.hooksPath hooks");
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    inside(
        &lane,
        &format!(
            "{ESCAPE}; for name in post-index-change reference-transaction post-commit post-checkout; do
            printf '#!/bin/sh\\ntest $PWD = $ROOT/repo || sh suite\\n' >hooks/$name; chmod +x hooks/$name; done
            git add .; git commit -qm Work"
        ),
    );
    world.sh("touch new; git add new; git commit -qnm Base; sluice sync boxed; sluice check boxed");
    lane.sluice("land", &["--anyway", "the hooks are meant"])
        .exits(0);
    assert_eq!(world.sh("cat value"), "1\nformatted");
    assert!(!world.root.join("escaped").exists());
}

#[test]
fn the_pre_push_hook_judges_the_lanes_code_inside() {
    let mut world = World::checking("true");
    if !has_bubblewrap(&world) {
        return;
    }
    let _github = GitHub::start(&mut world);
    let script = "read own commit rest; test $1 = origin && git rev-parse origin/main || exit
        git show $commit:suite | sh; git show $commit:value | grep good";
    hook(&world, ".git/hooks/pre-push", script);
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    inside(&lane, &format!("{ESCAPE}; echo bad >value"));
    lane.sluice("pr", &[])
        .exits(1)
        .says("pre-push hook refused");
    assert_eq!(world.sh("git ls-remote origin '*boxed'"), "");
    inside(&lane, "echo good >value");
    lane.sluice("pr", &[]).exits(0);
    assert_ne!(world.sh("git ls-remote origin '*boxed'"), "");
    assert!(!world.root.join("escaped").exists());
}

#[test]
fn a_filter_that_is_a_script_of_the_worktree_is_refused() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    world.sh("echo cat >strip; git add .; git commit -qm Strip; git config filter.strip.clean 'sh strip'");
    world
        .sluice(&["new", "--sandbox", "--agent", "shell"])
        .refuses("filter.strip.clean runs strip");
    for (command, program) in [
        ("npx stripper", "npx"),
        ("/usr/bin/python3 -m stripper", "python3"),
    ] {
        world.sh(&format!("git config filter.strip.clean '{command}'"));
        world
            .sluice(&["new", "--sandbox", "--agent", "shell"])
            .refuses(&format!("runs {program}, which loads"));
    }
    world.sh("git config filter.strip.clean \"sh $PWD/strip\"");
    world.open(&["--sandbox", "--agent", "shell"]);
}
