//! Lanes in the journal: their events, and the row that holds each one's fold.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;

use super::schema::{FIRST_NAME, IS_TITLE};
use super::{Journal, Writer, backup, decode, encode};
use crate::model::agent::brief::Brief;
use crate::model::agent::pane::Pane;
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::{LaneId, MessageId, Revision, Timestamp};
use crate::model::evidence::hold::Acceptance;
use crate::model::lane::{Event, Lane, Opening};
use crate::model::workflow::summary::Summary;

/// A lane, and what its supervisor last wrote. That supervisor may be long dead.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneRow {
    pub lane: Lane,
    pub pane: Option<Pane>,
    /// The run whose own lane it is.
    pub run: Option<Summary>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub name: String,
    pub cause: String,
}

/// What a follower has yet to see.
pub struct Changes {
    pub revision: Revision,
    /// In order, every lane that is not closed, and the closed ones that have changed.
    pub present: Vec<LaneId>,
    pub changed: Vec<LaneRow>,
    pub unreadable: Vec<Unreadable>,
}

impl From<Unreadable> for Error {
    fn from(damage: Unreadable) -> Self {
        Self::refused(format!(
            "the record of lane {} is damaged: {}",
            damage.name, damage.cause
        ))
        .of_kind(Kind::Damaged)
        .hint("its worktree and branch are untouched")
    }
}

/// Raise this in a release that adds a field anywhere inside `Lane`. A supervisor of an earlier
/// release drops the fields that it does not know when it saves a row, and this is how that shows.
const FOLD_VERSION: u32 = 2;

#[derive(Serialize)]
struct StoredLane<'a> {
    /// It comes first, so that it can be checked without parsing the row again.
    fold_version: u32,
    #[serde(flatten)]
    lane: &'a Lane,
}

const COLUMNS: &str = "id, name, body, pane, (SELECT summary FROM runs WHERE lane = lanes.id)";

impl Journal {
    /// This machine's lanes that changed after `cursor`. One bad record hides no other.
    pub fn lanes_since(&self, cursor: Revision, with_closed: bool) -> Result<Changes> {
        let view = self.db.unchecked_transaction()?;
        let revision =
            Revision(view.query_row("SELECT revision FROM clock", [], |row| row.get(0))?);
        let mut changes = Changes {
            revision,
            present: Vec::new(),
            changed: Vec::new(),
            unreadable: Vec::new(),
        };
        let mut open = view.prepare("SELECT id FROM lanes WHERE closed = 0 AND +id < ?")?;
        let first_record = self.first_record_id();
        for id in open.query_map([first_record], |row| row.get(0))? {
            changes.present.push(LaneId(id?));
        }
        // The `+` keeps SQLite from reading the whole table for the sake of its order.
        let mut query = view.prepare(&format!(
            "SELECT {COLUMNS} FROM lanes WHERE closed IN (0, ?) AND revision > ? AND +id < ? \
             ORDER BY +id"
        ))?;
        let mut rows = query.query(params![with_closed, cursor.0, first_record])?;
        while let Some(row) = rows.next()? {
            changes.present.push(LaneId(row.get(0)?));
            match read_row(&view, row)? {
                Ok(listed) => changes.changed.push(listed),
                Err(damage) => changes.unreadable.push(damage),
            }
        }
        changes.present.sort();
        changes.present.dedup();
        Ok(changes)
    }

    pub fn lane(&self, id: LaneId) -> Result<LaneRow> {
        lane(&self.db, id)
    }

