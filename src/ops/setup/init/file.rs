//! The config file that `init` writes.

use std::path::PathBuf;

use crate::config::detect::{Detected, LeftOut};
use crate::config::{Origin, Settings, Source};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::text;
use crate::ops::Project;
use crate::ops::project::configure::{self, SHARED, Untrusted};
use crate::process;

pub struct ConfigFile {
    pub path: PathBuf,
    origin: Origin,
    /// What it held before `init`.
    original: Source,
    /// What it should hold now.
    expected: String,
}

impl ConfigFile {
    /// Refuses a file that has checks already, or to which there is nothing to add.
    pub fn open(project: &Project, detected: &Detected, shared: bool) -> Result<Self> {
        let path = match &project.location.checkout {
            _ if !shared => project.layout.config(),
            Some(top) => top.join(SHARED),
            None => {
                let error = Error::refused("a bare repository has no checkout to write to");
                return Err(error.hint("leave out --shared"));
            }
        };
        let name = path.display().to_string();
        let existing = Source::read_if_present(&path)?;
        if let Some(existing) = &existing {
            let refuse = |why: &str| {
                Error::refused(format!("{name} exists already, and {why}"))
                    .hint("edit it, or remove it first; `sluice doctor --checks` tries its checks")
            };
            detected
                .added_to(&existing.text)
                .map_err(|error| refuse(&error.cause))?;
            if detected.checks.is_empty() {
                return Err(refuse("Sluice found no check to add"));
            }
            // A committed link could lead to any file of the operator's.
            if shared && path.is_symlink() {
                return Err(refuse("it is a link"));
            }
        }
        let original = existing.unwrap_or(Source {
            name,
            text: String::new(),
        });
        let origin = if shared {
            Origin::Shared
        } else {
            Origin::Personal
        };
        Ok(Self {
            path,
            origin,
            expected: original.text.clone(),
            original,
        })
    }

    /// Returns `detected` as it was written. A later call replaces what an earlier one added.
    pub fn write(&mut self, project: &Project, mut detected: Detected) -> Result<Detected> {
        let name = &self.original.name;
        let present = Source::read_if_present(&self.path)?
            .map(|source| source.text)
            .unwrap_or_default();
        if present != self.expected {
            return Err(Error::refused(format!(
                "{name} was edited while `sluice init` was running"
            )));
        }
        let before = Settings::read(&self.original, self.origin)?;
        if let Some(own) = before.hooks.get(&Hook::Setup) {
            detected.fallback = None;
            if let Some(found) = detected
                .setup
                .replace(own.clone())
                .filter(|found| found != own)
            {
                let reason = format!(
                    "the config has its own, in place of {}",
                    text::command(&found)
                );
                detected.left_out.push(LeftOut {
                    name: "setup".into(),
                    reason,
                    check: None,
                });
            }
        }
        let source = Source {
            name: name.clone(),
            text: detected.added_to(&self.original.text)?,
        };
        let after = Settings::read(&source, self.origin)?;
        if let Some(folder) = self.path.parent() {
            process::make_dir(folder)?;
        }
        std::fs::write(&self.path, &source.text).context(format_args!("cannot write {name}"))?;
        // Commands that came with the repository do not become trusted by being added to.
        if self.origin == Origin::Shared
            && Untrusted::among(project, name, before.commands())?.is_none()
            && let Some(written) = Untrusted::among(project, name, after.commands())?
        {
            configure::trust(project, &written)?;
        }
        self.expected = source.text;
        Ok(detected)
    }
}
