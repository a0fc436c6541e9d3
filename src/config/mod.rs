//! The files that people write: config, plans, rituals, workflows and experiments. All of a file's
//! mistakes are listed together.

mod agent;
mod autopilot;
mod connections;
pub mod detect;
mod document;
pub mod experiment;
mod field;
mod for_hosts;
pub mod hypagraph;
mod machines;
mod params;
mod plan;
pub mod ritual;
pub mod schema;
mod script;
mod serve;
mod settings;
mod source;
pub mod workflow;

pub use self::agent::{Role, read_manifest};
pub use self::connections::{BrowserSettings, McpServer};
pub use self::for_hosts::{ConfigOrigin, part_for_hosts, with_host, without_host};
pub use self::machines::require_host;
pub use self::params::{Param, about, params, parses};
pub use self::plan::read_plan;
pub use self::serve::{ServeSettings, parse_listen, parse_public_url};
pub use self::settings::{Integrate, Names, Notify, Origin, Settings, Theme};
pub use self::source::{FILE_LIMIT, Source, read_file, read_text};

#[cfg(test)]
mod tests;
