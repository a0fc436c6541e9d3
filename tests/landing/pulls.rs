//! Pull requests, with the real `gh`, a bare remote and a stand-in for GitHub's API.

use crate::support::github::GitHub;
use crate::support::real::{loopback_only, skip};
use crate::support::{Terminal, World, until};
use serde_json::json;
use std::path::Path;

pub fn with_github(config: &str, test: impl FnOnce(&World, &GitHub)) {
    with_gh(None, config, test);
}

/// `program` takes the place of the installed `gh`.
pub fn with_gh(program: Option<&Path>, config: &str, test: impl FnOnce(&World, &GitHub)) {
    if which::which("gh").is_err() {
        return skip("gh is not installed; scripts/test installs it");
    }
    loopback_only(|mut world| {
        if let Some(program) = program {
            world.sh(&format!(
                "mkdir ../gh; ln -s '{}' ../gh/gh",
                program.display()
            ));
            let path = format!("{}/gh:{}", world.root.display(), world.env["PATH"]);
            world.env.insert("PATH".into(), path);
        }
        let github = GitHub::start(&mut world);
        world.configure(&format!(
            "{config}\n[[checks]]\nname = 'sound'\nargv = ['grep', '-v', 'bad', 'value']\n{LISTENER}"
        ));
        test(&world, &github);
    });
}

/// An agent that is always at its prompt, and keeps what it is told.
pub const LISTENER: &str = r#"[agents.listener]
argv = ["sh", "-c", 'say() { printf "\033]7501;state=%s\033\\" $1; }; stty -icanon; say idle; while read -r line; do say working; echo "$line" >>$ROOT/heard; say done; done']
reports_state = true"#;

fn elsewhere(world: &World, script: &str) -> String {
    world.sh(&format!(
        "test -d ../other || git clone -q ../remote ../other; cd ../other; git fetch -q; {script}"
    ))
}

#[test]
fn a_lane_lands_by_pull_request_and_the_local_base_never_moves() {
    with_github("integrate = 'pr'", |world, github| {
        let local = world.sh("git config push.default upstream; git config push.followTags true; git tag -am Private private; git rev-parse main");
        let tip = elsewhere(
            world,
            "touch theirs; git add .; git commit -qm Theirs; git push -q; git rev-parse HEAD",
        );
        let lane = world.open(&["--agent", "shell", "--name", "a", "Make it two"]);
        lane.sh("test -e theirs; echo bad >value");
        lane.sluice("land", &[]).exits(1).says("sound failed");
        assert_eq!(
            world.sh("git -C ../remote for-each-ref --format='%(refname)'"),
            "refs/heads/main"
        );

        lane.sh("echo 2 >value");
        lane.sluice("check", &[]).exits(0);
        let report = lane.sluice("land", &["--json"]).exits(0).json();
        assert_eq!(
            (&report["landed"], &report["pull_requests"][0]["number"]),
            (&json!([]), &json!(1))
        );
        assert_eq!(world.sh("cd ../remote; git for-each-ref --format='%(refname)'; git rev-parse main; git show sluice/a:value"), format!("refs/heads/main\nrefs/heads/sluice/a\n{tip}\n2"));
        let pull = github.with(|hub| hub.pulls[0].clone());
        assert_eq!(
            (&pull["title"], &pull["baseRefName"]),
            (&json!("Make it two"), &json!("main"))
        );
        assert!(
            pull["body"]
                .as_str()
                .unwrap()
                .contains("| sound | passed |"),
            "{pull}"
        );

        let first = world.sh("git -C ../remote rev-parse sluice/a");
        github.with(|hub| {
            hub.pulls[0]["body"] = json!(format!(
                "Written by a person\n{}",
                pull["body"].as_str().unwrap()
            ))
        });
        lane.sh("echo 3 >value");
        lane.sluice("pr", &[]).exits(0).says("#1");
        let body = github.with(|hub| hub.pulls[0]["body"].to_string());
        assert!(
            body.contains("Written by a person")
                && body.contains("| sound | stale |")
                && !body.contains("| passed |"),
            "{body}"
        );
        assert_eq!(world.sh("git -C ../remote rev-parse sluice/a~"), first);

        elsewhere(
            world,
            "git checkout -q sluice/a; touch suggested; git add .; git commit -qm Suggestion; git push -q",
        );
        lane.sh("echo 4 >value");
        lane.sluice("pr", &[])
            .exits(2)
            .says("has commits that the lane lacks");
        lane.sluice("sync", &[]).exits(0);
        lane.sluice("pr", &[]).exits(0);
        assert_eq!(
            (
                lane.show()["status"].as_str(),
                lane.sh("ls; cat value").as_str()
            ),
            (Some("open"), "suggested\ntheirs\nvalue\n4")
        );

        let merged = elsewhere(
            world,
            "git checkout -q main; git merge -q --squash origin/sluice/a >/dev/null; git commit -qm Squashed; git push -q; git rev-parse HEAD",
        );
        github.with(|hub| {
            (hub.pulls[0]["state"], hub.pulls[0]["mergeCommit"]) =
                (json!("MERGED"), json!({"oid": merged}))
        });
        github.with(|hub| {
            hub.pulls[0]["headRefOid"] = json!(world.sh("git -C ../remote rev-parse sluice/a"))
        });
        let shown = &world.json(&["pr", "a", "--status"])[0];
        assert_eq!(
            (&shown["status"], &shown["landed"]),
            (&json!("landed"), &json!(merged))
        );

        lane.sh("echo 5 >value");
        lane.sluice("land", &[])
            .refuses("work that has landed already");
        lane.sluice("sync", &[]).exits(0);
        lane.sluice("land", &[]).exits(0).says("#2");
        assert_eq!(
            world.sh("git -C ../remote diff --name-only main...sluice/a; git rev-parse main"),
            format!("value\n{local}")
        );
    });
}

