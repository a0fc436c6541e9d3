//! The journal's tables and its format version.

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::Layout;
use crate::model::base::error::{Error, Result};
use crate::process::lock::Lock;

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

pub fn prepare(db: &mut Connection, layout: &Layout) -> Result<()> {
    // Every command is a short connection, and a checkpoint at each close would cost each an fsync.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if format(db)? != FORMAT {
        // Switching to WAL does not wait for other connections, so those that get here take turns.
        let _turn = Lock::take(&layout.schema_lock())?;
        let from = format(db)?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        let migration = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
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
    Ok(db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 200; PRAGMA \
         journal_size_limit = 0",
    )?)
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
