use std::collections::BTreeMap;

use super::*;
use crate::config::workflow::{self, Known};

fn compare(fact: &str, operator: &str, value: Value) -> Value {
    json!({
        "kind": "compare",
        "operator": operator,
        "left": {"kind": "fact", "name": fact},
        "right": {"kind": "literal", "value": value},
    })
}

/// The converted workflow, its differences, and why it does not validate.
fn converted(nodes: Value, loops: Value) -> (toml::Table, String, Option<String>) {
    let text = json!({"title": "T", "goal": "G", "nodes": nodes, "loops": loops}).to_string();
    let name = "flow.json".into();
    let conversion = convert(&Source { name, text }).unwrap();
    let source = Source {
        name: "flow.toml".into(),
        text: conversion.workflow,
    };
    let fault = workflow::read(&source, &Known::default(), &BTreeMap::new()).err();
    (
        source.text.parse().unwrap(),
        conversion.differences.join("\n"),
        fault.map(|error| error.cause),
    )
}

#[test]
fn a_loop_keeps_its_metric_its_limits_and_its_protected_files() {
    let evaluation = json!({"kind": "probe", "feedback": {"mode": "aggregate"},
        "integrity": {"protectedPaths": [{"path": "bench/run", "sha256": "abc"}]}});
    let check = json!({"kind": "metric-report", "command": "./run", "workingDirectory": "bench", "timeoutMs": 90_000.0,
        "reportPath": "out.json", "parser": {"name": "metric-json"}, "evaluation": evaluation,
        "mappings": [{"source": "time.p50", "fact": "speed", "type": "number"}],
        "retry": {"maxAttempts": 3, "retryOn": ["error", "timed_out"], "backoffMs": 500}});
    let nodes = json!([
        {"id": "bench", "title": "B", "kind": "check", "requires": ["tune"], "check": check},
        {
            "id": "tune",
            "title": "Tune",
            "description": "it",
            "requires": ["bench"],
            "acceptance": ["Fast"],
            "scope": {"paths": ["src/**"]},
        },
    ]);
    let loops = json!([{"id": "faster", "nodes": ["bench", "tune"], "entry": "tune", "evaluateAfter": "bench",
        "feedbackEdges": [{"from": "bench", "to": "tune"}], "maxIterations": 4, "patience": 2,
        "successWhen": {
            "kind": "all",
            "conditions": [{"kind": "exists", "fact": "speed"}, compare("speed", "lte", json!(2.5))],
        },
        "progress": {"fact": "speed", "direction": "minimize"}, "failurePolicy": "record-and-continue"}]);
    let (workflow, differences, fault) = converted(nodes, loops);
    let expected = toml::toml! {
        about = "T"
        objective = "G"
        [[nodes]]
        id = "bench"
        needs = ["tune"]
        [nodes.check]
        argv = ["./run"]
        cwd = "bench"
        timeout = "1m 30s"
        report = { format = "metric", path = "bench/out.json" }
        retry = { on = ["inconclusive"], count = 2, delay = "500ms" }
        purpose = "probe"
        feedback = "aggregate"
        protect = ["bench/run"]
        [[nodes]]
        id = "tune"
        needs = []
        task = { prompt = "Tune\n\nit", criteria = ["Fast"], paths = ["src/**"] }
        [[loops]]
        id = "faster"
        nodes = ["tune", "bench"]
        until = "(exists(bench.time.p50)) and (bench.time.p50 <= 2.5)"
        max_iterations = 4
        progress = { minimize = "bench.time.p50", patience = 2 }
        on_failure = "record_and_continue"
    };
    assert_eq!((workflow, fault), (expected, None));
    assert_eq!(
        differences,
        "`bench.check.evaluation.integrity.protectedPaths.sha256` has no equivalent. It was \"abc\""
    );
}

#[test]
fn a_gate_reads_an_answer_or_how_a_check_ended() {
    let response = |id: &str, value: bool| {
        json!({
            "id": id,
            "label": format!("It's {id}"),
            "publish": [{"name": "go", "value": value}],
        })
    };
    let asked = json!({"question": "Go?", "presentation": {"class": "deterministic", "kind": "none"},
        "responses": [response("fine", true), response("bad", false)],
        "timeout": {"durationMs": 1_000, "onTimeout": "select", "selectResponseId": "bad"}});
    let check = json!({
        "kind": "command",
        "command": "true",
        "timeoutMs": "soon",
        "publish": [{"source": "status", "fact": "how"}],
    });
    let both = json!({
        "kind": "any",
        "conditions": [compare("go", "eq", json!(true)), compare("how", "neq", json!("failed"))],
    });
    let nodes = json!([
        {"id": "ask", "kind": "interaction", "interaction": asked},
        {"id": "test", "kind": "check", "check": check},
        {
            "id": "route",
            "kind": "gate",
            "requires": ["ask", "test"],
            "gate": {"condition": both, "onTrue": ["file"], "onFalse": []},
        },
        {
            "id": "file",
            "kind": "check",
            "check": {"kind": "file-assertion", "assertion": {"kind": "text-contains", "path": "a", "text": "b"}},
        },
    ]);
    let (workflow, differences, fault) = converted(nodes, json!([]));
    let nodes = &workflow["nodes"];
    assert_eq!(fault, None);
    assert_eq!(
        nodes[2]["gate"]["when"].as_str(),
        Some(r#"((ask.answer in ["It's fine"])) or (not (test.passed == false))"#)
    );
    assert_eq!(nodes[0]["ask"]["default"].as_str(), Some("It's bad"));
    assert_eq!(nodes[1]["check"]["allow_failure"].as_bool(), Some(true));
    assert_eq!(
        differences,
        "`test.check.timeoutMs` has no equivalent. It was \"soon\"\n\
         A gate reads how `test` ended, so its failure does not fail the run."
    );
}

#[test]
fn what_has_no_equivalent_is_named_and_a_lost_condition_cannot_run() {
    let nodes = json!([
        {"id": "deploy", "title": "Deploy", "kind": "effect", "effect": {"program": "x"}, "colour": "red"},
        {
            "id": "route",
            "kind": "gate",
            "requires": ["deploy"],
            "gate": {"condition": compare("url", "eq", json!("x")), "onTrue": ["last"]},
        },
        {"id": "last", "title": "Last"},
    ]);
    let (workflow, differences, fault) = converted(nodes, json!([]));
    for words in [
        "the kind `effect`",
        "`deploy.colour` has no equivalent",
        "produces the fact `url`",
    ] {
        assert!(differences.contains(words), "{differences}");
    }
    assert!(workflow["nodes"][0].get("ask").is_some() && fault.is_some());
    for odd in [
        json!([1, null, {"kind": "check", "check": 3}, {"kind": "gate", "gate": []}]),
        json!([]),
    ] {
        assert!(converted(odd.clone(), odd).2.is_some());
    }
}
