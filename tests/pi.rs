//! The real Pi, against the scripted model.

use serde_json::json;

use crate::support::model::{Model, Turn};
use crate::support::real::with_agent;

#[test]
fn its_work_is_checked_and_landed_and_its_conversation_survives_a_close() {
    with_agent("pi", |mut world| {
        let model = Model::start();
        let provider = json!({"baseUrl": format!("{}/v1", model.url), "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m1"}]});
        world.put("home/.pi/agent/models.json", &json!({"providers": {"mock": provider}}).to_string());
        world.env.insert("PI_OFFLINE".into(), "1".into());
        world.configure("[[checks]]\nname = 'two'\nargv = ['cat', 'value']\nexpect.stdout = \"2\\n\"\n[agents.pi]\nargv = ['pi', '--model', 'mock/m1']");
        model.will([
            Turn::Call("write", json!({"path": "value", "content": "2\n"})),
            Turn::Say("The value is now two."),
        ]);

        let lane = world.open(&["--agent", "pi", "@Make the value two"]);
        lane.wait("checked");
        let shown = lane.show();
        assert_eq!((&shown["state"], &shown["evidence"]), (&json!("settled"), &json!("passed")));
        let request = &model.requests()[0];
        assert!(request.contains("@Make the value two") && request.contains("`cat value`"), "{request}");

        lane.sluice("land", &[]).exits(0);
        assert_eq!(world.sh("git show main:value; cat value"), "2\n2");

        lane.sluice("close", &[]).exits(0);
        lane.sluice("restore", &[]).exits(0);
        lane.wait("settled");
        lane.await_screen("The value is now two.");
        assert_eq!(model.requests().len(), 2, "the brief must not be sent again");
    });
}
