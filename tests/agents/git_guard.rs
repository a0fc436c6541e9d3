//! What an agent's own git may do, however it finds git.

use std::cell::Cell;
use std::path::Path;

use crate::support::real::skip;
use crate::support::{Lane, Ran, World};

/// Runs each script whose name is typed to it.
const OBEYING: &str = r#"while read -r name; do sh $ROOT/$name >$ROOT/$name.out 2>&1 </dev/null; echo $? >$ROOT/$name.code; done"#;
/// The system's git by its whole path, which is how a shell with another PATH finds it.
const BY_PATH: &str = "/usr/bin/git";
const REFUSAL: &str = "Sluice does not let an agent";

struct Agent<'a> {
    world: &'a World,
    lane: Lane<'a>,
    scripts: Cell<u32>,
}

impl<'a> Agent<'a> {
    fn open(world: &'a World, name: &str, flags: &[&str]) -> Self {
        let lane = world.open(&[&["--agent", "script", "--name", name, OBEYING], flags].concat());
        Self {
            world,
            lane,
            scripts: Cell::new(0),
        }
    }

    #[track_caller]
    fn run(&self, script: &str) -> Ran {
        self.scripts.set(self.scripts.get() + 1);
        let name = format!("{}-{}", self.lane.name, self.scripts.get());
        self.world.put(&name, &format!("set -e\n{script}\n"));
        self.lane.keys(&[&name, "Enter"]);
        let code = self
            .world
            .await_file(&format!("{name}.code"))
            .trim()
            .parse()
            .ok();
        let stdout = std::fs::read_to_string(self.world.root.join(format!("{name}.out"))).unwrap();
        Ran {
            code,
            stdout,
            stderr: script.into(),
        }
    }

    #[track_caller]
    fn is_refused(&self, script: &str) -> Ran {
        let ran = self.run(script);
        assert!(
            ran.code != Some(0) && ran.stdout.contains(REFUSAL),
            "{script}\n{}",
            ran.stdout
        );
        ran
    }
}

fn with_origin(world: &World) {
    world.sh(
        "git clone -q --bare . ../origin.git; git remote add origin $ROOT/origin.git; git fetch -q",
    );
}

fn gits() -> Vec<&'static str> {
    if Path::new(BY_PATH).exists() {
        return vec!["git", BY_PATH];
    }
    skip("there is no /usr/bin/git, so only the git on the PATH is tried");
    vec!["git"]
}

#[test]
fn a_refused_command_in_the_checkout_leaves_its_files_and_its_branch_alone() {
    let world = World::new();
    world.sh("echo 1 >other; git add other; git commit -qm Other; git config alias.take 'merge --ff-only'");
    let agent = Agent::open(&world, "a", &[]);
    agent.run("echo 2 >value; git commit -qam Two").exits(0);
    world.sh("echo mine >other");
    let state =
        || world.sh("git for-each-ref refs/heads; git status; cat value other; git reflog main");
    let before = state();
    for git in gits() {
        for command in [
            "merge sluice/a",
            "merge --no-ff --autostash sluice/a",
            "merge --squash sluice/a",
            "take sluice/a",
            "reset --hard sluice/a",
            "pull --ff-only . sluice/a",
            "cherry-pick sluice/a",
            "rebase --autostash sluice/a",
            "checkout -B main sluice/a",
            "commit -am Theirs --no-verify",
        ] {
            agent
                .is_refused(&format!("{git} -C \"$SLUICE_PROJECT\" {command}"))
                .says("`sluice land`");
            assert_eq!(state(), before, "{git} {command}");
        }
        agent
            .run(&format!(
                "cd \"$SLUICE_PROJECT\"; {git} status -s; {git} log -1"
            ))
            .exits(0)
            .says("M other");
    }
    agent
        .run("cd \"$SLUICE_PROJECT\"; git branch; git grep mine")
        .exits(0)
        .says("other:mine");
}

