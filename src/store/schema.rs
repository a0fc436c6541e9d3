//! The journal's tables and its format version.

use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::{BUSY_TIMEOUT, Layout};
use crate::model::base::error::{Error, Result};
use crate::process::lock::Lock;
use crate::process::logging::OrLog;

/// Each entry takes the journal from one format to the next. Released entries never change.
const MIGRATIONS: [&str; 3] = [
    "
    CREATE TABLE events (seq INTEGER PRIMARY KEY, stream TEXT NOT NULL, at INTEGER NOT NULL,
        body TEXT NOT NULL);
    CREATE INDEX events_by_stream ON events (stream, seq);
    CREATE TABLE clock (revision INTEGER NOT NULL);
    INSERT INTO clock VALUES (0);
    CREATE TABLE trusted (digest TEXT PRIMARY KEY);
    CREATE TABLE rules (id INTEGER PRIMARY KEY AUTOINCREMENT, lane INTEGER, kind TEXT NOT NULL);
    CREATE TABLE tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
    CREATE TABLE lanes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE COLLATE NOCASE,
        path TEXT NOT NULL,
        closed INTEGER NOT NULL, revision INTEGER NOT NULL, body TEXT NOT NULL, pane TEXT);
    CREATE TABLE receipts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, lane INTEGER NOT NULL, site TEXT NOT NULL,
        name TEXT NOT NULL,
        tree TEXT NOT NULL, verdict TEXT, body TEXT NOT NULL);
    CREATE INDEX receipts_by_tree ON receipts (site, tree);
    CREATE INDEX receipts_by_lane ON receipts (lane, site, name, verdict, tree);
",
    // Workflows, and more kinds of events for lanes. An older supervisor can no longer write, so
    // the state that it last recorded becomes unknown.
    "
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, lane INTEGER NOT NULL UNIQUE,
    summary TEXT NOT NULL);
UPDATE lanes SET pane = json_set(pane, '$.status.state', 'unknown',
    '$.status.detail', 'run by an older Sluice: close and restore it')
    WHERE json_valid(pane) AND pane ->> '$.exit' IS NULL;
",
    "
    CREATE TABLE requests (lane INTEGER NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL,
        result TEXT, PRIMARY KEY (lane, key));
",
];

pub const FORMAT: usize = MIGRATIONS.len();

/// A query uses a partial index only if it has the index's condition word for word.
pub const IS_LANDING: &str = r#"substr(body, 1, 18) = '{"event":"landed",'"#;
pub const IS_CHECKPOINT: &str =
    r#"substr(body, 1, 22) = '{"event":"checkpoint",' AND json_valid(body)"#;
pub const IS_TITLE: &str = r#"substr(body, 1, 18) = '{"event":"titled",' AND json_valid(body)"#;
pub const FIRST_NAME: &str = "json_extract(body, '$.data.first_name')";
pub const CHECKPOINT_TREE: &str = "json_extract(body, '$.data.tree')";
pub const IS_QUEUED: &str = r#"substr(body, 1, 10) = '{"queued":'"#;

/// How SQLite keeps a write from being torn.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    WriteAhead,
    /// For a network disk, where processes on two machines cannot share the log's index in memory.
    Rollback,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::WriteAhead => "wal",
            Self::Rollback => "delete",
        }
    }

    /// The setting for a write that may be lost in a power cut, but must not damage the journal.
    pub fn usual_synchronous(self) -> &'static str {
        match self {
            Self::WriteAhead => "NORMAL",
            Self::Rollback => "FULL",
        }
    }

    /// A change fails at once while another connection is open. A later command then makes it.
    fn apply(self, db: &Connection) -> Result<()> {
        let present: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        if present != self.name() {
            db.pragma_update(None, "journal_mode", self.name())?;
        }
        Ok(())
    }
}

