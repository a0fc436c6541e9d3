//! Messages, roles and attention, with scripted agents.

use serde_json::json;

use crate::support::{Lane, Terminal, World, until};

/// Writes down every line that it reads. `dialog` makes it ask a question, and `work` makes it work until Ctrl-C.
const CHAT: &str = r#"
state() { printf '\033]7501;state=%s\033\\' "$1"; }
trap : INT
state idle
while read -r line; do
    state working
    echo "$line" >>$ROOT/heard
    case $line in
        dialog) state blocked; read -r answer; echo "answered [$answer]" >>$ROOT/heard; state working ;;
        work) sleep 600 ;;
    esac
    state done
done"#;

fn chat(world: &World) -> Lane<'_> {
    let script = world.put("chat.sh", CHAT);
    world.configure(&format!(
        "hooks.attention = ['sh', '-c', 'echo $SLUICE_LANE $SLUICE_ATTENTION >>$ROOT/attention']\nnotify = 'osc9'
        [agents.chat]\nargv = ['sh', '{script}']\nresume = []\nreports_state = true"
    ));
    let lane = world.open(&["--agent", "chat", "--name", "a"]);
    lane.wait("settled");
    lane
}

#[test]
fn a_message_sent_at_a_dialog_answers_nothing_and_arrives_afterwards() {
    let world = World::new();
    let lane = chat(&world);
    assert_eq!(world.json(&["send", "a", "dialog"])["state"], "accepted");
    lane.wait("waiting");
    assert_eq!(
        world.json(&["send", "a", "!yes"])["reason"],
        "its question to be answered"
    );
    lane.sluice("send", &["second"]).exits(0);
    lane.sluice("send", &["--steer", "now"])
        .refuses("cannot take a message in the middle of a turn");
    lane.keys(&["no", "Enter"]);
    lane.wait("settled");
    assert_eq!(
        world.await_file("heard"),
        "dialog\nanswered [no]\nMessage: !yes\nsecond\n"
    );
}

#[test]
fn a_message_is_not_added_to_the_operators_draft_nor_typed_into_a_shell() {
    let world = World::new();
    let lane = chat(&world);
    lane.keys(&["half a thought"]);
    lane.await_screen("half a thought");
    lane.sluice("send", &["hello"])
        .exits(0)
        .says("waits for what was typed in its pane");
    lane.keys(&["C-u"]);
    assert_eq!(world.await_file("heard"), "hello\n");
    world
        .shell("plain")
        .sluice("send", &["rm value"])
        .refuses("would run the message");
    lane.sluice("send", &[" "]).refuses("empty");
}

/// Holds SQLite's write lock until it is dropped.
fn lock_journal(world: &World) -> rusqlite::Connection {
    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    journal
        .busy_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    journal.execute_batch("BEGIN IMMEDIATE").unwrap();
    journal
}

#[test]
fn a_busy_journal_freezes_no_pane_and_gets_its_records_in_order_afterwards() {
    let world = World::new();
    let lane = chat(&world);
    let journal = lock_journal(&world);
    // Each line changes the state, so a relay that waited for the journal would not pass the next.
    for line in ["one", "two", "three", "four", "dialog"] {
        lane.keys(&[line, "Enter"]);
        lane.await_screen(line);
        until("the agent to read the line", || {
            world.await_file("heard").contains(line)
        });
    }
    lane.keys(&["half an answer"]);
    lane.await_screen("half an answer");
    assert_eq!(lane.show()["state"], "settled");

    journal.execute_batch("ROLLBACK").unwrap();
    lane.wait("waiting");
    let query = "SELECT body FROM events WHERE stream GLOB 'timeline/*' ORDER BY seq";
    let mut query = journal.prepare(query).unwrap();
    let steps = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    let turns: Vec<bool> = steps
        .map(Result::unwrap)
        .filter(|step| step.contains("turn_"))
        .map(|step| step.contains("turn_began"))
        .collect();
    assert_eq!(turns, [[true, false].repeat(4), vec![true]].concat());
}

