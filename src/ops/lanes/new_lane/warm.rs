//! Seeds a new worktree's build caches from the operator's checkout, so that no check can run the
//! operator's code.
//!
//! Every copy is older than the lane's sources, so a build that goes by times redoes the project's
//! own code. What would still lead back to the operator's checkout is repointed, or left out.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::config::Settings;
use crate::git::Checkout;
use crate::model::base::change;
use crate::ops::checks::observe;
use crate::ops::lanes::gc;
use crate::process::disk;

/// A folder with one of these files has the absolute path of its sources written into it.
const HOLDS_ABSOLUTE_PATHS: [&str; 5] = [
    "pyvenv.cfg",
    "CMakeCache.txt",
    "build.ninja",
    ".pth",
    ".egg-link",
];
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

struct Seeding<'a> {
    from: &'a Path,
    to: &'a Path,
    newest: SystemTime,
}

/// `made` is a time before the worktree's files were written. Returns why a folder was not seeded,
/// for each.
pub fn seed(
    source: &Checkout,
    lane: &Checkout,
    settings: &Settings,
    made: SystemTime,
) -> Vec<String> {
    let seeding = Seeding {
        from: &source.work_tree,
        to: &lane.work_tree,
        newest: made - Duration::from_secs(2),
    };
    let seed = |folder: &String| {
        let from = source.work_tree.join(folder);
        let to = lane.work_tree.join(folder);
        if !from.is_dir() || to.symlink_metadata().is_ok() {
            return None;
        }
        let failed = reason_to_skip(source, lane, folder, settings).or_else(|| {
            let error = seeding.copy(&from, &to).err()?;
            let _ = fs::remove_dir_all(&to);
            Some(error.to_string())
        });
        Some(format!("{folder} was not seeded: {}", failed?))
    };
    settings.warm.iter().flatten().filter_map(seed).collect()
}

fn reason_to_skip(
    source: &Checkout,
    lane: &Checkout,
    folder: &str,
    settings: &Settings,
) -> Option<String> {
    let from = source.work_tree.join(folder);
    let inside = Path::new(folder)
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(_)));
    if !inside
        || observe::inside(&lane.work_tree, folder).is_err()
        || !lane.ignores_folder(folder.trim_end_matches('/'))
    {
        return Some("it is not an ignored folder of the worktree".into());
    }
    // Cargo checks what it built against the lock file. An installer's folder is taken on trust.
    let tracked = lane
        .blobs_named(&change::DEPENDENCY_FILES)
        .unwrap_or_default();
    let differs = |path: &&String| {
        fs::read(source.work_tree.join(path)).ok() != fs::read(lane.work_tree.join(path)).ok()
    };
    let is_cargo_target = from.join(".rustc_info.json").exists();
    if !is_cargo_target && let Some(path) = tracked.keys().find(differs) {
        return Some(format!("your {path} differs from the lane's"));
    }
    let is_short_of_room = disk::free(&lane.work_tree)
        .is_some_and(|free| free < gc::reserve(settings).saturating_add(disk::used(&from)));
    is_short_of_room.then(|| "a copy could fill the disk".into())
}

/// A finished program, which a check could run without building it, or a cache that is good only
/// where it was made.
fn is_left_out(path: &Path) -> bool {
    let in_profile = |depth| {
        path.ancestors()
            .nth(depth)
            .is_some_and(|folder| folder.join(".fingerprint").is_dir())
    };
    match path.file_name().and_then(|name| name.to_str()) {
        Some("__pycache__") => true,
        Some("incremental" | "examples") if in_profile(1) => true,
        _ => in_profile(1) && !path.is_dir(),
    }
}

impl Seeding<'_> {
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut reflinks = true;
        for entry in walkdir::WalkDir::new(from)
            .into_iter()
            .filter_entry(|entry| !is_left_out(entry.path()))
        {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            let found = fs::symlink_metadata(entry.path())?;
            if HOLDS_ABSOLUTE_PATHS.iter().any(|sign| name.ends_with(sign)) {
                return Err(io::Error::other(format!(
                    "its {name} would lead back to your checkout"
                )));
            }
            let copy = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
            if entry.depth() == 0 || found.is_dir() {
                fs::create_dir_all(&copy)?;
            } else if found.is_symlink() {
                let target = fs::read_link(entry.path())?;
                std::os::unix::fs::symlink(
                    target
                        .strip_prefix(self.from)
                        .map_or_else(|_| target.clone(), |inner| self.to.join(inner)),
                    &copy,
                )?;
            } else if found.is_file() {
                reflinks = reflinks && reflink_copy::reflink(entry.path(), &copy).is_ok();
                if !reflinks {
                    fs::copy(entry.path(), &copy)?;
                }
                self.repoint_script(&copy, &found)?;
                fs::File::open(&copy)?.set_modified(found.modified()?.min(self.newest))?;
            }
        }
        Ok(())
    }

    fn repoint_script(&self, path: &Path, found: &fs::Metadata) -> io::Result<()> {
        let may_be_script =
            found.permissions().mode() & 0o111 != 0 && found.len() <= MAX_SCRIPT_BYTES;
        if !may_be_script {
            return Ok(());
        }
        let [from, to] = [self.from, self.to].map(|top| format!("{}/", top.display()));
        match fs::read_to_string(path) {
            Ok(script) if script.starts_with("#!") && script.contains(&from) => {
                fs::write(path, script.replace(&from, &to))
            }
            _ => Ok(()),
        }
    }
}
