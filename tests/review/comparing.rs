//! Best of N, and what a cassette does whoever its client is.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::cassette::Cassette;
use crate::support::{Terminal, World};

#[test]
fn attempts_are_set_side_by_side_and_picking_one_closes_the_rest_only_if_it_lands() {
    let world = World::new();
    let plan = world.put("plan.toml", "checks = [{ name = 'two', argv = ['grep', '2', 'value'] }]\ncriteria = [{ text = 'It is two', checks = ['two'] }]");
    world.json(&[
        "new",
        "--agent",
        "script",
        "--name",
        "try",
        "--attempts",
        "3",
        "--plan",
        &plan,
        "echo $SLUICE_LANE >value",
    ]);
    ["try", "try-2", "try-3"]
        .iter()
        .for_each(|name| world.lane(name).wait("checked"));
    let other = world.shell("other");
    let compared = world.json(&["compare", "try-3"]);
    let readings = [0, 1, 2].map(|at| {
        compared["attempts"][at]["ledger"]["criteria"][0]["reading"]
            .as_str()
            .unwrap()
    });
    assert_eq!(
        (readings, &compared["attempts"][0]["effort"]["tokens"]),
        (["failed", "passed", "failed"], &json!(null))
    );
    let layers = &world
        .sluice(&["compare", "try", "try-2", "--json"])
        .exits(1)
        .json()["layers"];
    assert_eq!(
        [
            &layers["tool_calls"]["verdict"],
            &layers["outcome"]["place"]
        ],
        ["unavailable", "value"]
    );
    world
        .sluice(&["compare", "try", "try-2", "--diff"])
        .says("-try\n+try-2");
    world.sluice(&["land", "try", "--pick", "--yes"]).exits(1);

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .row(&["▌", "try:", "failed"])
        .keys(&["B"])
        .row(&["It is two", "▌✗ failed", "✓ passed"])
        .row(&["time", "ms"])
        .keys(&["Right"])
        .row(&["It is two", "▌✓ passed"]);
    cockpit
        .keys(&["d"])
        .see("From try to try-2")
        .see("+try-2")
        .keys(&["L"])
        .see("can be restored: try, try-3")
        .keys(&["y"])
        .see("Landed")
        .gone("try-3");
    assert_eq!(
        (
            world.sh("cat value").as_str(),
            other.show()["status"].as_str()
        ),
        ("try-2", Some("open"))
    );
    world.sluice(&["compare", "try-2"]).says("landed");
    world.sh("sluice restore try-3; grep try-3 ../repo.lanes/try-3/value");
}

#[test]
fn a_recording_streams_at_once_and_keeps_no_credential_wherever_it_was() {
    let (world, upstream) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = world.root.join("tape").display().to_string();
    let recorder = Cassette::start(
        &world,
        &[
            "record",
            &file,
            "--to",
            &format!("http://{}", upstream.local_addr().unwrap()),
        ],
    );
    let ask = |cassette: &Cassette, key: &str| {
        let mut client = TcpStream::connect(cassette.url.trim_start_matches("http://")).unwrap();
        write!(client, "GET /v1?alt=sse&key=query-{key} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nx-api-key: header-{key}\r\n\r\n").unwrap();
        BufReader::new(client).lines().map(Result::unwrap)
    };
    let (mut heard, (mut model, _)) = (ask(&recorder, "secret"), upstream.accept().unwrap());
    let sent: Vec<_> = BufReader::new(Read::by_ref(&mut model))
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    assert!(
        sent[0].contains("key=query-secret") && sent.contains(&"x-api-key: header-secret".into()),
        "{sent:?}"
    );
    write!(
        model,
        "HTTP/1.1 200 OK\r\nset-cookie: cookie-secret\r\nconnection: close\r\n\r\nfirst\nheader-se"
    )
    .unwrap();
    assert!(heard.any(|line| line == "first"));
    writeln!(model, "cret query-secret").unwrap();
    drop(model);
    assert!(heard.any(|line| line == "0"));
    recorder.stop();
    assert!(!std::fs::read_to_string(&file).unwrap().contains("secret"));
    world
        .sluice(&["cassette", "record", &file, "--to", "http://127.0.0.1:1"])
        .refuses("cannot create");

    let player = Cassette::start(&world, &["replay", &file]);
    assert!(
        ask(&player, "another").any(|line| line == "first")
            && ask(&player, "another").any(|line| line.contains("request 2 is past the end"))
    );
    assert_eq!(player.stop().0, 1);
}

#[test]
fn a_recording_hides_no_broken_reply_and_says_what_it_left_out() {
    let (world, upstream) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (file, to) = (
        world.root.join("tape").display().to_string(),
        upstream.local_addr().unwrap(),
    );
    let recorder = Cassette::start(&world, &["record", &file, "--to", &format!("http://{to}")]);
    let ask = |cassette: &Cassette| {
        let url = cassette.url.clone();
        // The header is `me:Basic-secret`.
        let body = r#"{"api_key":"Body\/secret","said":"Basic-secret"}"#;
        std::thread::spawn(move || {
            let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
            client
                .post(url)
                .header("authorization", "Basic bWU6QmFzaWMtc2VjcmV0")
                .send(body)?
                .body_mut()
                .read_to_string()
        })
    };
    let answer = |rest: &str| {
        let (mut server, _) = upstream.accept().unwrap();
        BufReader::new(&server)
            .read_until(b'}', &mut Vec::new())
            .unwrap();
        write!(server, "HTTP/1.1 200 OK\r\nconnection: close\r\n{rest}").unwrap();
        server
    };
    let (half, client) = (
        "transfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n",
        ask(&recorder),
    );
    answer(half);
    assert!(client.join().unwrap().is_err());
    let client = ask(&recorder);
    answer("content-encoding: br\r\ncontent-length: 6\r\n\r\npacked");
    assert_eq!(client.join().unwrap().unwrap(), "packed");
    let (client, _open) = (ask(&recorder), answer(half));
    assert_eq!(recorder.stop(), (3, json!({"recorded": 1, "failed": 2})));
    assert!(client.join().unwrap().is_err());
    assert!(!std::fs::read_to_string(&file).unwrap().contains("secret"));

    let player = Cassette::start(&world, &["replay", &file]);
    assert!(ask(&player).join().unwrap().is_err());
    assert_eq!(
        player.stop(),
        (0, json!({"recorded": 1, "served": 1, "misses": []}))
    );
}
