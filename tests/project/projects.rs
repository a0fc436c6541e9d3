//! Several projects in one cockpit.

use crate::support::{Terminal, World};

#[test]
fn one_cockpit_orders_the_lanes_of_all_projects_and_takes_all_their_approvals() {
    let world = World::new();
    world.sh("mkdir ../x; for name in x/repo empty gone; do git clone -q . ../$name; sluice project add ../$name; done; sluice project add; sluice project add; rm -rf ../gone");
    assert_eq!(world.json(&["project", "ls"]).as_array().unwrap().len(), 4);
    let own = world.open(&[
        "--agent",
        "script",
        "--name",
        "same",
        r#"printf 'over here\033]7501;state=working\033\\'; cat"#,
    ]);
    world.sh("cd ../x/repo; sluice new --name same --agent script 'echo over there; sluice task add Theirs; echo >$ROOT/allowed; cat'");
    world.put(
        "flow.toml",
        "objective = 'Ask'\nnodes = [{ id = 'q', ask = { question = 'Sure?', options = ['yes'] } }]",
    );

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("gone does not exist")
        .see("a inbox (")
        .row(&["▌", "/repo › same", "working"]);
    cockpit.when("the urgent lane is not first", |screen| {
        screen.find("x/repo › same") < screen.find('▌') && screen.contains("x/repo › same")
    });
    cockpit
        .keys(&["a"])
        .see("script in x/repo › same asks")
        .see("y allow once")
        .keys(&["y"])
        .gone("a inbox (");
    world.await_file("allowed");
    assert!(
        world.sh("sluice -C ../x/repo task ls").contains("Theirs")
            && !world.sh("sluice task ls").contains("Theirs")
    );

    world.sh("sluice -C ../x/repo flow run $ROOT/flow.toml || true");
    cockpit
        .see("a inbox (")
        .keys(&["a"])
        .see("Enter choose")
        .keys(&["Enter"])
        .row(&["x/repo › Ask", "the run succeeded"]);
    // The two lanes have one name and one id.

    cockpit
        .see("│over here")
        .keys(&["w"])
        .see("│over there")
        .keys(&["w"])
        .see("[Agent]")
        .gone("│over there")
        .keys(&["/"])
        .line("succeeded")
        .see("sluice  x/repo");
    cockpit
        .keys(&["/"])
        .keys(&["C-u"])
        .line("there")
        .see("│over there")
        .keys(&["x"])
        .see("Close same")
        .keys(&["y"])
        .see("Closed same")
        .keys(&["Escape"])
        .gone("/script");
    assert_eq!(
        (
            own.show()["status"].as_str(),
            world.json(&["-C", "../x/repo", "show", "same"])["status"].as_str()
        ),
        (Some("open"), Some("closed"))
    );

    cockpit
        .keys(&["O"])
        .see("sluice  empty")
        .keys(&["u"])
        .line("terminal")
        .row(&["▌", "empty › terminal"])
        .see("Opened")
        .quit();
    world
        .sluice(&["project", "remove", "other"])
        .refuses("not on the list");
    world.sh("sluice project remove gone");
    Terminal::run(&world, "cd ..; sluice")
        .see("empty › terminal")
        .gone("fault");
}

#[test]
fn a_project_that_is_added_joins_an_open_cockpit_with_its_approvals() {
    let world = World::new();
    world.shell("first");
    let cockpit = Terminal::cockpit(&world);
    world.sh(
        "git clone -q . ../late; sluice project add; sluice project add ../late; cd ../late
        sluice new --name second --agent script 'sluice task add Theirs; echo >$ROOT/allowed; cat'",
    );
    cockpit
        .see("repo › first")
        .see("late › second")
        .see("a inbox (");
    cockpit
        .keys(&["a"])
        .see("y allow once")
        .keys(&["y"])
        .gone("a inbox (");
    world.await_file("allowed");
    assert_eq!(cockpit.screen().matches("› first").count(), 1);
}

#[test]
fn a_project_that_is_removed_leaves_an_open_cockpit() {
    let world = World::new();
    world.shell("first");
    world.sh("git clone -q . ../late; sluice project add ../late; sluice -C ../late new --name second --agent shell");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("late › second")
        .keys(&["/"])
        .line("second")
        .see("sluice  late")
        .keys(&["Escape"])
        .see("repo › first");
    world.sh("sluice project remove late");
    cockpit
        .gone("second")
        .see("sluice  repo")
        .row(&["▌", "first"]);
}
