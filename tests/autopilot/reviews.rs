//! Review by a second agent.

use serde_json::json;

use super::{heard, project, reaches, work};
use crate::support::{Terminal, World};

/// It objects to the line that holds "clumsy", and to nothing else.
const CRITIC: &str = r#"
question=$(cat)
printf '%s\n' "$question" >$ROOT/question
ls -A >$ROOT/folder
case $question in
    *+clumsy*) echo 'Here you are: [{"path": "list", "line": 10, "text": "Say it better."}]' ;;
    *+chatty*) echo 'Looks fine to me!' ;;
    *) echo '[]' ;;
esac"#;

fn reviewed(config: &str) -> World {
    let world = project(&format!(
        "{config}
        [roles.review]
        agent = 'critic'
        [agents.critic]
        argv = ['sh']
        once = ['-c', 'sh $ROOT/critic']"
    ));
    world.put("critic", CRITIC);
    world
}

#[test]
fn findings_go_back_once_and_those_that_remain_are_for_the_operator() {
    let world = reviewed("autopilot.review = 'review'");
    let fixed = work(&world, "fixed", "echo clumsy >>list", "seq 10 >list");
    fixed.wait("checked");
    reaches(&fixed, "review", "ready to land");
    let message = heard(&world, "fixed").concat();
    assert!(
        message.contains("list:10 > clumsy  Say it better."),
        "{message}"
    );
    assert_eq!(world.sh("cat ../folder"), "");

    world.put("turn-stubborn", "echo $turn >value");
    let stubborn = world.open(&["--name", "stubborn", "--auto-land", "echo clumsy >>list"]);
    stubborn.wait("checked");
    let shown = reaches(&stubborn, "review", "its reviewer has 1 finding");
    assert_eq!(
        (heard(&world, "stubborn").len(), &shown["evidence"]),
        (1, &json!("passed"))
    );
    stubborn.sluice("show", &[]).says("Say it better.");

    let chatty = work(&world, "chatty", "echo chatty >>list", "");
    reaches(&chatty, "review", "did not answer with a list of findings");
    stubborn.sluice("land", &["--when-ready"]).exits(0);
    stubborn.wait("landed");
}

#[test]
fn a_review_takes_one_key_or_one_command() {
    let world = reviewed("");
    let lane = work(&world, "a", "echo clumsy >>list", "");
    lane.wait("checked");
    assert!(!world.root.join("question").exists());
    Terminal::cockpit(&world)
        .see("ready to land")
        .keys(&["M"])
        .see("critic has 1 finding")
        .keys(&["d"])
        .see("critic: Say it better.");
    let review = world.json(&["review", "a"]);
    assert_eq!(
        review["findings"],
        json!([{"path": "list", "line": 10, "text": "Say it better."}])
    );
    assert!(heard(&world, "a").is_empty());
    world
        .shell("empty")
        .sluice("review", &[])
        .refuses("no changed lines");
}

#[test]
fn the_review_stack_has_each_change_reviewed() {
    let world = reviewed("");
    world.json(&[
        "ritual",
        "run",
        "review-stack",
        "echo clumsy >>list",
        "--yes",
    ]);
    let lane = world.lane(world.json(&["ls"])[0]["name"].as_str().unwrap());
    reaches(&lane, "review", "its reviewer has 1 finding");
    assert_eq!(heard(&world, &lane.name).len(), 1);
}
