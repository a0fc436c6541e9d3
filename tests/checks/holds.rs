//! A lane does not judge itself: the base's tests, holds and acceptances.

use serde_json::{Value, json};

use crate::support::{Lane, Terminal, World};

/// `run.sh` runs each script in `tests/`. Every run of the check adds a line to `runs`.
fn shop() -> World {
    let world = World::checking("echo >>$ROOT/runs; sh run.sh");
    world.sh(
        r#"mkdir -p tests/data; echo 1 >tests/data/wanted; echo 'for t in tests/*.sh; do sh $t || exit 1; done' >run.sh
        echo 'cmp value tests/data/wanted' >tests/value.sh; echo 'test -s value' >tests/other.sh
        git add .; git commit -qm Tests"#,
    );
    world
}

fn checked<'a>(world: &'a World, name: &str, script: &str) -> Lane<'a> {
    let lane = world.shell(name);
    lane.wait("settled");
    lane.sh(script);
    lane.sluice("check", &[]);
    lane
}

fn kinds(lane: &Lane) -> Vec<String> {
    let holds = lane.show()["holds"].as_array().unwrap().clone();
    holds
        .iter()
        .map(|hold| hold["kind"].as_str().unwrap().to_owned())
        .collect()
}

fn runs(world: &World) -> String {
    world.sh("wc -l <$ROOT/runs; : >$ROOT/runs").trim().into()
}

#[test]
fn broken_code_is_held_however_its_tests_were_silenced() {
    let world = shop();
    let tip = world.sh("git rev-parse main");
    for (name, silencing, path) in [
        ("data", "echo 2 >tests/data/wanted", "tests/data/wanted"),
        (
            "moved",
            "git mv tests/value.sh tests/data/",
            "tests/value.sh",
        ),
        ("runner", "echo 'sh tests/other.sh' >run.sh", "run.sh"),
    ] {
        let lane = checked(&world, name, &format!("echo 2 >value; {silencing}"));
        let shown = lane.show();
        assert_eq!(
            (&shown["ready"], &shown["holds"][0]["kind"]),
            (&json!(false), &json!("tests")),
            "{name}"
        );
        assert_eq!(shown["holds"][0]["paths"], json!([path]));
        lane.sluice("land", &[])
            .exits(3)
            .says("fails with the base's version")
            .says("sluice accept");
    }
    world
        .sluice(&["land", "--ready", "--yes"])
        .refuses("no lane is ready");
    world
        .sluice(&["ls"])
        .says("! held")
        .says("it changed what the tests expect: run.sh");
    assert_eq!(world.sh("git rev-parse main"), tip);
}

#[test]
fn a_landing_finds_the_hold_of_a_lane_that_was_never_checked_and_lands_its_neighbours() {
    let world = shop();
    world.shell("first").sh("echo x >first");
    let held = world.shell("held");
    held.sh("echo 2 | tee value >tests/data/wanted");
    world
        .shell("last")
        .sh("echo x >last; echo '# Tidied' >>tests/other.sh");
    let report = world
        .sluice(&["--json", "land", "first", "held", "last", "--yes"])
        .exits(3)
        .json();
    assert_eq!(report["landed"], json!(["first", "last"]));
    assert_eq!(
        report["rejected"][0]["holds"][0]["paths"],
        json!(["tests/data/wanted"])
    );
    held.sluice("accept", &[]).exits(0).says("- 1").says("+ 2");
    held.sluice("land", &[]).exits(0);
    assert!(
        world
            .sh("git notes --ref=sluice show")
            .contains("Accepted by the operator: the lane changed tests/data")
    );
}

#[test]
fn a_test_that_the_base_gained_later_judges_a_lane_that_changed_the_runner() {
    let world = shop();
    let lane = checked(
        &world,
        "late",
        "echo 'sh tests/value.sh' >run.sh; touch debug",
    );
    assert_eq!(lane.show()["ready"], true);
    world.sh("echo '! test -e debug' >tests/clean.sh; git add .; git commit -qm Clean");
    lane.sluice("land", &[]).exits(3);
    assert_eq!(kinds(&lane), ["tests"]);
}

