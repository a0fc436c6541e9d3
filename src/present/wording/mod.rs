//! Puts lanes and ledgers into words, once for the command line and the cockpit.

mod agent;
mod autopilot;
mod checks;
mod landing;
mod row;

pub use self::agent::{agent, claim, fate, messages, notices, subject};
pub use self::autopilot::{activity, autopilot, autopilot_details, comments, spending};
pub use self::checks::{check, findings, holds, ledger};
pub use self::landing::integration;
pub use self::row::{evidence, headline, mark, pull, row, state, worker};
