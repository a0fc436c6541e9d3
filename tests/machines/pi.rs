//! The real Pi on a host.

use serde_json::json;

use super::add_host;
use crate::support::machine::with_machines;
use crate::support::model::{Model, Turn};
use crate::support::real::{programs, skip};
use crate::support::{Terminal, until};

fn bash(command: &str) -> Turn {
    Turn::Call("bash", json!({"command": command}))
}

#[test]
fn pi_goes_from_task_through_approval_a_cut_link_and_a_repair_to_landed_here() {
    if !programs().join("pi").exists() {
        return skip("pi is not installed; scripts/test installs it");
    }
    with_machines(["box"], |world, [machine]| {
        let model = Model::start();
        world.give_pi_a_model("box/home", &format!("{}/v1", model.url), "dummy");
        world.put("box/home/.profile", "export PI_OFFLINE=1\n");
        world.configure("[[checks]]\nname = 'sound'\nargv = ['grep', '-v', 'bad', 'value']");
        add_host(world, machine, "box", 1);
        let first =
            "echo >>$ROOT/begun; until test -e $ROOT/go; do sleep 0.1; done; echo bad >value";
        let write = Turn::Call("write", json!({"path": "value", "content": "2\n"}));
        let last = bash("echo >>$ROOT/finished");
        let task = model.on("cue-task", [bash(first), Turn::Say("Done."), write, last]);

        let cockpit = Terminal::cockpit(world);
        let lane = world.open(&["--host", "box", "--agent", "pi", "--name", "a", task]);
        cockpit
            .see("a inbox (1")
            .keys(&["a"])
            .see("echo bad >value")
            .see("y allow once");
        cockpit.keys(&["y"]);
        world.await_file("begun");

        machine.cut();
        cockpit.see("no link to box");
        world.put("go", "");
        // The turn ends, its check fails and the repair begins, all with no link.
        until("the repair", || lane.sh("cat value") == "2");
        assert!(!world.root.join("finished").exists());
        machine.mend();

        cockpit
            .see("a inbox (1")
            .keys(&["a"])
            .see("finished")
            .see("y allow once");
        cockpit.keys(&["y"]).see("ready to land");
        lane.sluice("land", &["--when-ready"]).exits(0);
        until("the landing", || world.sh("cat value") == "2");
        until("the lane to close", || lane.show()["status"] == "closed");
        assert_eq!(
            world.sh("cat ../begun ../finished | wc -l; git rev-list --count main"),
            "2\n2"
        );
        let conversation = model.requests("cue-task").pop().unwrap();
        assert_eq!(model.requests("cue-task").len(), 5, "{conversation}");
    });
}
