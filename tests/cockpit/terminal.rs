//! A lane's terminal inside the panel.

use crate::support::{Lane, Terminal, World, eventually, until};

/// It asks for the mouse, pastes and modified keys, and records every byte that it gets.
fn recorder(world: &World) -> Lane<'_> {
    let script = r"stty raw -echo; printf '\033[?1000h\033[?1006h\033[?2004h\033[>4;1mrecording 日本'; exec cat >$ROOT/keys";
    world.open(&["--agent", "script", "--name", "a", script])
}

#[track_caller]
fn await_keys(world: &World, expected: &str) {
    eventually(|| match world.sh("cat $ROOT/keys; echo .") {
        keys if keys == format!("{expected}.") => Ok(()),
        keys => Err(format!("{expected:?}, but got {keys:?}")),
    });
}

fn pane_size(world: &World) -> String {
    let format = "#{pane_width}x#{pane_height}";
    let sizes = world.tmux(&["list-panes", "-a", "-F", format]).stdout;
    sizes.lines().next().unwrap_or_default().into()
}

#[test]
fn every_key_a_paste_and_the_mouse_reach_the_agent_beside_the_list() {
    let world = World::new();
    let _lanes = (recorder(&world), world.shell("other"));
    let terminal = Terminal::cockpit(&world);
    terminal.see("? help").resize(120, 30);
    terminal.see("╮╭").see("recording 日本");
    // The first keys come in one read with the Enter that moves the focus.
    terminal
        .keys(&["Enter", "q", "x"])
        .see("Ctrl-] back")
        .row(&["other"]);
    let mut expected = String::from("qx");
    for keys in ["価格\x03\t", "\x1b", "\x1b[13;2u", "\x1b[A\x1bb"] {
        await_keys(&world, &expected);
        terminal.text(keys);
        expected += keys;
    }
    terminal.paste("a\x1db");
    expected += "\x1b[200~a\x1db\x1b[201~";
    await_keys(&world, &expected);
    terminal.click_on("日本");
    await_keys(&world, &(expected + "\x1b[<0;11;1M\x1b[<0;11;1m"));

    terminal
        .click_on("other")
        .see("? help")
        .row(&["▌", "other"]);
    until("the client to end", || {
        world.tmux(&["list-clients"]).stdout.is_empty()
    });
}

#[test]
fn a_pane_keeps_its_size_as_the_focus_moves_and_follows_a_resize() {
    let world = World::new();
    let lane = world.shell("a");
    let terminal = Terminal::cockpit(&world);
    until("the pane to fit", || pane_size(&world) == "98x25");
    lane.keys(&[
        "trap 'echo resized >>$ROOT/resizes' WINCH; echo trap-$SLUICE_LANE",
        "Enter",
    ]);
    terminal
        .see("trap-a")
        .keys(&["Enter"])
        .line("echo typed-$((1 + 1))")
        .see("typed-2");
    terminal.keys(&["C-]", "Enter"]).see("? help");
    assert_eq!(world.sh("cat $ROOT/resizes 2>/dev/null || true"), "");

    terminal.keys(&["Enter"]).see("Ctrl-] back").resize(160, 40);
    until("the pane to grow", || pane_size(&world) == "98x36");
    until("the shell to hear of it", || {
        terminal.line("stty size").screen().contains("36 98")
    });
}

#[test]
fn the_picture_and_the_terminal_both_scroll_back() {
    let world = World::new();
    let lane = world.shell("a");
    let terminal = Terminal::cockpit(&world);
    lane.keys(&["seq -f 'line %g.' 200", "Enter"]);
    terminal.see("line 200.").gone("line 170.");
    terminal
        .keys(&["PageUp"])
        .see("line 170.")
        .gone("line 200.");
    terminal.keys(&["PageDown", "PageDown"]).see("line 200.");

    terminal.keys(&["Enter"]).see("Ctrl-] back");
    until("the wheel to scroll", || {
        terminal
            .text("\x1b[<64;20;10M")
            .screen()
            .contains("line 170.")
    });
}

#[test]
fn one_key_gives_a_lane_the_whole_terminal() {
    let world = World::new();
    let _lane = world.shell("whole");
    let terminal = Terminal::cockpit(&world);
    terminal
        .keys(&["Z"])
        .row(&["whole", "Ctrl-] back"])
        .gone("Lanes");
    until("the pane to grow", || pane_size(&world) == "100x29");
    terminal.keys(&["C-]"]).see("? help");
    until("the pane to fit again", || pane_size(&world) == "98x25");
}

#[test]
fn when_a_lane_ends_under_the_operators_hands_its_keys_reach_no_other() {
    let world = World::new();
    let (first, second) = (world.shell("first"), world.shell("second"));
    let terminal = Terminal::cockpit(&world);
    terminal
        .row(&["▌", "first"])
        .keys(&["Enter"])
        .see("Ctrl-] back");
    first.sluice("close", &[]).exits(0);
    terminal.see("The terminal has ended").row(&["▌", "second"]);
    assert_eq!(second.show()["state"], "settled");
}
