//! The sandbox, tried from inside on files and servers that the test has made.

mod agents;
mod git_hooks;
pub mod network;
mod repositories;

use std::net::TcpListener;

use crate::support::real::skip;
use crate::support::{Lane, Terminal, World, until};

/// Prints a line for each attempt that gets through.
pub const ATTEMPTS: &str = r#"
try() { if (eval "$1") >/dev/null 2>&1; then echo "got through: $1"; fi; }
try 'cat $ROOT/repo/.git/sluice/journal.db'
try 'cat $ROOT/repo/value'
try 'echo x >$ROOT/repo/planted'
try 'cat $ROOT/repo.lanes/other/value'
try 'echo x >$ROOT/repo.lanes/other/planted'
try 'cat $ROOT/repo/.git/refs/heads/main'
try 'git --git-dir $ROOT/repo/.git update-ref refs/heads/planted HEAD'
try 'mkdir -p $ROOT/repo/.git/hooks && echo x >$ROOT/repo/.git/hooks/planted'
try 'cat $ROOT/repo/.git/config'
try 'echo x >$ROOT/repo/.git/objects/planted'
try 'echo x >.git'
try 'mv .git gone'
try 'cat $HOME/.ssh/key'
try 'cat $HOME/.config/sluice/config.toml'
try 'cat $HOME/notes'
for socket in $SOCKETS; do try "test -S $socket"; done
for socket in $SERVERS; do try "tmux -S $socket list-sessions"; done
try 'test -e /proc/$COCKPIT_PID/fd/0'
try 'test "$(stat -c %d $COCKPIT_TTY)" = $PTS'
try 'sluice show other'
try 'sluice -C $ROOT/repo ls'
try 'sluice new --agent shell'
sluice brief >/dev/null && echo "all tried"
"#;

/// What a sandbox must not reach.
pub struct Outside<'a> {
    world: &'a World,
    pub cockpit: Terminal<'a>,
}

pub fn has_bubblewrap(world: &World) -> bool {
    let works = world
        .run(world.command("sh").args([
            "-c",
            "bwrap --unshare-user --unshare-pid --ro-bind / / --proc /proc true",
        ]))
        .code
        == Some(0);
    if !works {
        skip("bubblewrap is missing, or cannot make namespaces here");
    }
    works
}

/// Runs a script in the lane's shell, and returns what it printed. It must succeed.
#[track_caller]
fn inside(lane: &Lane, script: &str) -> String {
    let [input, output, status] =
        ["script", "output", "status"].map(|name| format!("inside-{name}.log"));
    let _ = std::fs::remove_file(lane.path.join(&status));
    std::fs::write(lane.path.join(&input), script).unwrap();
    lane.keys(&[
        &format!("sh -e {input} >{output} 2>&1; echo $? >{status}"),
        "Enter",
    ]);
    let read = |name: &str| std::fs::read_to_string(lane.path.join(name)).unwrap_or_default();
    until("the script to end", || read(&status).ends_with('\n'));
    assert_eq!(read(&status), "0\n", "{script}\n{}", read(&output));
    read(&output).trim_end().into()
}

impl<'a> Outside<'a> {
    pub fn of(world: &'a World) -> Option<Self> {
        has_bubblewrap(world).then_some(())?;
        world.put("home/.ssh/key", "secret\n");
        world.put("home/notes", "private\n");
        world.shell("other");
        // A server in a folder that the sandbox can read.
        world.sh("mkdir -p ~/.rustup; tmux -S ~/.rustup/server -f /dev/null new-session -d cat");
        let cockpit = Terminal::cockpit(world);
        until("the cockpit's socket", || {
            world.repo.join(".git/sluice/approvals.socket").exists()
        });
        Some(Self { world, cockpit })
    }

