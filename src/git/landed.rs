//! Works out a lane's landings from git alone: from the commits that they took, and the notes that
//! they left.

use super::{Merged, Repo, fields, lossy};
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::landing::{Grounds, Landing};

/// How the note on a landed commit begins. The lane's name and a comma follow.
pub const NOTE_HEADING: &str = "Landed by Sluice from the lane ";

pub struct LandingSearch<'a> {
    /// Absent if it is not known. Then the lane's name must match too.
    pub id: Option<LaneId>,
    pub name: &'a str,
    pub tip: &'a CommitId,
    /// The base's commits up to this one are not searched.
    pub after: &'a CommitId,
    /// What the last landing that is known already took.
    pub last_taken: Option<&'a CommitId>,
}

struct Logged {
    id: CommitId,
    parent: CommitId,
    seconds: i64,
    message: String,
    note: String,
}

struct Taken {
    id: CommitId,
    seconds: i64,
}

impl Repo {
    /// The landings that still stand, oldest first.
    pub fn find_landings(&self, search: &LandingSearch) -> Result<Vec<Landing>> {
        let mut takens = self.taken_commits(search.id)?;
        takens.retain(|taken| Some(&taken.id) != search.last_taken);
        if takens.is_empty() {
            return Ok(Vec::new());
        }
        let log = self.log_with_notes(search)?;
        let mut landings: Vec<Landing> = Vec::new();
        for (at, commit) in log.iter().enumerate() {
            let Some((_, note)) = commit.note.rsplit_once(NOTE_HEADING) else {
                continue;
            };
            let (name, grounds) = note
                .lines()
                .next()
                .and_then(|line| line.split_once(", "))
                .unwrap_or_default();
            if search.id.is_none() && name != search.name {
                continue;
            }
            let last = landings
                .last()
                .map(|landing| &landing.taken)
                .or(search.last_taken);
            let mut earlier = takens
                .iter()
                .filter(|taken| taken.seconds <= commit.seconds);
            let brought = |taken: &&Taken| {
                self.has_changes_of(&commit.id, &taken.id, last)
                    && !self.has_changes_of(&commit.parent, &taken.id, last)
            };
            // A commit hook may have changed the content, and the lane may have been renamed.
            let found = earlier.clone().find(brought);
            let found = match found {
                None if search.id.is_some() && name == search.name => earlier.next(),
                found => found,
            };
            let Some(taken) = found.map(|taken| taken.id.clone()) else {
                continue;
            };
            takens.retain(|other| other.id != taken);
            if self.keeps(&format!("undone/{}", commit.id)) {
                continue;
            }
            // A landing in the rebase style has the lane's own commits before the one with the
            // note.
            let own = self.commits(&taken, &[&commit.id])?;
            let is_own = |other: &&Logged| {
                other.note.is_empty()
                    && own
                        .iter()
                        .any(|own| own.message.trim() == other.message.trim())
            };
            let first = log[..at]
                .iter()
                .rev()
                .take_while(is_own)
                .last()
                .unwrap_or(commit);
            landings.push(Landing {
                commit: commit.id.clone(),
                tree: self.tree_of(&taken)?,
                taken,
                grounds: read_grounds(grounds),
                before: Some(first.parent.clone()),
                at: Timestamp(commit.seconds.saturating_mul(1_000)),
                ..Landing::default()
            });
        }
        Ok(landings)
    }

    /// The commits that the lane has offered for landing, newest first. Rejected ones count too.
    fn taken_commits(&self, lane: Option<LaneId>) -> Result<Vec<Taken>> {
        let lane = lane.map_or("*".into(), |lane| lane.to_string());
        let list = [
            "for-each-ref",
            "--sort=-committerdate",
            "--format=%(objectname) %(committerdate:unix)",
        ];
        let listing = self
            .git()
            .args(list)
            .arg(format!("refs/sluice/lanes/{lane}/taken/*"))
            .line()?;
        let taken = |line: &str| {
            let (id, seconds) = line.split_once(' ')?;
            Some(Taken {
                id: CommitId(id.into()),
                seconds: seconds.parse().ok()?,
            })
        };
        Ok(listing.lines().filter_map(taken).collect())
    }

    fn log_with_notes(&self, search: &LandingSearch) -> Result<Vec<Logged>> {
        let log = [
            "log",
            "--no-show-signature",
            "-z",
            "--first-parent",
            "--reverse",
            "--no-notes",
        ];
        let git = self
            .git()
            .args(log)
            .args(["--notes=sluice", "--format=%H %ct %P%x01%N%x01%B"]);
        let output = git
            .args([&search.tip.0, "--not", &search.after.0, "--"])
            .bytes()?;
        let logged = |entry: String| {
            let mut parts = entry.splitn(3, '\x01');
            let mut words = parts.next()?.split(' ');
            Some(Logged {
                id: CommitId(words.next()?.into()),
                seconds: words.next()?.parse().ok()?,
                parent: CommitId(words.next()?.into()),
                note: parts.next()?.into(),
                message: parts.next()?.into(),
            })
        };
        Ok(fields(&output).map(lossy).filter_map(logged).collect())
    }

    /// Whether landing `taken` on `commit` would change nothing. `last` is what the landing before
    /// took.
    fn has_changes_of(&self, commit: &CommitId, taken: &CommitId, last: Option<&CommitId>) -> bool {
        let adds_nothing = |fork: &CommitId| -> Result<bool> {
            let present = self.tree_of(commit)?;
            let merged = self.merge(None, fork, &present, &self.tree_of(taken)?)?;
            Ok(matches!(merged, Merged::Clean(tree) if tree == present))
        };
        let shared = self.merge_base(commit, taken).ok().flatten();
        // After a sync the lane's history has the landing before, and what that took is out of
        // date.
        let is_synced = |last: &&CommitId| {
            shared
                .as_ref()
                .is_some_and(|shared| !self.contains(last, shared))
        };
        let fork = last.filter(|last| !is_synced(last)).or(shared.as_ref());
        fork.is_some_and(|fork| adds_nothing(fork) == Ok(true))
    }
}

fn read_grounds(words: &str) -> Grounds {
    let words = words.strip_suffix('.').unwrap_or(words);
    match words.strip_prefix(&Grounds::Anyway(String::new()).describe()) {
        Some(reason) => Grounds::Anyway(reason.into()),
        None if words.starts_with("checked") => Grounds::Checked,
        None => Grounds::Unchecked,
    }
}
