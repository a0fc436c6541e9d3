//! What agents have spent, kept as running totals so that reading them costs the same for ever.
//!
//! Each total is one row of `events` that is updated in place, which needs no table of its own.

use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Journal, Writer, decode, encode};
use crate::model::agent::pane::{Spent, Usage};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Timestamp};

/// The project's spending has a row for each quarter of an hour. Midnight is at the start of one in
/// every time zone, so the processes that write need not agree with the reader on the zone.
const PROJECT: &str = "spent/project";
const QUARTER_HOUR_MS: i64 = 15 * 60 * 1_000;
const KEPT_MS: i64 = 2 * 24 * 60 * 60 * 1_000;
/// The time of a row that stands for no period.
const ALWAYS: i64 = 0;

fn lane_stream(lane: LaneId) -> String {
    format!("spent/lane/{lane}")
}

fn conversation_stream(lane: LaneId, conversation: &str) -> String {
    format!("spent/lane/{lane}/{conversation}")
}

/// The totals that a conversation last reported.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    tokens: u64,
    /// Absent if the conversation was begun elsewhere, and has not yet said what it cost there.
    usd: Option<f64>,
    /// It was loaded without its cost, which may go on from anywhere.
    awaits_cost: bool,
}

fn total<T: DeserializeOwned>(db: &Connection, stream: &str, at: i64) -> Result<Option<T>> {
    let query = "SELECT body FROM events WHERE stream = ? AND at = ?";
    let found = db.query_row(query, params![stream, at], |row| Ok(decode(row, 0).ok()));
    Ok(found.optional()?.flatten())
}

impl Journal {
    /// All that the lane's agent has used, in all its conversations.
    pub fn spent_by(&self, lane: LaneId) -> Result<Spent> {
        Ok(total(&self.db, &lane_stream(lane), ALWAYS)?.unwrap_or_default())
    }

    /// All that the project's agents have used on the local day that `now` is in.
    pub fn spent_on_day_of(&self, now: Timestamp) -> Result<Spent> {
        let mut query = self.db.prepare_cached(
            "SELECT body FROM events WHERE stream = ?1
                AND at >= 1000 * unixepoch(?2, 'unixepoch', 'localtime', 'start of day', 'utc')
                AND at < 1000 * unixepoch(?2, 'unixepoch', 'localtime', 'start of day', '+1 day',
                    'utc')",
        )?;
        let mut rows = query.query(params![PROJECT, now.0.div_euclid(1_000)])?;
        let mut spent = Spent::default();
        while let Some(row) = rows.next()? {
            spent = spent.plus(decode(row, 0).unwrap_or_default());
        }
        Ok(spent)
    }
}

