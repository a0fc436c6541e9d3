//! Secrets and private work stay on the machine, and out of other users' reach.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::pulls::{LISTENER, with_github};
use crate::support::World;
use crate::support::cassette::Cassette;

const PASSWORD: &str = "tangerine";

/// Gives the project an ignored `config/local.env` with a password, which lanes get a copy of.
fn include_a_secret(world: &World) {
    world.sh(&format!(
        "echo '*.env' >>.gitignore; echo config/local.env >.worktreeinclude; git add .; git commit -qm Include
        mkdir config; printf 'DB_PASSWORD={PASSWORD}\\nPG_PASSWORD=postgres\\n' >config/local.env"
    ));
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn an_included_file_never_lands_however_the_agent_adds_it() {
    let ways = [
        ": >.gitignore",
        "git add -f config/local.env",
        ": >.gitignore; git add -A; git commit -qm Everything",
        "echo '!*.env' >config/.gitignore; echo MORE=1 >>config/local.env",
    ];
    for way in ways {
        let world = World::checking("test -e config/local.env");
        include_a_secret(&world);
        let lane = world.shell("a");
        lane.sh(&format!("echo 2 >value; {way}"));
        assert!(!lane.sluice("diff", &[]).stdout.contains(PASSWORD), "{way}");
        lane.sluice("check", &[]).exits(0);
        lane.sluice("land", &["--anyway", "the test is about what lands"])
            .exits(0);
        assert!(!world.sh("git log -p main").contains(PASSWORD), "{way}");
        assert!(lane.sh("cat config/local.env").contains(PASSWORD), "{way}");
    }
}

#[test]
fn commits_that_have_an_included_file_are_held_and_one_that_the_project_tracks_later_is_ordinary() {
    let world = World::checking("true");
    include_a_secret(&world);
    world.sh("echo MODE=quiet >config/local.env");
    let adding = world.shell("adding");
    adding.sh("echo 2 >value; git add -f value config/local.env; git commit -qm Both");
    adding
        .sluice("land", &["--style", "merge"])
        .exits(3)
        .says("config/local.env")
        .says(".worktreeinclude");

    adding.sh("git branch backup");
    adding.sluice("land", &[]).exits(3).says(".worktreeinclude");
    world.sh("git branch -D backup");

    let later = world.shell("later");
    world.sh("git add -f config/local.env; git commit -qm 'Track the settings'");
    later.sh("git merge -q main; echo MODE=loud >config/local.env");
    later.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("git show main:config/local.env"), "MODE=loud");
}

#[test]
fn a_landings_message_note_and_branch_name_are_masked_and_a_well_known_default_is_not() {
    let world = World::checking("false");
    include_a_secret(&world);
    let lane = world.open(&["--agent", "shell", &format!("Try {PASSWORD} on postgres")]);
    lane.sh("echo 2 >value");
    lane.sluice(
        "land",
        &["--anyway", &format!("the server refuses {PASSWORD}")],
    )
    .exits(0);
    lane.sh(&format!(
        "echo 3 >value; git commit -qam 'Log in with {PASSWORD}'"
    ));
    lane.sluice("land", &["--anyway", "again"]).exits(0);
    let published = world.sh("git log --notes=sluice main; git branch");
    assert!(!published.contains(PASSWORD), "{published}");
    for masked in [
        "Try [DB_PASSWORD] on postgres",
        "refuses [DB_PASSWORD]",
        "Log in with [DB_PASSWORD]",
    ] {
        assert!(published.contains(masked), "{published}");
    }
}

#[test]
fn files_of_secrets_are_read_however_deep_or_large_and_a_packages_code_is_not() {
    let world = World::checking("true");
    world.sh(
        "echo local/ >>.gitignore; echo local/ >.worktreeinclude; git add .; git commit -qm Include
        mkdir -p local/api/secrets local/node_modules/list; cd local
        for number in $(seq 250); do echo $number >data-$number.csv; done
        echo DB_PASSWORD=tangerine >api/.env
        echo 'token: clementine' >api/secrets/mail.yml
        { yes '# A comment' | head -n 20000; echo 'password: mandarin'; } >api/Credentials.yml
        echo 'key = grapefruit' >node_modules/list/keys.js",
    );
    let prompt = "Try tangerine, clementine, mandarin, grapefruit";
    let lane = world.open(&["--agent", "shell", "--name", "a", prompt]);
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git log -1 --format=%s main"),
        "Try [DB_PASSWORD], [token], [password], grapefruit"
    );
}

#[test]
fn a_message_and_a_failing_hooks_output_are_masked() {
    let world = World::new();
    include_a_secret(&world);
    world.configure(&format!(
        "hooks.before_close = ['sh', '-c', 'cat config/local.env; false']\n{LISTENER}"
    ));
    let lane = world.open(&["--agent", "listener", "--name", "a"]);
    lane.wait("settled");
    lane.sluice("send", &[&format!("The log says: bad password {PASSWORD}")])
        .exits(0);
    assert_eq!(
        world.await_file("heard"),
        "The log says: bad password [DB_PASSWORD]\n"
    );
    lane.sluice("close", &[])
        .exits(2)
        .says("DB_PASSWORD=[DB_PASSWORD]");
}

