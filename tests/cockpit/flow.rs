//! From a task to its landing, and what the screen says on the way.

use crate::support::{Terminal, World, until};

const AGENT: &str = r#"
    roles.coding.agent = 'editor'
    [agents.editor]
    argv = ['sh', '-c', 'printf "\033]7501;state=working\007"; echo 2 >value; printf "\033]7501;state=done\007"; exec cat']
    reports_state = true"#;

#[test]
fn a_clean_lane_is_landed_and_closed_in_four_keys() {
    let world = World::new();
    world.configure(&format!(
        "checks = [{{ name = 'two', argv = ['grep', '2', 'value'] }}]\n{AGENT}"
    ));
    let terminal = Terminal::cockpit(&world);
    terminal
        .keys(&["n"])
        .see("[editor]")
        .text("Make it two")
        .keys(&["Enter"]);
    terminal
        .see("ready to land")
        .keys(&["Space"])
        .see("✓ two passed")
        .row(&["1 +", "2"]);
    terminal
        .see("Y approve")
        .keys(&["Y"])
        .see("Landed ")
        .see("No lanes are open")
        .see("? help");
    assert_eq!(world.sh("git show main:value"), "2");
    assert_eq!(world.json(&["ls", "--all"])[0]["status"], "closed");
}

#[test]
fn a_running_check_shows_its_time_and_output_and_a_landing_its_steps() {
    let world = World::checking("echo halfway; until rm $ROOT/go; do sleep 0.05; done 2>/dev/null");
    world.shell("a").sh("echo 2 >value");
    let terminal = Terminal::cockpit(&world);
    terminal
        .see("not run")
        .keys(&["c"])
        .see("● running for")
        .see("│ halfway");
    world.put("go", "");
    terminal.see("ready to land");
    world.sh("touch other; git add .; git commit -qm Other");
    terminal
        .keys(&["L"])
        .see("Land a")
        .keys(&["y"])
        .see("✓ queue  ✓ merge  ● check  · land");
    world.put("go", "");
    terminal.see("Landed on main");
}

#[test]
fn the_header_and_status_count_alike_and_a_watcher_is_not_at_work() {
    let world = World::checking("grep 2 value");
    for (name, value) in [("good", 2), ("bad", 3)] {
        let lane = world.shell(name);
        lane.sh(&format!("echo {value} >value"));
        lane.sluice("check", &[]);
    }
    world.sh("sluice pane add good --name watch --command cat");
    let watcher = world.lane("good:watch");
    watcher.wait("working");

    let counts = "1 failed · 1 to review";
    assert_eq!(world.sh("sluice status --line"), counts);
    assert_eq!(watcher.show()["group"], "done");
    Terminal::cockpit(&world).when("other counts", |screen| {
        screen
            .lines()
            .next()
            .is_some_and(|header| header.trim_end().ends_with(&format!("  {counts}")))
    });
}

#[test]
fn a_task_is_queued_from_the_form_and_starts_when_the_autopilot_resumes() {
    let world = World::new();
    world.configure(AGENT);
    let terminal = Terminal::cockpit(&world);
    terminal
        .keys(&["@"])
        .see("The autopilot is on")
        .keys(&["p"])
        .see("p resume");
    terminal
        .keys(&["q"])
        .see("autopilot paused")
        .keys(&["n"])
        .see("[editor]");
    terminal
        .text("Make it two")
        .keys(&["C-q"])
        .see("Queued as task 1");
    terminal
        .keys(&["@"])
        .see("queued for editor: Make it two")
        .keys(&["p"]);
    terminal.see("Done, newest first").gone("queued for editor");
    until("the lane", || {
        world.json(&["ls"])[0]["title"] == "Make it two"
    });
}

#[test]
fn the_first_run_offers_to_set_the_project_up() {
    let world = World::new();
    world.sh("rm -f .git/sluice/config.toml; printf 'test:\\n\\tgrep 1 value\\n' >Makefile; git add .; git commit -qm Make");
    let terminal = Terminal::cockpit(&world);
    terminal
        .see("not set up yet")
        .keys(&["I"])
        .see("Set up repo")
        .keys(&["y"]);
    terminal
        .see("The project is set up")
        .see("make test")
        .keys(&["q"])
        .gone("not set up yet");
    assert!(world.sh("cat .git/sluice/config.toml").contains("\"make\""));
}

#[test]
fn an_agents_own_dialog_has_a_card_that_leads_to_it() {
    let world = World::new();
    let script = r"echo 'Trust this folder? [y/n]'; printf '\033]7501;state=blocked\007'; read -r answer; echo $answer >$ROOT/answer";
    let _lane = world.open(&["--agent", "script", "--name", "a", script]);
    let terminal = Terminal::cockpit(&world);
    terminal
        .see("a inbox (1)")
        .keys(&["Space"])
        .see("a is blocked")
        .see("│ Trust this folder?");
    terminal
        .see("Enter go to it")
        .keys(&["Enter"])
        .see("Ctrl-] back")
        .line("y");
    assert_eq!(world.await_file("answer"), "y\n");
}

#[test]
fn the_last_of_many_keys_that_arrive_at_once_does_not_wait_for_another() {
    let world = World::new();
    let terminal = Terminal::cockpit(&world);
    terminal
        .text(&format!("{}q", "j".repeat(3000)))
        .see("cockpit ended with 0");
}
