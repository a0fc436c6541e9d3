//! The real Pi drives a real Chromium, through Playwright's MCP server, on its lane's own port.

use serde_json::json;

use super::rig::with;
use super::web::{answer, assert_results, configure};
use crate::support::Terminal;
use crate::support::model::Turn;
use crate::support::real::skip;
use crate::support::site::{Answer, Site};

const FORM: &str = "<title>Shop</title><a href=/help>Help</a>
    <form method=post action=/order><input name=item><input type=file><button>Order</button></form>";

#[test]
fn looking_and_typing_are_free_and_submitting_scripts_and_other_ports_ask() {
    let browsers = ["chromium", "chromium-browser", "google-chrome"];
    if browsers.iter().all(|name| which::which(name).is_err()) {
        return skip("Chromium is not installed; scripts/test installs it");
    }
    with("pi", |rig| {
        configure(rig, "browser.agents = ['pi']");
        let lane = rig.open(&["--name", "a"]);
        lane.wait("settled");
        let port = &lane.show()["ports"]["first"];
        let other = Site::at("127.0.0.1:0", |_| {
            Answer::of("text/html", "<title>Inner</title>")
        });
        let inner = format!("{}/redirected", other.url);
        let shop = Site::at(&format!("127.0.0.1:{port}"), move |visit| {
            match visit.path.as_str() {
                "/order" => Answer::of(
                    "text/html",
                    format!("<title>Ordered {}</title>", visit.body),
                ),
                "/help" => Answer::of("text/html", "<title>Helpful</title>"),
                "/away" => Answer::status(302).with("location", &inner),
                _ => Answer::of("text/html", FORM).with("set-cookie", "lane=a; Max-Age=9999"),
            }
        });
        let navigate =
            |url: &str| Turn::Call("mcp__browser__browser_navigate", json!({"url": url}));
        let click = |target| Turn::Call("mcp__browser__browser_click", json!({"target": target}));
        let typed = json!({"target": "input[name=item]", "text": "tea"});
        let free = [
            navigate(&shop.url),
            click("a"),
            navigate(&shop.url),
            Turn::Call("mcp__browser__browser_type", typed),
        ];
        rig.tell(&lane, "cue-look", free);
        assert_results(
            &rig.results(&lane, "cue-look"),
            &["Shop", "Helpful", "Shop", "tea"],
        );

        let script = json!({"function": "() => document.forms[0].submit()"});
        let asking = [
            Turn::Call("mcp__browser__browser_evaluate", script),
            Turn::Call(
                "mcp__browser__browser_file_upload",
                json!({"paths": ["value"]}),
            ),
            navigate(&other.url),
            click("button"),
            click("button"),
        ];
        rig.tell(&lane, "cue-send", asking);
        let cockpit = Terminal::cockpit(&rig.world);
        for act in [
            "run a script",
            "upload",
            "a private address",
            "press a button",
        ] {
            answer(&cockpit, act, "n");
        }
        assert!(!shop.visits().contains(&"POST /order".into()));
        answer(&cockpit, "press a button", "y");
        let expected = ["denied", "denied", "denied", "denied", "Ordered item=tea"];
        assert_results(&rig.results(&lane, "cue-send"), &expected);
        assert!(other.visits().is_empty());

        let snapshot = Turn::Call("mcp__browser__browser_snapshot", json!({}));
        rig.tell(
            &lane,
            "cue-away",
            [navigate(&format!("{}/away", shop.url)), snapshot],
        );
        answer(&cockpit, "/redirected", "n");
        assert_results(&rig.results(&lane, "cue-away"), &["denied", "about:blank"]);

        // Another lane has another profile, so it has none of the first one's cookies.
        let second = rig.open(&["--name", "b"]);
        second.wait("settled");
        let port = &second.show()["ports"]["first"];
        let echo = Site::at(&format!("127.0.0.1:{port}"), |visit| {
            let has_cookie = visit.headers.contains("cookie");
            Answer::of("text/html", format!("<title>Cookie {has_cookie}</title>"))
        });
        rig.tell(&second, "cue-second", [navigate(&echo.url)]);
        assert_results(&rig.results(&second, "cue-second"), &["Cookie false"]);
        assert_eq!(lane.sh("git status --porcelain --ignored"), "");
    });
}
