//! Checks, receipts, holds and what "ready" means.

mod evidence;
mod holds;
mod ready;
