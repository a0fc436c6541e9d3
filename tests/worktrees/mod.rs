//! What a worktree gets and shares: caches, ports and hooks; other ways to begin; renaming and `gc`.

mod environment;
mod including;
mod repositories;
pub mod sandboxing;

use crate::support::{Terminal, World, until};
use serde_json::json;

#[test]
fn a_seeded_cargo_cache_saves_the_dependencies_and_never_runs_the_operators_code() {
    let mut world = World::new();
    let rust = std::path::Path::new(env!("CARGO"))
        .parent()
        .unwrap()
        .display();
    world
        .env
        .insert("PATH".into(), format!("{rust}:{}", world.env["PATH"]));
    world.put(
        "dep/Cargo.toml",
        "[package]\nname = 'dep'\nedition = '2021'",
    );
    world.put("dep/src/lib.rs", "");
    world.put(
        "repo/Cargo.toml",
        &format!(
            "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ndep.path = '{}/dep'",
            world.root.display()
        ),
    );
    world.put("repo/src/main.rs", r#"fn main() { print!("lane") }"#);
    // The operator's build is of other code, and by its times newer than anything that the lane can have.
    world.sh("echo target >>.gitignore; touch -t 200101010000 ../dep/src/lib.rs; cargo generate-lockfile -q --offline; git add .; git commit -qm App
        perl -pi -e s/lane/mine/ src/main.rs; cargo build -q --offline; find target -exec touch -t 203501010000 {} +");
    world.configure("warm = ['target']\n[[checks]]\nname = 'run'\nargv = ['cargo', 'run', '--offline']\nexpect.stdout = 'lane'");
    let lane = world.shell("a");
    lane.sh("test -d target/debug/deps; test ! -e target/debug/app");
    lane.sluice("check", &[]).exits(0);
    let log = lane.sluice("evidence", &["--log", "run"]).stdout;
    assert!(
        log.contains("Compiling app") && !log.contains("Compiling dep"),
        "{log}"
    );
}

#[test]
fn nothing_that_is_seeded_leads_back_to_the_operators_checkout() {
    let world = World::new();
    world.sh("echo .venv >>.gitignore; mkdir pkg; echo lane >pkg/code; echo 1 >package-lock.json; git add .; git commit -qm Pkg; echo mine >pkg/code
        mkdir -p node_modules/.bin .venv; touch .venv/pyvenv.cfg; ln -s $PWD/pkg node_modules/pkg
        printf '#!/bin/sh\\ncat %s/pkg/code' $PWD >node_modules/.bin/run; chmod +x node_modules/.bin/run");
    world.configure("warm = ['node_modules', '.venv', 'pkg/..', 'absent']");
    let lane = world.shell("a");
    assert_eq!(
        lane.sh("cat node_modules/pkg/code; node_modules/.bin/run; test ! -e .venv; git status --porcelain"),
        "lane\nlane"
    );
    assert_eq!(
        lane.show()["warnings"],
        json!([".venv was not seeded: its pyvenv.cfg would lead back to your checkout"])
    );
    world.sh("echo 2 >package-lock.json");
    world
        .sluice(&["new", "--agent", "shell"])
        .exits(0)
        .says("node_modules was not seeded: your package-lock.json differs");
    world.configure("low_disk_gb = 1_000_000");
    world
        .sluice(&["new", "--agent", "shell"])
        .exits(0)
        .says("of disk is free");
    Terminal::cockpit(&world).row(&["disk", "is free"]);
}

#[test]
fn each_lane_has_ports_of_its_own_until_it_is_closed() {
    let world = World::new();
    world.configure("ports = { from = 4000, to = 4005, each = 2, names = ['PORT', 'DB_PORT'] }");
    let open = |name: &str| {
        let lane = world.open(&[
            "--agent",
            "script",
            "--name",
            name,
            "echo $PORT $DB_PORT $SLUICE_PORT_LAST >$ROOT/$SLUICE_LANE",
        ]);
        let ports = world.await_file(name);
        lane.sluice(
            "check",
            &["--", "sh", "-c", "echo $PORT $DB_PORT $SLUICE_PORT_LAST"],
        )
        .says(&ports);
        ports
    };
    let mut ports = ["a", "b", "c"].map(open);
    world.sluice(&["close", "b", "--yes"]).exits(0);
    assert_eq!(open("d"), ports[1]);
    ports.sort();
    assert_eq!(
        ports.concat(),
        "4000 4001 4001\n4002 4003 4003\n4004 4005 4005\n"
    );
}

#[test]
fn hooks_run_around_each_step_and_a_failing_before_hook_blocks_it() {
    let world = World::new();
    let names = ["create", "setup", "settle", "land", "close", "remove"]
        .map(|step| [format!("before_{step}"), format!("after_{step}")])
        .concat();
    let hook = |name: &String| {
        format!(
            "hooks.{name} = ['sh', '-c', 'test ! -e $ROOT/no-{name} && echo {name} $(basename $PWD | cut -c-12) $SLUICE_LANE $SLUICE_EVIDENCE >>$ROOT/ran']\n"
        )
    };
    world.configure(
        &(names.iter().map(hook).collect::<String>()
            + "[[checks]]\nname = 'test'\nargv = ['true']"),
    );
    let blocked = |hook: &str, args: &[&str]| {
        world.put(&format!("no-{hook}"), "");
        let before = world.sh("git for-each-ref refs/heads; git worktree list; sluice ls --all --json | grep -E '\"(name|status)\"' || true");
        world
            .sluice(args)
            .exits(2)
            .says(&format!("`{hook}` hook failed"));
        assert_eq!(world.sh(&format!("rm $ROOT/no-{hook}; git for-each-ref refs/heads; git worktree list; sluice ls --all --json | grep -E '\"(name|status)\"' || true")), before);
        world.sluice(args).exits(0)
    };
    blocked(
        "before_create",
        &["new", "--agent", "script", "--name", "a", "echo 2 >value"],
    );
    world.lane("a").wait("checked");
    world.put("no-after_land", "");
    blocked("before_land", &["land", "a", "--yes"]).says("warning: the `after_land` hook failed");
    blocked("before_close", &["close", "a", "--yes"]);
    blocked("before_remove", &["gc", "--yes"]);
    let expected = "before_create repo a, after_create repo a, before_setup a a, after_setup a a, before_settle a a, after_settle a a passed, before_land repo a, \
        before_setup integration-, after_setup integration-, before_close repo a, after_close repo a, before_remove repo a, after_remove repo a, ";
    assert_eq!(world.await_file("ran").replace('\n', ", "), expected);

    world.put("no-before_settle", "");
    let lane = world.open(&["--agent", "script", "echo 3 >value"]);
    lane.sluice("wait", &["--until", "checked"])
        .exits(3)
        .says("the `before_settle` hook failed");
    assert_eq!(lane.evidence(), "inconclusive");
}

#[test]
fn a_lane_can_take_over_a_branch_or_a_worktree_and_sluice_never_removes_those() {
    let world = World::new();
    world.sh("git checkout -qb feat/old; touch old; git add .; git commit -qm Old; git checkout -q main; git worktree add -q -b side ../side; touch ../side/loose ../side/.env");
    let new = |args: &[&str]| world.sluice(&[&["new", "--agent", "shell"], args].concat());
    let before = world.footprint();
    new(&["--adopt", "."]).refuses("not a linked worktree");
    new(&["--branch", "main"]).refuses("is checked out");
    new(&["--branch", "nope"]).refuses("no branch");
    new(&["--adopt", "../side", "--base", "side"]).refuses("would land on");
    assert_eq!(world.footprint(), before);

    new(&["--branch", "feat/old"]).exits(0);
    new(&["--adopt", "../side"]).exits(0);
    new(&["--adopt", "../side"]).refuses("belongs to the lane side");
    let head = world.sh("git rev-parse feat/old");
    world.sluice(&["land", "side", "--yes"]).exits(0);
    world.sluice(&["sync", "old"]).exits(0);
    assert_eq!(world.sh("git rev-parse feat/old~"), head);
    world.sh("sluice land old --yes; sluice close old side --yes; sluice restore side; sluice close side --yes; sluice gc --all --yes");
    assert_eq!(world.sh("ls | xargs; git branch --format='%(refname:short)' | xargs; git -C ../side status --porcelain --ignored"), "loose old value\nfeat/old main side\n?? loose\n!! .env");
}

#[test]
fn closing_or_landing_never_removes_a_bare_repositorys_main_worktree() {
    let world = World::new();
    world.sh("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../main main");
    world
        .sluice(&[
            "-C", "../bare", "new", "--agent", "shell", "--adopt", "../main",
        ])
        .refuses("would land on");
    world.sh("cd ../main; echo 2 >$(sluice new --agent shell --name a | sed 's/.* in //')/value; sluice land a --yes; sluice close a --yes; sluice gc --all --integration --yes");
    assert_eq!(world.sh("cd ../main; cat value; git status --porcelain; git branch --format='%(refname:short)'; git worktree list | wc -l | xargs"), "2\nmain\n2");
}

#[test]
fn gc_shows_sizes_and_takes_unlanded_work_only_when_told_to() {
    let world = World::new();
    let [done, unfinished, open] = ["done", "unfinished", "open"].map(|name| world.shell(name));
    done.sh("echo 2 >value; head -c 3000000 /dev/urandom >big.log; cp big.log $ROOT/repo");
    unfinished.sh("touch work; git add .; git commit -qm Work");
    world.sh("sluice land done --yes; sluice close done unfinished --yes");
    world
        .sluice(&["gc", "-n"])
        .exits(0)
        .says("3.1 MB  done")
        .says("work that has not landed");
    world.sluice(&["gc"]).refuses("no terminal");
    open.sluice("gc", &[]).refuses("is not closed");
    assert_eq!(world.json(&["gc", "--yes"])["deleted"], json!(["done"]));
    world
        .sh("sluice restore unfinished; sluice close unfinished --yes; sluice gc unfinished --yes");
    assert_eq!(world.sh("git branch --format='%(refname:short)' | xargs; ls -A ../repo.lanes | grep -v integration; git for-each-ref refs/sluice | grep closed || true"), "main sluice/open sluice/unfinished\nopen");
    assert_eq!(world.shell("done").show()["files"], 0);
}

#[test]
fn a_lane_is_renamed_with_its_branch_and_its_window() {
    let world = World::checking("true");
    let (lane, _other) = (world.shell("a"), world.shell("b"));
    lane.sh("echo 2 >value");
    lane.sluice("check", &[]).exits(0);
    lane.sluice("rename", &["B"]).refuses("already");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .row(&["▌", "ready to land"])
        .keys(&["m"])
        .line("rename")
        .see("Rename the lane")
        .line("-better")
        .row(&["a-better", "passed"]);
    until("the window to follow", || {
        world
            .tmux(&["list-windows", "-a"])
            .stdout
            .contains("a-better")
    });
    assert_eq!(lane.sh("git branch --show-current"), "sluice/a-better");
}

#[test]
fn the_cockpit_never_gets_in_an_agents_way_and_shows_a_write_into_the_checkout() {
    let world = World::new();
    let cockpit = Terminal::cockpit(&world);
    world.shell("other").sh("echo other >value");
    let script = "set -e; for n in $(seq 50); do echo $n >value; git add value; git commit -qm $n --allow-empty; done; echo oops >$ROOT/repo/stray; cat";
    let lane = world.open(&["--agent", "script", "--name", "busy", script]);
    cockpit
        .see("Your checkout changed while an agent worked: stray")
        .see("1 file edited")
        .see("conflicts with other");
    assert_eq!(lane.sh("git rev-list --count main.."), "50");
}

#[test]
fn the_edits_of_an_agent_that_cannot_commit_land_all_the_same() {
    let world = World::checking("grep 2 value");
    let lane = world.open(&[
        "--agent",
        "script",
        "echo 2 >value; touch $(git rev-parse --git-dir)/index.lock; git commit -qam Two; true",
    ]);
    lane.wait("checked");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value"), "2");
}

#[test]
fn a_landing_is_not_checked_inside_a_checkout_whose_ignored_files_could_help_it() {
    // As Node looks for a package.
    let check =
        "until test -e node_modules/pad; do test $PWD != $ROOT -a $PWD != / && cd .. || exit; done";
    for (config, opening) in [
        ("", "--adopt node_modules/a"),
        ("lanes_dir = 'inner'", "--name a"),
    ] {
        let world = World::new();
        world.configure(&format!(
            "{config}\nchecks = [{{ name = 'finds', argv = ['sh', '-c', '{check}'] }}]"
        ));
        world.sh("mkdir -p node_modules/pad; git worktree add -q -b a node_modules/a");
        world.sh(&format!("sluice new --agent shell {opening}"));
        let lane = world.lane("a");
        lane.sh("echo 2 >value; sluice check");
        lane.sluice("land", &[]).exits(1).says("finds failed");
        world.sh("sluice gc --integration --yes");
        assert_eq!(
            world.sh("git status --porcelain; find $ROOT -name 'integration-*' -type d"),
            ""
        );
    }
}
