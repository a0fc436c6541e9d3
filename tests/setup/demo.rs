use crate::support::{Terminal, World};

#[test]
fn the_guide_leads_through_the_whole_story_and_nothing_is_left() {
    let world = World::empty();
    let terminal = Terminal::run(&world, "sluice demo; echo cockpit ended with $?");
    terminal.see("Press a for the inbox").keys(&["a"]);
    terminal
        .see("chmod +x receipt.sh")
        .see("y allow once")
        .keys(&["y"])
        .gone("asks:");
    terminal
        .keys(&["/"])
        .line("document the shop")
        .keys(&["g"])
        .see("outline")
        .see("examples");
    terminal
        .see("One lane is held")
        .keys(&["Escape"])
        .see("[Agent]")
        .keys(&["Escape"])
        .gone("/document");
    terminal
        .keys(&["/"])
        .line("simplify")
        .keys(&["d"])
        .see("! Held:")
        .see("x closes it");
    terminal
        .keys(&["x"])
        .see("Close simplify")
        .keys(&["y"])
        .see("No lane matches");
    terminal
        .keys(&["Escape"])
        .see("Press * L r")
        .see("4 to review");
    terminal
        .keys(&["*", "L"])
        .see("! print-receipts conflicts with")
        .keys(&["r"])
        .see("Only checked work has landed");
    terminal
        .keys(&["@"])
        .see("committed the merge")
        .keys(&["End"])
        .see("round 1");
    let shop = "cd ../sluice-demo-*/shop";
    let landed = format!(
        "{shop}; sh price.sh 19.995; ./receipt.sh 5.000; grep -c '^-' CHANGELOG.md; ls usage.md"
    );
    assert_eq!(world.sh(&landed), "20.00\nTotal: 5.00\n4\nusage.md");

    terminal.keys(&["q"]).gone("Autopilot").quit();
    terminal.tmux(&["kill-server"]);
    world.await_no_processes();
    assert_eq!(world.sh("ls .. | grep demo || true"), "");
}

#[test]
fn quitting_in_the_middle_leaves_nothing() {
    let world = World::empty();
    let terminal = Terminal::run(&world, "sluice demo; echo cockpit ended with $?");
    terminal.see("outline: Write").quit();
    terminal.tmux(&["kill-server"]);
    world.await_no_processes();
    assert_eq!(world.sh("ls .. | grep demo || true"), "");
}

#[test]
fn without_a_terminal_the_story_is_told() {
    let lanes = World::empty().json(&["demo"]);
    let summary = |at: usize| {
        (
            lanes[at]["name"].as_str().unwrap(),
            lanes[at]["status"] != "open",
        )
    };
    assert_eq!(
        [0, 1, 2].map(summary),
        [
            ("round-prices", true),
            ("negative-amounts", true),
            ("simplify-format", false)
        ]
    );
    assert_eq!(lanes[2]["holds"][0]["kind"], "tests");
}

#[test]
fn the_story_tells_of_both_landings() {
    let story = World::empty().sh("sluice demo");
    for lane in ["round-prices", "negative-amounts"] {
        assert!(
            story.contains(&format!("{lane}: landed it on main")),
            "{story}"
        );
    }
}
