//! Tells the work among a lane's ignored files from what can be made again.
//!
//! A file is work unless it is a cache, a check's report or build output, or unchanged since Sluice
//! or the `setup` hook put it there. With no record of where a file came from, it is work.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::close;
use crate::git::{Checkout, Stamp, Unsaved, UnsavedKind, UnsavedSearch};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::evidence::receipt::Site;
use crate::model::evidence::report;
use crate::model::lane::{Event, Lane, Provenance, Saved};
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::ops::worktrees::artefacts;
use crate::process;
use crate::process::logging::OrLog;

/// If a folder has more files of work than this, the folder is named instead of the files.
const MAX_NAMED: usize = 3;
/// File times come from a coarser clock than the journal's.
const CLOCK_LAG_MS: i64 = 10;
const MAX_COMPARED_BYTES: u64 = 64 << 20;

/// The files that a lane was given, as they were then.
type Provided = BTreeMap<String, Stamp>;

/// Watches a step that puts files in a lane: making its worktree, or its set-up.
#[derive(Default)]
pub struct Provision {
    /// What was work before the step stays work, even if the step changes it.
    earlier_work: HashSet<PathBuf>,
    listing_failed: bool,
}

impl Provision {
    /// For a worktree in which someone may have worked. A new one needs only the default.
    pub fn begin(project: &Project, lane: LaneId) -> Self {
        let provided = provided(project, lane);
        let Ok(mut files) = unsaved_in_open_lane(project, lane) else {
            return Self {
                listing_failed: true,
                ..Self::default()
            };
        };
        files.retain(|file| !is_as_provided(&provided, file));
        Self {
            earlier_work: files.into_iter().map(|file| file.path).collect(),
            listing_failed: false,
        }
    }

    /// Records what the step made. If that fails, `gc` only keeps more than it has to.
    pub fn finish(self, project: &Project, lane: LaneId) {
        let Ok(mut files) = unsaved_in_open_lane(project, lane) else {
            return;
        };
        files.retain(|file| !self.earlier_work.contains(&file.path));
        if self.listing_failed || files.is_empty() {
            return;
        }
        let provided: Provided = files
            .into_iter()
            .map(|file| (file.path.to_string_lossy().into_owned(), file.stamp))
            .collect();
        let record = serde_json::to_vec(&provided).unwrap_or_default();
        process::write_file(&project.layout.provided_files(lane), record)
            .or_log("record a lane's provided files");
    }
}

fn provided(project: &Project, lane: LaneId) -> Provided {
    let record = fs::read(project.layout.provided_files(lane)).unwrap_or_default();
    serde_json::from_slice(&record).unwrap_or_default()
}

fn is_as_provided(provided: &Provided, file: &Unsaved) -> bool {
    provided.get(&*file.path.to_string_lossy()) == Some(&file.stamp)
}

fn unsaved_in_open_lane(project: &Project, id: LaneId) -> Result<Vec<Unsaved>> {
    let lane = project.lane(id)?;
    if lane.opening.provenance == Provenance::Adopted {
        return Ok(Vec::new());
    }
    let checkout = crate::ops::project::checkout_of(&lane)?;
    project.repo.unsaved(&UnsavedSearch {
        checkout: &checkout,
        tree: &project.repo.tree_of(&project.repo.head(&checkout)?)?,
        taken: None,
        is_cache: &|folder| artefacts::is_cache(&checkout.work_tree.join(folder)),
    })
}

