//! The whole round, in repositories that git2 or a careless command line would get wrong.

use crate::support::World;

const FILES: &str =
    "mkdir -p in out; echo 1 >value; echo in >in/file; echo out >out/file; git add .; git commit -qm First";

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
    round(&format!("git init -q 'my.app: #1 é'; cd my*; {FILES}"), "my.app: #1 é");
}

#[test]
fn bare() {
    round(&cloned("--bare"), "copy");
}

#[test]
fn bare_with_a_main_worktree() {
    round(&format!("{}; git worktree add -q ../main main", cloned("--bare")), "main");
}

#[test]
fn separate_git_dir() {
    round(&format!("git init -q --separate-git-dir ../store; {FILES}"), "");
}

#[test]
fn shallow_and_partial() {
    round(&cloned("--depth 1 --filter=blob:none"), "copy");
}

#[test]
fn sparse_with_a_sparse_index() {
    round(&format!("git init -q; {FILES}; git sparse-checkout set --cone --sparse-index in"), "");
}

#[test]
fn split_index() {
    round(&format!("git init -q; git config core.splitIndex true; {FILES}"), "");
}

#[test]
fn sha256() {
    round(&format!("git init -q --object-format=sha256; {FILES}"), "");
}

#[test]
fn lfs() {
    let world = World::new();
    if world.run(world.command("git").args(["lfs", "version"])).code != Some(0) {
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
    if probe.run(probe.command("git").args(["init", "--ref-format=reftable"])).code != Some(0) {
        return crate::support::real::skip("this git has no reftable");
    }
    round(&format!("git init -q --ref-format=reftable; {FILES}"), "");
}