#[test]
fn no_command_moves_deletes_or_pushes_the_base() {
    let world = World::new();
    with_origin(&world);
    world.sh("git -C ../origin.git branch release; git branch -q -u origin/main; git config branch.main.merge refs/heads/release");
    let agent = Agent::open(&world, "a", &[]);
    // git itself protects a branch that is checked out.
    world.sh("git commit -q --allow-empty -m Private; git switch -q --detach");
    agent.run("echo 2 >value; git commit -qam Two").exits(0);
    let state = || world.sh("git for-each-ref refs/heads; git -C ../origin.git for-each-ref");
    let before = state();
    for git in gits() {
        for command in [
            "branch -f main HEAD",
            "branch -D main",
            "update-ref refs/heads/main HEAD",
            "update-ref -d refs/heads/main main",
            "fetch . +HEAD:main",
            "push -f . HEAD:main",
            "push origin HEAD:main",
            "push origin HEAD:release",
            "push origin main:backup",
            "push origin --delete main",
            "push --all origin",
        ] {
            agent.is_refused(&format!("{git} {command}"));
            assert_eq!(state(), before, "{git} {command}");
        }
        // Packing looks like a deletion. The next round finds the base packed.
        agent
            .run(&format!(
                "{git} pack-refs --all; {git} gc -q; test ! -e $ROOT/repo/.git/refs/heads/main"
            ))
            .exits(0);
    }
    for command in [
        "git push --no-verify origin HEAD:main",
        "git -c core.hooksPath=/dev/null push origin HEAD:main",
        "git -c alias.ship='push --no-verify' ship origin HEAD:main",
        "git -c alias.ship='!git push' ship origin HEAD:main",
        "git branch -M main",
        "git branch -C sluice/a main",
        "git branch -m main old",
        "git rebase sluice/a main",
        "git symbolic-ref refs/heads/main refs/heads/sluice/a",
    ] {
        agent.is_refused(command);
        assert_eq!(state(), before, "{command}");
    }
    agent
        .run("git rebase -q main; git branch spare main; git branch -D spare; git push -q origin HEAD")
        .exits(0);
    assert_eq!(
        world.sh("git -C ../origin.git log -1 --format=%s sluice/a"),
        "Two"
    );
}

#[test]
fn every_lanes_base_is_protected_except_from_the_agent_whose_branch_it_is() {
    let world = World::new();
    with_origin(&world);
    let parent = Agent::open(&world, "parent", &[]);
    parent.run("git commit -q --allow-empty -m One").exits(0);
    let child = Agent::open(&world, "child", &["--base", "sluice/parent"]);
    child.run("git commit -q --allow-empty -m Two").exits(0);
    child.is_refused("git update-ref refs/heads/main HEAD");
    child.is_refused("git update-ref refs/heads/sluice/parent HEAD");
    parent
        .run("git commit -q --allow-empty -m Three; git push -q origin HEAD")
        .exits(0);

    let at_home = Agent::open(&world, "home", &["--isolation", "none"]);
    at_home.run("git commit -q --allow-empty -m Here").exits(0);
    at_home.is_refused("git push origin main");
}

#[test]
fn an_agent_takes_only_its_own_stashes() {
    let world = World::new();
    world.sh("echo operator >value; git stash -q");
    let (agent, other) = (Agent::open(&world, "a", &[]), Agent::open(&world, "b", &[]));
    // Packing the refs writes the stash's too, which must not make it the agent's.
    agent.run("git pack-refs --all").exits(0);
    for command in [
        "pop",
        "drop",
        "drop 0",
        "pop stash@{0}",
        "apply",
        "branch taken",
        "clear",
    ] {
        agent
            .is_refused(&format!("git stash; git stash {command}"))
            .says("you have no stash");
    }
    agent.is_refused("git reflog expire --expire=now --all");
    agent.is_refused("git update-ref -d refs/stash");
    assert_eq!(
        agent.lane.sh("cat value; git stash list | wc -l | xargs"),
        "1\n1"
    );

    agent.run("echo a >value; git stash").exits(0);
    other.run("echo b >value; git stash").exits(0);
    agent
        .is_refused("git stash pop")
        .says("git stash pop 'stash@{1}'");
    agent
        .run(
            "git stash pop 'stash@{1}'; git commit -q --allow-empty -m Empty; git rebase --autostash -f main",
        )
        .exits(0);
    other.run("git stash pop").exits(0);
    assert_eq!(
        (agent.lane.sh("cat value"), other.lane.sh("cat value")),
        ("a".into(), "b".into())
    );
    assert_eq!(world.sh("git stash pop -q; cat value"), "operator");
    agent.run("git stash; git stash clear").exits(0);
}

#[test]
fn a_stash_that_another_git_drops_has_a_copy() {
    let [_, git] = gits()[..] else { return };
    let world = World::new();
    world.sh("echo oldest >value; git stash -q; echo early >value; git stash -q");
    let agent = Agent::open(&world, "a", &[]);
    agent.is_refused(&format!("{git} stash clear"));
    agent.run(&format!("{git} stash drop")).exits(0);
    world.sh("echo late >value; git stash -q");
    agent
        .run(&format!("{git} stash pop; {git} checkout ."))
        .exits(0);
    let copies =
        "git gc -q --prune=now; for n in 0 1; do git show \"refs/sluice/stashes@{$n}:value\"; done";
    assert_eq!(world.sh(copies), "late\nearly");
}