#[test]
fn a_message_waits_for_a_busy_journal_and_then_goes_once() {
    let world = World::new();
    let lane = chat(&world);
    lane.keys(&["draft"]);
    lane.await_screen("draft");
    lane.sluice("send", &["hello"]).exits(0).says("queued");

    let journal = lock_journal(&world);
    lane.keys(&["Enter"]);
    assert_eq!(world.await_file("heard"), "draft\n");
    lane.keys(&["typed", "Enter"]);
    until("the agent to read the line", || {
        world.await_file("heard") == "draft\ntyped\n"
    });
    assert_eq!(lane.show()["messages"][0]["state"], "queued");

    drop(journal);
    until("the message to be accepted", || {
        lane.show()["messages"][0]["state"] == "accepted"
    });
    lane.sluice("send", &["last"]).exits(0);
    until("each message to arrive once", || {
        world.await_file("heard") == "draft\ntyped\nhello\nlast\n"
    });
}

#[test]
fn the_cockpit_sends_shows_the_queue_and_stops() {
    let world = World::new();
    let lane = chat(&world);
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["i"])
        .see("Message to a")
        .line("work")
        .see("Message to a: accepted")
        .row(&["a", "working"]);
    cockpit
        .keys(&["i"])
        .see("accepted: work")
        .line("later")
        .row(&["a", "1 message queued"])
        .see("queued, waits for the turn to end: later")
        .see("Message to a: queued");
    world.sluice(&["stop", "a"]).exits(0);
    cockpit
        .see("Message to a: refused, withdrawn")
        .keys(&["i"])
        .see("Enter send")
        .line("work")
        .see("Message to a: accepted")
        .row(&["a", "working"])
        .keys(&["i"])
        .see("Enter send")
        .line("later")
        .row(&["a", "1 message queued"])
        .keys(&["S"])
        .row(&["a", "settled"])
        .see("refused, withdrawn: later");
    assert_eq!(
        (
            world.await_file("heard").as_str(),
            &lane.show()["messages"][3]["state"]
        ),
        ("work\nwork\n", &json!("refused"))
    );
}

#[test]
fn after_a_reboot_the_cockpit_offers_to_resume_all_and_the_queue_goes_once() {
    let world = World::new();
    let lane = chat(&world);
    lane.sluice("send", &["work"]).exits(0);
    lane.sluice("send", &["after"]).exits(0).says("queued");
    world.tmux(&["kill-server"]);
    lane.wait("stopped");
    Terminal::run(&world, "sluice")
        .see("1 lane lost the agent. R resumes all")
        .keys(&["R"])
        .see("Resumed 1 lane");
    lane.wait("settled");
    assert_eq!(world.await_file("heard"), "work\nafter\n");
}

#[test]
fn a_message_that_is_not_acknowledged_is_unknown_and_never_sent_again() {
    let world = World::new();
    let deaf = r#"printf '\033]7501;state=idle\007'; read -r line; echo "$line" >>$ROOT/heard"#;
    world.configure(&format!(
        "[agents.deaf]\nargv = ['sh', '{}']\nresume = []\nreports_state = true",
        world.put("deaf.sh", deaf)
    ));
    let lane = world.open(&["--agent", "deaf"]);
    lane.wait("settled");
    lane.sluice("send", &["once"]).exits(3).says("unknown");
    lane.sluice("resume", &[]).exits(0);
    lane.wait("settled");
    assert_eq!(
        (
            world.await_file("heard").as_str(),
            &lane.show()["messages"][0]["state"]
        ),
        ("once\n", &json!("unknown"))
    );
}

