//! Ordinary situations that have broken similar tools, and belong to no one verb.

use crate::support::real::skip;
use crate::support::{Terminal, World, signal, until};

#[test]
fn while_tmux_stalls_the_last_screen_is_marked_and_keys_still_work() {
    let world = World::new();
    let lane = world.open(&["--agent", "puppet", "--name", "a"]);
    world.open(&["--agent", "puppet", "--name", "b"]);
    lane.keys(&["blocked", "Enter"]);
    lane.wait("waiting");
    let cockpit = Terminal::cockpit(&world);
    cockpit.see("blocked");
    let server = world.tmux(&["display", "-p", "#{pid}"]).stdout;
    signal(&server, libc::SIGSTOP);
    let resume = Resume(&server);
    // A new size makes it ask tmux again.
    cockpit.tmux(&["resize-window", "-x", "110"]);
    cockpit
        .see("tmux is not answering")
        .see("blocked")
        .row(&["a · puppet", "waiting"])
        .keys(&["j"])
        .row(&["▌", " b "])
        .keys(&["k"]);
    assert_eq!(lane.show()["state"], "waiting");
    drop(resume);
    cockpit.gone("tmux is not answering").see("blocked");
}

/// A stopped server would keep the world from being cleared away.
struct Resume<'a>(&'a str);

impl Drop for Resume<'_> {
    fn drop(&mut self) {
        signal(self.0, libc::SIGCONT);
    }
}

#[test]
fn the_prompt_arrives_whole_when_the_shell_is_fish_and_its_rc_file_blocks() {
    let mut world = World::new();
    let fish = world.sh("command -v fish || true");
    if fish.is_empty() {
        return skip("fish is not installed; scripts/test installs it");
    }
    world.env.insert("SHELL".into(), fish);
    world.put("home/.config/fish/config.fish", "read answer\nsleep 1000\n");
    world.configure(r#"agents.echo.argv = ["sh", "-c", 'printf %s "$0" >$ROOT/arg', "{prompt}"]"#);
    let prompt = format!("-x {};", "'\"$(id)` (id) \\ {a,b}\n".repeat(4_500));
    world.open(&["--agent", "echo", &prompt]).wait("exited");
    assert!(world.await_file("arg") == format!("# Task\n\n{prompt}\n"));
}

#[test]
fn two_repositories_of_one_name_stay_apart() {
    let world = World::empty();
    world.sh("for team in red blue; do git init -q $team/api; cd $team/api; git commit -qm First --allow-empty; sluice new --agent shell --name fix; echo $team >../api.lanes/fix/team; cd ../..; done");
    world.sh("sluice -C red/api land fix --yes; sluice -C red/api close fix --yes");
    assert_eq!(
        world.sh("cat red/api/team blue/api.lanes/fix/team; ls blue/api"),
        "red\nblue"
    );
    assert_eq!(
        world.json(&["-C", "blue/api", "wait", "fix", "--until", "settled"])["status"],
        "open"
    );
}

#[test]
fn two_cockpits_each_open_a_lane_and_both_show_both() {
    let world = World::new();
    world.configure("roles.coding.agent = 'puppet'");
    let cockpits = [Terminal::cockpit(&world), Terminal::cockpit(&world)];
    for cockpit in &cockpits {
        cockpit
            .keys(&["n"])
            .see("puppet")
            .text("Twin tasks")
            .see("Twin tasks");
    }
    cockpits.iter().for_each(|cockpit| {
        cockpit.keys(&["Enter"]);
    });
    for cockpit in &cockpits {
        cockpit
            .row(&["· Twin tasks", "puppet"])
            .row(&["2: Twin tasks", "puppet"]);
    }
    // A lane is listed from the moment that its name is taken.
    until("both branches", || {
        world.sh("git branch | wc -l").trim() == "3"
    });
}

#[test]
fn sixty_lanes_with_one_flooding_and_70_000_ignored_folders_leave_the_cockpit_answering() {
    let world = World::new();
    let prepared = world.json(&[
        "new",
        "--agent",
        "shell,puppet,script",
        "--attempts",
        "20",
        "--no-start",
    ]);
    assert_eq!(prepared.as_array().unwrap().len(), 60);
    let lane = world.shell("flood");
    for number in 0..70_000 {
        std::fs::create_dir_all(
            lane.path
                .join(format!("node_modules/{}/{number}", number % 100)),
        )
        .unwrap();
    }
    let cockpit = Terminal::run(&world, "exec sluice");
    cockpit
        .see("? help")
        .keys(&["/"])
        .line("flood")
        .gone("shell-2");
    lane.keys(&["yes endless", "Enter"]);
    cockpit
        .when("no flood", |screen| screen.matches("│endless").count() > 1)
        .keys(&["?"])
        .see("Open a new lane")
        .keys(&["Escape"])
        .gone("Open a new lane");
    lane.sh("echo 2 >value");
    cockpit.row(&["flood", "+1 −1"]);
    if cfg!(target_os = "linux") {
        let watches: usize = world
            .sh(&format!(
                "cat /proc/{}/fdinfo/* 2>&1 | grep -c ^inotify",
                world.json(&["service", "status"])["pid"]
            ))
            .parse()
            .unwrap();
        assert!((3..300).contains(&watches), "{watches}");
    }
}
