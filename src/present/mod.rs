//! Puts the model into words and pictures, once for every front end. Nothing here does I/O.

pub mod comparison;
pub mod experiment;
pub mod highlight;
pub mod history;
pub mod ledger;
pub mod phrases;
pub mod ritual;
pub mod tone;
pub mod wording;
pub mod workflow;
