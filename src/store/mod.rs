//! The journal: events in SQLite, with latest-value rows beside them. Only this module holds SQL.

mod autopilot;
mod backup;
mod busy;
mod damage;
mod hosts;
mod landings;
mod lanes;
mod layout;
mod log;
mod receipts;
mod requests;
mod retention;
mod rules;
mod runs;
mod schema;
mod spending;
mod streams;
mod tasks;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use serde::Serialize;

pub use self::autopilot::LogEntry;
pub use self::backup::{Backup, PastEvent};
pub use self::damage::DAMAGE_HINT;
pub use self::landings::PastLanding;
pub use self::lanes::{LaneRow, Unreadable};
pub use self::layout::Layout;
pub use self::log::Log;
pub use self::retention::ClosingOrder;
pub use self::schema::FORMAT;
use crate::model::agent::rule::Rule;
use crate::model::base::error::{Context, Error, Kind, Result};
use crate::model::base::ids::{Digest, LaneId, Revision, RuleId, Timestamp};
use crate::model::lane::task::Task;
use crate::process;
use crate::process::logging::OrLog;

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Journal {
    db: Connection,
    mode: schema::Mode,
    layout: Layout,
}

/// One transaction. Nothing outside the journal may happen in it.
pub struct Writer<'a> {
    db: Transaction<'a>,
    at: Cell<Timestamp>,
    revision: Revision,
    /// The lanes whose backups are written again after the commit.
    outdated: RefCell<BTreeSet<LaneId>>,
}

/// The events of the streams that are not a lane's.
#[derive(Serialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
enum ProjectEvent<'a> {
    TaskSaved(&'a Task),
    Trusted {
        digest: &'a Digest,
        commands: &'a [String],
    },
    RuleMade(&'a Rule),
    RuleWithdrawn {
        id: RuleId,
    },
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{
            CannotOpen, DatabaseBusy, DatabaseCorrupt, DatabaseLocked, DiskFull, NotADatabase,
            SystemIoFailure,
        };
        let failed = Self::refused(format!("the journal failed: {error}"));
        match error.sqlite_error_code() {
            Some(DiskFull) => failed.caused_by(Kind::DiskFull, error),
            Some(DatabaseBusy | DatabaseLocked) => failed.caused_by(Kind::Busy, error),
            Some(SystemIoFailure | CannotOpen) => failed
                .caused_by(Kind::Io, error)
                .hint("see whether the disk is full, and whether the git dir is writable"),
            Some(DatabaseCorrupt | NotADatabase) => {
                failed.caused_by(Kind::Damaged, error).hint(DAMAGE_HINT)
            }
            _ => failed.caused_by(Kind::Other, error),
        }
    }
}

impl Journal {
    pub fn open(layout: &Layout) -> Result<Self> {
        process::privacy::make_private_dir(layout.top())?;
        process::make_dir(&layout.locks())?;
        if process::disk::is_on_network(layout.top()) {
            Self::open_in(layout, schema::Mode::Rollback)
        } else {
            Self::open_in(layout, schema::Mode::WriteAhead)
        }
    }

    fn open_in(layout: &Layout, mode: schema::Mode) -> Result<Self> {
        keep_sqlite_small();
        let mut db = Connection::open(layout.journal())?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        schema::prepare(&mut db, layout, mode)?;
        Ok(Self {
            db,
            mode,
            layout: layout.clone(),
        })
    }

    /// Decides and appends in one transaction, then wakes the followers.
    pub fn write<T>(&self, decide: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        let db = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        schema::require_ours(&db)?;
        let revision = Revision(db.query_row(
            "UPDATE clock SET revision = revision + 1 RETURNING revision",
            [],
            |row| row.get(0),
        )?);
        let writer = Writer {
            db,
            at: process::now().into(),
            revision,
            outdated: RefCell::default(),
        };
        let decided = decide(&writer)?;
        writer.db.commit()?;
        // The write stands even if the signal fails: followers catch up at the next one. It is
        // overwritten in place, since ext4 starts writing a truncated file to the disk as it is
        // closed.
        let signal = std::fs::File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(self.layout.signal());
        signal
            .and_then(|mut signal| std::io::Write::write_all(&mut signal, b"."))
            .or_log("signal a change to the journal");
        for lane in writer.outdated.into_inner() {
            self.back_up(lane).or_log("back up a lane");
        }
        Ok(decided)
    }

    /// A write that survives a power cut, for the intent to move someone's work.
    pub fn write_durably<T>(&self, decide: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.db.pragma_update(None, "synchronous", "FULL")?;
        let decided = self.write(decide);
        (self.db).pragma_update(None, "synchronous", self.mode.usual_synchronous())?;
        decided
    }

    pub fn is_trusted(&self, digest: &Digest) -> Result<bool> {
        let row = self.db.query_row(
            "SELECT 1 FROM trusted WHERE digest = ?",
            [&digest.0],
            |_| Ok(()),
        );
        Ok(row.optional()?.is_some())
    }

    pub fn release_memory(&self) {
        let _ = self.db.release_memory();
    }
}

impl Writer<'_> {
    /// Dates what `write` records in the past, for events that are recovered from a lost journal.
    pub fn backdated<T>(&self, at: Timestamp, write: impl FnOnce() -> T) -> T {
        let now = self.at.replace(at);
        let written = write();
        self.at.set(now);
        written
    }

    pub fn trust(&self, digest: &Digest, commands: &[String]) -> Result<()> {
        self.db.execute(
            "INSERT OR IGNORE INTO trusted (digest) VALUES (?)",
            [&digest.0],
        )?;
        self.log("project", &ProjectEvent::Trusted { digest, commands })
    }

    fn log(&self, stream: &str, event: &impl Serialize) -> Result<()> {
        let insert = "INSERT INTO events (stream, at, body) VALUES (?, ?, ?)";
        self.db
            .execute(insert, params![stream, self.at.get().0, encode(event)?])?;
        Ok(())
    }
}

/// SQLite would give each connection pools of memory that it never hands back, and each pane has a
/// connection.
fn keep_sqlite_small() {
    use rusqlite::ffi::{SQLITE_CONFIG_LOOKASIDE, SQLITE_CONFIG_PAGECACHE, sqlite3_config};
    static CONFIGURED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the arguments have the documented types, and no connection is opened meanwhile. If
    // one was opened before, the calls fail and change nothing.
    CONFIGURED.call_once(|| unsafe {
        sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
        sqlite3_config(SQLITE_CONFIG_PAGECACHE, std::ptr::null_mut::<u8>(), 0, 0);
    });
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).context("cannot write to the journal")
}

/// Reads a stored column, whatever has become of it.
fn decode<T: serde::de::DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T, String> {
    let value = row.get_ref(column).map_err(|error| error.to_string())?;
    serde_json::from_slice(value.as_bytes().map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}
