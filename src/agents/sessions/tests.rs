use serde_json::{Value, json};

use super::*;

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn import_bytes(name: &str, bytes: impl AsRef<[u8]>) -> Result<Timeline> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    import(&folder.path().join(name))
}

/// `(` and `)` are a turn, `!` is a failed end, `c` a call, `r` its result, and `~` a gap.
fn outline(timeline: &Timeline) -> String {
    let sign = |entry: &Entry| match entry.step {
        Step::TurnBegan => Some('('),
        Step::TurnEnded { failed } => Some(if failed { '!' } else { ')' }),
        Step::Called { .. } => Some('c'),
        Step::Returned { .. } => Some('r'),
        Step::Gap => Some('~'),
        _ => None,
    };
    timeline.steps.iter().filter_map(sign).collect()
}

fn losses(timeline: &Timeline) -> String {
    timeline.lost.clone().unwrap().join("; ")
}

#[test]
fn claude_code_has_a_turn_for_each_prompt_and_none_for_its_own_commands() {
    let row = |role: &str, content: Value| {
        json!({
            "type": role,
            "sessionId": "s",
            "message": {"role": role, "content": content},
        })
    };
    let prompt = |text: &str| row("user", json!(text));
    let words = || row("assistant", json!([{"type": "text", "text": "Done."}]));
    let call = || {
        row(
            "assistant",
            json!([{"type": "tool_use", "id": "1", "name": "Bash"}]),
        )
    };
    let result = row("user", json!([{"type": "tool_result", "tool_use_id": "1"}]));
    let interruption =
        json!([{"type": "text", "text": "[Request interrupted by user for tool use]"}]);
    let copy = json!({"type": "api-request-blob", "message": {"role": "user", "content": "One"}});
    let rows = [
        [prompt("One"), words(), call(), result, words()].to_vec(),
        [
            prompt("<command-name>/cost"),
            prompt("<local-command-stdout>"),
        ]
        .to_vec(),
        [prompt("Two"), call(), row("user", interruption)].to_vec(),
        [prompt("Killed"), copy, call()].to_vec(),
        [
            prompt("Four"),
            words(),
            prompt("<command-name>/review"),
            words(),
        ]
        .to_vec(),
    ];
    let timeline = import_bytes("a.jsonl", lines(&rows.concat())).unwrap();
    assert_eq!(outline(&timeline), "(cr)(c!(c()()");
    assert_eq!(timeline.effort().turns, Some(5));
    assert!(losses(&timeline).contains("turns whose end was not recorded: 1"));
}

#[test]
fn codex_has_its_turns_with_or_without_events_for_them() {
    for (kinds, expected) in [
        (
            "user_message agent_message user_message function_call user_message agent_message",
            "()(c()",
        ),
        (
            "task_started user_message task_started user_message agent_message task_complete",
            "(()",
        ),
    ] {
        let mut rows = vec![json!({"type": "session_meta", "payload": {"cwd": "/w"}})];
        rows.extend(
            kinds
                .split(' ')
                .map(|kind| json!({"payload": {"type": kind}})),
        );
        assert_eq!(
            outline(&import_bytes("a.jsonl", lines(&rows)).unwrap()),
            expected
        );
    }
}

#[test]
fn oh_my_pi_is_known_by_its_title_and_its_side_calls_are_counted() {
    let usage = json!({"input": 10, "output": 1, "cost": {"total": 0.5}});
    let message = |role: &str, reason: Option<&str>| {
        json!({
            "type": "message",
            "message": {"role": role, "stopReason": reason, "usage": usage},
        })
    };
    let rows = [
        json!({"type": "title", "title": "A"}),
        json!({"type": "session", "version": 3, "cwd": "/w"}),
        message("user", None),
        message("assistant", Some("toolUse")),
        message("toolResult", None),
        message("user", None),
        message("assistant", Some("stop")),
        json!({"type": "model_usage", "usage": usage}),
    ];
    let timeline = import_bytes("a.jsonl", lines(&rows)).unwrap();
    let effort = timeline.effort();
    assert_eq!(
        (outline(&timeline), effort.tokens, effort.cost_usd),
        ("(r)".into(), Some(33), Some(1.5))
    );
    assert!(!losses(&timeline).contains("the cost"));
}

