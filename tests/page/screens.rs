//! Every screen in a real Chromium, at the size of a phone and of a desktop.

use serde_json::json;

use super::{configure, work};
use crate::support::browser::{Browser, with_browser};
use crate::support::model::{Model, Turn};
use crate::support::page::{Served, word_after};
use crate::support::{Terminal, World, until};

macro_rules! at_both_sizes {
    ($($name:ident),*) => {$(
        mod $name {
            #[test]
            fn on_a_phone() {
                super::with_browser("phone", super::$name);
            }

            #[test]
            fn on_a_desktop() {
                super::with_browser("desktop", super::$name);
            }
        }
    )*};
}

at_both_sizes!(
    the_demo_is_reviewed_and_landed,
    a_device_answers_comments_and_opens_lanes,
    a_watching_device_asks_and_goes_stale_and_is_revoked
);

fn the_demo_is_reviewed_and_landed(world: &mut World, browser: &mut Browser) {
    let served = Served::start(world, "sluice demo --serve; echo ended with $?");
    browser.pair(&served, "land");
    browser.run(
        r#"await open('Document the shop'); await tap('Graph');
        await control(/task usage/).waitFor();
        const transform = () => page.locator('.graph svg > g').getAttribute('transform');
        const fitted = await transform();
        await tap('Zoom in');
        const zoomed = await transform();
        const frame = await page.locator('.graph svg').boundingBox();
        await page.mouse.move(frame.x + 50, frame.y + 20); await page.mouse.down();
        await page.mouse.move(frame.x + 120, frame.y + 60, { steps: 3 }); await page.mouse.up();
        const dragged = await transform();
        await page.locator('.graph svg').press('ArrowLeft');
        check(new Set([fitted, zoomed, dragged, await transform()]).size === 4, 'it pans and zooms');
        await tap('Fit'); await tap(/task outline/); await see('Write outline.md');
        await audit('graph');
        await control(/check pages . (passed|succeeded)/).waitFor();

        await open('Print receipts'); await see('Asking to run: chmod'); await audit('terminal');
        await page.evaluate(() => (location.hash = '#/')); await see('To review'); await audit('lanes');
        await tap(/^Inbox/); await see('Some changes are held'); await audit('inbox');
        await tap('Allow'); await gone('chmod +x receipt.sh');

        await tap('Review'); await see('= 5.0 '); await page.locator('[class^=syntax]').first().waitFor();
        await audit('changes');
        await tap('Evidence'); await page.getByText('The output of tests').click();
        await page.locator('.log pre').waitFor(); await audit('evidence');
        await act('Accept holds'); await see('Accept these changes'); await tap('Cancel');
        await act('Close lane'); await tap('Close'); await see('This lane is closed');

        await open('Refuse negative'); await tap('Files'); await type('Find a file', 'pri');
        await tap('price.sh'); await see('No negative amounts'); await audit('file');
        await act('Land now'); await see('Land negative-amounts'); await audit('land');
        await tap('Land'); await see(/negative-amounts landed as/);
        await tap('History'); await see('on the device phone: land negative-amounts'); await audit('history');

        await open('Round prices'); await see('conflicts with main');
        await act('Approve'); await see(/when ready$/); await tap('Approve');
        await see('This lane is closed');"#,
    );
    let log = world.sh("git -C ../sluice-demo-*/shop log --format=%s");
    assert_eq!(log.lines().count(), 3, "{log}");
    assert_eq!(world.json(&["devices"]), json!([]));
    served.terminal.keys(&["C-c"]).see("ended with 0");
    assert!(!world.sh("ls ..").contains("sluice-demo"));
}

fn a_device_answers_comments_and_opens_lanes(world: &mut World, browser: &mut Browser) {
    configure(world, "");
    let served = Served::start(world, "sluice serve");
    browser.run(&format!(
        "await page.goto('{}'); await type('Pairing code', 'AAAA-AAAA'); await tap('Pair');
        await see('That code is wrong'); await audit('pairing');",
        served.url
    ));
    browser.run(&format!(
        "await type('Pairing code', '{}');",
        served.code("answer")
    ));
    browser.run(
        r#"await page.keyboard.press('Enter'); await see('No lane is open'); await audit('empty');
        await tap('Backlog'); await see('The backlog is empty');
        await type('A new task', 'echo bad >value'); await control('Add').dblclick();
        await see('task 1'); await audit('backlog'); await tap('Start');
        await tap('New lane');
        await type('What should the agent do?', "seq 3 >value; answer='Shall I go on?'");
        await page.getByLabel('Agent').last().selectOption('worker'); await audit('new-lane');
        await tap('Open lane'); await see('worker asks');
        await type('Your answer', 'Yes, go on'); await audit('question'); await tap('Answer');
        await gone('worker asks');

        // The comment is made by keyboard alone, and outlasts a reload.
        await control(/^Changes/).press('Enter');
        await control('Comment on line 1').focus(); await page.keyboard.press('ArrowDown');
        await page.keyboard.press('Enter'); await page.keyboard.type('Why two?');
        await page.reload(); await see('Save comment'); await page.locator('.hunk .comment').waitFor();
        await audit('comment');
        await page.locator('.comment textarea').press('Control+Enter');
        await act('Send 1 comment'); await gone('Why two?');
        await type('Message the agent', 'Thanks'); await control('Send').dblclick();

        await open('echo bad'); await see('1 of 1 failed'); await act('Send the failure');
        await act('Request: Close lane'); await tap('Request: Close');
        await see('Waiting for the operator');"#,
    );
    until("all the messages", || {
        world.sh("cat ../heard-* | wc -l").trim() == "4"
    });
    let heard = world.sh("cat ../heard-*");
    for words in ["Yes, go on", "value:2 > 2  Why two?", "Thanks", "sound"] {
        assert!(heard.contains(words), "{heard}");
    }
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 2);
    assert_eq!(world.json(&["task", "ls"]).as_array().unwrap().len(), 2);
}

