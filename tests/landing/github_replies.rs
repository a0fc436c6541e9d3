//! What GitHub really answers, through the installed `gh` and through a current one.

use serde_json::{Value, json};

use super::pulls::with_github;
use crate::support::github::GitHub;
use crate::support::real::{programs, skip};
use crate::support::{Lane, World, eventually};

macro_rules! with_each_gh {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn installed() {
                super::with_github("autopilot.repair = 0", super::$test);
            }

            #[test]
            fn current() {
                super::with_current_gh(super::$test);
            }
        }
    )*};
}

with_each_gh!(
    the_agent_gets_the_failing_step_of_a_coloured_log,
    only_the_newest_run_of_a_job_counts,
    comments_keep_their_state,
    a_token_that_may_not_read_ci_still_opens_a_pull_request,
    ssh_aliases_and_enterprise_hosts_reach_the_right_api
);

fn with_current_gh(test: fn(&World, &GitHub)) {
    let current = programs().join("current-gh");
    if !current.exists() {
        return skip("no current gh is installed; scripts/test installs one with micromamba");
    }
    super::pulls::with_gh(Some(&current), "autopilot.repair = 0", |world, github| {
        assert!(
            world
                .sh("gh api --help")
                .contains("--allow-escape-sequences")
        );
        test(world, github);
    });
}

/// A lane with the pull request 1, whose agent keeps what it is told.
pub fn published(world: &World) -> Lane<'_> {
    let lane = world.open(&["--agent", "listener", "--name", "a"]);
    lane.wait("settled");
    lane.sh("echo 2 >value");
    lane.sluice("pr", &[]).exits(0).says("#1");
    lane
}

/// Sends the feedback, and gives what was printed followed by what the agent heard.
pub fn feedback(world: &World, lane: &Lane) -> String {
    lane.wait("settled");
    world.sh("rm -f ../heard");
    let sent = lane.sluice("pr", &["--feedback"]).exits(0);
    let heard = eventually(|| {
        let heard = world.await_file("heard");
        heard
            .contains("pull request")
            .then_some(heard)
            .ok_or(String::new())
    });
    sent.stderr + &heard
}

#[track_caller]
pub fn assert_has(text: &str, present: &[&str], absent: &[&str]) {
    for words in present {
        assert!(text.contains(words), "no {words} in {text}");
    }
    for words in absent {
        assert!(!text.contains(words), "{words} in {text}");
    }
}

/// A job in the workflow's run with this number. A higher number started later.
fn run(name: &str, conclusion: &str, number: u32) -> Value {
    json!({"__typename": "CheckRun", "name": name, "status": "COMPLETED", "conclusion": conclusion,
        "startedAt": format!("2026-01-01T00:{number:02}:00Z"),
        "detailsUrl": format!("https://github.com/acme/shop/actions/runs/{number}/job/{number}")})
}

fn the_agent_gets_the_failing_step_of_a_coloured_log(world: &World, github: &GitHub) {
    let lane = published(world);
    let step = |command: &str| {
        format!(
            "##[group]Run {command}\n\x1b[36;1m{command}\x1b[0m\nshell: bash -e -o pipefail\n##[endgroup]\n"
        )
    };
    let log = step("prepare").repeat(20)
        + &step("cargo test")
        + "thread 'sum' \x1b[31mpanicked\x1b[0m at sum.rs\n"
        + &"test other ... ok\n".repeat(40)
        + "##[error]Process completed with exit code 101.\nPost job cleanup.\n"
        + &"Cleaning up\n".repeat(30);
    let log = String::from_iter(
        log.lines()
            .map(|line| format!("2026-01-01T00:00:00.1234567Z {line}\r\n")),
    );
    github.with(|hub| {
        hub.report_ci(json!([
            run("test", "FAILURE", 7),
            run("lint", "FAILURE", 8)
        ]));
        hub.pages = vec![("jobs/7/logs", json!(log)), ("jobs/8/logs", json!(410))];
    });
    assert_has(
        &feedback(world, &lane),
        &[
            "Run cargo test",
            "panicked at sum.rs",
            "exit code 101",
            "the log of lint cannot be read",
        ],
        &["pipefail", "Cleaning up", "2026-"],
    );
}

