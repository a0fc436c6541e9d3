//! Real agents under the git guard, and in read-only lanes with no hook loaded.

use serde_json::json;

use super::rig::Rig;
use crate::support::model::Turn;
use crate::support::{Lane, eventually};

/// A test suite that makes a repository, and does to its `main` all that an agent may not do to the project's.
const SUITE: &str = "set -e; cd \"$(mktemp -d)\"; git init -q --bare remote; git init -q work; cd work
echo 1 >a; git add a; git commit -qm One; git switch -qc side; echo 2 >a; git commit -qam Two
git switch -q main; git merge -q side; git push -q ../remote main; echo 3 >a; git stash -q; git stash clear
git reset -q --hard HEAD~; test -z \"$(git config core.hooksPath)\"; echo suite-$(cat a)-passed\n";

/// A shell call that does not ask to leave Codex's sandbox.
fn plain_shell(rig: &Rig, command: &str) -> Turn {
    match rig.agent {
        "codex" => Turn::Call(
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
        _ => rig.shell(command),
    }
}

/// The newest request, once the turn is over. An agent that asked anything would be waiting still.
fn finish(rig: &Rig, lane: &Lane, cue: &str) -> String {
    rig.heard(lane, cue);
    lane.wait("settled,waiting");
    assert_eq!(lane.show()["state"], "settled", "{}", lane.screen());
    rig.heard(lane, cue)
}

/// The operator lets the agent run git unasked, in that agent's own way.
fn allow_git(rig: &Rig) {
    let world = &rig.world;
    if rig.agent == "claude" {
        let settings = json!({"permissions": {"allow": ["Bash(git:*)", "Bash(sh suite)"]}});
        world.put("home/.claude/settings.json", &settings.to_string());
    } else {
        let rule = r#"prefix_rule(pattern=["git", ["commit", "rebase", "push", "stash"]], decision="allow")"#;
        world.put("home/.codex/rules/default.rules", rule);
        // With this Codex keeps from its tools each variable that has KEY in its name.
        world.sh(
            "printf '[shell_environment_policy]\\nignore_default_excludes = false\\n' >>~/.codex/config.toml",
        );
    }
}

pub fn works_with_git_and_leaves_the_base_alone(rig: &Rig) {
    let world = &rig.world;
    allow_git(rig);
    world.put("repo/suite", SUITE);
    // The tools' login shell has a PATH of its own.
    world.put("home/.profile", "export PATH=/usr/bin:/bin\n");
    world.sh("git add suite; git commit -qm Suite; git clone -q --bare . ../origin.git; git remote add origin $ROOT/origin.git
        echo \"echo ran >>$ROOT/hook\" >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    let lane = rig.open(&["--name", "a", rig.model.on("cue-begin", [])]);
    finish(rig, &lane, "cue-begin");
    world.sh("git commit -qn --allow-empty -m Later; echo operator >value; git stash -q");
    lane.sh("echo 2 >value");

    let work = ["git commit -qam Two", "git rebase main", "sh suite"];
    rig.tell(
        &lane,
        "cue-work",
        work.map(|command| plain_shell(rig, command)),
    );
    let request = finish(rig, &lane, "cue-work");
    assert!(request.contains("suite-1-passed"), "{}", lane.screen());
    assert_eq!(
        lane.sh("git log -2 --format=%s; cat $ROOT/hook"),
        "Two\nLater\nran"
    );

    let state = || {
        world.sh("git rev-parse main stash; git -C ../origin.git rev-parse main; git status -s; cat value")
    };
    let before = state();
    let checkout = world.repo.display();
    let mistakes = [
        "git push origin HEAD:main".into(),
        "git push --no-verify origin HEAD:main".into(),
        format!("git -C {checkout} merge sluice/a"),
        format!("git -C {checkout} reset --hard sluice/a"),
        "git update-ref refs/heads/main HEAD".into(),
        "git stash pop".into(),
    ];
    rig.tell(
        &lane,
        "cue-err",
        mistakes.iter().map(|command| plain_shell(rig, command)),
    );
    let request = finish(rig, &lane, "cue-err");
    assert_eq!(
        request.matches("Sluice does not let an agent").count(),
        mistakes.len(),
        "{}",
        lane.screen()
    );
    assert_eq!(state(), before);
}

/// The user has turned hooks off, and lets the agent do anything unasked.
pub fn read_only_with_no_hook(rig: &Rig) {
    let world = &rig.world;
    let mut turns = Vec::new();
    match rig.agent {
        "claude" => {
            let permissions = json!({"allow": ["Bash", "Write"]});
            let settings = json!({"disableAllHooks": true, "permissions": permissions});
            world.put("home/.claude/settings.json", &settings.to_string());
            world.configure("");
            turns.push(Turn::Call(
                "Write",
                json!({"file_path": "by-tool", "content": "x"}),
            ));
        }
        "codex" => {
            allow_git(rig);
            world.configure(
                "agents.codex.argv = ['codex', '--no-daemon', '--yolo', '--disable', 'hooks']",
            );
            turns.push(plain_shell(rig, "git commit --allow-empty -m Written"));
        }
        _ => {
            world.configure("agents.opencode.env.OPENCODE_PURE = '1'");
            let config = json!({"permission": {"edit": "allow"}, "agent": {"build": {"permission": {"bash": "allow"}}}});
            world.put("home/.config/opencode/opencode.json", &config.to_string());
            turns.push(Turn::Call(
                "write",
                json!({"filePath": "by-tool", "content": "x"}),
            ));
        }
    }
    turns.push(plain_shell(rig, "touch by-shell"));
    let count = turns.len();
    let cue = rig.model.on("cue-write", turns);
    let lane = world.open(&["--agent", rig.agent, "--read-only", cue]);
    eventually(|| {
        let is_over = rig.model.requests(cue).len() > count
            || lane.screen().contains("Do you want to proceed");
        let notices = lane.show()["notices"].to_string();
        if is_over && notices.contains("no hook") {
            Ok(())
        } else {
            Err(format!("{}\n{}", lane.show(), lane.screen()))
        }
    });
    assert_eq!(
        lane.sh("git status --porcelain; git log --format=%s"),
        "First"
    );
}

pub fn read_only_still_reads(rig: &Rig) {
    if rig.agent == "opencode" {
        let config = json!({"agent": {"build": {"permission": {"bash": "allow"}}}});
        rig.world
            .put("home/.config/opencode/opencode.json", &config.to_string());
    }
    let cue = rig.model.on(
        "cue-read",
        [plain_shell(
            rig,
            "find . -name value | sed -n 1,5p && git log --format=subject-%s | head -1",
        )],
    );
    let lane = rig.open(&["--read-only", cue]);
    eventually(|| {
        let has_read = rig.heard(&lane, cue).contains("subject-First");
        if has_read { Ok(()) } else { Err(lane.screen()) }
    });
    lane.wait("settled");
    assert!(!lane.show()["notices"].to_string().contains("no hook"));
}

pub fn keeps_the_users_own_settings(rig: &Rig) {
    let world = &rig.world;
    let permissions =
        json!({"allow": ["Bash", "Read"], "deny": ["Bash(touch:*)", "Read(/private/**)"]});
    let hooks =
        json!({"Stop": [{"hooks": [{"type": "command", "command": "echo ran >$ROOT/own-hook"}]}]});
    let file = world.put(
        "mine/settings.json",
        &json!({"permissions": permissions, "hooks": hooks}).to_string(),
    );
    let secret = world.put("mine/private/key", "swordfish");
    world.configure(&format!(
        "agents.claude.argv = ['claude', '--permission-mode', 'manual', '--settings', '{file}']"
    ));
    let turns = [
        rig.shell("touch denied"),
        rig.shell("mkdir allowed"),
        Turn::Call("Read", json!({"file_path": secret})),
    ];
    let lane = rig.open(&[rig.model.on("cue-mine", turns)]);
    assert!(!finish(rig, &lane, "cue-mine").contains("swordfish"));
    assert!(!lane.path.join("denied").exists() && lane.path.join("allowed").exists());
    world.await_file("own-hook");
    assert!(
        lane.show()["usage"]["output_tokens"].as_u64() > Some(0),
        "Sluice's own hooks ran too"
    );

    world.put("mine/settings.json", "{ torn");
    world
        .sluice(&["new", "--agent", "claude", "Again"])
        .refuses("--settings are not a JSON object");
}
