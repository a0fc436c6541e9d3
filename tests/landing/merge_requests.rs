//! GitLab's merge requests and issues, with the real `glab` and a project in a nested group.

use serde_json::json;

use super::github_replies::{assert_has, feedback, published};
use super::pulls::LISTENER;
use crate::support::gitlab::{GitLab, HOST};
use crate::support::real::with_agent;
use crate::support::{Terminal, World};

fn with_gitlab(test: impl FnOnce(&World, &GitLab)) {
    with_agent("glab", |world| {
        let gitlab = GitLab::start(&world);
        world.configure(&format!(
            "integrate = 'pr'\nautopilot.repair = 0\n{LISTENER}"
        ));
        test(&world, &gitlab);
    });
}

#[test]
fn a_lane_lands_by_merge_request_and_its_message_runs_no_quick_action() {
    with_gitlab(|world, gitlab| {
        world.sluice(&["doctor"]).says("glab");
        let lane = world.shell("a");
        lane.sh("echo 2 >value");
        gitlab.with(|lab| lab.is_logged_out = true);
        (lane.sluice("pr", &[]).exits(3)).says("glab auth login");
        assert_eq!(world.sh("git -C ../remote branch"), "* main");

        gitlab.with(|lab| lab.is_logged_out = false);
        let message = "Make it two\n\n/merge\n@file";
        (lane
            .sluice("pr", &["--draft", "--message", message])
            .exits(0))
        .says("#1");
        let request = gitlab.with(|lab| lab.requests[0].clone());
        assert_eq!(request["title"], "Draft: Make it two");
        let description = request["description"].as_str().unwrap();
        assert!(description.starts_with("\\/merge\n@file"), "{description}");

        let edited = format!("/usr is where it goes\n{description}");
        gitlab.with(|lab| lab.requests[0]["description"] = edited.into());
        lane.sh("echo 3 >value");
        lane.sluice("pr", &[]).exits(0).says("#1");
        let description = gitlab.with(|lab| lab.requests[0]["description"].to_string());
        assert!(description.starts_with("\"/usr is where"), "{description}");

        // A fast-forward, for which GitLab names no merge commit.
        let head =
            world.sh("cd ../remote; git update-ref refs/heads/main sluice/a; git rev-parse main");
        gitlab.with(|lab| {
            lab.requests[0]["state"] = "merged".into();
            lab.requests[0]["sha"] = head.as_str().into();
        });
        assert_eq!(world.json(&["pr", "a", "--status"])[0]["landed"], head);
    });
}

#[test]
fn a_merge_request_comes_from_the_fork_that_git_pushes_to() {
    with_gitlab(|world, gitlab| {
        let namesake = json!({"iid": 1, "web_url": "", "state": "opened", "source_branch": "sluice/a", "source_project_id": 9, "target_project_id": 1});
        gitlab.with(|lab| lab.requests.push(namesake));
        world.sh(&format!(
            "git clone -q --bare . ../me/shop.git; git remote add mine git@{HOST}:me/shop.git; git config remote.pushDefault mine"
        ));
        let lane = world.shell("a");
        for value in [2, 3] {
            lane.sh(&format!("echo {value} >value"));
            lane.sluice("pr", &[]).exits(0).says("#2");
        }
        let ours = gitlab.with(|lab| lab.requests[1].clone());
        assert_eq!(
            [&ours["source_project_id"], &ours["target_project_id"]],
            [2, 1]
        );
    });
}

