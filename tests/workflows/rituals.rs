//! Rituals: each built-in one by keystrokes, and files of the user's, the project's and Psyche Build's.

use crate::support::{Terminal, World};
use serde_json::json;

/// One agent for every role, which adds a failing test or fixes it as its brief asks.
const CONFIG: &str = r#"roles.coding.agent = "all"
agents.all = { argv = ["sh", "-c", 'case $(sed -n 3p $0) in Add*) touch red;; "A new test"*) rm red;; Build*) echo 2 >value;; esac; echo I am $SLUICE_LANE', "{prompt_file}"], read_only = [] }
checks = [{ name = "tests", argv = ["test", "!", "-e", "red"] }]"#;

fn names(world: &World) -> String {
    let mut names: Vec<_> = world
        .json(&["ls"])
        .as_array()
        .unwrap()
        .iter()
        .map(|lane| lane["name"].as_str().unwrap().to_owned())
        .collect();
    names.sort();
    names.join(" ")
}

#[test]
fn each_built_in_ritual_opens_by_a_few_letters() {
    for (letters, value, shown, lanes) in [
        ("start", "", "I am coding", "coding"),
        ("term", "", "settled", "terminal"),
        ("stack", "Build it", "1 of 1 passed", "build build:checks"),
        ("bug", "Rounding", "the run succeeded", "fix-rounding"),
        ("best", "Build it", "3: Build it", "build build-2 build-3"),
        ("release", "", "no changes", "release release:checks"),
    ] {
        let world = World::new();
        world.configure(CONFIG);
        let cockpit = Terminal::cockpit(&world);
        cockpit
            .keys(&["u"])
            .see("in a worktree of its own")
            .line(letters);
        if !value.is_empty() {
            cockpit.gone("Rituals").line(value);
        }
        cockpit.see("Opened").see(shown);
        crate::support::eventually(|| {
            Some(names(&world))
                .filter(|names| names != lanes)
                .map_or(Ok(()), Err)
        });
        if letters == "stack" {
            cockpit.keys(&["w"]).see("✓ tests");
        }
    }
}

#[test]
fn a_file_of_psyche_builds_opens_unchanged_and_a_saved_layout_opens_again() {
    let world = World::new();
    let file = world.put(
        "pair.json",
        r#"{ "version": 1, "id": "pair", "name": "Pair", "projects": [{ "projectRoot": ".", "panes": [
        { "kind": "agent", "name": "Build", "agent": "script", "prompt": "echo \"it's\" >>$ROOT/built" },
        { "kind": "terminal", "name": "Watch it", "command": "pwd >>$ROOT/watched" } ] }] }"#,
    );
    let opened = world.json(&["ritual", "run", &file]);
    assert_eq!(
        (
            &opened[0]["isolation"],
            &opened[1]["name"],
            world.await_file("watched").trim()
        ),
        (
            &json!("worktree"),
            &json!("watch"),
            world.repo.to_str().unwrap()
        )
    );
    world.await_file("built");
    world.sh("sluice pane add Build --name log --command 'echo $SLUICE_LANE >>$ROOT/logged' --layout rows; sluice ritual save mine");
    world.await_file("logged");
    world
        .sluice(&["ritual", "save", "mine"])
        .refuses("exists already");
    world.configure("ritual = 'mine'");
    world.sh("sluice close Build watch --yes; rm $ROOT/built $ROOT/logged; sluice ritual run");
    assert_eq!(
        (
            names(&world).as_str(),
            world.await_file("built") + &world.await_file("logged")
        ),
        ("Build-2 Build-2:log watch-2", "it's\nBuild-2:log\n".into())
    );
}

#[test]
fn a_saved_ritual_holds_its_lanes_to_the_same_plan() {
    let world = World::checking("true");
    let plan = world.put(
        "plan.toml",
        "checks = [{ name = 'two', argv = ['cat', 'value'], expect.stdout = \"2\\n\" }]",
    );
    world.open(&["--agent", "shell", "--name", "a", "--plan", &plan]);
    world.sh("sluice ritual save mine; sluice ritual run mine");
    let again = world.lane("a-2");
    again.sluice("check", &[]).exits(1).says("two");
    again.sh("echo 2 >value");
    again.sluice("check", &[]).exits(0);
}

#[test]
fn a_saved_ritual_keeps_a_lanes_reviewer_and_another_base() {
    let world = World::new();
    let ritual = world.put(
        "given.toml",
        "lanes = [
            { name = 'a', agent = 'puppet', review = 'review', base = 'next' },
            { name = 'b', agent = 'puppet' },
        ]",
    );
    world.sh(&format!(
        "git branch next; sluice ritual run {ritual} --yes"
    ));
    let saved = world.json(&["ritual", "save", "mine"]);
    let text = std::fs::read_to_string(saved["path"].as_str().unwrap()).unwrap();
    assert_eq!(text.matches("review = \"review\"").count(), 1, "{text}");
    world.sh("git switch -qc later; sluice ritual run mine");
    assert_eq!(world.lane("a-2").show()["base"], "next");
    assert_eq!(world.lane("b-2").show()["base"], "later");
}