fn a_watching_device_asks_and_goes_stale_and_is_revoked(world: &mut World, browser: &mut Browser) {
    configure(world, "");
    let lane = work(world, "a", "echo 2 >value; seq 300");
    let served = Served::start(world, "sluice serve");
    browser.pair(&served, "watch");
    browser.run(
        "await open('a='); await tap('Terminal'); await see(/^300$/);
        await tap('Pause, with earlier output'); await see(/^2$/);
        await type('Message the agent', 'Half a thou');",
    );
    served.terminal.keys(&["C-c"]);
    browser.run(
        "await see('No connection'); await audit('stale');
        check(await control('Request: Send').isDisabled(), 'the buttons are disabled');
        await page.getByLabel('Message the agent').press('End'); await page.keyboard.type('ght');",
    );
    lane.sh("echo new >added");
    let again = Served::start(world, "sluice serve");
    assert_eq!(again.url, served.url);
    browser.run(
        "await gone('No connection'); await control('Changes 2').waitFor();
        await tap('Request: Send'); await see('Waiting for the operator'); await audit('request');",
    );
    let cockpit = Terminal::cockpit(world);
    cockpit
        .see("a inbox (1")
        .keys(&["a"])
        .see("Half a thought")
        .see("y allow")
        .keys(&["y"]);
    assert_eq!(world.await_file("heard-a").trim(), "Half a thought");
    browser.run("await see('The message: ');");
    world.sluice(&["devices", "revoke", "phone"]).exits(0);
    browser.run(
        "await see('pairing has ended');
        check(!(await page.innerText('body')).includes('value'), 'the lane is gone');",
    );
}

#[test]
fn a_click_counts_although_its_target_changes_between_the_press_and_the_release() {
    with_browser("desktop", |world, browser| {
        configure(world, "");
        let lane = work(world, "a", "echo 2 >value");
        let served = Served::start(world, "sluice serve");
        browser.pair(&served, "watch");
        // With the page's clock stopped, the press is a short one however slow the machine is.
        browser.run(
            "await see('To review'); await see('+1');
            await page.clock.install({ time: 0 }); await page.clock.pauseAt(3_600_000);
            await page.locator('.row .title').hover(); await page.mouse.down();",
        );
        lane.sh("seq 41 >added");
        browser.run(
            "const witness = await context.newPage();
            await witness.goto(page.url()); await witness.getByText('+42').waitFor();
            await page.mouse.up(); await page.clock.resume();
            await page.getByRole('heading', { level: 1, name: 'a=' }).waitFor(); await see('+42');",
        );
    });
}

#[test]
fn a_phone_takes_the_real_pi_from_a_task_to_landed_over_tls() {
    with_browser("phone", |world, browser| {
        let model = Model::start();
        world.give_pi_a_model("home", &format!("{}/v1", model.url), "dummy");
        world.env.insert("PI_OFFLINE".into(), "1".into());
        world.configure("checks = [{ name = 'two', argv = ['grep', '2', 'value'] }]");
        let command = Turn::Call("bash", json!({"command": "echo 2 >value"}));
        model.on("cue-task", [command, Turn::Say("The value is two.")]);

        // This network has only loopback, so that is what all addresses come to.
        let served = Served::start(world, "sluice serve --listen 0.0.0.0");
        assert!(served.url.starts_with("https://127.0.0.1:"));
        let shown = word_after(served.terminal.see("█▀▀▀▀▀█"), "for the certificate:");
        let stored =
            "perl -0ne 'print /CERTIFICATE-----(.*?)-----/s' ../home/.local/state/sluice/page.pem";
        let stored = world.sh(&format!("{stored} | base64 -d | sha256sum"));
        assert_eq!(shown.replace(':', "").to_lowercase(), stored[..64]);
        browser.pair(&served, "land");
        browser.run(&format!(
            "const plain = await context.request.get('{}').catch(() => null);
            check(plain === null, 'nothing is served without TLS');",
            served.url.replace("https", "http")
        ));
        browser.run(
            "await tap('New lane'); await type('What should the agent do?', 'cue-task');
            await page.getByLabel('Agent').last().selectOption('pi'); await tap('Open lane');
            await see('pi wants to use bash'); await tap('Allow');
            await see('The value is two.'); await see('ready to land'); await audit('pi');
            await act('Land now'); await tap('Land'); await see(/landed as/);",
        );
        assert_eq!(world.sh("cat value"), "2");
    });
}