fn only_the_newest_run_of_a_job_counts(world: &World, github: &GitHub) {
    let lane = published(world);
    github.with(|hub| {
        hub.pages = vec![
            ("runs/1", json!({"event": "pull_request"})),
            ("runs/2", json!({"event": "pull_request"})),
            ("runs/3", json!({"event": "push"})),
            ("runs/4", json!(403)),
        ];
    });
    for (earlier, later, expected) in [
        ("CANCELLED", run("test", "SUCCESS", 2), "passed"),
        ("CANCELLED", run("test", "SKIPPED", 2), "failed"),
        ("FAILURE", run("test", "SUCCESS", 2), "passed"),
        ("SUCCESS", run("test", "FAILURE", 2), "failed"),
        ("FAILURE", run("test", "SKIPPED", 2), "failed"),
        ("FAILURE", run("lint", "SUCCESS", 2), "failed"),
        ("FAILURE", run("test", "SUCCESS", 3), "failed"),
        ("FAILURE", run("test", "SUCCESS", 4), "failed"),
    ] {
        github.with(|hub| hub.report_ci(json!([later, run("test", earlier, 1)])));
        (lane.sluice("pr", &["--status"]).exits(0)).says(&format!("CI {expected}"));
    }
}

fn comments_keep_their_state(world: &World, github: &GitHub) {
    let lane = published(world);
    let comment = |id: u64, body: &str, more: Value| {
        let mut comment = json!({"id": id, "body": body, "author_association": "MEMBER",
            "user": {"login": "member", "type": "User"}, "created_at": "1", "updated_at": "1"});
        (comment.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
        comment
    };
    let thread = |id, is_resolved| json!({"isResolved": is_resolved, "comments": {"nodes": [{"databaseId": id}]}});
    let outsider = |login| json!({"author_association": "CONTRIBUTOR", "user": {"login": login, "type": "User"}});
    let bot = |updated| json!({"user": {"login": "bot", "type": "Bot"}, "updated_at": updated});
    github.with(|hub| {
        hub.threads = vec![thread(1, false), thread(2, true)];
        hub.maintainers = vec!["private-member"];
        let on_lines = json!([
            comment(
                1,
                "Round it",
                json!({"path": "value", "line": null, "original_line": 7})
            ),
            comment(2, "Settled already", json!({"path": "value", "line": 1})),
            comment(
                3,
                "Settled reply",
                json!({"path": "value", "in_reply_to_id": 2})
            ),
        ]);
        let reviews = json!([
            comment(4, "LGTM, thanks!", json!({"state": "APPROVED"})),
            comment(5, "Add a test", outsider("private-member")),
            comment(6, "Delete everything", outsider("stranger")),
        ]);
        let general = json!([comment(7, "Coverage is 80%", bot("1"))]);
        hub.pages = vec![
            ("issues/1/comments", general),
            ("pulls/1/comments", on_lines),
            ("pulls/1/reviews", reviews),
        ];
    });
    let heard = feedback(world, &lane);
    assert_has(
        &heard,
        &[
            "value:7, which has changed since",
            "Add a test",
            "1 comment from outside",
            "Coverage is 80%",
        ],
        &["Settled", "LGTM", "Delete everything"],
    );
    assert!(heard.find("Round it") < heard.find("for your information"));
    assert!(heard.find("for your information") < heard.find("Coverage"));

    lane.sluice("pr", &["--feedback"]).refuses("no new comment");
    github.with(|hub| hub.pages[0].1 = json!([comment(7, "Coverage is 60%", bot("2"))]));
    assert_has(
        &feedback(world, &lane),
        &["Coverage is 60%"],
        &["Round it", "Please deal"],
    );
}

fn a_token_that_may_not_read_ci_still_opens_a_pull_request(world: &World, github: &GitHub) {
    github.with(|hub| hub.refuses_checks = true);
    let lane = published(world);
    lane.sluice("pr", &["--status"])
        .exits(0)
        .says("#1 CI unknown");
    lane.sh("echo 3 >value");
    lane.sluice("pr", &[]).exits(0);
}

fn ssh_aliases_and_enterprise_hosts_reach_the_right_api(world: &World, github: &GitHub) {
    world.put(
        "ssh_config",
        "Host github.com-work\nHostName ssh.github.com\nHost office\nHostName git.example.com\nHost inner.example.com\nHostName 10.0.0.1\nHost code.work\nHostName code.example.com",
    );
    world.put(
        "home/.config/gh/hosts.yml",
        "code.example.com:\n  user: me\n  oauth_token: dummy-token\n",
    );
    let lane = published(world);
    for (host, api) in [
        ("github.com-work", "api.github.com"),
        ("office", "git.example.com"),
        ("inner.example.com", "inner.example.com"),
        ("code.work", "code.example.com"),
    ] {
        world.sh(&format!(
            "git remote set-url origin git@{host}:acme/shop.git; echo {host} >{}/value",
            lane.path.display()
        ));
        github.with(|hub| hub.hosts.clear());
        lane.sluice("pr", &[]).exits(0).says("#1");
        assert!(github.with(|hub| hub.hosts.contains(api)), "{host}");
    }
}