#[test]
fn a_projects_ritual_is_trusted_first_and_one_that_stops_half_way_can_be_undone() {
    let world = World::new();
    world.put(
        "repo/.sluice/rituals/half.toml",
        "lanes = [{ name = 'one', command = 'cat' }, { name = 'two', agent = 'crush' }]",
    );
    world.put(
        "repo/.sluice/rituals/broken.toml",
        "lanes = [{ agnet = 'x' }]",
    );
    let before = world.footprint();
    world
        .sluice(&["ritual", "run", "half", "--yes"])
        .refuses("terminal: cat");
    world
        .sluice(&["ritual", "run", "broken"])
        .refuses("broken.toml:1: unknown key `agnet`");
    world
        .sluice(&["ritual", "run", &world.put("torn.toml", "[params"), "Task"])
        .refuses("torn.toml:1");
    world
        .sluice(&["ritual", "run", "review-stack"])
        .refuses("needs a value for `task`");
    world
        .sluice(&["ritual", "run", "half", "-n"])
        .exits(0)
        .says("one: $ cat");
    assert_eq!(world.footprint(), before);

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["u"])
        .see("Rituals")
        .line("half")
        .see("Trust these commands")
        .keys(&["y"])
        .see("stopped after opening one")
        .keys(&["y"])
        .see("Closed them");
    assert_eq!(names(&world), "");
    world
        .sluice(&["ritual", "run", "half"])
        .refuses("not installed")
        .says("`sluice close one-2` undoes that");
}

#[test]
fn a_fault_that_comes_from_a_parameter_names_it() {
    let world = World::checking("true");
    world
        .sluice(&["ritual", "run", "test-first-bug-fix", "A bug"])
        .refuses("--set check=VALUE");
}

const AWKWARD: &str = "it's \"$(touch ran)\" `touch ran`; * \\ {{task}}\n# $HOME";

#[test]
fn a_parameter_is_data_wherever_a_command_has_it() {
    let world = World::new();
    let ritual = r##"params.task = {}
        params.count = { default = "2" }
        [[lanes]]
        name = "log"
        command = """# Here's a comment
(: $((1 + 1))); printf '<%s>' {{task}} "a {{task}}" 'b {{task}}' "$(printf %s {{task}})" $(({{count}} + 1)) >$ROOT/log; echo >>$ROOT/log"""
        "##;
    world
        .sluice(&["ritual", "run", &world.put("log.toml", ritual), AWKWARD])
        .exits(0);
    let expected = format!("<{AWKWARD}><a {AWKWARD}><b {AWKWARD}><{AWKWARD}><3>\n");
    assert_eq!(world.await_file("log"), expected);
    assert_eq!(world.sh("find .. -name ran"), "");
}

#[test]
fn a_parameter_is_data_in_a_workflows_checks() {
    let world = World::new();
    let workflow = r#"objective = "Print it"
        params.task = {}
        nodes = [
            { id = "script", check.argv = ["env", "bash", "-eo", "pipefail", "-c", "printf '<%s>' {{task}} >>$ROOT/log"] },
            { id = "argument", needs = ["script"], check.argv = ["sh", "-c", 'printf "<%s>" "$0" >>$ROOT/log', "{{task}}"] },
            { id = "input", needs = ["argument"], check = { argv = ["sh"], stdin = "printf '<%s>' {{task}} >>$ROOT/log" } },
        ]"#;
    world
        .sluice(&[
            "flow",
            "run",
            &world.put("print.toml", workflow),
            AWKWARD,
            "--yes",
        ])
        .exits(0);
    assert_eq!(world.sh("cat ../log"), format!("<{AWKWARD}>").repeat(3));
}

#[test]
fn text_is_refused_where_it_would_be_read_as_code_again() {
    let world = World::new();
    for recipe in [
        "command = '''sh -c \"echo {{task}}\"'''",
        "command = '''true && ssh host echo {{task}}'''",
        "command = '''cat <<END\n{{task}}\nEND'''",
        "command = '''echo $(( {{task}} ))'''",
        "plan.checks = [{ name = 'x', argv = ['python3', '-c', 'print({{task}})'] }]",
    ] {
        let file = world.put(
            "nested.toml",
            &format!("params.task = {{}}\n[[lanes]]\n{recipe}"),
        );
        world
            .sluice(&["ritual", "run", &file, AWKWARD])
            .refuses("{{task}} would be run as code");
        world
            .sluice(&["ritual", "run", &file, "-n", "42"])
            .exits(0)
            .says("42");
    }
    assert_eq!(names(&world), "");
}

#[test]
fn a_ritual_that_psyche_build_saved_is_found_with_its_default_and_needs_trust() {
    let world = World::new();
    world.put("repo/web app/page", "");
    world.put(
        "repo/.psyche/rituals.json",
        r#"{ "version": 1, "defaultRitualId": "daily" }"#,
    );
    world.put(
        "repo/.psyche/rituals/daily.json",
        r#"{ "version": 1, "id": "daily", "name": "Daily", "scope": "project", "projects": [
        { "projectRoot": ".", "projectName": "shop", "panes": [{ "kind": "agent", "agent": "coven-code" }] },
        { "projectRoot": "web app", "projectName": "web", "panes": [
            { "kind": "terminal", "name": "Server", "command": "pwd >$ROOT/served" },
            { "kind": "terminal", "name": "Spare" } ] }] }"#,
    );
    world.configure("agents.coven = { argv = ['cat'], bridge = 'none' }");
    assert_eq!(world.json(&["ritual", "ls"])[0]["name"], "daily");
    world
        .sluice(&["ritual", "run"])
        .exits(2)
        .says("pwd >$ROOT/served");
    assert_eq!(names(&world), "");
    let terminal = Terminal::run(&world, "sluice ritual run; echo ended with $?");
    terminal.see("[y/N]").line("y").see("ended with 0");
    assert!(world.await_file("served").ends_with("repo/web app\n"));
    world.lane("Spare").keys(&["ls", "Enter"]);
    world.lane("Spare").await_screen("page");
    assert_eq!(names(&world), "Server Spare coven");
}