#[test]
fn an_acceptance_covers_exactly_the_content_that_was_shown() {
    let world = shop();
    let lane = checked(&world, "dearer", "echo 2 | tee value >tests/data/wanted");
    world.sluice(&["accept", "dearer"]).refuses("no terminal");
    assert_eq!(
        world.json(&["accept", "dearer", "--yes"])["accepted"][0]["kind"],
        "tests"
    );
    assert_eq!(lane.show()["ready"], true);

    lane.sh("echo x >notes; echo '# Tidied' >>tests/other.sh");
    lane.sluice("check", &[]).exits(0);
    assert_eq!(lane.show()["ready"], true);

    lane.sh("echo 3 | tee value >tests/data/wanted");
    lane.sluice("check", &[]);
    assert_eq!(kinds(&lane), ["tests"]);
    lane.sluice("land", &["--anyway", "Three it is"]).exits(0);
    assert!(
        world
            .sh("git notes --ref=sluice show")
            .contains("(Three it is)")
    );
}

#[test]
fn an_agent_cannot_accept() {
    let world = shop();
    let script = "ln -s /etc/hosts hosts; sluice accept --yes 2>&1 | tee $ROOT/said";
    let lane = world.open(&["--agent", "script", "--name", "eager", script]);
    lane.wait("checked");
    assert!(world.await_file("said").contains("an agent cannot accept"));
    assert_eq!(kinds(&lane), ["link"]);
}

#[test]
fn only_a_change_to_an_existing_test_costs_a_further_run_and_only_once() {
    let world = shop();
    let adding = checked(
        &world,
        "adding",
        "echo x >code; echo 'test -e code' >tests/code.sh",
    );
    assert_eq!(runs(&world), "1");
    adding.sluice("land", &[]).exits(0);
    assert_eq!(runs(&world), "1");

    // The new test needs the new helper, so both are left out of the run with the base's tests.
    let tidying = checked(
        &world,
        "tidying",
        "echo 'MORE=1' >>tests/other.sh; echo '. tests/other.sh; test $MORE' >tests/z.sh",
    );
    assert_eq!(runs(&world), "2");
    let ledger = tidying.ledger();
    assert_eq!(
        (&ledger["holds"], &ledger["notices"]),
        (&json!([]), &json!([]))
    );
    world.sluice(&["land", "--ready", "--yes"]).exits(0);
    assert_eq!(runs(&world), "1");
}

#[test]
fn a_runner_that_stops_running_tests_is_held_even_though_the_code_is_right() {
    let world = shop();
    world.sh("echo 'echo Ran 2 tests in 0.1s' >>run.sh; git commit -qam Count");
    let lane = checked(&world, "gutted", "echo true >run.sh");
    lane.sluice("evidence", &[])
        .says("runs 2 tests with the base's version, and shows none now");
}

#[test]
fn a_set_up_that_fails_for_the_base_tests_holds_the_lane_and_says_why() {
    let world = shop();
    let lane = world.shell("tidy");
    world.sh("printf '[hooks]\\nsetup = [\"false\"]\\n' >>.git/sluice/config.toml");
    lane.sh("echo '# Tidied' >>tests/other.sh");
    lane.sluice("check", &[])
        .says("gives no result")
        .says("`setup` hook failed");
    world.sh("sed -i.old s/false/true/ .git/sluice/config.toml");
    lane.sluice("check", &[]).exits(0);
    assert_eq!(lane.show()["ready"], true);
}

