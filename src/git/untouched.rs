//! Tells the files that somebody changed from those that git would only store differently.
//!
//! A file that was committed with CRLF before it became `text`, or whole before it got a filter
//! such as LFS, looks modified to git as soon as its time changes.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::run::Git;
use super::{Checkout, fields, lossy, path_of};
use crate::model::base::error::Result;
use crate::model::base::ids::TreeId;

/// Larger files are not read a second time.
const MAX_BYTES: u64 = 64 << 20;
const FIRST_BYTES: u64 = 64 << 10;

impl Checkout {
    /// The index entries to put back, as `update-index --index-info` takes them.
    ///
    /// `listing` is `ls-files -z -v --stage` from before `git add --verbose`, and `added` is what
    /// that printed.
    pub(super) fn untouched_entries<'a>(&self, listing: &'a [u8], added: &[u8]) -> Vec<&'a [u8]> {
        let lines = added.split(|byte| *byte == b'\n');
        let added: HashSet<_> = lines
            .filter_map(|line| line.strip_prefix(b"add '")?.strip_suffix(b"'"))
            .collect();
        if added.is_empty() {
            return Vec::new();
        }
        let is_untouched = |entry: &&[u8]| {
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else {
                return false;
            };
            let path = &entry[tab + 1..];
            added.contains(path) && self.matches_entry(&lossy(&entry[..tab]), path_of(path))
        };
        fields(listing)
            .filter_map(|entry| entry.strip_prefix(b"H "))
            .filter(is_untouched)
            .collect()
    }

    /// The tree of `git`'s index once it has the untouched files as git would store them now. With
    /// that, a checkout may replace them. `None` if there is no such file, or if some file has
    /// really changed.
    pub(super) fn renormalize(&self, git: impl Fn() -> Git) -> Result<Option<TreeId>> {
        let listing = git().args(["ls-files", "-z", "-v", "--stage"]).bytes()?;
        let added = git().args(["add", "--update", "--verbose"]).bytes()?;
        let changes = added.iter().filter(|byte| **byte == b'\n').count();
        if changes == 0 || self.untouched_entries(&listing, &added).len() != changes {
            return Ok(None);
        }
        Ok(Some(TreeId(git().arg("write-tree").line()?)))
    }

    /// Whether the file is byte for byte what `<mode> <object> <stage>` holds, or what a checkout
    /// makes of that.
    pub(super) fn matches_entry(&self, entry: &str, path: &Path) -> bool {
        let place = self.work_tree.join(path);
        let Ok(found) = place.symlink_metadata() else {
            return false;
        };
        let own_mode = if found.permissions().mode() & 0o100 == 0 {
            "100644 "
        } else {
            "100755 "
        };
        let Some(blob) = entry
            .strip_prefix(own_mode)
            .and_then(|rest| rest.strip_suffix(" 0"))
        else {
            return false;
        };
        if !found.is_file() || found.len() > MAX_BYTES {
            return false;
        }
        if git2::Oid::hash_file(git2::ObjectType::Blob, &place)
            .is_ok_and(|id| id.to_string() == blob)
        {
            return true;
        }
        let mut start = Vec::new();
        let _ =
            fs::File::open(&place).and_then(|file| file.take(FIRST_BYTES).read_to_end(&mut start));
        if !start.windows(2).any(|pair| pair == b"\r\n") {
            return false;
        }
        let mut named = std::ffi::OsString::from("--path=");
        named.push(path);
        let checked_out = self
            .git()
            .args(["cat-file", "--filters"])
            .arg(named)
            .arg(blob)
            .bytes();
        checked_out.is_ok_and(|bytes| fs::read(&place).is_ok_and(|own| own == bytes))
    }
}
