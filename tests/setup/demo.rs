use crate::support::{Terminal, World};

#[test]
fn the_tour_catches_a_wrong_claim_lands_the_right_one_and_leaves_nothing() {
    let world = World::empty();
    let terminal = Terminal::run(&world, "sluice demo; echo cockpit ended with $?");
    terminal
        .row(&["hasty", "exited", "1 of 2 failed"])
        .row(&["careful", "ready to land"]);
    terminal.see("Scripted demo agent").see("all tests pass");
    terminal
        .keys(&["e"])
        .see(r#"line 1: expected "20.00", got "19.99""#);
    terminal
        .keys(&["j", "L"])
        .see("Land careful")
        .keys(&["y"])
        .row(&["careful", "landed"]);
    terminal.quit();
    terminal.tmux(&["kill-server"]);
    world.await_no_processes();
    assert_eq!(world.sh("ls .. | grep demo || true"), "");
}

#[test]
fn without_a_terminal_the_story_is_told() {
    let lanes = World::empty().json(&["demo"]);
    let summary = |at: usize| {
        ["name", "exit_code", "evidence", "status"]
            .map(|key| lanes[at][key].to_string())
            .join(" ")
    };
    assert_eq!(
        [summary(0), summary(1)],
        [
            r#""hasty" 0 "failed" "open""#,
            r#""careful" 0 "passed" "landed""#
        ]
    );
}
