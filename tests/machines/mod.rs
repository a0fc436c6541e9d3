//! Checks and lanes on other machines, with a real sshd and a real Slurm.

mod hosts;
mod pi;
mod pool;
mod slurm;

use std::process::{Child, Stdio};

use serde_json::Value;

use crate::autopilot;
use crate::support::machine::{Machine, with_machines};
use crate::support::{Lane, World};

/// A check that says who it is, starts a daemon, and runs until it is stopped. It exits 0 when it
/// is asked to end.
const ENDLESS: &str = r#"trap "exit 0" TERM
(setsid sh -c "echo \$\$ >$OUT/daemon; exec sleep 600" >/dev/null 2>&1 &)
until test -s $OUT/daemon; do sleep 0.1; done
echo $$ >$OUT/check; while :; do sleep 0.1; done"#;

/// One check on the runner `far`, which `runner` describes. `$OUT` is the world's root.
fn configure(world: &World, runner: &str, script: &str, more: &str) {
    world.configure(&format!(
        "runners.far = {{ link_timeout = '10s', {runner} }}\n[[checks]]\nname = 'test'\n\
         runner = 'far'\nargv = ['sh', '-ec', '''{script} ''']\nenv.OUT = '{}'\n{more}",
        world.root.display()
    ));
}

/// A check that is known to be running on its worker.
struct Running {
    command: Child,
    check: String,
    daemon: String,
}

impl Running {
    fn start(world: &World, lane: &Lane) -> Self {
        world.sh("rm -f ../check ../daemon");
        let mut command = world.program(&["--json", "check", &lane.name]);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        Self {
            command: command.spawn().unwrap(),
            check: world.await_file("check"),
            daemon: world.await_file("daemon"),
        }
    }

    /// Gives the reason.
    #[track_caller]
    fn ends_inconclusive_and_leaves_nothing(self, lane: &Lane) -> String {
        let output = self.command.wait_with_output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(3), "{printed}");
        crate::support::until("the far processes to end", || {
            !crate::support::is_running(&self.check) && !crate::support::is_running(&self.daemon)
        });
        assert_eq!(lane.evidence(), "inconclusive");
        receipt(lane)["reason"].as_str().unwrap().into()
    }
}

fn receipt(lane: &Lane) -> Value {
    lane.ledger()["checks"][0]["receipt"].clone()
}

/// Gives the machine the programs that the test has, and puts it in the user's config.
fn add_host(world: &World, machine: &Machine, name: &str, max_lanes: u32) {
    let profile = machine.home.join(".profile");
    let entry = format!("[hosts.{name}]\nmax_lanes = {max_lanes}\nlink_timeout = \"10s\"");
    world.sh(&format!(
        "echo \"PATH=$PATH\" >>{}; echo '{entry}' >>../home/.config/sluice/config.toml",
        profile.display()
    ));
}

/// The autopilot's test project, with the host `box`.
fn with_host(config: &str, test: impl FnOnce(&World, &Machine)) {
    with_machines(["box"], |world, [machine]| {
        autopilot::add_list(world);
        autopilot::configure(world, config);
        add_host(world, machine, "box", 8);
        test(world, machine);
    });
}
