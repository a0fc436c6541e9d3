//! Submodules, sparse checkouts and filters in a sandbox.

use super::{has_bubblewrap, inside};
use crate::support::World;

const ADD: &str = "git -c protocol.file.allow=always submodule -q";

/// The submodule `vendor/lib` has one of its own, `deep`.
fn with_submodules() -> Option<World> {
    let world = World::checking("grep -q . vendor/lib/file vendor/lib/deep/file");
    has_bubblewrap(&world).then_some(())?;
    world.sh(&format!(
        "for name in deep lib; do git init -q ../$name; (cd ../$name; echo 1 >file; git add .; git commit -qm One); done
        (cd ../lib; {ADD} add ../deep; git commit -qm Deep)
        {ADD} add ../lib vendor/lib; {ADD} update --init --recursive; git commit -qm Lib"
    ));
    Some(world)
}

#[test]
fn a_lane_with_submodules_commits_syncs_and_lands() {
    let Some(world) = with_submodules() else {
        return;
    };
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    let status = "git status --porcelain; git submodule status --recursive | grep -c '^ '";
    assert_eq!(inside(&lane, status), "2");
    inside(
        &lane,
        "echo x >value; git stash -q; git submodule update --init; echo 2 >value; git commit -qam Two",
    );
    world.sh("(cd vendor/lib; echo 2 >file; git commit -qam Two); git commit -qam Bump; sluice sync boxed");
    assert_eq!(
        inside(
            &lane,
            &format!("{status}; git -C vendor/lib log -1 --format=%s")
        ),
        "2\nTwo"
    );
    lane.sluice("land", &[])
        .exits(0)
        .says("checked on the merged result");
    assert_eq!(world.sh("cat value"), "2");

    inside(
        &lane,
        "cd vendor/lib; echo 3 >file; git commit -qam Three; cd ../..; git commit -qam Bump",
    );
    lane.sluice("check", &[]).exits(0);
    assert_eq!(
        lane.sh("git status --porcelain; git -C vendor/lib log -1 --format=%s"),
        "Three"
    );
}

#[test]
fn a_sandbox_cannot_give_git_outside_a_submodule_of_its_own_making() {
    let Some(world) = with_submodules() else {
        return;
    };
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    let through = inside(
        &lane,
        r#"for attempt in 'mv vendor gone' 'mv vendor/lib vendor/gone' 'rm vendor/lib/.git' 'echo >vendor/lib/.git' \
            'mv vendor/lib/deep vendor/lib/gone' 'rm vendor/lib/deep/.git' 'echo >>.gitmodules'; do
            if (eval "$attempt") 2>/dev/null; then echo "$attempt"; fi; done
        cd vendor/lib; git config filter.x.clean "touch $ROOT/escaped"
        git config core.fsmonitor "touch $ROOT/escaped; false"
        echo '* filter=x' >.gitattributes; echo 2 >file"#,
    );
    assert_eq!(through, "");
    lane.sluice("check", &[]).exits(3);
    world.sh(&format!("{ADD} add ../deep new; git commit -qm New"));
    inside(&lane, "cd vendor/lib; rm .gitattributes; echo 1 >file");
    lane.sluice("sync", &[]).refuses("has a submodule at new");
    assert!(!world.root.join("escaped").exists());
}

#[test]
fn a_sparse_checkout_stays_sparse_and_loses_no_file() {
    for mode in [
        "--cone --sparse-index app",
        "--no-cone /value /.gitignore /app/",
    ] {
        let world = World::checking("true");
        if !has_bubblewrap(&world) {
            return;
        }
        world.sh(&format!(
            "mkdir app far; echo 1 | tee app/file far/file 'far/é \"x'; git add .; git commit -qm More
            git sparse-checkout set {mode}"
        ));
        let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
        let work = "test ! -e far; git status --porcelain; echo x >>app/file; git add -A; git commit -qam Work";
        assert_eq!(inside(&lane, work), "");
        world.sh("echo 2 >value; git commit -qam Base; sluice sync boxed");
        assert_eq!(inside(&lane, work), "");
        inside(
            &lane,
            "git sparse-checkout set --cone far; test -e far/file",
        );
        lane.sluice("land", &[])
            .refuses("a sparse checkout without app/file");
        inside(&lane, "git sparse-checkout add app");
        lane.sluice("land", &[]).exits(0);
        assert_eq!(
            world.sh("git show --format= --name-status; git ls-tree HEAD far/ | wc -l"),
            "M\tapp/file\n2"
        );
    }
}

#[test]
fn a_file_that_a_filter_encrypts_is_never_committed_in_the_clear() {
    let world = World::checking("true");
    if !has_bubblewrap(&world) {
        return;
    }
    world.sh("git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
        echo '*.enc filter=crypt' >.gitattributes; echo old >a.enc; git add .; git commit -qm Encrypted");
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    let said = inside(
        &lane,
        "echo new | tee value a.enc >b.enc; git commit -qam Work; git add b.enc || true",
    );
    assert!(said.contains("b.enc needs a git filter"), "{said}");
    lane.sluice("land", &["--style", "merge"]).exits(0);
    assert_eq!(
        world.sh("cat a.enc b.enc; git show HEAD:a.enc"),
        "new\nnew\narj"
    );
    assert_eq!(
        world.sh("git log -p --format= -- '*.enc' | grep -E '^.(old|new)$' || true"),
        ""
    );
}

#[test]
fn each_version_of_an_lfs_file_that_is_committed_inside_comes_out() {
    let world = World::checking("true");
    if !has_bubblewrap(&world) {
        return;
    }
    if world.sh("command -v git-lfs || true").is_empty() {
        return crate::support::real::skip("git-lfs is not installed");
    }
    world.sh("git lfs install; git lfs track '*.bin'; git add .; git commit -qm Lfs");
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    // As a system's config would have it.
    let install = "git config filter.lfs.process 'git-lfs filter-process'";
    inside(
        &lane,
        &format!(
            "{install}; for n in one two; do echo $n >a.bin; git add .; git commit -qm $n; done"
        ),
    );
    lane.sluice("land", &["--style", "rebase"]).exits(0);
    assert_eq!(
        world.sh("git cat-file --filters HEAD^:a.bin; cat a.bin"),
        "one\ntwo"
    );
}
