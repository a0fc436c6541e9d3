//! Lists and searches a snapshot's files.

use std::sync::mpsc;

use crate::api::Caller;
use crate::api::commands::ListFiles;
use crate::api::reading;
use crate::cockpit::message::{EventSender, Message};
use crate::cockpit::panels::files::FilesKey;
use crate::model::base::files::{self, Finder};
use crate::model::base::ids::TreeId;

pub fn start(caller: Caller, updates: EventSender) -> mpsc::Sender<FilesKey> {
    let (sender, keys) = mpsc::channel::<FilesKey>();
    std::thread::spawn(move || {
        let mut listed_tree = TreeId::default();
        let mut listing = Vec::new();
        let mut finder = None;
        while let Ok(key) = keys.recv() {
            let key = keys.try_iter().last().unwrap_or(key);
            if key.tree != listed_tree {
                let list = ListFiles {
                    lane: key.lane,
                    tree: key.tree.clone(),
                };
                // A tree is gone once the lane has a newer one, and a key for that follows.
                let Ok(files) = reading::read(&caller, list) else {
                    continue;
                };
                listing = files;
                listed_tree = key.tree;
                finder = None;
            }
            let (rows, count) = if key.query.is_empty() {
                (files::tree(&listing, &key.open), listing.len())
            } else {
                let finder = finder.get_or_insert_with(|| Finder::new(&listing));
                finder.search(&listing, &key.query)
            };
            updates.send(Message::Files(key.lane, rows, count));
        }
    });
    sender
}