#[test]
fn what_an_agent_reads_of_a_checks_output_is_masked() {
    let world = World::new();
    include_a_secret(&world);
    world.configure(
        "checks = [{ name = 'test', when = 'manual', argv = ['cat', 'config/local.env'] }]",
    );
    let script = "{ sluice check; sluice evidence --log test; } >$ROOT/draft 2>&1; mv $ROOT/draft $ROOT/seen";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    let seen = world.await_file("seen");
    assert!(
        seen.contains("DB_PASSWORD=[DB_PASSWORD]") && !seen.contains(PASSWORD),
        "{seen}"
    );
    lane.sluice("evidence", &["--log", "test"]).says(PASSWORD);
}

#[test]
fn a_cassette_masks_an_included_files_password_and_keeps_limits_and_cookie_names() {
    let mut world = World::new();
    include_a_secret(&world);
    world
        .env
        .insert("MAX_OUTPUT_TOKENS".into(), "128000".into());
    let service = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let file = world.root.join("tape.jsonl").display().to_string();
    let recorder = Cassette::start(
        &world,
        &[
            "record",
            &file,
            "--to",
            &format!("http://{}", service.server_addr()),
        ],
    );
    std::thread::scope(|scope| {
        scope.spawn(|| {
            service
                .recv()
                .unwrap()
                .respond(tiny_http::Response::from_string(PASSWORD))
                .unwrap()
        });
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = client
            .post(&recorder.url)
            .header("cookie", "session=abc123xyz");
        let mut reply = request
            .send(format!(
                r#"{{"limit": 128000, "text": "session {PASSWORD}"}}"#
            ))
            .unwrap();
        assert_eq!(reply.body_mut().read_to_string().unwrap(), PASSWORD);
    });
    recorder.stop();
    let tape = world.await_file("tape.jsonl");
    assert!(!tape.contains(PASSWORD), "{tape}");
    assert!(
        tape.contains("128000") && tape.contains("session [DB_PASSWORD]"),
        "{tape}"
    );
}

#[test]
fn a_pull_request_has_the_lanes_commits_and_none_that_the_operator_has_not_pushed() {
    with_github("", |world, github| {
        let early = world.shell("early");
        world.sh("echo private >plan; git add .; git commit -qm 'A private plan'");
        let late = world.shell("late");
        early.sh("echo 2 >value; git commit -qam First; git merge -q --no-edit main; touch loose");
        late.sh("echo 3 >value; git commit -qam First; touch loose");
        for lane in [&early, &late] {
            lane.sluice("pr", &["--message", "The rest"])
                .exits(0)
                .says("Only its own changes are pushed");
            let branch = format!("sluice/{}", lane.name);
            let pushed = world.sh(&format!(
                "cd ../remote; git log --format=%s main..{branch}; git diff --name-only main {branch}"
            ));
            assert_eq!(pushed, "The rest\nFirst\nloose\nvalue");
        }
        let body = github.with(|hub| hub.pulls[1]["body"].to_string());
        assert!(
            body.contains("commits that are not in this pull request"),
            "{body}"
        );

        let first = world.sh("git -C ../remote rev-parse sluice/late");
        late.sluice("pr", &[]).exits(0);
        assert_eq!(world.sh("git -C ../remote rev-parse sluice/late"), first);
        late.sh("echo 4 >value");
        late.sluice("pr", &[]).exits(0);
        assert_eq!(world.sh("git -C ../remote show sluice/late:value"), "4");

        late.sh("echo more >>plan");
        late.sluice("pr", &[])
            .says("its changes to plan build on commits that the remote's main does not have");
        assert!(
            !world
                .sh("git -C ../remote log -p --all")
                .contains("private")
        );
    });
}

#[test]
fn state_is_private_and_worktrees_are_no_more_open_than_the_repository() {
    for (closing, expected) in [
        ("", 0o755),
        ("chmod 750 .", 0o750),
        ("chmod 711 .", 0o700),
        ("chmod 700 .git", 0o700),
    ] {
        let world =
            World::checking("stat -c %a . >$ROOT/mode 2>/dev/null || stat -f %Lp . >$ROOT/mode");
        world.sh(&format!("chmod 755 . .git .git/sluice\n{closing}"));
        world.sh("umask 022; sluice new --agent shell --name a");
        let lane = world.lane("a");
        assert_eq!(mode(&lane.path), expected, "{closing}");
        assert_eq!(mode(&world.repo.join(".git/sluice")), 0o700);
        lane.sh("echo 2 >value");
        world.sh("umask 022; sluice land a --yes");
        assert_eq!(
            world.await_file("mode"),
            format!("{expected:o}\n"),
            "{closing}"
        );
    }
}
