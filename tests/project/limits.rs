//! Past each limit the answer is a refusal that names it, with 160 MiB of memory and input of no end.

use crate::support::{Ran, World};

fn capped(world: &World, script: &str) -> Ran {
    world.run(
        world
            .command("sh")
            .args(["-c", &format!("ulimit -d 163840; {script}")]),
    )
}

/// A command that makes a file of 16 GiB, which takes no room.
fn vast(path: &str) -> String {
    format!("perl -e 'open F, q(>{path}); truncate F, 16 << 30'")
}

#[test]
fn files_and_prompts() {
    let world = World::new();
    for command in [
        "new --agent shell --plan",
        "ritual run --yes",
        "flow validate",
        "experiment run",
    ] {
        capped(
            &world,
            &format!("{}; sluice {command} ../vast.toml", vast("../vast.toml")),
        )
        .refuses("over the limit of 4 MiB");
    }
    for command in ["new --agent shell --prompt-file -", "goal -"] {
        capped(&world, &format!("yes | sluice {command}")).refuses("over the limit of 1 MiB");
    }
    capped(
        &world,
        &format!(
            "{}; sluice new --agent shell",
            vast(".git/sluice/config.toml")
        ),
    )
    .refuses("over the limit of 4 MiB");
}

#[test]
fn what_fits_in_a_file() {
    let world = World::new();
    let validate = |name: &str, text: String| {
        capped(
            &world,
            &format!("sluice flow validate {}", world.put(name, &text)),
        )
    };
    let nodes = |count| {
        (0..count).fold("objective = 'x'\n".to_owned(), |text, number| {
            text + &format!("[[nodes]]\nid = 'n{number}'\ncheck.argv = ['true']\n")
        })
    };
    validate("flow.toml", nodes(2_000)).exits(0);
    for count in [2_001, 14_000] {
        validate("flow.toml", nodes(count)).refuses("2000");
    }
    for (open, close, depth) in [
        ("(", ")", 33),
        ("(", ")", 1_000_000),
        ("not ", "", 1_000_000),
    ] {
        let when = format!(
            "{}n0.passed == true{}",
            open.repeat(depth),
            close.repeat(depth)
        );
        validate(
            "flow.toml",
            nodes(1) + &format!("[[nodes]]\nid = 'g'\nneeds = ['n0']\ngate.when = '{when}'"),
        )
        .refuses("32");
    }
    for (name, start, part) in [
        ("flow.toml", "a = ", "["),
        ("flow.json", "", "["),
        ("flow.toml", "a", ".a"),
        ("flow.toml", "", "=\n"),
        ("flow.toml", "a = [", "1,"),
        ("flow.toml", "a = [", "{a=1},"),
        ("flow.json", "[", "[],"),
    ] {
        for times in [50_000, 240_000, 4_000_000 / part.len()] {
            validate(name, start.to_owned() + &part.repeat(times)).refuses(name);
        }
    }
}

#[test]
fn reports_untracked_files_and_output() {
    let world = World::new();
    world.configure(&format!("checks = [{{ name = 'report', argv = ['sh', '-c', \"{}\"], report = {{ format = 'junit', path = 'out.xml' }} }}]", vast("out.xml")));
    let lane = world.shell("a");
    capped(&world, "sluice check a")
        .exits(3)
        .says("over the limit of 64 MiB");

    world.configure("checks = [{ name = 'loud', argv = ['sh', '-c', 'echo first; yes $(printf %0999d 0) | head -n 200000; echo last'] }]");
    world.shell("b");
    let log = capped(&world, "sluice check b --json").exits(0).json()["runs"][0]["log"].clone();
    assert_eq!(
        world.sh(&format!(
            "head -n 1 {log}; tail -n 1 {log}; test $(wc -c <{log}) -lt 68000000"
        )),
        "first\nlast"
    );

    lane.sh(&vast("dump"));
    capped(&world, "sluice check a").refuses("over the limit of 256 MiB");
}

#[test]
fn protocol_lines() {
    let world = World::new();
    capped(&world, "sluice mcp --socket nowhere </dev/zero")
        .exits(2)
        .says("over the limit of 16 MiB");

    let endless = r#"perl -MIO::Socket::UNIX -e '$SIG{PIPE} = "IGNORE"; $s = IO::Socket::UNIX->new($ENV{SLUICE_LANE_SOCKET}); 1 while syswrite $s, "x" x 65536; print <$s>' >$ROOT/answer"#;
    world.put("prompt", endless);
    world.configure("agents.rpc = { argv = ['sh', '-c', 'cat /dev/zero'], bridge = 'pi-rpc' }\nagents.acp = { argv = ['sh', '-c', 'cat /dev/zero'], bridge = 'acp' }");
    capped(
        &world,
        "sluice new --agent script,rpc,acp --name a --prompt-file ../prompt",
    )
    .exits(0);
    world.lane("a-script").wait("exited");
    assert!(
        world
            .await_file("answer")
            .contains("over the limit of 16 MiB")
    );
    for lane in ["a-rpc", "a-acp"] {
        world.lane(lane).await_screen("over the limit of 16 MiB");
    }
}
