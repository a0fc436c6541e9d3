//! Remembers the result of each merge that the radar has tried, between sweeps and between
//! processes.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::base::ids::Digest;
use crate::ops::Project;
use crate::process;
use crate::process::logging::OrLog;

/// How many results the file may hold that the last sweep did not use.
const MAX_SPARE_RESULTS: usize = 1_000;
const MAX_RESULTS: usize = 20_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MergeResult {
    pub paths: Vec<String>,
    pub adds_nothing: bool,
}

/// Each key is the digest of all that the merge depends on.
pub type Results = HashMap<Digest, MergeResult>;

/// For one sweep.
pub struct MergeCache {
    file: PathBuf,
    /// The repository's own settings can name a merge driver.
    settings: Digest,
    last: Results,
    used: Results,
    /// It is read only when the last sweep lacks a result.
    stored: Option<Results>,
    has_new_results: bool,
}

impl MergeCache {
    pub fn new(project: &Project, last: Results) -> Self {
        let read = |name| std::fs::read(project.repo.common_dir.join(name)).unwrap_or_default();
        Self {
            file: project.layout.merge_results(),
            settings: Digest::of([read("config"), read("info/attributes")].concat()),
            last,
            used: Results::new(),
            stored: None,
            has_new_results: false,
        }
    }

    pub fn key(&self, inputs: &impl Serialize) -> Digest {
        Digest::of(serde_json::to_vec(&(&self.settings, inputs)).unwrap_or_default())
    }

    pub fn get(&mut self, key: &Digest) -> Option<MergeResult> {
        if let Some(result) = self.used.get(key) {
            return Some(result.clone());
        }
        let result = match self.last.remove(key) {
            Some(result) => result,
            None => self.stored().remove(key)?,
        };
        self.used.insert(key.clone(), result.clone());
        Some(result)
    }

    /// A file that is missing or damaged only means that the merges are tried again.
    fn stored(&mut self) -> &mut Results {
        self.stored.get_or_insert_with(|| {
            let text = std::fs::read(&self.file).unwrap_or_default();
            serde_json::from_slice(&text).unwrap_or_default()
        })
    }

    pub fn insert(&mut self, key: Digest, result: MergeResult) {
        self.used.insert(key, result);
        self.has_new_results = true;
    }

    /// Stores what is new, and gives what the next sweep starts from.
    pub fn finish(self) -> Results {
        if self.has_new_results {
            let mut all = self.stored.unwrap_or_default();
            // A sweep of one lane should not throw the results of all the others away.
            let limit = if self.used.len() > 1 {
                MAX_SPARE_RESULTS
            } else {
                MAX_RESULTS
            };
            if all.len() > limit {
                all.clear();
            }
            all.extend(self.used.clone());
            let text = serde_json::to_vec(&all).unwrap_or_default();
            process::write_file(&self.file, text).or_log("save the results of merges");
        }
        self.used
    }
}
