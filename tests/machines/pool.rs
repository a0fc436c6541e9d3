//! Checks on a pool of ssh hosts.

use serde_json::json;

use super::{ENDLESS, Running, configure, receipt};
use crate::support::machine::{with_machines, with_world_and_machines};
use crate::support::{World, is_running, kill, until};

const BOX: &str = "ssh = 'box'";

#[test]
fn a_worker_gets_exactly_the_tree_and_no_secret_and_then_only_what_is_new() {
    with_world_and_machines(["box"], |world, [machine]| {
        world.sh(
            "mkdir tests; echo kept >tests/case; echo 'tests export-ignore' >.gitattributes
            head -c 2000000 /dev/urandom | base64 >large; ln -s value link; chmod +x value
            echo .env >.worktreeinclude; echo .env.test >>.gitignore; git add .; git commit -qm More
            echo TOKEN=file-secret >.env; echo named >.env.test",
        );
        let agent = world.sh("ssh-agent -a $ROOT/agent >/dev/null; echo $ROOT/agent");
        let variables = [
            ("API_KEY", "env-secret"),
            ("NAMED", "it's $x"),
            ("SSH_AUTH_SOCK", &agent),
        ];
        (world.env).extend(variables.map(|(name, value)| (name.into(), value.into())));
        let script = r#"env >$OUT/env; ls -A >$OUT/files; cat .env.test >$OUT/named
            export GIT_INDEX_FILE=$OUT/index; rm -f $OUT/index; git add -A; git write-tree >$OUT/tree"#;
        let runner = "ssh = 'box', files = ['.env.test']";
        configure(world, runner, script, "pass_env = ['NAMED', 'HOME']");
        let lane = world.shell("a");
        lane.sh("echo 2 >value; echo new >\"it's ü new\"");

        lane.sluice("check", &[]).exits(0).says("on box");
        assert!(machine.take_bytes_sent() > 2_000_000);
        assert_eq!(world.sh("cat ../tree"), receipt(&lane)["tree"]);
        assert_eq!(receipt(&lane)["machine"], "box");
        let variables = world.sh("cat ../env");
        assert!(variables.contains("NAMED=it's $x") && variables.contains("box/home\n"));
        assert!(
            !variables.contains("secret") && !variables.contains("SSH_AUTH"),
            "{variables}"
        );
        assert_eq!(
            world.sh("grep env ../files; cat ../named"),
            ".env.test\nnamed"
        );
        machine.await_no_processes();
        assert_eq!(
            world.sh("find ../box -name '.env*' -o -name 'sluice-check*'"),
            ""
        );

        lane.sh("sed -i '500s/.*/edited/' large");
        lane.sluice("check", &[]).exits(0);
        assert_eq!(world.sh("cat ../tree"), receipt(&lane)["tree"]);
        let sent = machine.take_bytes_sent();
        assert!(sent < 30_000, "{sent}");
    });
}

#[test]
fn output_input_reports_and_changes_to_the_code_are_judged_as_they_are_here() {
    with_machines(["box"], |world, _| {
        world.sh("mkdir 'sub dir'; echo . >'sub dir/script'; git add .; git commit -qm More");
        let more = "cwd = 'sub dir'\nstdin = \"it's in\"\nexpect = { stdout = \"it's in\", stderr = 'e' }\n\
             report = { format = 'junit', path = 'out/*.xml' }";
        configure(
            world,
            BOX,
            "cat; printf e >&2; mkdir -p ../out; . ./script",
            more,
        );
        let lane = world.shell("a");
        let check = |script: &str, code| {
            std::fs::write(lane.path.join("sub dir/script"), script).unwrap();
            lane.sluice("check", &[]).exits(code)
        };
        let report = |inner| {
            format!(
                "echo '<testsuite><testcase name=\"adds\">{inner}</testcase></testsuite>' >../out/a.xml\n"
            )
        };
        check(&report(""), 0);
        assert_eq!(lane.ledger()["checks"][0]["tests"], 1);
        check(&report("<failure/>"), 1).says("✗ adds");
        check("", 3).says("the report out/*.xml was not written");
        check(&(report("") + "echo more"), 1).says("stdout line 1");
        check(&(report("") + "echo 3 >../value"), 3).says("the code changed while it ran: value");
        check(&(report("") + "touch stray"), 3).says("files appeared while it ran: sub dir/stray");
        check(&(report("") + "kill -9 $$"), 3).says("killed by signal 9");
        // Nothing of those runs is left for the next.
        check(
            &(report("") + "test ! -e stray; grep -q 1 ../value; sleep 600 &"),
            0,
        )
        .says("left processes running");
        let missing = world.sluice(&["check", "a", "--", "no-such-tool"]);
        missing.exits(3).says("No such file");
    });
}

