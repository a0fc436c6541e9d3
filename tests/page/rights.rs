//! What a device can do when it calls the server directly.

use serde_json::{Value, json};

use super::{project, work};
use crate::support::page::Served;
use crate::support::{Terminal, until};

fn about(kind: &str, lane: i64) -> Value {
    json!({"kind": kind, "lane": lane})
}

fn answer(card: &Value, answer: Value) -> Value {
    json!({"kind": "answer", "card": card, "answer": answer})
}

#[test]
fn whatever_a_watching_device_sends_only_becomes_a_request_for_the_cockpit() {
    let world = project("");
    work(&world, "a", "echo 2 >value");
    work(&world, "b", "may_run make && touch $ROOT/allowed");
    let served = Served::start(&world, "sluice serve");
    let (watcher, lander) = (served.pair("watch"), served.pair("land"));
    let lane = watcher.lane("a", "ready to land");
    let spot = json!({"path": "value", "line": 1, "removed": false, "code": "2"});
    let mut actions = vec![
        answer(&watcher.card("make"), json!("allow")),
        json!({"kind": "message", "lane": lane, "text": "Hello"}),
        json!({"kind": "comment", "lane": lane, "spot": spot, "text": "Why?"}),
        json!({"kind": "new_lane", "prompt": "Sneak"}),
        json!({"kind": "add_task", "prompt": "Sneak"}),
        json!({"kind": "start_task", "task": 1}),
    ];
    let plain = [
        "stop",
        "resume",
        "check",
        "send_comments",
        "send_failure",
        "withdraw_approval",
    ];
    actions.extend(plain.map(|kind| about(kind, lane)));
    let mut orders = Vec::from_iter(
        actions
            .into_iter()
            .map(|action| watcher.order(action, None)),
    );
    orders.extend(["land", "approve", "close"].map(|kind| watcher.confirmed(about(kind, lane))));
    let state = || {
        let history = world.sluice(&["provenance", "a"]).stdout;
        (
            history.lines().count(),
            world.json(&["task", "ls"]),
            world.sh("git rev-parse main"),
        )
    };
    let before = state();
    for order in &orders {
        watcher.has_to_ask(order);
    }
    for action in [
        json!({"kind": "trust"}),
        json!({"kind": "land", "lane": lane, "anyway": "x"}),
    ] {
        assert_eq!(watcher.submit(&watcher.order(action, None)).status, 422);
    }
    assert_eq!(state(), before);
    assert!(!world.root.join("allowed").exists());
    // No device can grant these requests, whatever its right.
    Terminal::cockpit(&world).see("a inbox (16");
    assert_eq!(lander.overview()["cards"].as_array().unwrap().len(), 1);
}

#[test]
fn a_request_is_carried_out_once_allowed_unless_its_subject_or_its_device_has_changed() {
    let world = project("");
    let lane = work(&world, "a", "echo 2 >value");
    let served = Served::start(&world, "sluice serve");
    let phone = served.pair("answer");
    let id = phone.lane("a", "ready to land");
    let cockpit = Terminal::cockpit(&world);

    let outdated = phone.confirmed(about("land", id));
    phone.has_to_ask(&outdated);
    lane.sh("echo 3 >value");
    cockpit.allow_by_phrase("This paired device asks to land a");
    phone.is_refused(&outdated, "has changed since");

    let revoked = served.pair("watch");
    revoked.has_to_ask(&revoked.confirmed(about("close", id)));
    cockpit.see("a inbox (1");
    world.sluice(&["devices", "revoke", "watch"]).exits(0);
    cockpit.gone("a inbox (1");

    let order = phone.confirmed(about("land", id));
    phone.has_to_ask(&order);
    assert_eq!(world.sh("git show main:value"), "1");
    cockpit.allow_by_phrase("asks to land a");
    phone.does(&order);
    assert_eq!(world.sh("git show main:value"), "3");
    assert_eq!(lane.show()["status"], "landed");
}

#[test]
fn an_answering_device_cannot_land_through_an_agent_or_through_the_config() {
    let world = project("autopilot.land = 'auto'");
    let served = Served::start(&world, "sluice serve");
    let (phone, lander) = (served.pair("answer"), served.pair("land"));
    let open = |prompt: &str| json!({"kind": "new_lane", "prompt": prompt});
    phone.does(&phone.order(
        open("echo 2 >value; sluice land; sluice gc --integration; echo 3 >value"),
        None,
    ));
    let card = phone.card("sluice land");
    phone.has_to_ask(&phone.order(answer(&card, json!("allow")), None));
    phone.is_refused(
        &phone.order(answer(&card, json!({"text": "yes"})), None),
        "no answer to this",
    );
    phone.does(&phone.order(answer(&card, json!({"deny": ""})), None));
    // No right covers the commands that a device cannot give itself.
    let card = lander.card("sluice gc");
    lander.has_to_ask(&lander.order(answer(&card, json!("allow")), None));
    lander.does(&lander.order(answer(&card, json!({"deny": "No."})), None));

    phone.does(&phone.order(
        json!({"kind": "add_task", "prompt": "echo task >queued"}),
        None,
    ));
    phone.does(&phone.order(json!({"kind": "start_task", "task": 2}), None));
    until("both lanes to wait for a review", || {
        let lanes = world.json(&["ls"]);
        let waits = |lane: &Value| lane["ready"] == true && lane["approved"] == false;
        waits(&lanes[0]) && waits(&lanes[1])
    });
    lander.does(&lander.order(open("echo own >own"), None));
    until("the operator's own lane to land", || {
        world.sh("ls | xargs") == "own value"
    });
    assert_eq!(world.sh("cat value"), "1");
    world
        .sluice(&["autopilot", "log"])
        .says("on the device answer: start task 2");
}

