//! Lanes on other machines. Each is a lane of the Sluice there, in a copy of this project.
//!
//! The project at home sends its bases, its trusted config and its landings, and takes the lanes'
//! work back as git objects. `api/hosts/` has the process that answers on a host.

pub mod cache;
pub mod calls;
pub mod close;
pub mod manage;
pub mod open;
pub mod records;
pub mod session;
pub mod update;

use std::ops::Range;

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::machine::Host;
use crate::model::base::text;
use crate::ops::Project;
use crate::ops::project::configure::Config;

#[derive(Clone, Debug, PartialEq)]
pub struct NamedHost {
    pub name: String,
    pub settings: Host,
}

impl NamedHost {
    pub fn all(config: &Config) -> Vec<Self> {
        let hosts = config.preferences().hosts.clone().into_iter();
        (hosts.map(|(name, settings)| Self { name, settings })).collect()
    }

    pub fn named(project: &Project, name: &str) -> Result<Self> {
        let config = Config::load(project, None)?;
        let hosts = Self::all(&config);
        let Some(host) = hosts.iter().find(|host| host.name == name) else {
            if let Some(fault) = config.faults.first() {
                return Err(fault.clone());
            }
            let names = Vec::from_iter(hosts.iter().map(|host| host.name.as_str()));
            let hint = match text::nearest(name, names) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("`sluice host add {name}` adds it"),
            };
            return Err(Error::refused(format!("there is no host `{name}`")).hint(hint));
        };
        let has_same_ids = |other: &&Self| other.name != name && other.ids() == host.ids();
        match hosts.iter().find(has_same_ids) {
            None => Ok(host.clone()),
            Some(other) => Err(Error::refused(format!(
                "the hosts {name} and {} would give their lanes the same ids",
                other.name
            ))
            .hint("give one of them another name")),
        }
    }

    /// `None` if the lane is on this machine.
    pub fn of_lane(project: &Project, lane: LaneId) -> Result<Option<Self>> {
        if !project.journal.is_record(lane) {
            return Ok(None);
        }
        let name = project.journal.lane(lane)?.lane.opening.host;
        Self::named(project, &name.unwrap_or_default()).map(Some)
    }

    pub fn ids(&self) -> Range<LaneId> {
        LaneId::range_of_host(&self.name)
    }
}
