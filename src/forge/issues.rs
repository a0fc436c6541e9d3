//! The issues of a repository on GitHub.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Forge;
use crate::model::base::error::{Error, Result};

/// Left to itself, `gh` lists 30.
const LIMIT: &str = "--limit=1000";
const FIELDS: &str = "--json=number,title,body,url,state";

#[derive(Deserialize)]
pub struct TrackerIssue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
    state: String,
}

impl TrackerIssue {
    pub fn is_open(&self) -> bool {
        self.state == "OPEN"
    }
}

impl Forge {
    pub fn issue(&self, number: u64) -> Result<TrackerIssue> {
        let mut found = self.read(&["issue", "view", &number.to_string(), FIELDS])?;
        (found.pop()).ok_or_else(|| Error::inconclusive("gh printed nothing"))
    }

    pub fn issues_with_label(&self, label: &str) -> Result<Vec<TrackerIssue>> {
        // `gh` reads the value as a row of CSV.
        let label = format!("--label=\"{}\"", label.replace('"', "\"\""));
        let pages: Vec<Vec<_>> =
            self.read(&["issue", "list", "--state=open", &label, LIMIT, FIELDS])?;
        Ok(pages.into_iter().flatten().collect())
    }

    pub fn open_issue_numbers(&self) -> Result<BTreeSet<u64>> {
        #[derive(Deserialize)]
        struct Row {
            number: u64,
        }
        let pages: Vec<Vec<Row>> =
            self.read(&["issue", "list", "--state=open", LIMIT, "--json=number"])?;
        Ok(pages.into_iter().flatten().map(|row| row.number).collect())
    }
}
