use serde_json::json;

use super::{BUILT_IN, Known, read};
use crate::config::Source;
use crate::model::base::error::Result;
use crate::model::evidence::plan::Check;
use crate::model::workflow::Workflow;

fn parse(text: &str, given: &[(&str, &str)]) -> Result<Workflow> {
    let known = Known {
        checks: vec![Check::new("tests", vec!["true".into()])],
        agents: vec!["pi".into()],
        roles: Vec::new(),
    };
    read(
        &Source {
            name: "flow".into(),
            text: text.into(),
        },
        &known,
        &given
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
    )
}

#[test]
fn every_fault_is_listed_with_its_line() {
    let text = r#"objective = "x"
        [[nodes]]
        id = "a"
        needs = ["b"]
        task = { prompt = "x", paths = ["../up"], verify = ["test"], agnet = "pi" }
        [[nodes]]
        id = "b"
        needs = ["a", "nothing"]
        check = { argv = ["true"] }
        [[nodes]]
        id = "b"
        ask = { question = "x" }
        [[nodes]]
        id = "words"
        ask = { question = "x" }
        [[nodes]]
        id = "choice"
        ask = { question = "x", options = ["yes", "no"] }
        [[nodes]]
        id = "g"
        needs = ["words", "choice", "c"]
        gate = { when = "b.passed or words.answer == 'x' or choice.answer == 'yse' or c.passed > 1", then = ["lost"] }
        [[nodes]]
        id = "c"
        check.use = "tests"
        [[loops]]
        id = "one"
        nodes = ["c", "g"]
        max_iterations = 2
        [[loops]]
        id = "two"
        nodes = ["c"]
        until = "c.speed >""#;
    insta::assert_snapshot!(parse(text, &[]).unwrap_err().cause, @r#"
    flow:4: this is a cycle: a needs b needs a; repeat work with [[loops]]
    flow:5: ../up in `paths` leaves the worktree
    flow:5: there is no check `test`; did you mean `tests`?
    flow:5: unknown key `agnet`; did you mean `agent`?
    flow:8: there is no node `nothing`
    flow:11: two nodes are called `b`
    flow:22: b.passed is not upstream of here; add `b` to `needs`
    flow:22: words.answer is free text, which a condition cannot use; give the question `options`
    flow:22: "yse" is not among the options of choice.answer
    flow:22: the types do not match in c.passed > 1
    flow:22: there is no node `lost`
    flow:28: `g` needs `words` from outside the loop, but only the loop's entry `c` may do that
    flow:30: `max_iterations` is missing
    flow:32: `c` is in two loops, and loops neither overlap nor nest
    flow:33: in `until`, a value is missing at the end
    "#);
}

#[test]
fn the_built_in_workflows_and_the_example_for_planners_are_valid() {
    for (name, text) in &BUILT_IN[..3] {
        assert_eq!(
            parse(text, &[("task", "Say {{check}} \"it\"")])
                .unwrap()
                .objective,
            "Say {{check}} \"it\"",
            "{name}"
        );
    }
    assert!(
        parse(BUILT_IN[1].1, &[])
            .unwrap_err()
            .cause
            .contains("needs a value for `task`")
    );
    assert_eq!(
        parse(BUILT_IN[0].1, &[("tsak", "")])
            .unwrap_err()
            .hint
            .unwrap(),
        "did you mean `task`?"
    );
    let example = include_str!("../../../assets/goal.md")
        .split("```")
        .nth(1)
        .unwrap();
    assert_eq!(
        parse(example.trim_start_matches("toml"), &[])
            .unwrap()
            .nodes
            .len(),
        4
    );
}

#[test]
fn a_chain_of_the_most_nodes_is_read_and_one_more_is_refused() {
    let chain = |count: usize| {
        let node = |at: usize| json!({"id": format!("n{at}"), "needs": Vec::from_iter(at.checked_sub(1).map(|last| format!("n{last}"))), "task": {"prompt": "x"}});
        parse(
            &json!({"objective": "x", "nodes": (0..count).map(node).collect::<Vec<_>>()})
                .to_string(),
            &[],
        )
    };
    assert_eq!(chain(2_000).unwrap().nodes.len(), 2_000);
    assert!(
        chain(2_001)
            .unwrap_err()
            .cause
            .contains("over the limit of 2000")
    );
}
