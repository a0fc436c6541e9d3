//! A real headless Chromium. `browser.mjs` has the steps that a test's scripts can use.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::json;

use super::page::Served;
use super::real::{programs, skip, with_agent};
use super::{World, patience};

pub struct Browser {
    driver: Child,
    replies: BufReader<ChildStdout>,
}

fn chromium() -> Option<PathBuf> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    names.iter().find_map(|name| which::which(name).ok())
}

/// `size` is "phone" or "desktop". The browser can reach nothing but loopback.
pub fn with_browser(size: &str, test: impl FnOnce(&mut World, &mut Browser)) {
    let Some(chromium) = chromium() else {
        return skip("Chromium is not installed; scripts/test installs it");
    };
    with_agent("pi", |mut world| {
        let mut command = world.command("node");
        command
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/support/browser.mjs"
            ))
            .arg(programs().parent().unwrap())
            .arg(chromium)
            .args([size, &patience().as_millis().to_string()])
            .envs(std::env::vars().filter(|(name, _)| name == "SLUICE_TEST_SCREENSHOTS"));
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut driver = piped.spawn().unwrap();
        let replies = BufReader::new(driver.stdout.take().unwrap());
        test(&mut world, &mut Browser { driver, replies });
    });
}

impl Browser {
    #[track_caller]
    pub fn run(&mut self, script: &str) {
        writeln!(self.driver.stdin.as_mut().unwrap(), "{}", json!(script)).unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        let faults: String = serde_json::from_str(&reply).expect("the browser has ended");
        assert!(faults.is_empty(), "{faults}");
    }

    /// Opens the address in the QR code.
    #[track_caller]
    pub fn pair(&mut self, served: &Served, right: &str) {
        self.run(&format!(
            "await page.goto('{}#pair={}');
            await type('A name for this device', 'phone');
            await tap('Pair');
            await see(' · {right}');
            check(!page.url().includes('pair'), 'the code has left the address');",
            served.url,
            served.code(right)
        ));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        self.driver.wait().unwrap();
    }
}