#[test]
fn the_set_up_runs_once_for_each_tree_and_a_slot_keeps_only_its_build_cache() {
    with_machines(["box"], |world, _| {
        world.sh("echo target/ >>.gitignore; git commit -qam Ignore
            git init -q ../lib; cd ../lib; echo inner >file; git add .; git commit -qm One; cd ../repo
            git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Lib");
        let script = "cat node_modules/tool lib/file; test ! -e left.log; touch left.log
            mkdir -p target; echo built >>target/builds; cp target/builds $OUT";
        let setup = "[hooks]\nsetup = ['sh', '-ec', 'echo $HOME >>$ROOT/setups; grep -v bad value; mkdir node_modules; touch node_modules/tool']";
        configure(world, BOX, script, setup);
        let lane = world.shell("a");
        for (edit, setups) in [("echo 2 >value", "1"), ("", "1"), ("echo 3 >value", "2")] {
            lane.sh(edit);
            lane.sluice("check", &[]).exits(0);
            lane.sluice("evidence", &["--log", "test"]).says("inner");
            assert_eq!(world.sh("grep -c box ../setups"), setups);
        }
        assert_eq!(world.sh("wc -l <../builds"), "3");
        lane.sh("echo bad >value");
        let failed = lane.sluice("check", &[]);
        failed.exits(3).says("box: the set-up failed with exit 1");
    });
}

#[test]
fn a_cut_link_a_stalled_link_and_a_killed_worker_are_inconclusive_and_leave_nothing() {
    with_machines(["box"], |world, [machine]| {
        world.sh("echo .env >>.git/info/exclude; echo named >.env");
        configure(world, &format!("{BOX}, files = ['.env']"), ENDLESS, "");
        let lane = world.shell("a");
        let kill_the_worker = |running: &Running| {
            kill(&world.sh(&format!("ps -o ppid= -p {}", running.check.trim())));
        };
        type Fault<'a> = &'a dyn Fn(&Running);
        let faults: [(Fault, &str); 3] = [
            (&|_| machine.cut(), "ended before the check did"),
            (&kill_the_worker, "ended before the check did"),
            (&|_| machine.stall(), "nothing was heard for 10"),
        ];
        for (fault, cause) in faults {
            let running = Running::start(world, &lane);
            fault(&running);
            let reason = running.ends_inconclusive_and_leaves_nothing(&lane);
            assert!(reason.contains(cause), "{reason}");
            machine.await_no_processes();
            assert_eq!(
                world.sh("find ../box -name '*.lock' -o -name 'sluice-check*' -o -name .env"),
                ""
            );
            machine.mend();
        }
    });
}

#[test]
fn cancelling_a_time_out_and_the_death_of_sluice_end_the_far_processes() {
    with_machines(["box"], |world, [machine]| {
        configure(world, BOX, ENDLESS, "");
        let lane = world.shell("a");
        let mut running = Running::start(world, &lane);
        lane.sluice("check", &["--cancel"]).exits(0);
        running.command.wait().unwrap();
        machine.await_no_processes();
        assert_eq!(lane.evidence(), "not_run");

        let mut running = Running::start(world, &lane);
        running
            .command
            .kill()
            .and_then(|()| running.command.wait())
            .unwrap();
        machine.await_no_processes();
        assert_eq!(lane.evidence(), "inconclusive");

        configure(world, BOX, ENDLESS, "timeout = '1s'");
        let lane = world.shell("b");
        lane.sluice("check", &[]).exits(3).says("timed out");
        machine.await_no_processes();
    });
}

/// Each check waits until `$OUT/go` exists.
fn waiting_checks(world: &World, runner: &str, count: usize) {
    let check = |number| {
        format!(
            "[[checks]]\nname = 'c{number}'\nargv = ['sh', '-c', 'echo $HOME >$ROOT/at-{number}; \
             until test -e $ROOT/go; do sleep 0.1; done']\n"
        )
    };
    let checks: String = (0..count).map(check).collect();
    world.configure(&format!(
        "runner = 'far'\nrunners.far = {{ {runner} }}\n{checks}"
    ));
}

#[test]
fn a_pool_fills_its_slots_passes_over_a_dead_host_and_never_falls_back_to_this_machine() {
    with_machines(["box", "other"], |world, [first, second]| {
        waiting_checks(world, "ssh = ['box', 'other'], slots = 2", 5);
        let lane = world.shell("a");
        let mut check = world.program(&["check", "a"]);
        let log = std::fs::File::create(world.root.join("said")).unwrap();
        let mut check = check
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let places = || {
            world.sh(
                "cat ../at-* 2>/dev/null | xargs -rn1 dirname | xargs -rn1 basename | sort | xargs",
            )
        };
        until("four checks to run and one to wait", || {
            places() == "box box other other"
                && world.sh("cat ../said").contains("waiting for a free slot")
        });
        world.put("go", "");
        assert!(check.wait().unwrap().success());

        first.cut();
        lane.sluice("check", &[]).exits(0);
        assert_eq!(places(), "other other other other other");
        second.cut();
        world.sh("rm ../at-*");
        lane.sh("echo 2 >value");
        lane.sluice("check", &[]).exits(3).says("cannot reach box");
        assert_eq!(places(), "");
        lane.sluice("land", &[]).exits(3);
        assert_eq!(world.sh("cat value"), "1");
    });
}

#[test]
fn the_queue_checks_the_prefixes_of_a_batch_at_once_and_blames_the_right_lane() {
    with_machines(["box"], |world, _| {
        // None ends before all four have started, so they cannot have run in turn.
        let script = "echo >>$OUT/started
            until test $(wc -l <$OUT/started) -ge 4; do sleep 0.1; done; test ! -e c";
        configure(world, "ssh = 'box', slots = 4", script, "when = 'land'");
        for name in ["a", "b", "c", "d"] {
            world.shell(name).sh(&format!("echo {name} >{name}"));
        }
        let landed = world.sluice(&["land", "a", "b", "c", "d", "--yes"]);
        landed.exits(1).says("on the merged result, test failed");
        assert_eq!(world.sh("ls | xargs"), "a b d value");
        assert_eq!(world.sh("wc -l <../started"), "5");
    });
}

#[test]
fn an_automatic_check_and_a_workflow_use_the_default_runner() {
    with_machines(["box"], |world, _| {
        waiting_checks(world, BOX, 1);
        world.put("go", "");
        let lane = world.open(&["--agent", "script", "--name", "a", "echo 2 >value"]);
        lane.wait("checked");
        assert_eq!(receipt(&lane)["machine"], "box");
        let flow = "objective = 'Check'\n[[nodes]]\nid = 'far'\ncheck = { argv = ['sh', '-c', 'echo $HOME >$ROOT/node'] }";
        let file = world.put("flow.toml", flow);
        world.sluice(&["flow", "run", &file, "--yes"]).exits(0);
        assert!(world.await_file("node").contains("box/home"));
    });
}

#[test]
fn what_a_worker_could_not_do_rightly_is_refused_with_the_cause() {
    with_machines(["box"], |world, [machine]| {
        configure(world, BOX, "echo $HOME >$OUT/ran", "");
        let sandboxed = world.open(&["--agent", "shell", "--name", "s", "--sandbox"]);
        sandboxed
            .sluice("check", &[])
            .exits(3)
            .says("lacks `sandboxed_lanes = true`");
        configure(
            world,
            "ssh = 'box', sandboxed_lanes = true",
            "echo $HOME >$OUT/ran",
            "",
        );
        sandboxed.sluice("check", &[]).exits(0);
        machine.await_no_processes();
        assert!(!machine.home.join("sluice-worker").exists());

        let lane = world.shell("a");
        lane.sh("echo '*.bin filter=lfs' >.gitattributes; echo 1 >a.bin; git add .");
        lane.sluice("check", &[])
            .exits(3)
            .says("a.bin is kept by Git LFS");

        world.configure("[[checks]]\nname = 'test'\nrunner = 'gone'\nargv = ['no-such-tool']");
        let lane = world.shell("b");
        lane.sluice("check", &[])
            .exits(3)
            .says("there is no runner `gone`");
        world.sh("printf '[runners.gone]\\nssh = \"box\"\\n' >>../home/.config/sluice/config.toml");
        lane.sluice("check", &[])
            .exits(3)
            .says("on box, no-such-tool is not installed");
        assert_eq!(receipt(&lane)["exit_code"], json!(null));
    });
}

#[test]
fn an_edit_while_a_worker_checks_leaves_the_result_with_the_code_that_it_had() {
    with_machines(["box"], |world, _| {
        waiting_checks(world, BOX, 1);
        let lane = world.shell("a");
        let check = world
            .program(&["check", "a"])
            .spawn()
            .unwrap()
            .id()
            .to_string();
        world.await_file("at-0");
        lane.sh("echo 2 >value; touch $ROOT/go");
        until("the check to end", || !is_running(&check));
        assert_eq!(lane.evidence(), "stale");
    });
}

#[test]
fn a_slot_does_not_keep_the_files_of_a_submodule_that_is_not_sent_again() {
    with_machines(["box"], |world, _| {
        world.sh(
            "git init -q ../lib; echo old >../lib/code; git -C ../lib add .
            git -C ../lib commit -qm Code; git config --global protocol.file.allow always
            git submodule -q add $ROOT/lib lib; git commit -qm Library",
        );
        configure(world, BOX, "cat lib/code", "");
        let lane = world.shell("a");
        lane.sh("git submodule -q update --init");
        lane.sluice("check", &[]).exits(0);
        lane.sh("git submodule -q deinit -f lib; echo 2 >value");
        lane.sluice("check", &[]).exits(1).says("lib/code");
    });
}
