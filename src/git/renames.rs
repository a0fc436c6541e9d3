//! Finds out from the reflogs what a branch has been renamed to.

use super::Repo;
use crate::model::base::ids::Timestamp;

struct Rename<'a> {
    /// The branch whose reflog has it. A copy of a branch has the original's renames too.
    logged_in: &'a str,
    second: i64,
    from: &'a str,
    to: &'a str,
}

impl<'a> Rename<'a> {
    /// Reads `main@{1700000000} Branch: renamed refs/heads/trunk to refs/heads/main`.
    fn parse(line: &'a str) -> Option<Self> {
        let (entry, names) = line.split_once("} Branch: renamed refs/heads/")?;
        let (from, to) = names.split_once(" to refs/heads/")?;
        let (logged_in, second) = entry.rsplit_once("@{")?;
        Some(Self {
            logged_in: logged_in.strip_prefix("refs/heads/").unwrap_or(logged_in),
            second: second.parse().ok()?,
            from,
            to,
        })
    }
}

impl Repo {
    /// The present name of a branch that is gone because it was renamed, once or more, after
    /// `since`.
    pub fn new_name_of(&self, branch: &str, since: Timestamp) -> Option<String> {
        if self.branch(branch).ok()?.is_some() {
            return None;
        }
        let log = [
            "log",
            "--walk-reflogs",
            "--branches",
            "--no-show-signature",
            "--date=unix",
        ];
        let filter = ["--format=%gD %gs", "--grep-reflog=Branch: renamed ", "--"];
        let log = self.git().args(log).args(filter).line().ok()?;
        let mut renames: Vec<_> = log.lines().rev().filter_map(Rename::parse).collect();
        renames.retain(|rename| rename.second >= since.0 / 1000);
        let leads_to = |present: &&str| {
            let mut name = branch;
            for rename in renames.iter().filter(|rename| rename.logged_in == *present) {
                if rename.from == name {
                    name = rename.to;
                }
            }
            name == *present
        };
        let name = renames
            .iter()
            .map(|rename| rename.logged_in)
            .find(leads_to)?;
        self.branch(name).ok()?.map(|_| name.into())
    }
}
