//! Where the paired page shows this project, for the links that hooks get.

use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::process;
use crate::process::lock::{self, Lock, Purpose};
use crate::store::Layout;

/// The variable in which the attention hook gets the link.
pub const LINK_VARIABLE: &str = "SLUICE_URL";

/// The address counts while the lock is held. Of two servers, the first keeps it.
pub fn publish(layout: &Layout, url: &str) -> Result<Option<Lock>> {
    let lock = Lock::try_take(&layout.page_lock(), Purpose::Other)?;
    if lock.is_some() {
        process::write_file(&layout.page_url(), url)?;
    }
    Ok(lock)
}

/// Empty while no page is served.
pub fn link_to(layout: &Layout, lane: LaneId) -> String {
    match std::fs::read_to_string(layout.page_url()) {
        Ok(url) if lock::is_held(&layout.page_lock()) => {
            format!("{url}#/lane/{}/{lane}", layout.key())
        }
        _ => String::new(),
    }
}