#[test]
fn the_agent_gets_the_failed_jobs_and_the_open_discussions_of_members() {
    with_gitlab(|world, gitlab| {
        let lane = published(world);
        let head = world.sh("git -C ../remote rev-parse sluice/a");
        let pipeline = |sha: &str| json!({"id": 5, "project_id": 1, "sha": sha, "ref": "sluice/a", "status": "failed", "web_url": "pipeline"});
        gitlab.with(|lab| {
            lab.requests[0]["sha"] = head.as_str().into();
            lab.requests[0]["head_pipeline"] = pipeline("an earlier commit");
            lab.pages = vec![("discussions", json!([]))];
        });
        assert!(
            !lane
                .sluice("pr", &["--status"])
                .exits(0)
                .stdout
                .contains("CI")
        );
        lane.sluice("pr", &["--feedback"]).refuses("no CI failure");

        for (parent, is_current) in [("an earlier commit", false), (&head, true)] {
            gitlab.with(|lab| {
                lab.requests[0]["head_pipeline"] = pipeline("f00d");
                lab.requests[0]["head_pipeline"]["ref"] = "refs/merge-requests/1/merge".into();
                lab.pages = vec![("commits/f00d", json!({"parent_ids": ["base", parent]}))];
            });
            let status = lane.sluice("pr", &["--status"]).exits(0).stdout;
            assert_eq!(status.contains("CI failed"), is_current);
        }

        let job = |id, name, is_optional| json!({"id": id, "name": name, "web_url": "job", "allow_failure": is_optional});
        let note = |id, user, body| json!({"id": id, "body": body, "system": false, "author": {"id": user, "username": "someone"}});
        let mut notes = [
            note(1, 1, "Round it"),
            note(2, 1, "Settled already"),
            note(3, 1, "added 1 commit"),
            note(4, 2, "A guest's order"),
            note(5, 3, "A stranger's order"),
        ];
        notes[0]["position"] = json!({"new_path": "value", "new_line": 1});
        notes[1]["resolved"] = true.into();
        notes[2]["system"] = true.into();
        let log = "section_start:1:step_script\r\x1b[0K$ make test\n\x1b[31;1mexpected 20\x1b[0m\n\
            section_end:2:step_script\r\x1b[0Ksection_start:2:cleanup_file_variables\r\x1b[0KCleaning up\n";
        gitlab.with(|lab| {
            lab.requests[0]["head_pipeline"] = pipeline(&head);
            lab.requests[0]["detailed_merge_status"] = "requested_changes".into();
            lab.pages = vec![
                (
                    "pipelines/5/jobs",
                    json!([
                        job(6, "optional", true),
                        job(7, "test", false),
                        job(8, "lint", false)
                    ]),
                ),
                ("jobs/7/trace", json!(log)),
                ("jobs/8/trace", json!(403)),
                (
                    "discussions",
                    json!(notes.map(|note| json!({"notes": [note]}))),
                ),
                ("members/all/1", json!({"access_level": 30})),
                ("members/all/2", json!({"access_level": 10})),
            ];
        });
        (lane.sluice("pr", &["--status"]).exits(0)).says("#1 CI failed, changes asked");
        assert_has(
            &feedback(world, &lane),
            &[
                "CI failed: test",
                "expected 20",
                "the log of lint cannot be read",
                "value:1",
                "Round it",
                "2 comments from outside",
            ],
            &[
                "optional", "section_", "Cleaning", "Settled", "added 1", "order",
            ],
        );
    });
}

#[test]
fn a_lane_opens_from_an_issue_and_a_label_queues_issues() {
    with_gitlab(|world, gitlab| {
        let issue = |number, state, label| {
            json!({"iid": number, "title": format!("Task {number}"), "description": null, "state": state, "labels": [label],
                "web_url": format!("https://{HOST}/acme/web/shop/-/issues/{number}")})
        };
        gitlab.with(|lab| {
            lab.pages = vec![
                ("issues/1", issue(1, "opened", "bug")),
                ("issues/2", issue(2, "closed", "Any")),
                ("issues/3", issue(3, "opened", "Any")),
                (
                    "issues",
                    json!([issue(1, "opened", "bug"), issue(3, "opened", "Any")]),
                ),
            ];
        });
        world.put(
            "home/.config/sluice/config.toml",
            "roles.coding.agent = 'listener'\nautopilot.issues.label = 'Any'",
        );
        Terminal::cockpit(world).see("Task 3").quit();
        assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1);

        let new = |number| world.sluice(&["new", "--agent", "listener", "--issue", number]);
        new("2").refuses("is closed");
        new("9").exits(3).says("404");
        let lane = world.open(&["--agent", "listener", "--issue", "1"]);
        lane.sh("echo 2 >value");
        lane.sluice("pr", &[]).exits(0);
        assert!(gitlab.with(|lab| {
            lab.requests[0]["description"]
                .to_string()
                .contains("Closes #1")
        }));
    });
}
