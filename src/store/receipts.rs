//! Receipts in the journal.

use rusqlite::{OptionalExtension, params};

use super::{Journal, Writer, decode, encode};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId, ReceiptId, TreeId};
use crate::model::evidence::ledger::Record;
use crate::model::evidence::receipt::{Damaged, End, Receipt, Site, Verdict};
use crate::model::lane::Event;

fn site_key(site: Site) -> &'static str {
    match site {
        Site::Lane => "lane",
        Site::Integration => "integration",
        Site::Control => "control",
        Site::Workflow => "workflow",
        Site::BaseTests => "base_tests",
    }
}

impl Journal {
    /// What a ledger of `tree` can need: the runs on it, those under way, and each check's last.
    pub fn record(&self, lane: LaneId, site: Site, tree: &TreeId) -> Result<Record> {
        let mut query = self.db.prepare(
            "SELECT id, name, body, tree = ?3 FROM receipts WHERE lane = ?1 AND site = ?2 AND (
                tree = ?3 OR verdict IS NULL OR id IN (
                    SELECT max(id) FROM receipts WHERE lane = ?1 AND site = ?2 AND verdict !=
                        'cancelled' GROUP BY name))
            ORDER BY id",
        )?;
        let mut rows = query.query(params![lane.0, site_key(site), tree.0])?;
        let mut record = Record::default();
        while let Some(row) = rows.next()? {
            let on_this_tree: bool = row.get(3)?;
            let receipt = decode::<Receipt>(row, 2)
                .map_err(|cause| format!("its record is damaged: {cause}"));
            match receipt.and_then(|receipt| {
                if on_this_tree {
                    self.verify_log(receipt)
                } else {
                    Ok(receipt)
                }
            }) {
                Ok(receipt) => record.receipts.push(receipt),
                Err(cause) if on_this_tree => {
                    record.damaged.push(Damaged {
                        id: ReceiptId(row.get(0)?),
                        check: row.get(1)?,
                        cause,
                    });
                }
                Err(_) => {}
            }
        }
        Ok(record)
    }

    /// `None` if it is missing or damaged.
    pub fn find_receipt(&self, id: ReceiptId) -> Option<Receipt> {
        let query = "SELECT body FROM receipts WHERE id = ?";
        self.db
            .query_row(query, [id.0], |row| Ok(decode(row, 0).ok()))
            .ok()?
    }

    /// The control runs on `tree` that have a verdict, whichever lane asked for them.
    pub fn controls(&self, tree: &TreeId) -> Result<Vec<Receipt>> {
        let mut query = self.db.prepare(
            "SELECT body FROM receipts WHERE site = 'control' AND tree = ? AND verdict IN \
             ('passed', 'failed') ORDER BY id",
        )?;
        let runs = query
            .query_map([&tree.0], |row| Ok(decode::<Receipt>(row, 0).ok()))?
            .collect::<rusqlite::Result<Vec<_>>>()?;
        Ok(runs
            .into_iter()
            .flatten()
            .filter(|run| run.set_aside.is_none())
            .collect())
    }

    /// The lane's runs with the base's tests on this subject, oldest first.
    pub fn base_test_runs(&self, lane: LaneId, subject: &Digest) -> Result<Vec<Receipt>> {
        let mut query = self.db.prepare(
            "SELECT body FROM receipts WHERE lane = ? AND site = 'base_tests' AND instr(body, \
             ?) ORDER BY id",
        )?;
        let runs = query.query_map(params![lane.0, subject.0], |row| {
            Ok(decode::<Receipt>(row, 0).ok())
        })?;
        Ok(runs
            .filter_map(Result::transpose)
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The failures on `tree`: in this lane's worktree, and in any landing.
    pub fn failures(&self, lane: LaneId, tree: &TreeId) -> Result<Vec<Receipt>> {
        let mut query = self.db.prepare(
            "SELECT body FROM receipts WHERE site IN ('integration', 'lane') AND tree = ? AND \
             verdict = 'failed' AND (site = 'integration' OR lane = ?)",
        )?;
        let runs = query.query_map(params![tree.0, lane.0], |row| {
            Ok(decode::<Receipt>(row, 0).ok())
        })?;
        Ok(runs
            .filter_map(Result::transpose)
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Refuses a result whose log is missing or has changed.
    fn verify_log(&self, receipt: Receipt) -> Result<Receipt, String> {
        let Some(End {
            verdict: Verdict::Passed | Verdict::Failed,
            output: Some(output),
            ..
        }) = &receipt.end
        else {
            return Ok(receipt);
        };
        if receipt.set_aside.is_some() {
            return Ok(receipt);
        }
        let log = self.layout.log(receipt.lane, receipt.id);
        match std::fs::metadata(&log) {
            Ok(found) if found.len() == output.log_bytes => Ok(receipt),
            Ok(_) => Err(format!(
                "its log {} is not as it was written",
                log.display()
            )),
            Err(error) => Err(format!("its log {} cannot be read: {error}", log.display())),
        }
    }

    /// Runs with a start and no end.
    pub fn unfinished(&self, lane: LaneId, site: Site) -> Result<Vec<ReceiptId>> {
        let mut query = self
            .db
            .prepare("SELECT id FROM receipts WHERE lane = ? AND site = ? AND verdict IS NULL")?;
        let ids = query.query_map(params![lane.0, site_key(site)], |row| {
            row.get(0).map(ReceiptId)
        })?;
        Ok(ids.collect::<rusqlite::Result<_>>()?)
    }
}

impl Writer<'_> {
    /// Records the start, and gives the receipt its id.
    pub fn start_check(&self, mut receipt: Receipt) -> Result<Receipt> {
        let insert = "INSERT INTO receipts (lane, site, name, tree, body) VALUES (?, ?, ?, ?, '')";
        let site = site_key(receipt.site);
        self.db.execute(
            insert,
            params![receipt.lane.0, site, receipt.check, receipt.snapshot.tree.0],
        )?;
        receipt.id = ReceiptId(self.db.last_insert_rowid());
        self.save_receipt(&receipt, &Event::CheckStarted(Box::new(receipt.clone())))?;
        Ok(receipt)
    }

    /// Only the first end that is recorded for a run counts.
    pub fn end_check(&self, lane: LaneId, id: ReceiptId, end: End) -> Result<Receipt> {
        let mut receipt = self.receipt(lane, id)?;
        if receipt.end.is_none() {
            receipt.end = Some(end.clone());
            self.save_receipt(
                &receipt,
                &Event::CheckEnded {
                    receipt: id,
                    end: Box::new(end),
                },
            )?;
        }
        Ok(receipt)
    }

    pub fn set_aside(&self, lane: LaneId, id: ReceiptId, reason: &str) -> Result<()> {
        let receipt = Receipt {
            set_aside: Some(reason.to_owned()),
            ..self.receipt(lane, id)?
        };
        self.save_receipt(
            &receipt,
            &Event::SetAside {
                receipt: id,
                reason: reason.to_owned(),
            },
        )
    }

    fn receipt(&self, lane: LaneId, id: ReceiptId) -> Result<Receipt> {
        let query = "SELECT body FROM receipts WHERE lane = ? AND id = ?";
        let found = self
            .db
            .query_row(query, [lane.0, id.0], |row| Ok(decode(row, 0)))
            .optional()?;
        let missing = || {
            Error::refused(format!("the lane has no receipt {id}"))
                .hint("`sluice evidence` names them")
        };
        found
            .ok_or_else(missing)?
            .map_err(|cause| Error::refused(format!("receipt {id} is damaged: {cause}")))
    }

    fn save_receipt(&self, receipt: &Receipt, event: &Event) -> Result<()> {
        let update = "UPDATE receipts SET verdict = ?, body = ? WHERE id = ?";
        self.db.execute(
            update,
            params![
                receipt.verdict().map(Verdict::word),
                encode(receipt)?,
                receipt.id.0
            ],
        )?;
        self.append(receipt.lane, event).map(drop)
    }
}
