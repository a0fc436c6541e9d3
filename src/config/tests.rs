use super::*;
use crate::model::evidence::plan::{Match, Plan};
use crate::model::workflow::ritual::{LaneRecipe, Ritual};

fn source(name: &str, text: &str) -> Source {
    Source {
        name: name.into(),
        text: text.into(),
    }
}

fn plan(name: &str, text: &str) -> Result<Plan, String> {
    read_plan(&source(name, text), &Plan::default()).map_err(|error| error.cause)
}

const JSON: &str = r#"{
  "checks": [{ "name": "rounding", "argv": ["sh", "price.sh", "19.995"], "shows": "halves round up",
               "expect": { "exitCode": 0, "stdout": "20.00\n" } }],
  "criteria": [{ "text": "19.995 costs 20.00", "checks": ["rounding"] }, { "text": "The help text is clear" }] }"#;

const TOML: &str = r#"
criteria = [{ text = "19.995 costs 20.00", checks = ["rounding"] }, "The help text is clear"]
[[checks]]
name = "rounding"
argv = ["sh", "price.sh", "19.995"]
shows = "halves round up"
expect = { exit_code = 0, stdout = """
20.00
""" }
"#;

#[test]
fn json_and_toml_give_the_same_plan() {
    let read = plan("plan.json", JSON).unwrap();
    assert_eq!(
        read.checks[0].definition.expect.stdout,
        [Match::Equals("20.00\n".into())]
    );
    assert_eq!(read, plan("plan.toml", TOML).unwrap());
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let crlf = TOML.replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{crlf}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    for bytes in [
        format!("\u{feff}{crlf}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(read_text(&bytes[..], "plan", FILE_LIMIT).unwrap(), TOML);
    }
    assert_eq!(
        read_text(&b"a\ncaf\xe9"[..], "plan", 9).unwrap_err().cause,
        "plan:2: this is not UTF-8 text"
    );
    let endless = read_text(std::io::repeat(b' '), "plan", FILE_LIMIT).unwrap_err();
    assert_eq!(endless.cause, "plan is over the limit of 4 MiB");
}

#[test]
fn every_mistake_in_a_plan_is_listed_with_its_line() {
    let broken = r#"{ "checks": [
  { "name": "a", "argv": "cargo test", "expcet": {} },
  { "name": "a", "argv": [], "when": "setle", "cwd": "../up" },
  { "argv": ["x", 1], "expect": { "exitCode": 300, "stdout": { "matches": "(" } }, "timeout": -1 },
  { "name": "lint", "argv": ["x"], "argv": ["y"], "paths": ["[" ] } ],
  "criteria": [{ "text": "Tidy", "checks": ["lnit"] }] }"#;
    insta::assert_snapshot!(plan("plan.json", broken).unwrap_err(), @r#"
    plan.json:2: `argv` must be a list, since no shell runs it: ["cargo", "test"]
    plan.json:2: unknown key `expcet`; did you mean `expect`?
    plan.json:3: two checks are named `a`
    plan.json:3: `argv` must be a list that starts with a program
    plan.json:3: `when` cannot be "setle"; did you mean `settle`?
    plan.json:3: `cwd` must stay inside the worktree
    plan.json:4: `name` is missing
    plan.json:4: `argv` must be a list of strings, each in quotes
    plan.json:4: `exitCode` must be a whole number from 0 to 255
    plan.json:4: invalid pattern: found open group without closing ')'
    plan.json:4: `timeout` must be a number of seconds above zero, or a time such as "10m"
    plan.json:5: `argv` is given twice
    plan.json:5: error parsing glob '[': unclosed character class; missing ']'
    plan.json:6: there is no check `lnit`; did you mean `lint`?
    "#);
}

#[test]
fn broken_syntax_and_deep_nesting_are_refused() {
    assert!(
        plan("plan.json", "{\n\"checks\": [\"a\" \"b\"] }")
            .unwrap_err()
            .starts_with("plan.json:2: ")
    );
    assert!(
        plan("plan.toml", "\n\nname = oops\n")
            .unwrap_err()
            .starts_with("plan.toml:3: ")
    );
    assert!(plan("plan.json", &"[".repeat(100_000)).is_err());
    assert!(plan("plan.toml", &format!("a = {}", "[".repeat(100_000))).is_err());
    assert!(plan("plan.toml", &format!("{}a = 1", "a.".repeat(100_000))).is_err());
}

#[test]
fn every_mistake_in_a_config_is_listed_with_its_line() {
    let broken = "brnach = 'x'\ntheme = 'dark'\n[hooks]\nsetup = 'npm ci && make'\n[agents.mine]\nargv = ['a', '{promt}']\n";
    let error = Settings::read(&source("config.toml", broken), Origin::Shared).unwrap_err();
    insta::assert_snapshot!(error.cause, @r#"
    config.toml:1: unknown key `brnach`; did you mean `branch`?
    config.toml:2: `theme` belongs in a user's own config
    config.toml:4: `setup` must be a list, since no shell runs it: ["sh", "-c", "npm ci && make"]
    config.toml:6: unknown placeholder {promt}; did you mean {prompt}?
    "#);
}

#[test]
fn trust_follows_the_commands_and_not_the_layout() {
    let digest = |text: &str| {
        Settings::read(&source("c.toml", text), Origin::Shared)
            .unwrap()
            .commands()
    };
    let check = "[[checks]]\nname = 't'\nargv = ['make']\n";
    assert_eq!(
        digest(check),
        digest(&format!(
            "# ours\nbranch = 'x/{{name}}'\n{check}when = 'land'"
        ))
    );
    for more in [
        "env = { A = 'b' }",
        "cwd = 'sub'",
        "stdin = 'x'",
        "[hooks]\nsetup = ['x']",
        "[agents.pi]\nenv.A = 'b'",
    ] {
        assert_ne!(digest(check), digest(&format!("{check}{more}")), "{more}");
    }
}

#[test]
fn a_plan_that_is_saved_in_a_ritual_reads_back_the_same() {
    let whole = r#"
        protect = ["golden/**"]
        criteria = ["It reads well", { text = "It runs", checks = ["run"] }]
        [[checks]]
        name = "run"
        argv = ["sh", "-c", "echo '{{x}}'"]
        shows = "it runs"
        cwd = "app"
        stdin = "a\n\"b\""
        env = { A = "1" }
        pass_env = []
        timeout = 90.5
        when = "land"
        paths = ["app"]
        retries = 2
        expect = { exit_code = 3, stdout = "", stderr = { contains = "b", matches = "^c" } }
        report = { format = "vitest", path = "out.json" }
        [[checks]]
        name = "file"
        file = { path = "a", size = 1, text.contains = "x" }
        [[checks]]
        name = "gone"
        file = { path = "b", exists = false }
        [[checks]]
        name = "git"
        git = { clean = false, branch = "b", revision = "abcdef0", changed = ["a"], unchanged = ["b"] }"#;
    let known = workflow::Known {
        checks: Vec::new(),
        agents: Vec::new(),
        roles: Vec::new(),
    };
    for text in [whole, TOML] {
        let lane = LaneRecipe {
            plan: plan("plan.toml", text).unwrap(),
            ..LaneRecipe::default()
        };
        let saved = Ritual {
            lanes: vec![lane],
            workflow: None,
        };
        let file = source("saved.toml", &toml::to_string(&saved).unwrap());
        assert_eq!(
            ritual::read(&file, &known, &Default::default()).unwrap(),
            saved,
            "{}",
            file.text
        );
    }
}
