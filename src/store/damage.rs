//! Tells whether the journal's file is damaged, and moves it out of the way.

use std::path::PathBuf;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::{BUSY_TIMEOUT, Journal, Layout, schema};
use crate::model::base::error::{Context, Kind, Result};
use crate::process;

pub const DAMAGE_HINT: &str = "sluice/journal.db in the git dir is damaged, and your worktrees \
     and branches are untouched; `sluice doctor --rebuild` lists the lanes again";

fn damage(db: &Connection) -> Result<Option<String>> {
    match db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)) {
        Err(error)
            if matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
            ) =>
        {
            Ok(Some(error.to_string()))
        }
        finding => Ok(Some(finding?).filter(|finding| finding != "ok")),
    }
}

impl Journal {
    /// SQLite's own account of what is wrong with the file, if anything is.
    pub fn damage(&self) -> Result<Option<String>> {
        damage(&self.db)
    }

    /// For a journal that may not open. One of a newer format is refused.
    pub fn is_damaged(layout: &Layout) -> Result<bool> {
        if !layout.journal().exists() {
            return Ok(false);
        }
        let db = Connection::open(layout.journal())?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        match schema::require_ours(&db) {
            Err(error) if error.kind == Kind::Damaged => Ok(true),
            ours => ours.and_then(|()| Ok(damage(&db)?.is_some())),
        }
    }

    /// Moves the journal to a new folder, and returns that folder.
    pub fn set_aside(layout: &Layout) -> Result<PathBuf> {
        let folder = layout
            .journal()
            .with_file_name(format!("damaged-{}", process::now().0));
        process::make_dir(&folder)?;
        // The journal goes last, so that a new one never meets the old one's log.
        for name in [
            "journal.db-shm",
            "journal.db-wal",
            "journal.db-journal",
            "journal.db",
        ] {
            let file = layout.journal().with_file_name(name);
            if file.exists() {
                std::fs::rename(&file, folder.join(name)).context("cannot move the journal")?;
            }
        }
        Ok(folder)
    }
}
