//! What no device can read, and what stays text.

use serde_json::json;

use super::{configure, project, work};
use crate::support::browser::with_browser;
use crate::support::page::Served;

const TOKEN: &str = "tok-0123456789abcdefghij";

#[test]
fn no_file_outside_a_lane_and_no_included_secret_can_be_read() {
    let world = project("");
    world.sh(&format!(
        "echo .env >.worktreeinclude; git add .; git commit -qm Include
        printf 'API_TOKEN={TOKEN}\\nPLAIN=unremarkable\\n' >.env; echo outside-words >../outside"
    ));
    let script = r#"cat .env | head -1; ln -s $ROOT/outside link; ln -s $ROOT folder
        head -1 .env >value; : >.gitignore; git add -f .env; answer="It is $(head -1 .env)""#;
    work(&world, "a", script);
    work(&world, "b", r#"may_run "curl $(head -1 .env)""#);
    let served = Served::start(&world, "sluice serve");
    let phone = served.pair("land");
    let lane = phone.lane("a", "held");
    phone.card("curl API_TOKEN=[API_TOKEN]");

    let mut all = phone.overview().to_string();
    let outside = world.root.join("outside").display().to_string();
    for name in [
        ".env",
        "./.env",
        "../../outside",
        &outside,
        "folder/outside",
        ".git",
        "%00",
        "",
    ] {
        for part in ["file", "diff", "log", "node"] {
            let reply = phone.read(lane, &format!("{part}?name={name}"));
            assert_eq!(reply.status, 400, "{part} {name}");
            all += &reply.text();
        }
    }
    for path in ["/../outside", "/%2e%2e/outside", "/types.d.ts", &outside] {
        assert_eq!(phone.get(path).status, 404);
    }
    for part in [
        "file?name=value",
        "diff?name=value",
        "log?name=sound",
        "history",
    ] {
        let text = phone.read(lane, part).text();
        assert!(text.contains("[API_TOKEN]"), "{part}: {text}");
        all += &text;
    }
    all += &phone.read(lane, "diff?name=link").text();
    all += &phone
        .read(lane, "live")
        .message_with("It is API_TOKEN=[API_TOKEN]")
        .to_string();
    all += &phone
        .read(lane, "live?terminal=live")
        .message_with("API_TOKEN=[API_TOKEN]")
        .to_string();
    all += &phone
        .confirmed(json!({"kind": "accept", "lane": lane}))
        .to_string();
    assert!(all.contains("It is a symbolic link"));
    for hidden in [TOKEN, "unremarkable", "outside-words"] {
        assert!(!all.contains(hidden), "{hidden} is in {all}");
    }
}

#[test]
fn markup_and_escape_sequences_stay_text_on_every_screen() {
    with_browser("phone", |world, browser| {
        configure(world, "");
        let markup = "<img src=x onerror=alert(1)><b>bold";
        let script = format!(
            r#": '{markup}'
            printf '{markup}\033[2J\033]0;title\007\342\200\256end\n' | tee value >'{markup}.html'
            printf '\033[31m{markup}\033]8;;javascript:alert(2)\033\\link\033]8;;\033\\\n'
            may_run '{markup}'; answer='{markup}'"#
        );
        world.open(&["--name", "a", &script]);
        world
            .sluice(&["task", "add", &format!("Later \x1b[2J{markup}")])
            .exits(0);
        let served = Served::start(world, "sluice serve");
        browser.pair(&served, "land");
        browser.run(&format!(
            r#"const markup = '{markup}';
            const isText = async (where, words = markup) => {{
                await page.locator(where, {{ hasText: words }}).first().waitFor();
                check(await page.locator('img, b, a[href^=javascript]').count() === 0, 'no markup');
                check(!/[\x1b\x07\u202e]/.test(await page.innerText('body')), 'no controls');
            }};
            await isText('.row');
            await tap('Backlog'); await isText('.tasks');
            await tap(/^Inbox/); await isText('.card'); await tap('Allow');
            await open(': '); await isText('h1');
            await tap('Terminal'); await isText('.screen', markup + 'link');
            await tap(/^Changes/); await isText('.path');
            await isText('.line', markup + '\\u{{1b}}[2J\\u{{1b}}]0;title\\u{{7}}\\u{{202e}}end');
            await tap('Files'); await tap(markup + '.html'); await isText('.line');
            await tap('Evidence'); await isText('.sentences');
            await page.getByText('The output of sound').click(); await isText('.log');
            await tap('History'); await isText('.history');
            await act('Land now'); await isText('dialog');"#
        ));
    });
}
