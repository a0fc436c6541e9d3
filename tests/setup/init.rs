//! `init`, its trial, and `doctor --checks`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{self, World};

const UNITTEST: &str = "import unittest, shop\nclass Price(unittest.TestCase):\n    \
     def test_price(self): self.assertEqual(shop.PRICE, 20)\n";

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, text) in files {
        world.put(&format!("repo/{path}"), text);
    }
    world.sh("git add . && git commit -qm Project");
    world
}

fn results(written: &Value) -> Vec<&str> {
    let checks = written["trial"]["checks"].as_array().unwrap();
    checks
        .iter()
        .map(|check| check["result"].as_str().unwrap())
        .collect()
}

fn has(world: &World, program: &str) -> bool {
    let found = world
        .command(program)
        .arg("--version")
        .output()
        .is_ok_and(|output| output.status.success());
    if !found {
        eprintln!("skipped: {program} is not installed");
    }
    found
}

#[test]
fn the_trial_proves_a_check_and_leaves_nothing_behind() {
    let world = project(&[("Makefile", "test:\n\tgrep -qx 1 value\n")]);
    let before = world.footprint();
    let written = world.json(&["init"]);
    assert_eq!(
        written["checks"],
        json!([{"name": "tests", "argv": ["make", "test"]}])
    );
    assert_eq!(results(&written), ["proven"]);
    assert_eq!(world.footprint(), before);
    world.sluice(&["init"]).refuses("exists already");
    assert_eq!(
        world.json(&["init", "--shared", "--no-trial"])["trial"],
        Value::Null
    );
    assert_eq!(world.shell("a").ledger()["checks"][0]["name"], "tests");
    world.sluice(&["doctor"]).exits(0).says(", 1 lane");
}

#[test]
fn a_blind_check_cannot_pass_until_a_trial_clears_it() {
    let world = project(&[("Makefile", "test:\n\tgrep -qx 1 $(HOME)/value\n")]);
    world.put("home/value", "1\n");
    assert_eq!(results(&world.json(&["init"])), ["blind"]);
    world
        .shell("a")
        .sluice("check", &[])
        .exits(3)
        .says("does not test this worktree");
    world
        .sluice(&["doctor", "--checks"])
        .exits(1)
        .says("source broken");

    world.sh("sed -i 's|$(HOME)/||' Makefile && git commit -qam Cure");
    world
        .sluice(&["doctor", "--checks"])
        .exits(0)
        .says("fails when the source is broken");
    world.shell("b").sluice("check", &[]).exits(0);
}

#[test]
fn a_run_of_far_fewer_tests_than_the_trial_is_no_pass_unless_the_lane_edited_the_tests() {
    let runner = "grep -x '[0-9]*' value && echo Ran $(cat value) tests in 0.1s\n";
    let world = project(&[
        ("Makefile", "test:\n\t@sh test.sh\n"),
        ("test.sh", runner),
        ("value", "9\n"),
    ]);
    assert_eq!(results(&world.json(&["init"])), ["proven"]);
    let lane = world.shell("a");
    lane.sh("echo 8 >value");
    lane.sluice("check", &[]).exits(0);
    lane.sh("echo 1 >value");
    lane.sluice("check", &[])
        .exits(3)
        .says("only 1 of the 9 tests");
    lane.sh("echo 9 >value; sed -i.log 's/$(cat value)/2/' test.sh");
    lane.sluice("check", &[]).exits(0);
}

#[test]
fn tests_that_fail_on_the_port_that_sluice_gives_them_run_without_it() {
    let script = "echo listening on ${PORT:-8080}; test ${PORT:-8080} = 8080 && grep -qx 1 value\n";
    let world = project(&[("Makefile", "test:\n\t@sh test.sh\n"), ("test.sh", script)]);
    let written = world.json(&["init"]);
    assert_eq!(results(&written), ["proven"]);
    assert_eq!(
        written["checks"][0]["argv"],
        json!(["env", "-uPORT", "make", "test"])
    );
    world.shell("a").sluice("check", &[]).exits(0);
}

#[test]
fn a_failing_test_stays_and_a_failing_linter_becomes_a_comment() {
    let world = project(&[(
        "Makefile",
        "test:\n\tgrep -qx 2 value\nlint:\n\techo untidy; false\n",
    )]);
    world
        .sluice(&["init", "--shared"])
        .exits(0)
        .says("untidy")
        .says("Left out lint");
    assert!(
        world
            .sh("cat .sluice/config.toml")
            .contains("# argv = [\"make\", \"lint\"]")
    );
    let findings = world
        .sluice(&["--json", "doctor", "--checks"])
        .exits(1)
        .json();
    assert_eq!(findings[0]["name"], "check tests");
    assert_eq!(findings[1]["name"], "note");
}

