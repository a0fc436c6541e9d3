//! Lists and searches a snapshot's files.

use std::path::PathBuf;
use std::sync::mpsc;

use super::Contents;
use crate::cockpit::browse::FilesKey;
use crate::cockpit::message::{EventSender, Message};
use crate::git::Repo;
use crate::model::base::files;
use crate::model::base::ids::TreeId;

pub fn start(
    common_dir: PathBuf,
    contents: Contents,
    updates: EventSender,
) -> mpsc::Sender<FilesKey> {
    let (sender, keys) = mpsc::channel::<FilesKey>();
    std::thread::spawn(move || {
        let (repo, mut listed, mut listing) =
            (Repo::at(&common_dir), TreeId::default(), Vec::new());
        let mut finder = None;
        while let Ok(key) = keys.recv() {
            let key = keys.try_iter().last().unwrap_or(key);
            let Some(content) = contents.lock().get(&key.lane).cloned() else {
                continue;
            };
            if content.snapshot.tree != listed {
                listing = repo
                    .files(&content.snapshot.tree, content.scratch.as_ref())
                    .unwrap_or_default();
                (listed, finder) = (content.snapshot.tree.clone(), None);
            }
            let (rows, count) = if key.query.is_empty() {
                (files::tree(&listing, &key.open), listing.len())
            } else {
                finder
                    .get_or_insert_with(|| files::Finder::new(&listing))
                    .search(&listing, &key.query)
            };
            let _ = updates.send(Message::Files(key.lane, rows, count));
        }
    });
    sender
}
