//! Sessions that agents have had outside Sluice. Coven's daemon is a stand-in.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::World;

fn save_pi_session(world: &World, name: &str, version: u32, folder: &str) -> String {
    let rows = [
        json!({"type": "session", "version": version, "cwd": folder}),
        json!({"type": "message", "message": {"role": "user", "content": "Hello"}}),
        json!({"type": "message", "message": {"role": "assistant", "stopReason": "stop"}}),
    ];
    let text = String::from_iter(rows.map(|row| format!("{row}\n")));
    world.put(&format!("home/.pi/agent/sessions/shop/{name}.jsonl"), &text)
}

#[test]
fn the_saved_sessions_of_the_project_are_listed_and_can_be_linked_to_a_task() {
    let world = World::new();
    let repo = world.repo.display().to_string();
    world
        .sluice(&["sessions"])
        .exits(0)
        .says("No agent has saved");
    let own = save_pi_session(&world, "own", 3, &format!("{repo}/src"));
    let other = save_pi_session(&world, "other", 3, &format!("{repo}-two"));
    save_pi_session(&world, "newer", 9, &format!("{repo}.lanes/a"));
    let listed = world
        .sluice(&["sessions"])
        .says("1 turn")
        .says(&own)
        .says("Pi in version 9");
    assert!(!listed.stdout.contains(&other));

    world.sluice(&["sessions", "link", &other, "1"]).exits(2);
    world.sh("sluice task add One; sluice task add Two");
    world
        .sluice(&["sessions", "link", "value", "1"])
        .refuses("is not a saved session");
    for task in ["1", "2"] {
        world.sluice(&["sessions", "link", &other, task]).exits(0);
    }
    let tasks = world.json(&["task", "ls"]);
    assert_eq!(
        [&tasks[0]["sessions"], &tasks[1]["sessions"]],
        [&json!([]), &json!([other])]
    );
    let linked = || world.json(&["sessions", "--limit", "0"])["saved"].clone();
    assert_eq!(
        [&linked()[0]["task"], &linked()[0]["agent"]],
        [&json!(2), &json!("pi")]
    );
    world.sluice(&["sessions", "unlink", &other]).exits(0);
    assert_eq!(linked(), json!([]));
}

#[test]
fn the_projects_sessions_in_a_coven_daemon_are_listed_attached_and_messaged() {
    let mut world = World::new();
    world
        .sluice(&["sessions", "send", "a", "Hello"])
        .refuses("daemon is not running");
    world.put(
        "home/.coven/bin/coven",
        "#!/bin/sh\necho \"$1 to $2\"; exec cat",
    );
    world.sh("chmod +x ~/.coven/bin/coven; ln -s $ROOT/home outside");
    let path = format!(
        "{}/home/.coven/bin:{}",
        world.root.display(),
        world.env["PATH"]
    );
    world.env.insert("PATH".into(), path);
    let sessions = json!([
        {"id": "a/1; x", "project_root": world.repo, "harness": "codex", "title": "Fix rounding", "status": "running"},
        {"id": "linked", "projectRoot": world.repo.join("outside")},
        {"id": "old", "projectRoot": world.repo, "archivedAt": "2026-01-01"},
    ]);
    let daemon = tiny_http::Server::http_unix(&world.root.join("home/.coven/coven.sock")).unwrap();
    let (heard, inputs) = mpsc::channel();
    std::thread::spawn(move || {
        for mut request in daemon.incoming_requests() {
            let reply = match request.url().to_owned().as_str() {
                "/api/v1/health" => json!({"apiVersion": "coven.daemon.v1"}),
                "/api/v1/sessions" => sessions.clone(),
                url => {
                    let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                    heard.send(format!("{url} {body}")).unwrap();
                    json!({})
                }
            };
            request
                .respond(tiny_http::Response::from_string(reply.to_string()))
                .unwrap();
        }
    });

    assert_eq!(
        world.json(&["sessions"])["coven"].as_array().unwrap().len(),
        1
    );
    world
        .sluice(&["sessions", "send", "linked", "Hello"])
        .refuses("no session `linked` in this project");
    world
        .sluice(&["sessions", "send", "a/1; x", "Hello"])
        .exits(0);
    assert_eq!(
        Vec::from_iter(inputs.try_iter()),
        [r#"/api/v1/sessions/a%2F1%3B%20x/input {"data":"Hello\n"}"#]
    );
    world.sluice(&["sessions", "attach", "a/1; x"]).exits(0);
    world.lane("fix-rounding").await_screen("attach to a/1; x");
}