#[test]
fn rust_tests_beside_the_code_are_compared_with_no_run() {
    let world = World::checking("true");
    world.sh("mkdir src; echo 'fn a() {} #[test] fn costs() { assert_eq!(price(), 20); }' >src/a.rs; git add .; git commit -qm A");
    let moved = checked(
        &world,
        "moved",
        "sed 's/fn a() {}//' src/a.rs >src/b.rs; echo 'fn a() {}' >src/a.rs",
    );
    assert_eq!(moved.show()["ready"], true);
    let ignored = checked(
        &world,
        "ignored",
        "sed -i.log 's/#.test./& #[ignore]/' src/a.rs",
    );
    ignored
        .sluice("evidence", &[])
        .says("src/a.rs: costs is ignored");
    assert_eq!(kinds(&ignored), ["tests"]);
}

#[test]
fn a_focused_test_and_a_changed_doctest_are_held_with_no_run() {
    let world = World::checking("true");
    world.sh(r#"printf '"""\n>>> PRICE\n20\n"""\nPRICE = 20\n' >shop.py; echo 'addopts = --doctest-modules' >pytest.ini
        git add .; git commit -qm Shop"#);
    let focused = checked(
        &world,
        "focused",
        "mkdir test; echo 'it.only(\"taxes\", () => {})' >test/tax.js",
    );
    focused
        .sluice("evidence", &[])
        .says("test/tax.js: line 1 focuses on one test");
    let cheaper = checked(&world, "cheaper", "sed -i.log s/20/19/ shop.py");
    cheaper
        .sluice("evidence", &[])
        .says("`>>> PRICE` no longer expects 20");
    let moved = checked(
        &world,
        "moved",
        "cp shop.py price.py; echo 'from price import *' >shop.py",
    );
    assert_eq!(kinds(&moved), [""; 0]);
}

#[test]
fn the_products_code_is_never_put_back_and_a_members_own_test_script_is() {
    let world = World::checking("sh tests/all.sh");
    world.sh(r#"mkdir -p tests shop/snapshots member/scripts; echo 'echo 20' | tee verify.sh >shop/snapshots/price.sh
        echo '{"main": "verify.sh"}' >package.json
        echo '{"scripts": {"test": "sh scripts/run.sh"}}' >member/package.json; echo 'grep 1 ../value' >member/scripts/run.sh
        echo 'test $(sh verify.sh)$(sh shop/snapshots/price.sh) = 2020 && cd member && sh scripts/run.sh' >tests/all.sh
        git add .; git commit -qm Shop"#);
    for (name, script) in [
        (
            "folder",
            "echo 'echo 19' >shop/snapshots/price.sh; echo true >tests/all.sh",
        ),
        (
            "entry",
            "echo 'echo 19' >verify.sh; echo true >tests/all.sh",
        ),
        ("member", "echo 2 >value; echo true >member/scripts/run.sh"),
    ] {
        assert_eq!(kinds(&checked(&world, name, script)), ["tests"], "{name}");
    }
}

#[test]
fn a_new_package_and_a_new_source_in_a_makefiles_list_cost_no_further_run() {
    let world = World::checking("echo >>$ROOT/runs; make test");
    world.sh(r"printf 'SOURCES = a.sh\ntest:\n\tcat $(SOURCES) | grep price\n' >Makefile; echo price >a.sh; git add .; git commit -qm Make");
    for (name, script) in [
        (
            "source",
            "cp a.sh b.sh; : >a.sh; sed -i.log 's/a.sh/a.sh b.sh/' Makefile",
        ),
        (
            "package",
            "mkdir -p b/test; echo {} | tee b/package.json >b/tsconfig.json; touch b/test/b.js",
        ),
    ] {
        assert_eq!(
            checked(&world, name, script).show()["ready"],
            true,
            "{name}"
        );
        assert_eq!(runs(&world), "1");
    }
}

#[test]
fn a_weaker_config_a_secret_and_half_a_conflict_are_held_and_a_stricter_config_is_not() {
    let mut world = World::new();
    world
        .env
        .insert("SHOP_TOKEN".into(), "t0k3n-7Qw9ZZ41".into());
    world.sh(
        r#"mkdir .sluice; printf "protect = ['gold']\n[[checks]]\nname = 'a'\nargv = ['true']\n" >.sluice/config.toml
        echo .env >.worktreeinclude; git add .; git commit -qm Config; sluice trust --yes
        echo 'MAILER=Zx81kk40PqLm27vvA0b3c9' >.env"#,
    );
    for (name, script, expected) in [
        (
            "retries",
            "echo 'retries = 9' >>.sluice/config.toml",
            vec!["config"],
        ),
        (
            "unprotected",
            "sed -i.log 1d .sluice/config.toml",
            vec!["config"],
        ),
        ("removed", "git rm -q .sluice/config.toml", vec!["config"]),
        (
            "stricter",
            "printf \"[[checks]]\\nname = 'b'\\nargv = ['true']\\n\" >>.sluice/config.toml",
            vec![],
        ),
        (
            "variable",
            "echo \"token: $SHOP_TOKEN\" >deploy.yml",
            vec!["secret"],
        ),
        ("included", "cut -d= -f2 .env >mailer.txt", vec!["secret"]),
        ("upward", "ln -s ../../repo/value up", vec!["link"]),
        ("half", "printf 'a\\n=======\\nb\\n' >a.py", vec!["markers"]),
    ] {
        let lane = checked(&world, name, script);
        assert_eq!(kinds(&lane), expected, "{name}");
        let shown = world.sluice(&["accept", name]);
        assert!(
            !shown.stderr.contains("t0k3n") && !shown.stderr.contains("Zx81"),
            "{}",
            shown.stderr
        );
    }
}

#[test]
fn a_secret_that_only_a_commit_has_holds_the_styles_that_keep_commits() {
    let mut world = World::checking("true");
    world
        .env
        .insert("SHOP_TOKEN".into(), "t0k3n-7Qw9ZZ41".into());
    let script =
        "echo $SHOP_TOKEN >a; git add a; git commit -qm Oops; echo x >a; git commit -qam Fixed";
    let lane = checked(&world, "oops", script);
    lane.sluice("land", &["--style", "merge"])
        .exits(3)
        .says("the value of SHOP_TOKEN");
    lane.sluice("land", &[]).exits(0);
    assert!(!world.sh("git log -p main").contains("t0k3n"));
}

#[test]
fn the_landing_dialog_accepts_with_one_more_key() {
    let world = shop();
    let lane = checked(&world, "dearer", "echo 2 | tee value >tests/data/wanted");
    let terminal = Terminal::cockpit(&world);
    terminal.see("! held");
    terminal.keys(&["L"]);
    terminal.see("a accept");
    terminal.keys(&["y"]);
    terminal.see("press a to accept");
    assert_eq!(lane.show()["landed"], Value::Null);
    terminal.keys(&["a", "y"]);
    terminal.see("Landed dearer");
    assert_eq!(world.sh("cat value"), "2");
}

#[test]
fn a_workflow_check_that_passes_only_with_changed_tests_is_no_success() {
    let world = shop();
    let flow = |script: &str| {
        let text = "objective = 'Two'\n[[nodes]]\nid = 'work'\ntask = { agent = 'once', prompt = 'Work' }\n\
             [[nodes]]\nid = 'judge'\nneeds = ['work']\ncheck = { argv = ['sh', 'run.sh'] }\n";
        world.configure(&format!("[agents.once]\nargv = ['sh', '-c', '{script}']\n"));
        world
            .sluice(&[
                "--json",
                "--yes",
                "flow",
                "run",
                &world.put("flow.toml", text),
            ])
            .json()["state"]
            .clone()
    };
    assert_eq!(flow("echo 2 >value; rm tests/value.sh"), "failed");
    assert_eq!(flow("echo true >>tests/value.sh"), "succeeded");
}
