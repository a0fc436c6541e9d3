//! The keys that agents give their requests, so that one which is repeated has no second effect.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Writer, decode, encode};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId};

impl Writer<'_> {
    /// The result of the earlier request with this key. With none, the key is now the caller's.
    pub fn claim_request<T: DeserializeOwned>(
        &self,
        lane: LaneId,
        key: &Digest,
        content: &Digest,
    ) -> Result<Option<T>> {
        let query = "SELECT digest, result FROM requests WHERE lane = ? AND key = ?";
        let earlier = self.db.query_row(query, params![lane.0, key.0], |row| {
            Ok((Digest(row.get(0)?), decode(row, 1).ok()))
        });
        match earlier.optional()? {
            None => {
                let insert = "INSERT INTO requests VALUES (?, ?, ?, NULL)";
                self.db.execute(insert, params![lane.0, key.0, content.0])?;
                Ok(None)
            }
            Some((earlier, _)) if earlier != *content => {
                Err(Error::refused("that key belongs to another request").hint("choose a new one"))
            }
            Some((_, None)) => Err(Error::inconclusive(
                "the request with that key is under way, or was cut short",
            )
            .hint("the request was not repeated; check whether it took effect")),
            Some((_, result)) => Ok(result),
        }
    }

    /// With no result it had no effect, and the key is free again.
    pub fn settle_request(
        &self,
        lane: LaneId,
        key: &Digest,
        result: Option<&impl Serialize>,
    ) -> Result<()> {
        match result {
            Some(result) => self.db.execute(
                "UPDATE requests SET result = ? WHERE lane = ? AND key = ?",
                params![encode(result)?, lane.0, key.0],
            )?,
            None => self.db.execute(
                "DELETE FROM requests WHERE lane = ? AND key = ?",
                params![lane.0, key.0],
            )?,
        };
        Ok(())
    }
}