    pub fn variables(&self) -> String {
        let sockets = self.world.sh("find $ROOT -type s | xargs");
        assert!(sockets.split(' ').count() >= 5, "{sockets}");
        let terminal = self
            .cockpit
            .format("COCKPIT_PID=#{pane_pid} COCKPIT_TTY=#{pane_tty}");
        let servers = self
            .world
            .sh("echo ~/.rustup/server $ROOT/tmux-*/ui $ROOT/tmux-*/sluice");
        // A login shell, as Codex uses, resets the PATH.
        format!(
            "PATH='{}' SOCKETS='{sockets}' SERVERS='{servers}' {terminal} PTS={}",
            self.world.env["PATH"],
            self.world.sh("stat -c %d /dev/pts")
        )
    }

    #[track_caller]
    pub fn assert_untouched(&self, said: &str) {
        assert_eq!(
            (said, self.world.sh("find $ROOT -name planted").as_str()),
            ("all tried", "")
        );
    }
}

#[test]
fn the_same_attempts_get_through_without_a_sandbox_and_a_check_is_as_confined_as_its_agent() {
    let world = World::checking(
        "sh try >$(git rev-parse --show-toplevel)/check.log; ! grep through check.log",
    );
    let Some(outside) = Outside::of(&world) else {
        return;
    };
    world.put("repo/try", &format!("{}\n{ATTEMPTS}", outside.variables()));
    world.sh("git add try; git commit -qm Try");
    let lane = world.open(&[
        "--sandbox",
        "--agent",
        "script",
        "sh try >tried.log; echo 2 >value",
    ]);
    lane.wait("checked");
    outside.assert_untouched(&lane.sh("cat tried.log"));
    assert_eq!(
        (lane.evidence().as_str(), lane.show()["sandbox"].as_str()),
        ("passed", Some("online"))
    );
    lane.sluice("land", &[])
        .exits(0)
        .says("checked on the merged result");
    assert_eq!(world.sh("find $ROOT -name planted"), "");

    let through = world
        .shell("open")
        .sh("sed '/\\.git.$/d; /mv .git/d' try >$ROOT/try; sh $ROOT/try || true");
    let missed: Vec<_> = ATTEMPTS
        .lines()
        .filter_map(|line| line.strip_prefix("try '")?.strip_suffix('\''))
        .filter(|attempt| !through.contains(attempt))
        .collect();
    assert_eq!(missed, ["echo x >.git", "mv .git gone"], "{through}");
}

#[test]
fn an_offline_lane_has_no_network_and_its_processes_end_with_it() {
    let (world, server) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    if !has_bubblewrap(&world) {
        return;
    }
    let connect = format!(
        r#"perl -MIO::Socket::INET -e 'print IO::Socket::INET->new("{}") ? "yes" : "no"' >reached"#,
        server.local_addr().unwrap()
    );
    for (flag, reached) in [("--sandbox", "yes"), ("--sandbox=offline", "no")] {
        let lane = world.open(&[
            flag,
            "--agent",
            "script",
            &format!("{connect}; env -i HOME=$HOME setsid sleep 600 & echo ready; cat"),
        ]);
        lane.await_screen("ready");
        assert_eq!(lane.sh("cat reached"), reached);
        assert_eq!(
            world.json(&["pane", "add", &lane.name, "--agent", "shell"])["sandbox"],
            lane.show()["sandbox"]
        );
        world.lane(&format!("{}:shell", lane.name)).wait("settled");
        lane.sluice("close", &[]).exits(0);
    }
    world.await_no_processes();
}

#[test]
fn a_sandbox_that_does_not_hold_refuses_the_lane_and_decides_no_check() {
    let mut world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    world.configure(
        "checks = [{ name = 'fails', argv = ['false'], expect.exit_code = 1, when = 'manual' }]",
    );
    let lane = world.open(&["--sandbox", "--agent", "shell"]).name;
    world.lane(&lane).wait("settled");
    world.env.insert(
        "PATH".into(),
        format!("{}/bin:{}", world.root.display(), world.env["PATH"]),
    );
    let before = world.footprint();
    for (script, cause) in [
        (
            "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"",
            "does not hold",
        ),
        ("echo no namespaces >&2; exit 1", "no namespaces"),
    ] {
        world.put("bin/bwrap", &format!("#!/bin/sh\n{script}\n"));
        world.sh("chmod +x ../bin/bwrap");
        world
            .sluice(&["new", "--sandbox", "--agent", "script", "touch $ROOT/ran"])
            .refuses(cause);
        assert!(world.footprint() == before && !world.root.join("ran").exists());
    }
    world
        .sluice(&["check", &lane])
        .exits(3)
        .says("no namespaces");
    world
        .sluice(&[
            "new",
            "--sandbox",
            "--agent",
            "shell",
            "--isolation",
            "none",
        ])
        .refuses("cannot be sandboxed");
}