    /// The open or closed lane that has this name in any mix of upper and lower case, with the
    /// name's own spelling. A lane that a model renamed still has its first name too.
    pub fn lane_named(&self, name: &str) -> Result<Option<(LaneId, String)>> {
        let query = "SELECT id, name FROM lanes WHERE name = ? AND +closed <= 1";
        if let Some(found) = self.db.query_row(query, [name], id_and_name).optional()? {
            return Ok(Some(found));
        }
        let query = format!(
            "SELECT id, first_name FROM (
                SELECT CAST(substr(stream, length('lane/') + 1) AS INTEGER) AS lane,
                    {FIRST_NAME} AS first_name
                FROM events WHERE {IS_TITLE} AND {FIRST_NAME} = ? COLLATE NOCASE
            ) CROSS JOIN lanes ON id = lane WHERE +closed <= 1"
        );
        Ok(self.db.query_row(&query, [name], id_and_name).optional()?)
    }

    /// The open and closed lanes whose worktree is or was this folder, oldest first.
    pub fn lanes_at(&self, path: &Path) -> Result<Vec<(LaneId, String)>> {
        let mut query = self
            .db
            .prepare("SELECT id, name FROM lanes WHERE path = ? AND +closed <= 1 ORDER BY id")?;
        let lanes = query.query_map([path.to_string_lossy()], id_and_name)?;
        Ok(lanes.collect::<rusqlite::Result<_>>()?)
    }

    /// Every lane's id, name and folder, closed ones too, without reading their records.
    pub fn directory(&self) -> Result<Vec<(LaneId, String, PathBuf)>> {
        let mut query = self
            .db
            .prepare("SELECT id, name, path FROM lanes WHERE closed <= 1 ORDER BY +id")?;
        let entry = |row: &Row| {
            Ok((
                LaneId(row.get(0)?),
                row.get(1)?,
                row.get::<_, String>(2)?.into(),
            ))
        };
        Ok(query
            .query_map([], entry)?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn brief(&self, id: LaneId) -> Result<Brief> {
        let first = "SELECT body FROM events WHERE stream = ? ORDER BY seq LIMIT 1";
        match self
            .db
            .query_row(first, [stream(id)], |row| Ok(decode(row, 0)))?
        {
            Ok(Event::Opened { brief, .. }) => Ok(brief),
            _ => Err(Error::refused("the record of the lane's brief is damaged")),
        }
    }

    pub fn events(&self, id: LaneId) -> Result<Vec<(Timestamp, Result<Event, String>)>> {
        events(&self.db, id)
    }

    /// They are read from the events, since a supervisor of an earlier release would drop them from
    /// the lane's row.
    pub fn acceptances(&self, id: LaneId) -> Result<Vec<Acceptance>> {
        let sql = r#"SELECT body FROM events WHERE stream = ? AND body LIKE
            '{"event":"accepted"%' ORDER BY seq"#;
        let mut query = self.db.prepare(sql)?;
        let found = query.query_map([stream(id)], |row| match decode(row, 0) {
            Ok(Event::Accepted(acceptance)) => Ok(Some(acceptance)),
            _ => Ok(None),
        })?;
        Ok(found
            .filter_map(Result::transpose)
            .collect::<rusqlite::Result<_>>()?)
    }

    /// A message's whole text.
    pub fn message(&self, lane: LaneId, wanted: MessageId) -> Result<String> {
        let mut query = self
            .db
            .prepare("SELECT body FROM events WHERE stream = ? ORDER BY seq DESC")?;
        let mut rows = query.query([stream(lane)])?;
        while let Some(row) = rows.next()? {
            if let Ok(Event::MessageQueued { id, text, .. }) = decode(row, 0)
                && id == wanted
            {
                return Ok(text);
            }
        }
        Err(Error::refused("the record of the message is damaged"))
    }

    pub fn append(&self, id: LaneId, event: &Event) -> Result<Lane> {
        self.write(|writer| writer.append(id, event))
    }
}

impl Writer<'_> {
    pub fn lane(&self, id: LaneId) -> Result<Lane> {
        Ok(lane(&self.db, id)?.lane)
    }

    /// With no id, it gets a new one.
    pub fn open_lane(&self, id: Option<LaneId>, opening: Opening, brief: Brief) -> Result<Lane> {
        let insert =
            "INSERT INTO lanes (id, name, path, closed, revision, body) VALUES (?, ?, ?, 0, 0, '')";
        // SQLite's own choice would follow the highest id, which may be that of a record.
        let last = self.last_id("lanes")?;
        let id = id.unwrap_or(LaneId(last + 1));
        self.db.execute(
            insert,
            params![id.0, opening.name.as_str(), opening.path.to_string_lossy()],
        )?;
        if opening.host.is_some() {
            self.set_last_id("lanes", last)?;
        }
        let lane = Lane::new(id, opening.clone(), self.at.get());
        self.log(
            &stream(lane.id),
            &Event::Opened {
                opening: Box::new(opening),
                brief,
            },
        )?;
        self.save(&lane)?;
        Ok(lane)
    }

    pub fn append(&self, id: LaneId, event: &Event) -> Result<Lane> {
        let mut lane = self.lane(id)?;
        lane.apply(event, self.at.get());
        if backup::is_outdated_by(&lane, event) {
            self.outdated.borrow_mut().insert(id);
        }
        self.log(&stream(id), event)?;
        self.save(&lane)?;
        Ok(lane)
    }

    /// Frees the lane's name. Its events stay.
    pub fn abandon(&self, lane: &Lane, cause: &str) -> Result<()> {
        self.log(
            &stream(lane.id),
            &Event::Abandoned {
                cause: cause.to_owned(),
            },
        )?;
        self.db
            .execute("DELETE FROM lanes WHERE id = ?", [lane.id.0])?;
        Ok(())
    }

    /// Takes a closed lane off every list, and frees its name. Its landings still count for other
    /// lanes.
    pub fn remove(&self, id: LaneId) -> Result<()> {
        self.append(id, &Event::Removed)?;
        self.forget_spending(id)?;
        self.db.execute(
            "DELETE FROM events WHERE stream = ?",
            [format!("timeline/{id}")],
        )?;
        self.db.execute(
            "UPDATE lanes SET closed = 2, name = ':' || id, pane = NULL WHERE id = ?",
            [id.0],
        )?;
        Ok(())
    }

    pub fn set_pane(&self, id: LaneId, pane: Option<&Pane>) -> Result<()> {
        let update = "UPDATE lanes SET pane = ?, revision = ? WHERE id = ?";
        self.db.execute(
            update,
            params![pane.map(encode).transpose()?, self.revision.0, id.0],
        )?;
        Ok(())
    }

    fn save(&self, lane: &Lane) -> Result<()> {
        let update = "UPDATE lanes SET body = ?, name = ?, path = ?, closed = ?, revision = ? \
             WHERE id = ? AND closed <= 1";
        self.db.execute(
            update,
            params![
                encode(&StoredLane {
                    fold_version: FOLD_VERSION,
                    lane
                })?,
                lane.name(),
                lane.opening.path.to_string_lossy(),
                lane.is_closed(),
                self.revision.0,
                lane.id.0
            ],
        )?;
        Ok(())
    }
}