#[test]
fn a_lane_that_comes_to_need_the_operator_says_so_everywhere() {
    let world = World::new();
    let lane = chat(&world);
    let cockpit = Terminal::cockpit(&world);
    cockpit.tmux(&["pipe-pane", &format!("cat >{}/bytes", world.root.display())]);
    assert_eq!(
        world
            .sh("sluice status --line; cd /; sluice status --line")
            .lines()
            .count(),
        1
    );
    lane.sluice("send", &["dialog"]).exits(0);
    until("the title", || {
        cockpit.format("#{pane_title}") == "sluice repo · 1 blocked"
    });
    until("the notification and the bell", || {
        world
            .sh("cat $ROOT/bytes")
            .contains("]9;sluice: a is waiting\x07\x1b\\\x07")
    });
    assert_eq!(world.await_file("attention"), "a waiting\n");
    lane.keys(&["no", "Enter"]);
    until("the hook", || {
        world.await_file("attention") == "a waiting\na done\n"
    });
}

#[test]
fn an_agent_that_reports_nothing_is_read_from_its_screen_and_given_its_brief_there() {
    let world = World::new();
    let script = "clear; echo Ready; read -r line; clear; echo Thinking; echo \"$line\" >$ROOT/heard; read -r line; clear; echo 'A menu'; exec cat";
    world.configure(&format!(
        "agents.piped = {{ argv = ['sh', '-c', 'cat >$ROOT/piped'], brief = 'stdin' }}
        [agents.mute]\nargv = ['sh', '{}']\nbrief = 'message'
        screen = [{{ state = 'settled', pattern = '^Ready' }}, {{ state = 'working', pattern = '^Thinking' }}]",
        world.put("mute.sh", script)
    ));
    let lane = world.open(&["--agent", "mute", "Do it"]);
    assert_eq!(world.await_file("heard"), "Message: # Task  Do it\n");
    until("the screen to be read", || {
        lane.show()["state_source"] == "screen" && lane.show()["state"] == "working"
    });
    lane.keys(&["Enter"]);
    lane.wait("unknown");
    world.open(&["--agent", "piped", "Do that"]).wait("exited");
    assert_eq!(world.await_file("piped"), "# Task\n\nDo that\n");
}

#[test]
fn a_role_names_the_agent_and_model_and_a_missing_one_is_never_swapped() {
    let world = World::new();
    world.configure(
        "roles.coding.agent = 'absent'\nroles.everyday = { agent = 'echo', model = 'small' }\nagents.absent.argv = ['no-such-agent']
        [agents.echo]\nargv = ['sh', '-c', 'echo \"$@\" >$ROOT/args', 'sh']\nmodel = ['-m', '{model}']\nversion = ['-c', 'echo 9.9']",
    );
    world.open(&["--role", "everyday"]).wait("exited");
    assert_eq!(world.await_file("args"), "-m small\n");
    world
        .sluice(&["new", "x"])
        .refuses("`absent` is not installed");
    world
        .sluice(&["new", "--role", "reviw"])
        .refuses("did you mean `review`?");
    world
        .sluice(&["new", "--agent", "echo", "--read-only"])
        .refuses("cannot be made read-only");
    world
        .sluice(&["doctor"])
        .says("role coding")
        .says("9.9 (never run with Sluice)");
    Terminal::run(&world, "sluice new Asked")
        .see("Use which of")
        .line("shell")
        .see("Opened asked: shell");
    Terminal::cockpit(&world)
        .keys(&["n"])
        .see("absent is not installed; choose another")
        .keys(&["Enter"])
        .see("found no program");
}

#[test]
fn the_attention_hook_gets_the_project_and_the_lanes_ports() {
    let world = World::new();
    world
        .configure("hooks.attention = ['sh', '-c', 'echo $SLUICE_PROJECT $PORT >$ROOT/attention']");
    let lane = world.open(&["--agent", "script", "exit 1"]);
    let port = &lane.show()["ports"]["first"];
    let expected = format!("{} {port}\n", world.repo.display());
    assert_eq!(world.await_file("attention"), expected);
}
