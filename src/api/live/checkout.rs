//! Follows one of the operator's own checkouts: its branch, and what is edited in it.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{CheckoutState, Sink, Update};
use crate::git::{Checkout, Repo};
use crate::model::base::ids::Timestamp;
use crate::ops::ProjectLocation;
use crate::process;
use crate::process::logging::OrLog;
use crate::watch::{Touch, Trees};

/// Edits come in bursts.
const SETTLE_DELAY: Duration = Duration::from_millis(200);
/// It rests this many times as long as reading the checkout took.
const REST_FACTOR: u32 = 10;
/// How often a checkout that cannot be watched is read.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Refs,
    Files,
    Folders,
    Stop,
}

/// Dropping it ends its thread.
pub struct CheckoutFeed(mpsc::Sender<(Change, Timestamp)>);

impl Drop for CheckoutFeed {
    fn drop(&mut self) {
        let _ = self.0.send((Change::Stop, process::now()));
    }
}

impl CheckoutFeed {
    pub fn start(location: &ProjectLocation, sink: Sink) -> Self {
        let (sender, changes) = mpsc::channel();
        let touched = sender.clone();
        let common_dir = location.common_dir.clone();
        let top = location.checkout.clone();
        std::thread::spawn(move || {
            let repo = Repo::at(&common_dir);
            let checkout = top.as_deref().and_then(Checkout::at);
            let trees = Trees::new(move |touch| {
                if let Some(change) = classify(touch, &common_dir) {
                    let _ = touched.send((change, process::now()));
                }
            });
            let reader = Reader {
                repo,
                checkout,
                is_polled: trees.is_err(),
                trees: trees.ok(),
                reported: CheckoutState {
                    top,
                    ..CheckoutState::default()
                },
                sink,
            };
            reader.follow(&changes);
        });
        Self(sender)
    }
}

fn classify(touch: Touch, common_dir: &Path) -> Option<Change> {
    let Touch::Path { path, reshaped } = touch else {
        return Some(Change::Folders);
    };
    let Ok(inner) = path.strip_prefix(common_dir) else {
        return Some(if reshaped {
            Change::Folders
        } else {
            Change::Files
        });
    };
    let is_a_ref = ["refs", "reftable", "packed-refs"]
        .iter()
        .any(|name| inner.starts_with(name));
    if inner.ends_with("index") {
        Some(Change::Files)
    } else if is_a_ref || inner.ends_with("HEAD") {
        Some(Change::Refs)
    } else {
        None
    }
}

struct Reader {
    repo: Repo,
    checkout: Option<Checkout>,
    trees: Option<Trees>,
    is_polled: bool,
    reported: CheckoutState,
    sink: Sink,
}

impl Reader {
    fn follow(mut self, changes: &mpsc::Receiver<(Change, Timestamp)>) {
        if let Some(trees) = &mut self.trees {
            let common_dir = &self.repo.common_dir;
            trees
                .add(Path::new(""), common_dir.clone())
                .or_log("watch the git dir");
            for folder in ["refs/heads", "reftable"] {
                trees.add_whole(&common_dir.join(folder));
            }
        }
        let mut change = Change::Folders;
        let mut changed_at = process::now();
        while change != Change::Stop {
            let started = Instant::now();
            self.read(change, changed_at);
            std::thread::sleep(started.elapsed() * REST_FACTOR);
            let timeout = if self.is_polled {
                POLL_INTERVAL
            } else {
                Duration::MAX
            };
            let first = changes.recv_timeout(timeout);
            (change, changed_at) = first.unwrap_or_else(|_| (Change::Files, process::now()));
            std::thread::sleep(SETTLE_DELAY);
            for (later, at) in changes.try_iter() {
                if change == Change::Refs {
                    changed_at = at;
                }
                change = change.max(later);
            }
        }
    }

    fn read(&mut self, change: Change, changed_at: Timestamp) {
        let mut state = self.reported.clone();
        let branch = self.repo.head_branch(self.checkout.as_ref()).ok().flatten();
        state.branch = branch.and_then(|name| {
            let tip = self.repo.branch(&name).ok()??;
            Some((name, tip))
        });
        // The branch is known long before the files of a large checkout are.
        self.report(&state);
        let Some(checkout) = &self.checkout else {
            return;
        };
        if change == Change::Folders
            && !self.is_polled
            && let Some(trees) = &mut self.trees
        {
            let top = &checkout.work_tree;
            let watched = trees
                .cover(top)
                .and_then(|()| trees.add(top, checkout.git_dir.clone()));
            if let Err(error) = watched {
                // Other programs need watches too, and a part of the tree is of little use.
                trees.forget(top);
                self.is_polled = true;
                (self.sink)(Update::Fault(error.during("edits are noticed late")));
            }
        }
        if change >= Change::Files
            && let Ok(edited) = checkout.dirty_paths()
            && state.edited.as_ref() != Some(&edited)
        {
            state.edited = Some(edited);
            state.edited_at = Some(changed_at);
            self.report(&state);
        }
    }

    fn report(&mut self, state: &CheckoutState) {
        if *state != self.reported {
            self.reported = state.clone();
            (self.sink)(Update::Checkout(state.clone()));
        }
    }
}