#[test]
fn well_known_artefacts_are_ignored_and_others_are_explained() {
    let builds = "test:\n\tmkdir -p target; cp value target; grep -qx 1 target/value\n";
    let written = project(&[("Makefile", builds)]).json(&["init"]);
    assert_eq!(
        (results(&written), &written["trial"]["excluded"]),
        (vec!["proven"], &json!(["/target/"]))
    );
    let world = project(&[("Makefile", "test:\n\tcp value result.txt\n")]);
    world
        .sluice(&["init"])
        .exits(0)
        .says("it writes files: result.txt");
}

#[test]
fn an_interrupted_trial_keeps_the_config_and_removes_its_worktree() {
    let world = project(&[("Makefile", "test:\n\techo >$(ROOT)/running; sleep 600\n")]);
    let before = world.footprint();
    let mut init = world
        .program(&["init"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    world.await_file("running");
    support::signal(&init.id().to_string(), libc::SIGINT);
    assert!(init.wait().unwrap().success());
    assert_eq!(world.footprint(), before);
    world.sluice(&["doctor"]).says("tests");
}

#[test]
fn a_config_without_checks_is_added_to_and_gains_no_trust_by_that() {
    let hooks = "[hooks]\nsetup = ['sh', '-c', 'touch $ROOT/ran']\n";
    let world = project(&[
        ("Makefile", "test:\n\tgrep -qx 1 value\n"),
        (".sluice/config.toml", hooks),
    ]);
    world
        .sluice(&["init", "--shared"])
        .exits(0)
        .says("have not trusted");
    assert!(!world.root.join("ran").exists());
    world.sluice(&["trust", "--yes"]).exits(0);
    world
        .sluice(&["doctor", "--checks"])
        .exits(0)
        .says("check tests");
    assert!(world.root.join("ran").exists());
}

#[test]
fn breaking_the_source_never_writes_through_a_link() {
    let world = project(&[("lib/a.py", "1\n"), ("b.py", "1\n")]);
    world.put("outside/a.py", "1\n");
    world.configure(
        "hooks.setup = ['sh', '-c', 'ln -f $ROOT/outside/a.py b.py']\n\
         checks = [{ name = 't', argv = ['grep', '-qx', '1', 'b.py'] }]",
    );
    world
        .sluice(&["doctor", "--checks"])
        .exits(0)
        .says("fails when the source is broken");
    assert_eq!(world.sh("cat $ROOT/outside/a.py"), "1");
}

#[test]
fn python_falls_back_on_the_active_environment_when_nothing_can_be_installed() {
    let mut world = project(&[
        ("requirements.txt", "./not-there\n"),
        ("src/shop.py", "PRICE = 20\n"),
        ("tests/test_shop.py", UNITTEST),
    ]);
    if !has(&world, "python3") {
        return;
    }
    world.env.insert("PIP_NO_INDEX".into(), "1".into());
    let written = world.json(&["init"]);
    assert_eq!(
        (results(&written), &written["setup"]),
        (vec!["proven"], &Value::Null)
    );
    assert_eq!(written["checks"][0]["argv"][0], "python3");
    world.shell("a").sluice("check", &[]).exits(0);
}

#[test]
fn a_lock_file_that_is_out_of_date_does_not_stop_the_set_up_and_stays_as_it_is() {
    let package = json!({"scripts": {"test": "node -e \"require('price')\""}, "dependencies": {"price": "file:price"}});
    let mut world = project(&[
        ("package.json", &package.to_string()),
        (
            "package-lock.json",
            r#"{"lockfileVersion": 3, "packages": {"": {}}}"#,
        ),
        (
            "price/package.json",
            r#"{"name": "price", "version": "1.0.0"}"#,
        ),
        ("price/index.js", "module.exports = 20;\n"),
    ]);
    if !has(&world, "npm") {
        return;
    }
    world.env.insert("npm_config_offline".into(), "true".into());
    // npm 9.2 would copy the package, and the check would then rightly be found blind.
    world
        .env
        .insert("npm_config_install_links".into(), "false".into());
    let written = world.json(&["init"]);
    assert_eq!(
        (results(&written), &written["setup"]),
        (vec!["proven"], &json!(["npm", "install", "--no-save"]))
    );
}

#[test]
fn a_node_test_that_loads_built_files_gets_the_build() {
    let scripts = json!({"scripts": {"build": "mkdir -p dist && cp value dist", "test": "grep -qx 1 dist/value"}});
    let mut world = project(&[("package.json", &scripts.to_string())]);
    if !has(&world, "npm") {
        return;
    }
    world
        .env
        .insert("npm_config_update_notifier".into(), "false".into());
    let written = world.json(&["init"]);
    assert_eq!(results(&written), ["proven"]);
    assert_eq!(written["checks"][0]["argv"][2], "npm run build && npm test");
}