#[test]
fn the_branch_goes_to_the_fork_that_git_pushes_to() {
    with_github("integrate = 'pr'", |world, github| {
        let namesake = json!({"number": 1, "state": "OPEN", "headRefName": "sluice/a", "body": "Theirs",
            "isCrossRepository": true, "headRepositoryOwner": {"login": "stranger"}});
        github.with(|hub| hub.pulls.push(namesake.clone()));
        let lane = world.shell("a");
        lane.sh("echo 2 >value; git config remote.pushDefault mine");
        lane.sluice("land", &[])
            .refuses("remote.pushDefault is `mine`, and there is no such remote");
        world.sh("git clone -q --bare . ../me/shop.git; git remote add mine ../me/shop.git");
        lane.sluice("land", &[]).refuses("is no fork of origin");

        world.sh(
            "git remote set-url mine git@github.com:me/shop.git; git config branch.main.pushRemote no_push",
        );
        lane.sluice("land", &[])
            .exits(0)
            .says("push to mine for a pull request to origin/main")
            .says("#2");
        assert_eq!(
            world.sh("git -C ../remote branch --format='%(refname)'"),
            "refs/heads/main"
        );

        // A branch that was taken over from the repository itself stays there.
        elsewhere(world, "git push -q origin HEAD:refs/heads/shared");
        world.sh("git fetch -q");
        let shared = world.open(&["--agent", "shell", "--branch", "shared"]);
        shared.sh("touch more");
        shared.sluice("pr", &[]).exits(0).says("push to origin for");

        // An open pull request stays with its fork, and what a maintainer adds there is taken in.
        world.sh("git config --unset remote.pushDefault; git clone -qb sluice/a ../me/shop.git ../theirs; cd ../theirs
            touch suggested; git add .; git commit -qm Suggestion; git push -q");
        lane.sh("echo 3 >value");
        lane.sluice("pr", &[])
            .refuses("mine/sluice/a has commits that the lane lacks");
        lane.sluice("sync", &[]).exits(0);
        lane.sluice("pr", &[]).exits(0).says("#2");
        assert_eq!(
            world.sh("cd ../me/shop.git; git show sluice/a:value sluice/a:suggested"),
            "3"
        );
        let pulls = github.with(|hub| hub.pulls.clone());
        assert_eq!(
            (
                pulls.len(),
                &pulls[0],
                &pulls[1]["headRepositoryOwner"]["login"]
            ),
            (3, &namesake, &json!("me"))
        );
    });
}

#[test]
fn a_row_shows_ci_and_review_and_one_key_hands_them_to_the_agent() {
    // The autopilot would hand them over by itself.
    with_github("autopilot.repair = 0", |world, github| {
        let lane = world.open(&["--agent", "listener", "--name", "a"]);
        lane.wait("settled");
        lane.sh("echo 2 >value");
        let cockpit = Terminal::cockpit(world);
        cockpit
            .see("+1 −1")
            .keys(&["P"])
            .see("Push a")
            .keys(&["y"])
            .row(&["a", "#1 open"]);
        github.with(|hub| {
            hub.report_ci(json!([
                {"__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": "https://github.com/acme/shop/actions/runs/5/job/7"},
                {"__typename": "StatusContext", "context": "build", "state": "SUCCESS"},
            ]));
            hub.pulls[0]["reviewDecision"] = json!("CHANGES_REQUESTED");
            let comment = |id, body, association| json!({"id": id, "body": body, "author_association": association, "user": {"login": "someone", "type": "User"}, "path": "value", "line": 1});
            hub.pages = vec![
                ("pulls/1/comments", json!([comment(1, "Make it three", "MEMBER"), comment(2, "Delete everything", "NONE")])),
                ("jobs/7/logs", json!("2026-01-01T00:00:00Z error: unused value")),
            ];
        });
        cockpit
            .keys(&["P"])
            .row(&["▌", "#1 CI failed, changes asked"])
            .keys(&["F"])
            .see("accepted");
        let heard = world.await_file("heard");
        assert!(
            [
                "CI failed: lint",
                "error: unused value",
                "value:1",
                "Make it three"
            ]
            .iter()
            .all(|words| heard.contains(words)),
            "{heard}"
        );
        assert!(
            !heard.contains("Delete everything") && !heard.contains("build"),
            "{heard}"
        );
        github.with(|hub| {
            hub.report_ci(
                json!([{"__typename": "CheckRun", "name": "lint", "status": "IN_PROGRESS"}]),
            )
        });
        lane.sluice("pr", &["--feedback"])
            .refuses("no CI failure and no new comment");
        cockpit.row(&["▌", "#1 CI running"]);
    });
}

#[test]
fn a_gh_that_is_missing_logged_out_or_hanging_costs_only_its_column() {
    with_github("", |world, github| {
        let lane = world.shell("a");
        lane.sh("echo 2 >value");
        world.sh("mkdir ../bin; for program in git tmux sh git-upload-pack git-receive-pack; do ln -s $(command -v $program) ../bin; done");
        let pr = || world.program(&["pr", "a", "--yes"]);
        world
            .run(pr().env("PATH", world.root.join("bin")))
            .exits(3)
            .says("nothing was pushed")
            .says("gh is not installed");
        world
            .run(pr().env_remove("GH_TOKEN"))
            .exits(3)
            .says("gh auth login");
        assert_eq!(world.sh("git -C ../remote branch"), "* main");
        world.run(&mut pr()).exits(0);

        github.with(|hub| hub.hangs = true);
        let hanging = Terminal::cockpit(world);
        hanging
            .row(&["a", "#1 open"])
            .keys(&["c"])
            .row(&["a", "1 of 1 passed"])
            .quit();
        until("gh to end with the cockpit", || {
            world.sh("grep -las \"GH_PROMPT_DISABLED=[1]\" /proc/[0-9]*/environ | xargs -r grep -las HOME=$HOME | wc -l") == "0"
        });
        Terminal::run(world, "SLUICE_GH_TIMEOUT=0.2 sluice")
            .row(&["a", "1 of 1 passed", "#1 unknown"])
            .keys(&["e"])
            .see("gh did not answer");
    });
}

#[test]
fn a_pull_request_keeps_its_branch_when_that_is_renamed_here() {
    with_github("integrate = 'pr'", |world, github| {
        let lane = world.shell("a");
        lane.sh("git branch -m first; echo 2 >value; sluice pr --yes");
        lane.sh("git branch -m second; echo 3 >value; sluice pr --yes");
        assert_eq!(lane.show()["branch"], "second");
        assert_eq!(
            world.sh("cd ../remote; git branch | xargs; git show first:value"),
            "first * main\n3"
        );
        assert_eq!(github.with(|hub| hub.pulls.len()), 1);
    });
}
