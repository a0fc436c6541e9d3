//! What a check needs read from the worktree: its report, or the file that it asserts something of.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::git::Checkout;
use crate::model::assertion::{FileAssertion, FileFacts};
use crate::model::ids::Digest;
use crate::model::report::{self, Declared, Report};
use crate::model::text;
use crate::process;

/// A path of the worktree whose folder no link has led out of it.
pub fn inside(top: &Path, path: &str) -> Result<PathBuf, String> {
    let whole = top.join(path);
    let real = whole.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
    let stays = real.zip(top.canonicalize().ok()).is_some_and(|(real, top)| real.starts_with(top));
    if stays { Ok(whole) } else { Err(format!("{path} leads out of the worktree")) }
}

fn read(top: &Path, path: &Path) -> Result<Option<Vec<u8>>, String> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(found) if !found.is_file() => return Err("is no regular file".into()),
        Ok(found) if found.len() > report::LIMIT => return Err("is over the limit of 64 MiB".into()),
        _ => {}
    }
    let mut bytes = Vec::new();
    let read =
        process::open_beneath(top, path).and_then(|file| file.take(report::LIMIT).read_to_end(&mut bytes));
    read.map(|_| Some(bytes)).map_err(|error| format!("cannot be read: {error}"))
}

/// So that an old one cannot be taken for this run's.
pub fn remove_report(checkout: &Checkout, declared: &Declared) -> Result<(), String> {
    let path = inside(&checkout.work_tree, &declared.path)?;
    if checkout.tracks(&declared.path).map_err(|error| error.cause)? {
        return Err(format!("its report {} is tracked by git", declared.path));
    }
    let failure = fs::remove_file(path).err().filter(|error| error.kind() != ErrorKind::NotFound);
    failure
        .map_or(Ok(()), |error| Err(format!("the old report {} cannot be removed: {error}", declared.path)))
}

pub fn report(top: &Path, declared: &Declared, started: SystemTime) -> Result<Report, String> {
    let path = inside(top, &declared.path)?;
    let parsed = read(top, &path).and_then(|bytes| {
        let bytes = bytes.ok_or("was not written")?;
        // File systems round times, some to two seconds.
        if path
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|written| written + Duration::from_secs(2) < started)
        {
            return Err("is older than this run".into());
        }
        report::parse(declared.format, &bytes)
            .map_err(|cause| format!("is malformed: {}", text::cut(&cause, 200)))
    });
    parsed.map_err(|fault| format!("the report {} {fault}", declared.path))
}

pub fn file(top: &Path, assertion: &FileAssertion) -> Result<Vec<String>, String> {
    let path = inside(top, &assertion.path)?;
    let needs_content = assertion.sha256.is_some() || !assertion.text.is_empty();
    let size = path.metadata().or_else(|_| path.symlink_metadata()).ok().map(|found| found.len());
    let bytes = if needs_content {
        read(top, &path).map_err(|fault| format!("{} {fault}", assertion.path))?
    } else {
        size.map(|_| Vec::new())
    };
    let facts = size.zip(bytes).map(|(size, bytes)| FileFacts {
        size,
        digest: assertion.sha256.as_ref().map(|_| Digest::of(&bytes)).unwrap_or_default(),
        bytes,
    });
    Ok(assertion.faults(facts.as_ref()))
}