pub(super) fn stream(id: LaneId) -> String {
    format!("lane/{id}")
}

fn lane(db: &Connection, id: LaneId) -> Result<LaneRow> {
    let query = format!("SELECT {COLUMNS} FROM lanes WHERE id = ?");
    let found = db
        .query_row(&query, [id.0], |row| Ok(read_row(db, row)))
        .optional()?;
    Ok(found.ok_or_else(|| Error::refused("that lane no longer exists"))???)
}

fn id_and_name(row: &Row) -> rusqlite::Result<(LaneId, String)> {
    Ok((LaneId(row.get(0)?), row.get(1)?))
}

fn is_our_fold(row: &Row) -> bool {
    let start = format!(r#"{{"fold_version":{FOLD_VERSION},"#);
    let body = row.get_ref(2).ok().and_then(|body| body.as_bytes().ok());
    body.is_some_and(|body| body.starts_with(start.as_bytes()))
}

/// The row is only a cache of the fold. It is replayed from the events if it is damaged, or if the
/// lane is open and another release saved it.
fn read_row(db: &Connection, row: &Row) -> Result<Result<LaneRow, Unreadable>> {
    let lane = match decode::<Lane>(row, 2) {
        Ok(lane) if lane.is_closed() || is_our_fold(row) => Ok(lane),
        Ok(lane) => Ok(replay(db, lane.id)?.unwrap_or(lane)),
        Err(_) => replay(db, LaneId(row.get(0)?))?,
    };
    let name = row.get(1)?;
    Ok(lane
        .map(|lane| LaneRow {
            lane,
            pane: decode(row, 3).ok(),
            run: decode(row, 4).ok(),
        })
        .map_err(|cause| Unreadable { name, cause }))
}

fn events(db: &Connection, id: LaneId) -> Result<Vec<(Timestamp, Result<Event, String>)>> {
    let mut query = db.prepare("SELECT body, at FROM events WHERE stream = ? ORDER BY seq")?;
    Ok(query
        .query_map([stream(id)], |row| {
            Ok((Timestamp(row.get(1)?), decode(row, 0)))
        })?
        .collect::<rusqlite::Result<_>>()?)
}

fn replay(db: &Connection, id: LaneId) -> Result<Result<Lane, String>> {
    let mut lane = None;
    for (at, event) in events(db, id)? {
        match (event, &mut lane) {
            (Ok(Event::Opened { opening, .. }), None) => lane = Some(Lane::new(id, *opening, at)),
            (Ok(event), Some(lane)) => lane.apply(&event, at),
            (Ok(_), None) => break,
            (Err(cause), _) => return Ok(Err(cause)),
        }
    }
    Ok(lane.ok_or_else(|| "its first event is missing".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::super::Layout;
    use super::*;
    use crate::model::agent::pane::State;
    use crate::model::base::ids::{RunId, TreeId};
    use crate::model::evidence::ledger::Reading;
    use crate::model::lane::history::Occasion;
    use crate::model::status::view::sample;

    fn open(journal: &Journal, name: &str) -> LaneId {
        let opening = sample::lane(1, name, State::Stopped, Reading::NotRun)
            .lane_state
            .lane
            .opening;
        journal
            .write(|writer| writer.open_lane(None, opening, Brief::default()))
            .unwrap()
            .id
    }

    #[test]
    fn a_follower_reads_only_what_changed() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Layout::new(dir.path())).unwrap();
        let first = open(&journal, "a");
        let second = open(&journal, "b");
        let cursor = journal.lanes_since(Revision(0), true).unwrap().revision;
        journal.append(second, &Event::SetupDone).unwrap();
        let changes = journal.lanes_since(cursor, true).unwrap();
        assert_eq!(changes.present, [first, second]);
        assert_eq!(
            changes
                .changed
                .iter()
                .map(|listed| listed.lane.id)
                .collect::<Vec<_>>(),
            [second]
        );
    }

    /// A journal with this many closed lanes that have landed, and one open lane.
    fn with_past(dir: &Path, closed: usize) -> Journal {
        let journal = Journal::open(&Layout::new(dir)).unwrap();
        let first = open(&journal, "past");
        let checkpoint = Event::Checkpoint {
            tree: TreeId("old".into()),
            occasion: Occasion::Settled,
            ground: None,
        };
        journal.append(first, &checkpoint).unwrap();
        journal
            .append(first, &Event::Landed(Default::default()))
            .unwrap();
        let copy = format!(
            "WITH RECURSIVE ids(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM ids WHERE n < {closed})
            INSERT INTO lanes SELECT n, name || n, path || n, 1, revision, body, NULL
                FROM ids, lanes;
            UPDATE lanes SET closed = 1;
            INSERT INTO events (stream, at, body)
                SELECT 'lane/' || id, at, events.body FROM lanes CROSS JOIN events WHERE id > 1;"
        );
        journal.db.execute_batch(&copy).unwrap();
        open(&journal, "new");
        journal
    }

    /// How many times SQLite looks at a page of the file during `read`.
    fn pages_read(journal: &Journal, read: &dyn Fn(&Journal)) -> i32 {
        use rusqlite::ffi::{
            SQLITE_DBSTATUS_CACHE_HIT, SQLITE_DBSTATUS_CACHE_MISS, sqlite3_db_status,
        };
        let take_count = || {
            let mut total = 0;
            for counter in [SQLITE_DBSTATUS_CACHE_HIT, SQLITE_DBSTATUS_CACHE_MISS] {
                let mut count = 0;
                // SAFETY: the connection is open, and both pointers are to live numbers.
                unsafe { sqlite3_db_status(journal.db.handle(), counter, &mut count, &mut 0, 1) };
                total += count;
            }
            total
        };
        take_count();
        read(journal);
        take_count()
    }

    #[test]
    fn everyday_reads_pass_over_closed_lanes() {
        let dir = tempfile::tempdir().unwrap();
        let young = with_past(&dir.path().join("young"), 10);
        let old = with_past(&dir.path().join("old"), 10_000);
        let reads: [&dyn Fn(&Journal); 9] = [
            &|journal| {
                assert_eq!(
                    journal
                        .lanes_since(Revision(0), false)
                        .unwrap()
                        .changed
                        .len(),
                    1
                )
            },
            &|journal| {
                assert_eq!(
                    journal
                        .lanes_since(Revision(3), true)
                        .unwrap()
                        .present
                        .len(),
                    1
                )
            },
            &|journal| assert!(journal.lane_named("NEW").unwrap().is_some()),
            &|journal| assert!(journal.lane_named("nobody").unwrap().is_none()),
            &|journal| assert!(journal.lanes_at(Path::new("/nowhere")).unwrap().is_empty()),
            &|journal| assert!(journal.users_of(&TreeId("new".into())).unwrap().is_empty()),
            &|journal| assert!(journal.parts(RunId(1)).unwrap().is_empty()),
            &|journal| {
                assert_eq!(
                    journal.closed_after(Default::default(), 1).unwrap().len(),
                    1
                )
            },
            &|journal| {
                let third = journal.past_landing(2).unwrap().unwrap();
                assert_eq!(journal.landings_since("main", &third).unwrap().len(), 3);
            },
        ];
        for (number, read) in reads.into_iter().enumerate() {
            let few = pages_read(&young, read);
            let many = pages_read(&old, read);
            // Each tree of pages is a level or two deeper.
            assert!(many <= 3 * few, "read {number}: {few} pages, then {many}");
        }
    }

    #[test]
    fn a_damaged_row_is_replayed_and_a_damaged_stream_hides_no_other_lane() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Layout::new(dir.path())).unwrap();
        let first = open(&journal, "a");
        open(&journal, "b");
        let live = journal
            .append(
                first,
                &Event::WorktreeMade {
                    git_dir: "/g".into(),
                },
            )
            .unwrap();
        let damage =
            "UPDATE lanes SET body = x'ff'; UPDATE events SET body = '{' WHERE stream = 'lane/2'";
        journal.db.execute_batch(damage).unwrap();
        let changes = journal.lanes_since(Revision(0), true).unwrap();
        assert_eq!(changes.changed[0].lane, live);
        assert_eq!(changes.unreadable[0].name, "b");
    }

    #[test]
    fn a_newer_format_is_refused_for_opening_and_for_writing() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout::new(dir.path());
        let journal = Journal::open(&layout).unwrap();
        journal.db.pragma_update(None, "user_version", 999).unwrap();
        assert!(
            Journal::open(&layout)
                .err()
                .unwrap()
                .cause
                .contains("format 999")
        );
        assert!(
            journal
                .write(|writer| writer.save_task(None, &Default::default()))
                .is_err()
        );
    }
}