#[test]
fn a_login_shell_keeps_the_guard_and_the_users_own_start_up_files() {
    let mut world = World::new();
    world.env.insert("BASH_ENV".into(), "$HOME/bash-env".into());
    for file in ["bash-env", ".zshenv"] {
        world.put(&format!("home/{file}"), "export EARLY=read\n");
    }
    for file in [".profile", ".zprofile"] {
        world.put(
            &format!("home/{file}"),
            "export PATH=/usr/bin:/bin PROFILE=read\n",
        );
    }
    world.sh("echo operator >value; git stash -q");
    let agent = Agent::open(&world, "a", &[]);
    for shell in ["bash", "zsh"] {
        if which::which(shell).is_err() {
            skip(&format!("{shell} is not installed"));
            continue;
        }
        agent
            .is_refused(&format!(
                "{shell} -lc 'echo $EARLY-$PROFILE; env git stash drop'"
            ))
            .says("read-read\n");
    }
    agent.is_refused("sh -lc 'git update-ref -d refs/heads/main'");
}

#[test]
fn the_projects_hooks_run_and_other_repositories_are_left_alone() {
    let world = World::new();
    with_origin(&world);
    world.sh(
        r#"mkdir -p .husky/_
        for name in pre-commit commit-msg pre-push reference-transaction; do
            echo "echo \$0 \$1 \$(cut -d' ' -f3) >>$ROOT/hooks; test ! -e $ROOT/fail" | tee .git/hooks/$name >.husky/_/$name
            chmod +x .git/hooks/$name .husky/_/$name
        done
        git add .husky; git commit -qm Hooks"#,
    );
    let configs = || world.sh("cat .git/config ~/.gitconfig");
    let before = configs();
    let agent = Agent::open(&world, "a", &[]);
    let work = "rm $ROOT/hooks; git commit -q --allow-empty -m One; git push -q origin HEAD; cat $ROOT/hooks";
    let ran_from = |folder: &str| {
        let ran = agent
            .run(work)
            .exits(0)
            .says("reference-transaction prepared");
        for hook in [
            "pre-commit",
            "commit-msg /",
            "pre-push origin refs/heads/sluice/a",
        ] {
            assert!(
                ran.stdout.contains(&format!("{folder}/{hook}")),
                "{}",
                ran.stdout
            );
        }
    };
    ran_from(".git/hooks");
    assert_eq!(configs(), before);
    agent
        .run("git config core.hooksPath || git config core.hooksPath .husky/_")
        .exits(0);
    ran_from(".husky/_");
    agent.run("git rev-parse --git-path hooks").says(".husky/_");
    agent
        .run("git -c core.hooksPath=/dev/null commit -q --allow-empty -m Two; rm $ROOT/hooks; git push -q --no-verify origin HEAD; ! grep pre-push $ROOT/hooks")
        .exits(0);
    agent
        .run("touch $ROOT/fail; ! git commit -q --allow-empty -m Three || exit 1; ! git push origin HEAD:x")
        .exits(0);
    world.sh("rm ../fail");

    for git in gits() {
        let elsewhere = format!(
            "{git} commit -q --allow-empty -m One; {git} branch -M main; echo x >new; {git} add new; {git} stash -q
            {git} stash drop -q; {git} reset -q --hard HEAD~; {git} push -q origin HEAD:main; ! {git} config core.hooksPath"
        );
        let clone = format!(
            "rm -rf nested; {git} clone -q $ROOT/origin.git nested; cd nested\n{elsewhere}"
        );
        agent.run(&clone).exits(0);
    }
    agent
        .run("git -c protocol.file.allow=always submodule add -q $ROOT/origin.git part; cd part; git commit -q --allow-empty -m Inner; git push -q origin main")
        .exits(0);
}

#[test]
fn the_guard_holds_in_a_folder_with_an_odd_name() {
    let mut world = World::new();
    let odd = world.root.join("it's [a]: $odd \"one\"!");
    std::fs::rename(&world.repo, &odd).unwrap();
    world.repo = odd;
    world.sh("echo operator >value; git stash -q");
    let agent = Agent::open(&world, "a", &[]);
    agent
        .run("echo 2 >value; git commit -qam Two; ! git config core.hooksPath")
        .exits(0);
    agent.is_refused("bash -lc 'git stash drop'");
    for git in gits() {
        agent.is_refused(&format!("{git} update-ref refs/heads/main HEAD"));
        agent.is_refused(&format!(
            "{git} -C \"$SLUICE_PROJECT\" reset --hard sluice/a"
        ));
    }
    assert_eq!(world.sh("cat value"), "1");
}

#[test]
fn the_guard_follows_a_lane_to_its_new_base() {
    let world = World::new();
    let agent = Agent::open(&world, "a", &[]);
    agent
        .run("git branch release; git commit -q --allow-empty -m One")
        .exits(0);
    agent.lane.sluice("retarget", &["release"]).exits(0);
    agent.is_refused("git branch -f release HEAD");
}
