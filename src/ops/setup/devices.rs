//! The paired devices. They are the user's, for every project, and only a hash of each token is
//! kept.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::Source;
use crate::model::base::device::{Device, PAIRING_LIFETIME, Right};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Digest;
use crate::model::base::text;
use crate::process;
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;

const MAX_NAME_WIDTH: usize = 40;

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    device: Device,
    token_sha256: Digest,
}

/// Every call reads the file, so a revocation by another process counts at once.
#[derive(Clone)]
pub struct Devices {
    file: PathBuf,
}

impl Devices {
    pub fn of(local: &LocalEnv) -> Result<Self> {
        let file = local.state_dir()?.join("devices.json");
        Ok(Self { file })
    }

    /// Leaves out those that have expired.
    fn read(&self) -> Result<Vec<Entry>> {
        let Some(source) = Source::read_if_present(&self.file)? else {
            return Ok(Vec::new());
        };
        let mut entries: Vec<Entry> = serde_json::from_str(&source.text)
            .context(format_args!("cannot read {}", self.file.display()))
            .map_err(|error| error.hint("delete that file, and pair your devices again"))?;
        entries.retain(|entry| process::now() < entry.device.expires);
        Ok(entries)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Entry>) -> Result<T>) -> Result<T> {
        let _turn = Lock::take(&self.file.with_extension("lock"))?;
        let mut entries = self.read()?;
        let changed = change(&mut entries)?;
        let json = serde_json::to_vec_pretty(&entries).context("cannot describe the devices")?;
        process::write_file(&self.file, json)?;
        Ok(changed)
    }

    pub fn list(&self) -> Result<Vec<Device>> {
        Ok(self.read()?.into_iter().map(|entry| entry.device).collect())
    }

    pub fn with_token(&self, token: &str) -> Result<Option<Device>> {
        let hash = Digest::of(token);
        let mut entries = self.read()?.into_iter();
        Ok((entries.find(|entry| entry.token_sha256 == hash)).map(|entry| entry.device))
    }

    /// Gives the device and its token. A name that is taken gets a number.
    pub fn add(&self, name: &str, right: Right) -> Result<(Device, String)> {
        let name = text::cut(text::reveal(&text::line(name)).trim(), MAX_NAME_WIDTH);
        let stem = Some(name.trim_start_matches('-')).filter(|name| !name.is_empty());
        let stem = stem.unwrap_or("browser");
        let token = format!(
            "{}{}",
            uuid::Uuid::new_v4().simple(),
            uuid::Uuid::new_v4().simple()
        );
        self.change(|entries| {
            let mut name = stem.to_owned();
            let mut number = 1;
            while entries.iter().any(|entry| entry.device.name == name) {
                number += 1;
                name = format!("{stem} {number}");
            }
            let paired = process::now();
            let device = Device {
                name,
                right,
                paired,
                expires: paired.after(PAIRING_LIFETIME),
            };
            entries.push(Entry {
                device: device.clone(),
                token_sha256: Digest::of(&token),
            });
            Ok((device, token))
        })
    }

    /// With no name, all of them. Gives those that it has revoked.
    pub fn revoke(&self, name: Option<&str>) -> Result<Vec<Device>> {
        self.change(|entries| {
            let is_meant = |entry: &mut Entry| name.is_none_or(|name| entry.device.name == name);
            let revoked =
                Vec::from_iter(entries.extract_if(.., is_meant).map(|entry| entry.device));
            match name {
                Some(name) if revoked.is_empty() => {
                    Err(Error::refused(format!("no device is called `{name}`"))
                        .hint("`sluice devices` lists them"))
                }
                _ => Ok(revoked),
            }
        })
    }
}