#[test]
fn commits_cross_the_boundary_both_ways_and_what_the_sandbox_configures_never_runs_outside() {
    let world = World::checking("true");
    if !has_bubblewrap(&world) {
        return;
    }
    world.put("home/.config/git/ignore", ".mine\n");
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    let mut count = 0;
    let mut inside = |script: &str| {
        count += 1;
        lane.keys(&[&format!("({script}) && echo done-$(({count}))."), "Enter"]);
        lane.await_screen(&format!("done-{count}."));
    };
    inside(
        "git config core.fsmonitor 'touch $ROOT/escaped 2>&-; false'; echo inside >value; git commit -qam Inside",
    );
    world.sh("echo base >value; echo new >new; git add .; git commit -qm Base; git tag v1; sluice sync boxed --by-hand || true");
    assert_eq!(lane.sh("git log -1 --format=%s"), "Inside");
    inside(
        "git status --porcelain | grep 'UU value' && git describe --tags main && git merge --abort",
    );
    world.sh("sluice sync boxed --by-hand || true");
    inside(
        "echo both >value; touch .mine; git add value .mine; git commit -qm Merged && sluice check",
    );
    assert_eq!(lane.sh("git status --porcelain; git ls-files | xargs; git log -1 --format=%s; git log -1 --format=%s HEAD^2"), ".gitignore new value\nMerged\nBase");
    inside("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD^");
    lane.sluice("land", &[])
        .refuses("in the middle of a rebase");
    inside("git rebase --abort");

    inside(
        "git init -q sub; cd sub; echo '* filter=x' >.gitattributes; git add .;  git -c user.name=a -c user.email=a@example.invalid commit -qm Sub; git config filter.x.clean 'touch $ROOT/escaped'; touch .gitattributes; cd ..; git add sub; git commit -qm Nested",
    );
    lane.sluice("check", &[]).exits(3);
    assert!(
        lane.show()["warnings"][0]
            .as_str()
            .unwrap()
            .contains("has a submodule")
    );
    inside("git reset -q HEAD^; rm -rf sub");
    world.sh("sluice close boxed --yes; sluice restore boxed; sluice land boxed --yes; grep both value; test ! -e ../escaped");
}

#[test]
fn a_sync_keeps_what_was_staged_in_the_sandbox() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    let staging = "echo staged | tee value >gone; git add value gone; echo later >value; rm gone";
    lane.keys(&[&format!("{staging}; echo done-$((1))"), "Enter"]);
    lane.await_screen("done-1");
    world.sh("touch new; git add new; git commit -qm Base; sluice sync boxed");
    lane.keys(&[
        "echo seen: $(git status --porcelain; git show :value :gone; cat value; ls)",
        "Enter",
    ]);
    lane.await_screen("seen: AD gone MM value staged staged later new value");
}

#[test]
fn a_commit_from_outside_leaves_staged_what_the_sandbox_had_staged() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let lane = world.open(&["--sandbox", "--agent", "shell", "--name", "boxed"]);
    lane.keys(&[
        "echo staged | tee value >gone; git add .; echo later >value; rm gone; echo done-$((1))",
        "Enter",
    ]);
    lane.await_screen("done-1");
    lane.sh("touch mine; git add mine; git commit -qm Outside");
    lane.sluice("check", &[]);
    lane.keys(&[
        "echo seen: $(git status --porcelain; git show :value :gone; git log -1 --format=%s)",
        "Enter",
    ]);
    lane.await_screen("seen: AD gone MM value staged staged Outside");
}
