//! LCOV tracefiles, as percentages.
//!
//! One source file can have several records, one for each test or shard. What any of them hit
//! counts once.

use std::collections::HashMap;

use super::TestReport;

/// The lines, functions or branches of one source file.
#[derive(Default)]
struct Coverage<'a> {
    /// Whether each was hit.
    items: HashMap<&'a str, bool>,
    /// The totals that the records state, for a tool that lists no single item.
    stated_found: f64,
    stated_hit: f64,
}

#[derive(Default)]
struct SourceFile<'a> {
    lines: Coverage<'a>,
    functions: Coverage<'a>,
    branches: Coverage<'a>,
}

impl<'a> Coverage<'a> {
    fn add(&mut self, item: &'a str, hits: f64) {
        // A counter that went below zero is printed as a number near 2^64, or as a negative one.
        let was_hit = hits > 0.0 && hits < 2_f64.powi(63);
        *self.items.entry(item).or_default() |= was_hit;
    }

    fn found(&self) -> f64 {
        if self.items.is_empty() {
            self.stated_found
        } else {
            self.items.len() as f64
        }
    }

    fn hit(&self) -> f64 {
        if self.items.is_empty() {
            return self.stated_hit.min(self.stated_found);
        }
        self.items.values().filter(|was_hit| **was_hit).count() as f64
    }
}

impl<'a> SourceFile<'a> {
    /// It is `None` if the line lacks a count that it must have.
    fn read(&mut self, key: &str, fields: &'a str) -> Option<()> {
        match key {
            "DA" => {
                let mut fields = fields.split(',');
                self.lines.add(fields.next()?, count(fields.next()?)?);
            }
            "FNDA" => {
                let (hits, name) = fields.split_once(',')?;
                self.functions.add(name, count(hits)?);
            }
            "BRDA" => {
                let (branch, hits) = fields.rsplit_once(',')?;
                self.branches
                    .add(branch, if hits == "-" { 0.0 } else { count(hits)? });
            }
            "FNF" => self.functions.stated_found = self.functions.stated_found.max(count(fields)?),
            "FNH" => self.functions.stated_hit = self.functions.stated_hit.max(count(fields)?),
            "BRF" => self.branches.stated_found = self.branches.stated_found.max(count(fields)?),
            "BRH" => self.branches.stated_hit = self.branches.stated_hit.max(count(fields)?),
            _ => {}
        }
        Some(())
    }
}

fn count(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|count: &f64| count.abs() < 1e30)
}

pub fn parse(text: &str) -> Result<TestReport, String> {
    if text.trim_end().lines().next_back() != Some("end_of_record") {
        return Err("it does not end with end_of_record".into());
    }
    let mut files: HashMap<&str, SourceFile> = HashMap::new();
    let mut path = "";
    for (number, line) in (1..).zip(text.lines()) {
        match line.split_once(':') {
            Some(("SF", name)) => path = name,
            Some((key, fields)) => {
                let file = files.entry(path).or_default();
                file.read(key, fields)
                    .ok_or_else(|| format!("line {number}: a count is missing or not a number"))?;
            }
            None => {}
        }
    }
    let mut report = TestReport::default();
    let mut total = |name: &str, parts: Vec<&Coverage>| {
        let hit = parts.iter().map(|part| part.hit()).sum();
        report.add_percentage(name, hit, parts.iter().map(|part| part.found()).sum());
    };
    total("lines", files.values().map(|file| &file.lines).collect());
    total(
        "functions",
        files.values().map(|file| &file.functions).collect(),
    );
    total(
        "branches",
        files.values().map(|file| &file.branches).collect(),
    );
    Ok(report)
}
