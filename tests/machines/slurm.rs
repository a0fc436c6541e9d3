//! Checks as Slurm jobs.

use super::{ENDLESS, Running, configure, receipt};
use crate::support::slurm::with_cluster;
use crate::support::{kill, until};

const DIRECT: &str = "slurm = { partition = 'checks', cpus = 1 }";
const THROUGH_LOGIN: &str = "slurm = { partition = 'checks', via = 'login' }";

#[test]
fn a_job_gets_the_tree_and_no_secret_directly_and_through_a_login_node() {
    with_cluster(|world, login| {
        world.sh("head -c 1000000 /dev/urandom | base64 >large; git add .; git commit -qm Large");
        let script =
            "env >$OUT/env; git write-tree >$OUT/tree; echo out; echo err >&2; grep 2 value";
        for (name, runner) in [("a", DIRECT), ("b", THROUGH_LOGIN)] {
            configure(world, runner, script, "expect.stderr = \"err\\n\"");
            let lane = world.shell(name);
            let mut check = world.program(&["check", name]);
            check.env("API_KEY", "env-secret");
            world.run(&mut check).exits(1).says("exit 1, expected 0");
            login.take_bytes_sent();
            lane.sh("echo 2 >value");
            world.run(&mut check).exits(0).says("out");
            assert!(login.take_bytes_sent() < 30_000);
            assert_eq!(world.sh("cat ../tree"), receipt(&lane)["tree"]);
            let variables = world.sh("cat ../env");
            assert!(variables.contains("SLURM_JOB_ID") && !variables.contains("secret"));
        }
        configure(world, "slurm = { partition = 'none' }", "true", "");
        let refused = world.shell("c").sluice("check", &[]);
        refused
            .exits(3)
            .says("Slurm did not run the job")
            .says("partition");
    });
}

#[test]
fn a_cancelled_job_a_cut_link_and_a_dead_node_are_inconclusive_and_leave_nothing() {
    with_cluster(|world, login| {
        configure(world, THROUGH_LOGIN, ENDLESS, "");
        let lane = world.shell("a");
        let running = Running::start(world, &lane);
        world.sh("scancel --partition=checks");
        let reason = running.ends_inconclusive_and_leaves_nothing(&lane);
        assert!(reason.contains("CANCELLED"), "{reason}");

        let running = Running::start(world, &lane);
        login.cut();
        running.ends_inconclusive_and_leaves_nothing(&lane);
        login.await_no_processes();
        login.mend();

        let running = Running::start(world, &lane);
        let node = world.sh("squeue -h -t running -o %N");
        let worker = world.sh(&format!("ps -o ppid= -p {}", running.check.trim()));
        kill(&world.sh(&format!("cat ../slurm/{node}.pid")));
        kill(&world.sh(&format!("ps -o ppid= -p {worker}")));
        running.ends_inconclusive_and_leaves_nothing(&lane);
    });
}

#[test]
fn a_job_that_waits_in_the_queue_is_taken_out_when_its_check_is_cancelled() {
    with_cluster(|world, _| {
        configure(
            world,
            "slurm = { options = ['--begin=now+600'] }",
            "true",
            "",
        );
        let lane = world.shell("a");
        let mut check = world.program(&["check", "a"]).spawn().unwrap();
        until("the job to wait", || {
            world.sh("squeue -h -o %T") == "PENDING"
        });
        lane.sluice("check", &["--cancel"]).exits(0);
        check.wait().unwrap();
        until("the queue to be empty", || world.sh("squeue -h").is_empty());
    });
}