impl Writer<'_> {
    /// Takes a conversation's totals, and counts what is new in them. Totals that are lower than
    /// before count for nothing, since reports may overtake each other.
    pub fn count_usage(&self, lane: LaneId, conversation: &str, totals: &Usage) -> Result<()> {
        let stream = conversation_stream(lane, conversation);
        let mut mark: Mark = total(&self.db, &stream, ALWAYS)?.unwrap_or_default();
        let now = totals.spent();
        let before = Spent {
            tokens: mark.tokens,
            usd: (mark.usd).unwrap_or(if mark.awaits_cost { now.usd } else { 0.0 }),
        };
        mark.tokens = now.tokens.max(before.tokens);
        if totals.cost_usd.is_some() {
            let is_first = std::mem::take(&mut mark.awaits_cost);
            mark.usd = Some(now.usd.max(if is_first { 0.0 } else { before.usd }));
        }
        self.set_total(&stream, ALWAYS, &mark)?;
        self.add_spending(lane, now.beyond(before))
    }

    /// Takes the totals that an agent starts from as it loads a conversation. They have been
    /// counted, or were spent elsewhere. An agent may also start again from zero.
    pub fn count_usage_from(&self, lane: LaneId, conversation: &str, totals: &Usage) -> Result<()> {
        let stream = conversation_stream(lane, conversation);
        let earlier: Mark = total(&self.db, &stream, ALWAYS)?.unwrap_or_default();
        let now = totals.spent();
        let mark = Mark {
            tokens: now.tokens,
            usd: totals.cost_usd.map(|_| now.usd).or(earlier.usd),
            awaits_cost: totals.cost_usd.is_none(),
        };
        self.set_total(&stream, ALWAYS, &mark)
    }

    /// What the lane spent still counts for the day.
    pub(super) fn forget_spending(&self, lane: LaneId) -> Result<()> {
        let delete = "DELETE FROM events WHERE stream = ?1 OR (stream >= ?1 || '/' \
            AND stream < ?1 || '0')";
        self.db.execute(delete, [lane_stream(lane)])?;
        Ok(())
    }

    fn add_spending(&self, lane: LaneId, more: Spent) -> Result<()> {
        if more == Spent::default() {
            return Ok(());
        }
        let now = self.at.get().0;
        let quarter_hour = now - now.rem_euclid(QUARTER_HOUR_MS);
        for (stream, at) in [(&*lane_stream(lane), ALWAYS), (PROJECT, quarter_hour)] {
            let before: Spent = total(&self.db, stream, at)?.unwrap_or_default();
            self.set_total(stream, at, &before.plus(more))?;
        }
        let prune = "DELETE FROM events WHERE stream = ? AND at < ?";
        self.db.execute(prune, params![PROJECT, now - KEPT_MS])?;
        Ok(())
    }

    fn set_total(&self, stream: &str, at: i64, total: &impl Serialize) -> Result<()> {
        let values = params![stream, at, encode(total)?];
        let update = "UPDATE events SET body = ?3 WHERE stream = ?1 AND at = ?2";
        if self.db.execute(update, values)? == 0 {
            let insert = "INSERT INTO events (stream, at, body) VALUES (?, ?, ?)";
            self.db.execute(insert, values)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::Layout;
    use super::*;

    const LANE: LaneId = LaneId(1);

    /// A token costs a quarter of a dollar, which a float holds exactly.
    fn usage(tokens: u64) -> Usage {
        Usage {
            input_tokens: Some(tokens),
            output_tokens: Some(0),
            cost_usd: Some(tokens as f64 / 4.0),
            ..Usage::default()
        }
    }

    fn count_at(journal: &Journal, at: i64, lane: LaneId, tokens: u64) {
        let count = |writer: &Writer| {
            writer.backdated(Timestamp(at), || {
                writer.count_usage(lane, "a", &usage(tokens))
            })
        };
        journal.write(count).unwrap();
    }

    /// `a=5` reports the totals of conversation `a`, and `a<5` loads it with those totals.
    #[test]
    fn nothing_is_counted_twice() {
        for (story, tokens) in [
            ("a=5 a=5 a=9", 9),
            ("a=9 a=5 a=9", 9),
            ("a=5 a<5 a=9", 9),
            // `/clear`, and back to the first conversation.
            ("a=5 b<0 b=7 a<5 a=6", 13),
            // A fork, or a conversation from elsewhere.
            ("a=5 b<5 b=7", 7),
            // An agent that counts from zero each time it starts.
            ("a=5 a<0 a=7", 12),
            // The conversation went on outside Sluice.
            ("a=5 a<8 a=9", 6),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let journal = Journal::open(&Layout::new(dir.path())).unwrap();
            for word in story.split(' ') {
                let totals = usage(word[2..].parse().unwrap());
                let count = |writer: &Writer| match &word[1..2] {
                    "=" => writer.count_usage(LANE, &word[..1], &totals),
                    _ => writer.count_usage_from(LANE, &word[..1], &totals),
                };
                journal.write(count).unwrap();
            }
            let spent = journal.spent_by(LANE).unwrap();
            assert_eq!(spent, usage(tokens).spent(), "{story}");
        }
    }

    /// Claude Code says what a conversation has cost only some time after it has loaded it.
    #[test]
    fn a_cost_that_comes_late_is_not_counted_again() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Layout::new(dir.path())).unwrap();
        let mut spent = Vec::new();
        // Begun elsewhere, then resumed with its cost, then resumed after it had lost its cost.
        for costs in [[5.0, 6.0], [6.0, 8.0], [0.0, 1.0]] {
            let run = |writer: &Writer| {
                writer.count_usage_from(LANE, "a", &Usage::default())?;
                for cost_usd in [None, Some(costs[0]), Some(costs[1])] {
                    let totals = Usage {
                        cost_usd,
                        ..usage(1)
                    };
                    writer.count_usage(LANE, "a", &totals)?;
                }
                Ok(())
            };
            journal.write(run).unwrap();
            spent.push(journal.spent_by(LANE).unwrap().usd);
        }
        assert_eq!(spent, [1.0, 3.0, 4.0]);
    }

    #[test]
    fn a_day_begins_at_local_midnight_and_outlives_its_lanes() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Layout::new(dir.path())).unwrap();
        let query = "SELECT 1000 * unixepoch('2026-06-10 00:00', 'utc')";
        let midnight: i64 = journal.db.query_row(query, [], |row| row.get(0)).unwrap();
        count_at(&journal, midnight - 1, LANE, 100);
        count_at(&journal, midnight, LANE, 104);
        count_at(&journal, midnight + KEPT_MS / 2 - 1, LaneId(10), 8);
        journal
            .write(|writer| writer.forget_spending(LANE))
            .unwrap();
        let on_day_of = |at| journal.spent_on_day_of(Timestamp(at)).unwrap();
        assert_eq!(on_day_of(midnight - 1), usage(100).spent());
        assert_eq!(on_day_of(midnight + 5_000), usage(12).spent());
        assert_eq!(journal.spent_by(LANE).unwrap(), Spent::default());
        assert_eq!(journal.spent_by(LaneId(10)).unwrap().tokens, 8);
    }

    #[test]
    fn the_totals_do_not_grow_with_history() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Layout::new(dir.path())).unwrap();
        for step in 1..=1_000 {
            count_at(&journal, step * QUARTER_HOUR_MS, LANE, step as u64);
        }
        let count = "SELECT count(*) FROM events";
        let rows: i64 = journal.db.query_row(count, [], |row| row.get(0)).unwrap();
        assert!(rows < 200, "{rows}");
        assert_eq!(journal.spent_by(LANE).unwrap().tokens, 1_000);
    }
}
