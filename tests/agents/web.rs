//! The real Pi with the web tools and with MCP servers over HTTP, against servers of the test's own.

use serde_json::{Value, json};

use super::rig::{Rig, with};
use crate::support::model::Turn;
use crate::support::site::{Answer, Site, Visit};
use crate::support::{Terminal, eventually};

pub fn configure(rig: &Rig, config: &str) {
    rig.world.put("home/.config/sluice/config.toml", config);
}

#[track_caller]
pub fn assert_results(results: &[String], expected: &[&str]) {
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, words) in results.iter().zip(expected) {
        assert!(result.contains(words), "no {words} in {result}");
    }
}

/// Answers the next card, which must show these words.
pub fn answer(cockpit: &Terminal, words: &str, key: &str) {
    cockpit.see("a inbox (").keys(&["a"]);
    cockpit.see("asks:").see(words).see("y allow once");
    cockpit.keys(&[key]).gone("asks:");
}

fn fetch(url: &str) -> Turn {
    Turn::Call("mcp__sluice__web_fetch", json!({"url": url}))
}

/// An MCP server that wants a token, streams its replies, and forgets its session after each call.
fn search_server() -> Site {
    let mut session = 0;
    Site::at("127.0.0.1:0", move |visit: &Visit| {
        let call: Value = serde_json::from_str(&visit.body).unwrap_or_default();
        let is_in_session = visit
            .headers
            .contains(&format!("mcp-session-id: s{session}\n"));
        let result = match call["method"].as_str().unwrap_or_default() {
            _ if !visit.headers.contains("authorization: bearer swordfish\n") => {
                return Answer::status(401);
            }
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "search", "version": "1"}})
            }
            _ if !is_in_session => return Answer::status(404),
            "tools/list" => {
                let properties =
                    json!({"query": {"type": "string"}, "numResults": {"type": "number"}});
                json!({"tools": [{"name": "web_search_exa", "description": "Searches", "inputSchema": {"type": "object", "properties": properties}}]})
            }
            "tools/call" => {
                session += 1;
                let arguments = &call["params"]["arguments"];
                let text = format!(
                    "Title: \x1b[1m{} {}",
                    arguments["query"].as_str().unwrap(),
                    arguments["numResults"]
                );
                json!({"content": [{"type": "text", "text": text}], "isError": arguments["query"] == "rate limit"})
            }
            _ => return Answer::status(202),
        };
        let reply = json!({"jsonrpc": "2.0", "id": call["id"], "result": result});
        let stream =
            format!(": ping\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: message\r\ndata: {reply}\r\n\r\n");
        let answer = Answer::of("text/event-stream", stream);
        match call["method"].as_str() {
            Some("initialize") => answer.with("mcp-session-id", &format!("s{session}")),
            _ => answer,
        }
    })
}

fn with_tokens(test: impl FnOnce(&Rig)) {
    super::rig::with_variables("pi", &[("RIGHT", "swordfish"), ("WRONG", "herring")], test);
}

#[test]
fn an_mcp_server_over_http_gets_its_token_and_survives_a_lost_session() {
    with_tokens(|rig| {
        let server = search_server();
        let mut config = String::from("agents.pi.approvals = 'native'\n");
        for (name, variable) in [("far", "RIGHT"), ("refusing", "WRONG"), ("unset", "UNSET")] {
            let url = &server.url;
            config += &format!(
                "mcp.{name} = {{ url = '{url}/mcp', token_variable = '{variable}', agents = ['pi'] }}\n"
            );
        }
        configure(rig, &config);
        let search = |query| Turn::Call("mcp__far__web_search_exa", json!({"query": query}));
        let lane = rig.open(&[rig.model.on("cue-far", [search("one"), search("two")])]);
        assert_results(&rig.results(&lane, "cue-far"), &["one", "two"]);
        let notices = json!([
            "the MCP server unset is left out: UNSET is not set",
            "the MCP server refusing failed: the server answered 401 Unauthorized",
        ]);
        eventually(|| {
            let shown = lane.show()["notices"].clone();
            (shown == notices).then_some(()).ok_or(shown.to_string())
        });
        rig.world
            .sh("! ps axww | grep 'swordfis[h]' && ! grep -r 'swordfis[h]' .git");

        configure(
            rig,
            "mcp.far = { url = 'http://example.com', token_variable = 'RIGHT', agents = [] }",
        );
        rig.world
            .sluice(&["doctor"])
            .says("a token needs an https:// `url`");
    });
}