#[test]
fn a_decision_acts_once_names_its_device_and_is_refused_after_a_change() {
    let world = project("");
    let asking =
        "may_run first; may_run second && echo ran >>$ROOT/ran; echo 2 >value; ln -s /etc link";
    let lane = work(&world, "a", asking);
    let served = Served::start(&world, "sluice serve");
    let phone = served.pair("land");
    let first = phone.card("first");
    phone.does(&phone.order(answer(&first, json!({"deny": ""})), None));
    let second = phone.card("second");
    phone.is_refused(
        &phone.order(answer(&first, json!("allow")), None),
        "has changed, or has been answered",
    );
    phone.does(&phone.order(answer(&second, json!("allow")), None));

    phone.card("Some changes are held");
    let id = phone.lane("a", "settled");
    phone.is_refused(
        &phone.order(about("land", id), None),
        "changes that are held",
    );
    let accept = phone.confirmed(about("accept", id));
    lane.sh("ln -sfn /usr link");
    phone.is_refused(&accept, "has changed since it was shown");
    phone.does(&phone.confirmed(about("accept", id)));

    let message = phone.order(json!({"kind": "message", "lane": id, "text": "Once"}), None);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| phone.does(&message));
        }
    });
    phone.does(&message);
    assert_eq!(lane.show()["messages"].as_array().unwrap().len(), 1);

    for (number, kind) in ["approve", "land"].into_iter().enumerate() {
        let order = phone.confirmed(about(kind, id));
        lane.sh(&format!("echo unseen {number} >value"));
        phone.is_refused(&order, "has changed since it was shown");
    }
    let late = json!({"kind": "land", "lane": id, "reviewed": lane.ledger()["tree"]});
    lane.sh("echo bad >value");
    let asked = phone.outcome(&phone.order(late, None)).to_string();
    assert!(
        asked.contains("has changed since you opened its changes"),
        "{asked}"
    );
    phone.is_refused(&phone.confirmed(about("land", id)), "a did not land");
    assert_eq!(world.sh("git rev-list --count main; cat ../ran"), "1\nran");
    let history = lane.sluice("provenance", &[]);
    history
        .says("on the device land: deny Bash for a")
        .says("on the device land: allow Bash for a")
        .says("on the device land: accept the holds of a");
}

#[test]
fn a_device_answers_a_workflow_and_sees_the_lanes_of_every_project() {
    let world = project("");
    world.sh("git init -q ../other; cd ../other; git commit -qm First --allow-empty");
    let served = Served::start(&world, "sluice serve");
    let phone = served.pair("answer");
    world.sh("cd ../other; sluice project add .; sluice new --agent shell --name elsewhere");
    phone.lane("elsewhere", "shell");

    let workflow = "objective = 'Choose'\n[[nodes]]\nid = 'pick'\n\
        ask = { question = 'Which colour?', options = ['red', 'blue'] }";
    world
        .sluice(&["flow", "run", &world.put("ask.toml", workflow), "--detach"])
        .exits(0);
    let card = phone.card("Which colour?");
    phone.is_refused(
        &phone.order(answer(&card, json!({"text": "green"})), None),
        "no answer to this",
    );
    phone.does(&phone.order(answer(&card, json!({"text": "blue"})), None));
    until("the run to end", || {
        world.sluice(&["flow", "status", "--json"]).json()["state"] != "running"
    });
    world.sluice(&["flow", "status", "--json"]).says("blue");
}

#[test]
fn a_message_from_an_answering_device_stops_a_lane_from_landing_by_itself() {
    let world = project("autopilot.land = 'auto'");
    let lane = work(
        &world,
        "a",
        "until test -e $ROOT/go; do sleep 0.1; done; echo 2 >value",
    );
    let served = Served::start(&world, "sluice serve");
    let phone = served.pair("answer");
    let message = json!({"kind": "message", "lane": phone.lane("a", "working"), "text": "More"});
    let sent = phone.does(&phone.order(message, None));
    assert!(sent.to_string().contains("needs a review"), "{sent}");
    world.put("go", "");
    lane.wait("checked");
    phone.lane("a", "ready to land");
    assert_eq!(
        (&lane.show()["approved"], world.sh("cat value").as_str()),
        (&json!(false), "1")
    );
}