pub fn prepare(db: &mut Connection, layout: &Layout, mode: Mode) -> Result<()> {
    // Every command is a short connection, and a checkpoint at each close would cost each an fsync.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if format(db)? != FORMAT {
        // Switching to WAL does not wait for other connections, so those that get here take turns.
        let _turn = Lock::take(&layout.schema_lock())?;
        let from = format(db)?;
        db.pragma_update(None, "journal_mode", mode.name())?;
        let migration = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[from..] {
            migration.execute_batch(step)?;
        }
        // A journal that replaces a lost one must not give out the ids that folders and refs still
        // have.
        if from == 0
            && let Some(last) = layout.lane_ids().last()
        {
            migration.execute("INSERT INTO sqlite_sequence VALUES ('lanes', ?)", [last.0])?;
        }
        migration.pragma_update(None, "user_version", FORMAT as i64)?;
        migration.commit()?;
    }
    mode.apply(db).or_log("change the journal's mode");
    db.pragma_update(None, "synchronous", mode.usual_synchronous())?;
    // On macOS only `fullfsync` makes a sync reach the disk.
    db.execute_batch(
        "PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 0",
    )?;
    add_indexes(db).or_log("index the journal");
    Ok(())
}

/// These are no part of the format: SQLite keeps them right whichever release writes, and every
/// query works without them. Give an index a new name when you change it.
fn add_indexes(db: &Connection) -> Result<()> {
    let newest = "SELECT count(*) FROM sqlite_schema WHERE name = 'queued_tasks'";
    if db.query_row(newest, [], |row| row.get(0))? {
        return Ok(());
    }
    // A command that only reads must not wait long for a writer. The next one tries again.
    db.busy_timeout(Duration::from_secs(1))?;
    let add = || {
        let change = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
        change.execute_batch(&format!(
            "CREATE INDEX IF NOT EXISTS lanes_by_revision ON lanes (closed, revision);
            CREATE INDEX IF NOT EXISTS lanes_by_path ON lanes (path);
            CREATE INDEX IF NOT EXISTS landings_in_order ON events (seq, stream) WHERE {IS_LANDING};
            CREATE INDEX IF NOT EXISTS landings_by_time ON events (at, stream) WHERE {IS_LANDING};
            CREATE INDEX IF NOT EXISTS checkpoints_by_tree ON events ({CHECKPOINT_TREE})
                WHERE {IS_CHECKPOINT};
            CREATE INDEX IF NOT EXISTS titles_by_first_name ON events ({FIRST_NAME} COLLATE NOCASE)
                WHERE {IS_TITLE};
            CREATE INDEX IF NOT EXISTS queued_tasks ON tasks (id) WHERE {IS_QUEUED};"
        ))?;
        change.commit()
    };
    let added = add();
    db.busy_timeout(BUSY_TIMEOUT)?;
    Ok(added?)
}

/// A newer Sluice may have migrated the journal since we opened it.
pub fn require_ours(db: &Connection) -> Result<()> {
    format(db).map(drop)
}

fn format(db: &Connection) -> Result<usize> {
    let found: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(found)
        .ok()
        .filter(|found| *found <= FORMAT)
        .ok_or_else(|| {
            Error::refused(format!(
                "the journal has format {found}, and this Sluice reads up to {FORMAT}"
            ))
            .hint("upgrade Sluice; the journal was left as it is")
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Journal;

    #[test]
    fn a_journal_that_moves_to_a_network_disk_and_back_changes_its_mode_and_keeps_its_rows() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout::new(dir.path());
        let journal = Journal::open(&layout).unwrap();
        (journal.write(|writer| writer.set_tracker_fault(Some("kept")))).unwrap();
        drop(journal);
        for mode in [Mode::Rollback, Mode::WriteAhead] {
            let journal = Journal::open_in(&layout, mode).unwrap();
            journal.write(|_| Ok(())).unwrap();
            assert_eq!(journal.tracker_fault().unwrap().as_deref(), Some("kept"));
            let has_shared_memory = layout.journal().with_extension("db-shm").exists();
            assert_eq!(has_shared_memory, mode == Mode::WriteAhead);
        }
    }
}