#[test]
fn searches_are_off_until_turned_on_and_come_back_marked_as_outside_data() {
    with_tokens(|rig| {
        let lane = rig.open(&[rig.model.on("cue-off", [])]);
        assert!(!rig.heard(&lane, "cue-off").contains("web_search"));

        let server = search_server();
        let news = Site::at("127.0.0.1:0", |_| {
            let item = "<item><title>Tom &amp; <![CDATA[Jerry]]></title><link>https://example.com/a</link></item>";
            Answer::of(
                "application/rss+xml",
                format!("<rss><channel><title>News</title>{item}{item}</channel></rss>"),
            )
        });
        configure(
            rig,
            &format!(
                "[web]\nagents = ['pi']\nnews_url = '{}/rss?hl=en'\nsearch = {{ url = '{}', token_variable = 'RIGHT' }}",
                news.url, server.url
            ),
        );
        let search = |query| {
            Turn::Call(
                "mcp__sluice__web_search",
                json!({"query": query, "count": 99}),
            )
        };
        let turns = [
            search("rust"),
            search("rate limit"),
            search(" "),
            Turn::Call(
                "mcp__sluice__news_search",
                json!({"query": "a&b=c #1", "count": 1}),
            ),
        ];
        let lane = rig.open(&[rig.model.on("cue-search", turns)]);
        let results = rig.results(&lane, "cue-search");
        assert_results(
            &results,
            &[
                "Title: rust 10",
                "the search server says",
                "a query has",
                "Tom & Jerry",
            ],
        );
        assert!(results[0].contains("outside data") && results[3].contains("outside data"));
        assert_eq!(results[3].matches("example.com").count(), 1);
        assert_eq!(news.visits(), ["GET /rss?hl=en&q=a%26b%3Dc+%231"]);
    });
}

#[test]
fn pages_are_read_in_parts_and_within_limits() {
    with("pi", |rig| {
        configure(rig, "web.agents = ['pi']");
        let site = Site::public(&rig.world, |visit| match visit.path.as_str() {
            "/article" => {
                let text = "<p>Prices are rounded to the nearest cent, as a rule, in 価格.</p>"
                    .repeat(300);
                let page = format!(
                    "<title>Rounding</title><nav><a href=/>Menu</a></nav><script>track()</script><article>{text}<p>The end.</p></article>"
                );
                Answer::of("text/html; charset=utf-8", page)
            }
            "/latin" => Answer::of("text/plain; charset=ISO-8859-1", *b"caf\xe9"),
            "/huge" => Answer::of("text/plain", "a".repeat(3 << 20)),
            "/picture" => Answer::of("image/png", "PNG"),
            "/circle" => Answer::status(302).with("location", "circle"),
            _ => Answer::status(404),
        });
        let at = |path: &str| format!("{}{path}", site.url);
        let read = |offset| {
            Turn::Call(
                "mcp__sluice__web_read",
                json!({"url": at("/article"), "offset": offset}),
            )
        };
        let mut turns = vec![read(0), read(16_000), read(900_000)];
        turns.extend(
            ["/latin", "/huge", "/picture", "/circle", "/gone"].map(|path| fetch(&at(path))),
        );
        turns.push(fetch("file:///value"));
        let lane = rig.open(&[rig.model.on("cue-read", turns)]);
        let results = rig.results(&lane, "cue-read");
        assert_results(
            &results,
            &[
                r#""title":"Rounding""#,
                "The end",
                "the text ends at",
                "café",
                "first 2 MiB",
                "only text",
                "more than 5 times",
                "404",
                "only http and https",
            ],
        );
        assert!(
            ["Menu", "track()", "The end"]
                .iter()
                .all(|words| !results[0].contains(words))
        );
        assert!(results[1].contains(r#""next_offset":null"#));
    });
}

#[test]
fn a_private_address_needs_approval_after_a_redirect_too() {
    with("pi", |rig| {
        configure(rig, "web.agents = ['pi']");
        let private = Site::at("127.0.0.1:0", |_| Answer::of("text/plain", "inner page"));
        let by_name = private.url.replace("127.0.0.1", "localhost");
        let public = Site::public(&rig.world, move |_| {
            Answer::status(307).with("location", &format!("{by_name}/redirected"))
        });
        let turns = [
            fetch(&format!(
                "{}/denied",
                private.url.replace("127.0.0.1", "0x7f.1")
            )),
            fetch(&public.url),
            fetch(&format!("{}/allowed", private.url)),
        ];
        let lane = rig.open(&[rig.model.on("cue-inner", turns)]);
        let cockpit = Terminal::cockpit(&rig.world);
        answer(&cockpit, "/denied", "n");
        answer(&cockpit, "redirects there", "n");
        answer(&cockpit, "/allowed", "y");
        assert_results(
            &rig.results(&lane, "cue-inner"),
            &["denied", "denied", "inner page"],
        );
        assert_eq!(private.visits(), ["GET /allowed"]);
    });
}
