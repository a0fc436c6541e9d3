//! Follows the operator's own checkout, into which an agent can write by mistake.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::cockpit::message::{EventSender, Message};
use crate::git::Checkout;
use crate::watch::{Touch, Trees};

const SETTLE: Duration = Duration::from_millis(200);
const REST: u32 = 10;

pub fn start(checkout: Checkout, sender: EventSender) {
    std::thread::spawn(move || {
        let (touch, touched) = mpsc::channel();
        let git_dir = checkout.git_dir.clone();
        let trees = Trees::new(move |event| match event {
            Touch::Path { path, .. } if path.starts_with(&git_dir) && !path.ends_with("index") => {}
            Touch::Path { reshaped, .. } => drop(touch.send(reshaped)),
            Touch::Everything => drop(touch.send(true)),
        });
        let (Ok(mut trees), mut reshaped, mut shown) = (trees, true, None) else {
            return;
        };
        loop {
            let started = Instant::now();
            if reshaped {
                let _ = trees
                    .cover(&checkout.work_tree)
                    .and_then(|()| trees.add(&checkout.work_tree, checkout.git_dir.clone()));
            }
            if let Some(edited) = checkout
                .dirty_paths()
                .ok()
                .filter(|edited| shown.as_ref() != Some(edited))
            {
                let _ = sender.send(Message::Checkout(shown.insert(edited).clone()));
            }
            std::thread::sleep(started.elapsed() * REST);
            let Ok(first) = touched.recv() else { return };
            std::thread::sleep(SETTLE);
            reshaped = touched
                .try_iter()
                .fold(first, |any, reshaped| any | reshaped);
        }
    });
}
