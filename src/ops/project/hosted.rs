//! What a project on a host has been told by the project at home.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Source;
use crate::git::CopySettings;
use crate::model::base::error::{Context, Error, Result};
use crate::ops::Project;
use crate::process;
use crate::store::Layout;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HomeSettings {
    /// What this machine is called at home.
    pub host: String,
    /// For each base, the parts of its trusted config files, in the order in which they apply.
    pub configs: BTreeMap<String, Vec<Source>>,
    pub repository: CopySettings,
    pub is_paused: bool,
}

impl HomeSettings {
    /// `None` unless the project is a host's copy.
    pub fn read(layout: &Layout) -> Result<Option<Self>> {
        let path = layout.home();
        let failed = || format!("cannot read {}", path.display());
        match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.context(failed())?).context(failed()),
        }
    }

    pub fn save(&self, layout: &Layout) -> Result<()> {
        let text = serde_json::to_vec(self).context("cannot describe the settings")?;
        process::write_file(&layout.home(), text)
    }

    pub fn config_of(&self, base: Option<&str>) -> &[Source] {
        let own = base.and_then(|base| self.configs.get(base));
        own.or(self.configs.values().next())
            .map_or(&[], Vec::as_slice)
    }
}

impl Project {
    /// Whether this is a host's copy of a project on another machine.
    pub fn is_hosted(&self) -> bool {
        self.layout.home().exists()
    }

    /// What this machine is called at home, if the project is a host's copy.
    pub fn name_at_home(&self) -> Option<String> {
        let read = || Some(HomeSettings::read(&self.layout).ok()??.host);
        self.name_at_home.get_or_init(read).clone()
    }

    pub fn require_home(&self) -> Result<()> {
        if self.is_hosted() {
            return Err(Error::refused("the work of a host's lanes lands at home")
                .hint("the operator lands it on the machine that opened the lane"));
        }
        Ok(())
    }
}