/// The work that only a closed lane's folder in the trash holds. A folder's name ends in `/`.
pub fn in_closed_lane(project: &Project, lane: &Lane, saved: &Saved) -> Result<Vec<String>> {
    let is_in_the_trash = lane.opening.provenance != Provenance::Adopted && saved.trash.exists();
    if !is_in_the_trash {
        return Ok(Vec::new());
    }
    let Some(tree) = &saved.tree else {
        return Ok(Vec::new());
    };
    let checkout = close::parts(project, lane, saved).kept;
    let past = Past::of(project, lane.id)?;
    let config = Config::load(project, Some(&lane.opening.base)).ok();
    let warm = config
        .and_then(|config| config.preferences().warm.clone())
        .unwrap_or_default();
    let mut files = project.repo.unsaved(&UnsavedSearch {
        checkout: &checkout,
        tree,
        taken: past.closed,
        is_cache: &|folder| {
            warm.iter().any(|warm| folder == Path::new(warm))
                || artefacts::is_cache(&checkout.work_tree.join(folder))
        },
    })?;
    let provided = provided(project, lane.id);
    let source = project.checkout();
    let mut reports = lane.plan().reports();
    reports.extend(past.reports);
    let can_be_made_again = |file: &Unsaved| {
        let path = file.path.to_string_lossy();
        let is_from_a_check = past
            .checks
            .iter()
            .any(|check| check.contains(&file.modified));
        match file.kind {
            UnsavedKind::Edited => false,
            UnsavedKind::Repository => is_as_provided(&provided, file),
            UnsavedKind::File => {
                is_as_provided(&provided, file)
                    || artefacts::is_generated(&path)
                    || (is_from_a_check && artefacts::may_be_generated(&path))
                    || reports
                        .iter()
                        .any(|declared| report::includes(declared, &path))
                    || source
                        .as_ref()
                        .is_some_and(|source| is_same(source, &checkout, &file.path))
            }
        }
    };
    files.retain(|file| !can_be_made_again(file));
    Ok(names(&files))
}

/// What a lane's events say about where its files came from.
#[derive(Default)]
struct Past {
    /// When each check ran in its worktree.
    checks: Vec<RangeInclusive<Timestamp>>,
    reports: HashSet<String>,
    closed: Option<Timestamp>,
}

impl Past {
    fn of(project: &Project, lane: LaneId) -> Result<Self> {
        let mut past = Self::default();
        let mut started = HashMap::new();
        for (at, event) in project.journal.events(lane)? {
            match event {
                Ok(Event::CheckStarted(receipt)) if receipt.site == Site::Lane => {
                    started.insert(receipt.id, Timestamp(at.0 - CLOCK_LAG_MS));
                    past.reports
                        .extend(receipt.definition.report.map(|report| report.path));
                }
                // A check that was interrupted has no output, and its end is only when that was
                // noticed.
                Ok(Event::CheckEnded { receipt, end }) if end.output.is_some() => {
                    past.checks
                        .extend(started.remove(&receipt).map(|start| start..=end.at));
                }
                Ok(Event::Closing(_)) => past.closed = Some(at),
                _ => {}
            }
        }
        Ok(past)
    }
}

/// Whether the operator's checkout has the same content at the same path.
fn is_same(source: &Checkout, lane: &Checkout, path: &Path) -> bool {
    let theirs = source.work_tree.join(path);
    let ours = lane.work_tree.join(path);
    if let Ok(target) = fs::read_link(&ours) {
        return target == theirs || fs::read_link(theirs).is_ok_and(|other| other == target);
    }
    let size = |path: &Path| {
        path.metadata()
            .ok()
            .filter(|found| found.is_file())
            .map(|found| found.len())
    };
    size(&ours).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && size(&theirs) == Some(bytes))
        && matches!((fs::read(ours), fs::read(theirs)), (Ok(ours), Ok(theirs)) if ours == theirs)
}

/// Each file's path, or for many files in one top folder the deepest folder that holds them all.
fn names(files: &[Unsaved]) -> Vec<String> {
    let mut names = Vec::new();
    for group in files.chunk_by(|a, b| a.path.iter().next() == b.path.iter().next()) {
        let holds_all = |folder: &&Path| group.iter().all(|file| file.path.starts_with(folder));
        if group.len() > MAX_NAMED
            && let Some(folder) = group[0].path.ancestors().find(holds_all)
        {
            names.push(format!("{}/", folder.display()));
            continue;
        }
        for file in group {
            let ending = if file.kind == UnsavedKind::Repository {
                "/"
            } else {
                ""
            };
            names.push(format!("{}{ending}", file.path.display()));
        }
    }
    names
}