#[test]
fn an_answer_that_broke_off_fails_its_turn_and_its_calls_did_not_run() {
    let row = |message: Value| json!({"type": "message", "message": message});
    let prompt = || row(json!({"role": "user", "content": "Go on"}));
    let answer = |reason: &str| {
        let content = json!([{"type": "toolCall", "id": "1", "name": "bash"}]);
        row(json!({"role": "assistant", "stopReason": reason, "content": content}))
    };
    let made_up_result =
        || row(json!({"role": "toolResult", "details": {"source": "assistant_stop_error"}}));
    let rows = [
        vec![json!({"type": "session", "version": 3, "cwd": "/w"})],
        vec![prompt(), answer("aborted")],
        vec![prompt(), answer("error"), made_up_result()],
        vec![prompt(), made_up_result(), made_up_result()],
        vec![prompt(), answer("toolUse")],
    ];
    let timeline = import_bytes("a.jsonl", lines(&rows.concat())).unwrap();
    assert_eq!(outline(&timeline), "(!(!(!(c");
    for loss in [
        "model calls that failed: 2",
        "tool calls that never ran: 2",
        "the cost",
    ] {
        assert!(losses(&timeline).contains(loss), "{loss}");
    }
}

#[test]
fn deepseek_harness_is_read_across_frames_up_to_a_torn_one() {
    let ending = |kind: &str| ("turn/end", json!({"reason": {"kind": kind}}));
    let start = || ("turn/start", json!({}));
    let call = || {
        (
            "tool/call",
            json!({"callId": "1", "name": "read", "arguments": "{\"a\":1}"}),
        )
    };
    let events = [
        start(),
        call(),
        (
            "tool/result",
            json!({"message": {"toolCallId": "1"}, "error": {"code": "TOOL_OUTCOME_UNKNOWN"}}),
        ),
        ending("interrupted"),
        start(),
        (
            "assistant/message",
            json!({"usage": {"inputTokens": 5, "cacheReadTokens": 7, "outputTokens": 1}}),
        ),
        call(),
        (
            "tool/result",
            json!({"message": {"toolCallId": "1", "content": "x"}}),
        ),
        ending("completed"),
        start(),
    ];
    let mut rows = vec![json!({"type": "session", "version": 4, "createdAt": 1, "cwd": "/w"})];
    for (seq, (kind, data)) in events.into_iter().enumerate() {
        rows.push(json!({"type": kind, "seq": seq, "time": 1_000 * seq, "data": data}));
    }
    let frame = |row| zstd::encode_all(lines(std::slice::from_ref(row)).as_bytes(), 0).unwrap();
    let bytes = Vec::from_iter(rows.iter().flat_map(frame));
    let timeline = import_bytes("s.jsonl.zstd", &bytes[..bytes.len() - 20]).unwrap();
    assert_eq!(outline(&timeline), "(c!(cr)~");
    assert_eq!(
        (timeline.effort().tokens, timeline.effort().milliseconds),
        (Some(13), Some(4_000))
    );
    assert!(losses(&timeline).contains("results of calls that a crash cut short: 1"));

    rows.remove(2);
    let timeline = import_bytes("s.jsonl", lines(&rows)).unwrap();
    assert!(timeline.has_gap() && losses(&timeline).contains("gaps in its numbered events: 1"));
}

#[test]
fn an_unknown_version_or_format_is_refused_by_name() {
    for (row, cause) in [
        (
            json!({"type": "session", "version": 5, "createdAt": 1}),
            "DeepSeek Harness in version 5",
        ),
        (json!({"type": "session", "version": 4}), "Pi in version 4"),
        (json!([1]), "is not a saved session of"),
    ] {
        let error = import_bytes("a.jsonl", lines(&[row])).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
    assert!(import_bytes("a.jsonl.zstd", "plain").is_err());
}
