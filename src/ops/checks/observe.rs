//! What a check needs read from the worktree: its report, or the file that it asserts something of.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::git::Checkout;
use crate::model::base::ids::Digest;
use crate::model::base::text;
use crate::model::evidence::assertion::{FileAssertion, FileFacts};
use crate::model::evidence::report::{self, Declared, TestReport};
use crate::process;

/// The full path of a file in the worktree, unless a link leads its folder out of the worktree.
pub fn inside(top: &Path, path: &str) -> Result<PathBuf, String> {
    let whole = top.join(path);
    let real = whole
        .ancestors()
        .skip(1)
        .find_map(|folder| folder.canonicalize().ok());
    let stays = real
        .zip(top.canonicalize().ok())
        .is_some_and(|(real, top)| real.starts_with(top));
    if stays {
        Ok(whole)
    } else {
        Err(format!("{path} leads out of the worktree"))
    }
}

fn read(top: &Path, path: &Path) -> Result<Option<Vec<u8>>, String> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(found) if !found.is_file() => return Err("is not a regular file".into()),
        Ok(found) if found.len() > report::LIMIT => {
            return Err("is over the limit of 64 MiB".into());
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    let read = process::open_beneath(top, path)
        .and_then(|file| file.take(report::LIMIT).read_to_end(&mut bytes));
    read.map(|_| Some(bytes))
        .map_err(|error| format!("cannot be read: {error}"))
}

/// The paths of the files that a report's declaration stands for now.
fn report_files(top: &Path, declared: &Declared) -> Result<Vec<String>, String> {
    let fixed: Vec<&str> = declared
        .path
        .split('/')
        .take_while(|part| !part.contains('*'))
        .collect();
    let start = if fixed.is_empty() {
        top.to_owned()
    } else {
        inside(top, &fixed.join("/"))?
    };
    if !declared.path.contains('*') && !start.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(vec![declared.path.clone()]);
    }
    let walk = walkdir::WalkDir::new(start)
        .follow_root_links(false)
        .sort_by_file_name()
        .into_iter();
    let entries = walk
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten();
    let paths = entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_str()?.to_owned()));
    Ok(paths
        .filter(|path| report::includes(&declared.path, path))
        .collect())
}

/// Removes the files of an old report, so that they cannot be taken for this run's.
pub fn remove_report(checkout: &Checkout, declared: &Declared) -> Result<(), String> {
    let files = report_files(&checkout.work_tree, declared)?;
    if let Some(path) = checkout
        .first_tracked(&files)
        .map_err(|error| error.cause)?
    {
        return Err(format!("its report {path} is tracked by git"));
    }
    for path in files {
        match fs::remove_file(inside(&checkout.work_tree, &path)?) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(format!("the old report {path} cannot be removed: {error}"));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn report(top: &Path, declared: &Declared, started: SystemTime) -> Result<TestReport, String> {
    let read = |name: String| match read_report(top, &name, started) {
        Ok(bytes) => Ok((name, bytes)),
        Err(fault) => Err(format!("the report {name} {fault}")),
    };
    parse_report(declared, report_files(top, declared)?.into_iter().map(read))
}

/// Reads a report from the name and the content of each of its files.
pub fn parse_report(
    declared: &Declared,
    found: impl Iterator<Item = Result<(String, Vec<u8>), String>>,
) -> Result<TestReport, String> {
    let mut files = Vec::new();
    let mut size = 0;
    for file in found {
        let (name, bytes) = file?;
        size += bytes.len() as u64;
        if size > report::LIMIT {
            return Err(format!(
                "the report {} is over the limit of 64 MiB",
                declared.path
            ));
        }
        files.push((name, bytes));
    }
    if files.is_empty() {
        return Err(format!("the report {} was not written", declared.path));
    }
    report::parse_all(declared.format, &files).map_err(|cause| {
        format!(
            "the report {} is malformed: {}",
            declared.path,
            text::cut(&cause, 200)
        )
    })
}

fn read_report(top: &Path, name: &str, started: SystemTime) -> Result<Vec<u8>, String> {
    let path = inside(top, name)?;
    let bytes = read(top, &path)?.ok_or("was not written")?;
    // File systems round times, some to two seconds.
    let written = path.metadata().and_then(|found| found.modified());
    if written.is_ok_and(|written| written + Duration::from_secs(2) < started) {
        return Err("is older than this run".into());
    }
    Ok(bytes)
}

pub fn file(top: &Path, assertion: &FileAssertion) -> Result<Vec<String>, String> {
    let path = inside(top, &assertion.path)?;
    let needs_content = assertion.sha256.is_some() || !assertion.text.is_empty();
    let size = path
        .metadata()
        .or_else(|_| path.symlink_metadata())
        .ok()
        .map(|found| found.len());
    let bytes = if needs_content {
        read(top, &path).map_err(|fault| format!("{} {fault}", assertion.path))?
    } else {
        size.map(|_| Vec::new())
    };
    let facts = size.zip(bytes).map(|(size, bytes)| FileFacts {
        size,
        digest: assertion
            .sha256
            .as_ref()
            .map(|_| Digest::of(&bytes))
            .unwrap_or_default(),
        bytes,
    });
    Ok(assertion.faults(facts.as_ref()))
}
