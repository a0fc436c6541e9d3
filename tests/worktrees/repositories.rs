//! The whole round, in repositories that git2 or a careless command line would get wrong.

use std::process::Stdio;

use crate::support::World;

const FILES: &str = "mkdir -p in out; echo 1 >value; echo in >in/file; echo out >out/file; git add .; git commit -qm First";

/// `make` runs in an empty folder, and `dir` is where the operator then works.
fn round(make: &str, dir: &str) {
    let mut world = World::empty();
    world.put(
        "home/.config/sluice/config.toml",
        "[[checks]]\nname = 'two'\nargv = ['grep', '-q', '2', 'value']",
    );
    world.sh(make);
    world.repo = world.repo.join(dir);
    let lane = world.shell("a");
    lane.sh("echo 2 >value; echo odd >\"$(printf 'caf\\351 \\n-x')\" || echo odd >odd");
    assert_eq!(lane.show()["files"], 2);
    lane.sluice("check", &[]).exits(0);
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("git show main:value main:out/file"), "2\nout");
    assert_eq!(lane.show()["status"], "landed");
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    assert_eq!(lane.evidence(), "passed");
}

fn cloned(options: &str) -> String {
    format!("git init -q ../origin; cd ../origin; {FILES}; git commit -qm Second --allow-empty; git config uploadpack.allowFilter true
        cd ../repo; git clone -q {options} file://$ROOT/origin copy; cd copy")
}

#[test]
fn awkward_path() {
    round(
        &format!("git init -q 'my.app: #1 é'; cd my*; {FILES}"),
        "my.app: #1 é",
    );
}

#[test]
fn bare() {
    round(&cloned("--bare"), "copy");
}

#[test]
fn bare_with_a_main_worktree() {
    round(
        &format!("{}; git worktree add -q ../main main", cloned("--bare")),
        "main",
    );
}

#[test]
fn separate_git_dir() {
    round(
        &format!("git init -q --separate-git-dir ../store; {FILES}"),
        "",
    );
}

#[test]
fn shallow_and_partial() {
    round(&cloned("--depth 1 --filter=blob:none"), "copy");
}

#[test]
fn sparse_with_a_sparse_index() {
    round(
        &format!("git init -q; {FILES}; git sparse-checkout set --cone --sparse-index in"),
        "",
    );
}

#[test]
fn split_index() {
    round(
        &format!("git init -q; git config core.splitIndex true; {FILES}"),
        "",
    );
}

#[test]
fn sha256() {
    round(&format!("git init -q --object-format=sha256; {FILES}"), "");
}

#[test]
fn lfs() {
    let world = World::new();
    if world
        .run(world.command("git").args(["lfs", "version"]))
        .code
        != Some(0)
    {
        return crate::support::real::skip("git-lfs is not installed; scripts/test installs it");
    }
    world.sh(
        "git lfs install --local; git lfs track '*.bin'; echo old >data.bin; git add .; git commit -qm Data",
    );
    world.configure("checks = [{ name = 'new', argv = ['grep', '-qx', 'new', 'data.bin'] }]");
    let lane = world.shell("a");
    assert_eq!(lane.sh("cat data.bin; echo new >data.bin"), "old");
    for verb in ["check", "close", "restore", "land"] {
        lane.sluice(verb, &[]).exits(0);
    }
    assert_eq!(
        world.sh("cat data.bin; git status --porcelain; git show main:data.bin | grep -c ^oid"),
        "new\n1"
    );
}

#[test]
fn reftable() {
    let probe = World::empty();
    if probe
        .run(probe.command("git").args(["init", "--ref-format=reftable"]))
        .code
        != Some(0)
    {
        return crate::support::real::skip("this git has no reftable");
    }
    round(&format!("git init -q --ref-format=reftable; {FILES}"), "");
}

fn hook(world: &World, name: &str, script: &str) {
    let path = world.put(
        &format!("repo/.git/hooks/{name}"),
        &format!("#!/bin/sh\n{script}\n"),
    );
    world.sh(&format!("chmod +x '{path}'"));
}

#[test]
fn git_crypt() {
    let world = World::new();
    if which::which("git-crypt").is_err() {
        return crate::support::real::skip("git-crypt is not installed");
    }
    // The integration worktree is older than the key.
    world.shell("early").sh("touch early; sluice land --yes");
    world.sh("git-crypt init; git-crypt init -k other
        printf 'one filter=git-crypt\\ntwo filter=git-crypt-other\\n' >.gitattributes
        echo plain >one; echo plain >two; git add .; git commit -qm Secrets");
    world.configure("checks = [{ name = 'new', argv = ['grep', '-qx', 'changed', 'one'] }]");
    let lane = world.shell("a");
    assert_eq!(lane.sh("cat one two; echo changed >one"), "plain\nplain");
    for verb in ["check", "close", "restore", "land"] {
        lane.sluice(verb, &[]).exits(0);
    }
    assert_eq!(
        world.sh("cat one; git cat-file blob main:one | grep -ac GITCRYPT"),
        "changed\n1"
    );
    world.sh("sluice sync early; grep -q changed ../repo.lanes/early/one");
    world
        .sh("sluice close a --yes; sluice gc --all --integration --yes; test -s .git/git-crypt/keys/default");
}

#[test]
fn submodules_that_the_operator_does_without_stop_nothing() {
    let world = World::new();
    world.sh("for name in public private skipped behind; do
            git init -q ../$name; cd ../$name; touch code; git add .; git commit -qm $name; cd ../repo
            git -c protocol.file.allow=always submodule -q add $ROOT/$name $name
        done
        git -C behind commit -qm Unpushed --allow-empty; git config -f .gitmodules submodule.skipped.update none
        git commit -qam Submodules; git submodule -q deinit --all -f; rm -rf ../private .git/modules
        git config --global protocol.file.allow always");
    let config = world.sh("cat .git/config");
    let lane = world.shell("a");
    assert_eq!(lane.sh("ls */code; git status --porcelain"), "public/code");
    let warnings = lane.show()["warnings"].to_string();
    assert!(
        warnings.contains("private is left empty") && warnings.contains("behind is left empty"),
        "{warnings}"
    );
    assert!(!warnings.contains("skipped"), "{warnings}");
    lane.sh("echo 2 >value; sluice land --yes");
    assert_eq!(
        world.sh("cat value; git show --format= --name-only"),
        "2\nvalue"
    );
    assert_eq!(world.sh("cat .git/config"), config);

    lane.sh("git update-index --cacheinfo 160000,$(git rev-parse HEAD),private");
    lane.sluice("land", &[])
        .exits(3)
        .says("cannot check out the submodule private");
}

#[test]
fn a_failing_post_checkout_hook_is_named_and_stops_nothing() {
    let world = World::new();
    hook(
        &world,
        "post-checkout",
        "echo $1 $3 $(cat value) >>$ROOT/ran; echo cannot install >&2; exit 1",
    );
    world.sh("git branch old");
    let opened = world.sluice(&["new", "--agent", "shell", "--branch", "old"]);
    opened
        .exits(0)
        .says("your post-checkout hook failed: cannot install");
    world.lane("old").sh("echo 2 >value; sluice land --yes");
    assert_eq!(world.await_file("ran"), format!("{} 1 1\n", "0".repeat(40)));
}

#[test]
fn commit_hooks_see_a_branch_named_after_the_lanes_in_every_style() {
    let world = World::new();
    world.configure("branch = 'feature/{name}'");
    world.sh("git branch feature/tax-12-landing");
    hook(
        &world,
        "pre-commit",
        "git branch --show-current | grep -q ^feature/ && ! grep -q bad value",
    );
    hook(
        &world,
        "prepare-commit-msg",
        "git symbolic-ref HEAD | grep -o 'tax-[0-9]*' >>$1",
    );
    let lane = world.shell("tax-12");
    let branches = world.sh("git branch; git rev-parse feature/tax-12-landing");
    for style in ["merge", "rebase", "squash"] {
        lane.sh(&format!(
            "sluice sync; echo {style} >value; git commit -qam Edit; touch {style}"
        ));
        lane.sluice("land", &["--style", style, "-m", "Change\n\nTicket:"])
            .exits(0);
        assert!(
            world.sh("git log -1 --format=%B").ends_with("tax-12"),
            "{style}"
        );
    }
    lane.sh("echo bad >value");
    lane.sluice("land", &[])
        .exits(1)
        .says("a commit hook refused");
    assert_eq!(
        world.sh("git branch; git rev-parse feature/tax-12-landing"),
        branches
    );
}

#[test]
fn the_branch_of_a_killed_landing_goes_with_the_next() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    hook(
        &world,
        "pre-commit",
        "test -e $ROOT/hook || { echo $PPID >$ROOT/hook; sleep 600; }",
    );
    let mut landing = world
        .program(&["land", "a", "--yes"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let git = world.await_file("hook");
    landing.kill().unwrap();
    landing.wait().unwrap();
    crate::support::kill(&git);
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git branch --format='%(refname:short)' | xargs"),
        "main sluice/a"
    );
}

#[test]
fn no_landing_is_checked_under_a_dot_folder() {
    for (folder, lanes_dir) in [
        ("repo", "~/.sluice/lanes"),
        ("repo", ".lanes"),
        (".config/app", "../lanes"),
    ] {
        let mut world = World::empty();
        world.repo = world.root.join(folder);
        std::fs::create_dir_all(&world.repo).unwrap();
        world.sh(&format!("git init -q; {FILES}"));
        world.configure(&format!(
            "lanes_dir = '{lanes_dir}'\nchecks = [{{ name = 'where', argv = ['sh', '-c', 'pwd -P >$ROOT/where'] }}]"
        ));
        world.shell("a").sh("echo 2 >value; sluice land --yes");
        let place = world.await_file("where");
        assert!(
            place.contains("integration") && !place.contains("/."),
            "{place}"
        );
        world.sh(&format!("sluice gc --integration --yes; test ! -e {place}"));
    }
}

#[test]
fn a_file_that_git_would_only_store_differently_is_no_change() {
    let world = World::checking("true");
    world.sh(r"printf 'a\r\nb\r\n' >all.bat; printf 'a\r\nb\n' >mixed.bat; printf 'a\r\n' >plain.txt; echo a >old.up
        cp all.bat edited.bat; cp all.bat program.bat; git add .; git commit -qm Files
        git config filter.up.clean 'tr a-z A-Z'
        printf '*.bat text eol=crlf\n*.txt text\n*.up filter=up\n' >.gitattributes; git add .gitattributes; git commit -qm Rules");
    let lane = world.shell("a");
    lane.sh("touch -t 200001010000 *");
    assert_eq!(lane.show()["files"], 0);
    lane.sh("echo 2 >value; sluice check; sluice land --yes");
    assert_eq!(world.sh("git show --format= --name-only"), "value");
    lane.sh(r"printf 'c\r\n' >>edited.bat; chmod +x program.bat");
    assert_eq!(lane.show()["files"], 2);
    world.sh("git add --renormalize all.bat; git commit -qm Normalize");
    lane.sluice("sync", &[]).exits(0);
    assert_eq!(lane.show()["files"], 2);
}
