//! Who gets anything from the server at all.

use serde_json::json;

use super::{project, work};
use crate::support::page::{Client, Served, word_after};
use crate::support::{Terminal, World, until};

const DEVICES: &str = "../home/.local/state/sluice/devices.json";

/// The status of each way to learn or change something, which must be the same for all.
#[track_caller]
fn status_of_all(client: &Client) -> u16 {
    let order = client.order(json!({"kind": "add_task", "prompt": "Sneaked in"}), None);
    let tasks = format!("/api/projects/{}/tasks", client.project);
    let mut replies = vec![
        client.get("/api/live"),
        client.get(&tasks),
        client.submit(&order),
    ];
    replies.push(client.post("/api/unpair", &json!({})));
    replies.extend(
        [
            "live",
            "live?terminal=live",
            "files",
            "history",
            "file?name=value",
        ]
        .map(|part| client.read(1, part)),
    );
    let status = replies[0].status;
    for reply in replies {
        assert_eq!(reply.status, status, "{}", reply.head);
        assert!(status >= 400 && !reply.text().contains("hush"));
    }
    status
}

#[test]
fn an_unpaired_expired_or_revoked_device_gets_nothing_and_its_streams_end() {
    let world = project("");
    let lane = work(&world, "hush", "echo hush >value");
    let served = Served::start(&world, "sluice serve");
    let (watcher, lander) = (served.pair("watch"), served.pair("land"));
    assert_eq!(lander.lane("hush", "passed"), 1);
    for token in [
        "",
        "wrong",
        &world.sh(&format!("grep -o '[0-9a-f]\\{{64\\}}' {DEVICES} | head -1")),
    ] {
        let token = token.into();
        assert_eq!(
            status_of_all(&Client {
                token,
                ..lander.clone()
            }),
            401
        );
    }
    let shell = served.stranger().get("/");
    assert!(shell.head.contains("default-src 'none'; script-src 'self'"));
    assert!(!shell.text().contains("hush"));
    assert!(!world.sh(&format!("cat {DEVICES}")).contains(&lander.token));
    assert!(
        world
            .sh(&format!("ls -l {DEVICES}"))
            .starts_with("-rw------- ")
    );

    let mut streams = [
        lander.get("/api/live"),
        lander.read(1, "live"),
        lander.read(1, "live?terminal=live"),
    ];
    streams
        .iter_mut()
        .for_each(|stream| drop(stream.next().unwrap()));
    world.sluice(&["devices"]).says("watch").says("land");
    world
        .sluice(&["devices", "revoke", "nobody"])
        .refuses("no device is called `nobody`");
    world.sluice(&["devices", "revoke", "land"]).exits(0);
    lane.sluice("rename", &["later"]).exits(0);
    for stream in streams {
        assert!(!stream.text().contains("later"));
    }
    assert_eq!(status_of_all(&lander), 401);

    let mut stream = watcher.get("/api/live");
    stream.message_with("later");
    world.sh(&format!(
        "sed 's/\"expires\": .*/\"expires\": 1,/' {DEVICES} >../old; mv ../old {DEVICES}"
    ));
    while stream.next().is_some() {}
    assert_eq!(status_of_all(&watcher), 401);
    assert_eq!(world.json(&["devices"]), json!([]));
    assert_eq!(world.json(&["task", "ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_wrong_host_or_origin_gets_nothing_even_with_a_token() {
    let world = project("");
    work(&world, "hush", "");
    let served = Served::start(&world, "sluice serve");
    let own = served.pair("land");
    let port = own.address.rsplit(':').next().unwrap();
    for host in ["", "127.0.0.1", "other.test", &format!("other.test:{port}")] {
        let client = Client {
            host: host.into(),
            ..own.clone()
        };
        assert_eq!((status_of_all(&client), client.get("/").status), (421, 421));
    }
    let code = served.code("land");
    for origin in [
        "null",
        "http://127.0.0.1:1",
        &format!("http://other.test:{port}"),
    ] {
        let client = Client {
            origin: Some(origin.into()),
            ..own.clone()
        };
        assert_eq!(
            (status_of_all(&client), client.try_code(&code, "").status),
            (403, 403)
        );
    }
    let without_origin = Client {
        origin: None,
        ..own.clone()
    };
    assert_eq!(without_origin.try_code(&code, "").status, 403);
    let by_name = Client {
        host: format!("localhost:{port}"),
        ..own
    };
    assert_eq!(by_name.try_code(&code, "").status, 200);
}

#[test]
fn a_code_works_once_and_not_after_five_wrong_ones() {
    let world = project("");
    let served = Served::start(&world, "sluice serve");
    let stranger = served.stranger();
    let first = word_after(&served.terminal, "Pairing code ");
    let paired = stranger
        .clone()
        .pair(&first.to_lowercase(), "<b>\x1b[31m\n");
    assert_eq!(paired.overview()["greeting"]["device"]["right"], "watch");
    served.terminal.see("Paired <b>, with the right to watch");
    assert_eq!(stranger.try_code(&first, "again").status, 403);

    let (replaced, code) = (served.code("land"), served.code("answer"));
    for wrong in [&replaced, &first, "", "AAAA-AAAA", "x"] {
        assert_eq!(stranger.try_code(wrong, "guess").status, 403);
    }
    served.terminal.see("Five wrong codes");
    assert_eq!(stranger.try_code(&code, "sixth").status, 403);
    assert_eq!(world.json(&["devices"]).as_array().unwrap().len(), 1);
}

#[test]
fn only_the_controlling_terminal_gets_the_code_and_no_agent_can_serve() {
    let world = project("");
    let terminal = Terminal::run(
        &world,
        "sluice serve --json >../out 2>../err; echo ended with $?",
    );
    let code = word_after(&terminal, "Pairing code ");
    let printed: serde_json::Value = serde_json::from_str(&world.await_file("out")).unwrap();
    assert!(
        printed["url"]
            .as_str()
            .unwrap()
            .starts_with("http://127.0.0.1:")
    );
    assert_eq!(world.sh(&format!("grep -rl {code} .. || true")), "");
    let device = Client::new(printed["url"].as_str().unwrap()).pair(&code, "phone");

    let script = "sluice serve; sluice demo --serve; sluice devices revoke --all; echo over $?";
    let lane = work(&world, "a", script);
    lane.await_screen("over 2");
    assert_eq!(
        lane.screen().matches("an agent cannot").count(),
        3,
        "{}",
        lane.screen()
    );
    let shell = world.shell("b");
    shell.keys(&["sluice serve", "Enter"]);
    shell.await_screen("devices and agents can see a lane's pane");

    // The pairing outlasts the server, and an action for the old server is not repeated.
    terminal.keys(&["C-c"]).see("ended with 0");
    world.sh(&format!("perl -MPOSIX -e 'setsid; exec @ARGV' sluice serve --listen {} >../out 2>../err </dev/null &", device.address));
    until("the server", || {
        world.sh("cat ../err").contains("There is no terminal")
    });
    device.lane("b", "shell");
    let order = device.order(json!({"kind": "add_task", "prompt": "Twice"}), None);
    assert_eq!(device.submit(&order).status, 409);
}

#[test]
fn large_bodies_and_many_streams_are_refused_and_a_stalled_client_holds_up_nobody() {
    let world = project("");
    work(
        &world,
        "a",
        "while :; do seq $$ 9$$ | xargs | tail -c 4000; date +%N; sleep 0.01; done",
    );
    let served = Served::start(&world, "sluice serve");
    let (greedy, other) = (served.pair("watch"), served.pair("answer"));
    let lane = greedy.lane("a", "working");
    // No byte of this body is ever sent.
    assert_eq!(
        Client::reply(greedy.send("POST /api/pair", 1 << 30, "")).status,
        413
    );

    // These are never read, and nor are the halves of requests ever finished.
    let mut stalled = Vec::new();
    until("the refusal of a stream", || {
        stalled.push(greedy.read(lane, "live?terminal=live"));
        stalled.last().unwrap().status == 429
    });
    assert!(stalled.len() <= 13);
    let _halves = Vec::from_iter((0..40).map(|_| greedy.send("POST /api/pair", 100, "{")));
    let mut stream = other.get("/api/live");
    for name in ["second", "third"] {
        world.shell(name);
        stream.message_with(name);
    }
    other.does(&other.order(json!({"kind": "add_task", "prompt": "Later"}), None));

    // A tab's new stream takes the place of its last.
    let mut replaced = other.get("/api/live?name=tab");
    assert!((0..20).all(|_| other.get("/api/live?name=tab").status == 200));
    while replaced.next().is_some() {}
}

#[test]
fn bad_addresses_and_certificates_are_refused_with_the_cause() {
    let world = World::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (args, cause) in [
        (&["--listen", "laptop"][..], "a port, an IP address or both"),
        (&["--listen", &taken], "cannot listen on 127.0.0.1:"),
        (
            &["--public-url", "http://laptop.test"],
            "must start with https://",
        ),
        (
            &["--certificate", "value", "--key", "value"],
            "cannot read a certificate from",
        ),
    ] {
        world
            .sluice(&[&["serve"], args].concat())
            .exits(2)
            .says(cause);
    }
    world
        .sluice(&["demo", "--listen", "1"])
        .refuses("those options are for the page");
}

#[test]
fn the_cockpit_pairs_a_device_behind_a_tunnel_and_the_hook_gets_a_link() {
    let free = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let world = project(&format!(
        "serve = {{ listen = '{free}', public_url = 'https://laptop.test' }}
        hooks.attention = ['sh', '-c', 'echo $SLUICE_URL >$ROOT/link']"
    ));
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .resize(100, 40)
        .keys(&[":"])
        .text("pair a phone")
        .see("Pair a phone");
    cockpit
        .keys(&["Enter"])
        .see("Open https://laptop.test/")
        .see("█▀▀▀▀▀█");
    let unused = word_after(&cockpit, "Pairing code ");
    cockpit.keys(&["Escape"]).gone("Pairing code");
    let tunnel = Client {
        address: free.to_string(),
        ..Client::new("https://laptop.test")
    };
    cockpit
        .keys(&[":"])
        .text("serve")
        .see("Pair a phone")
        .keys(&["Enter"])
        .see("● watch");
    assert_eq!(tunnel.try_code(&unused, "late").status, 403);
    cockpit.keys(&["a"]).see("● answer");
    let phone = tunnel.pair(&word_after(&cockpit, "Pairing code "), "phone");
    cockpit.see("Paired phone, with the right to answer");

    work(&world, "a", "may_run make && echo yes >$ROOT/allowed");
    let link = format!("https://laptop.test/#/lane/{}/1", phone.project);
    assert_eq!(world.await_file("link").trim(), link);
    cockpit.see("run: make");
    let allow = json!({"kind": "answer", "card": phone.card("make"), "answer": "allow"});
    phone.does(&phone.order(allow, None));
    world.await_file("allowed");
    cockpit.gone("run: make");

    // The cockpit outlasts its server, even with a device's request still waiting.
    phone.has_to_ask(&phone.confirmed(json!({"kind": "close", "lane": 1})));

    cockpit
        .keys(&[":"])
        .text("serve")
        .see("Pair a phone")
        .keys(&["Enter"])
        .see("● watch")
        .keys(&["x"]);
    until("the server to stop", || {
        std::net::TcpStream::connect(free).is_err()
    });
    cockpit.gone("1 blocked").quit();
}
