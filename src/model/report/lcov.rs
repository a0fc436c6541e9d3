//! LCOV tracefiles, as percentages.

use std::collections::HashMap;

use super::Report;

pub fn parse(text: &str) -> Result<Report, String> {
    if text.trim_end().lines().next_back() != Some("end_of_record") {
        return Err("it does not end with end_of_record".into());
    }
    let mut totals: HashMap<&str, f64> = HashMap::new();
    for (number, line) in text.lines().enumerate() {
        let invalid = |_| format!("line {}: that is no count", number + 1);
        match line.split_once(':') {
            Some((key @ ("FNF" | "FNH" | "BRF" | "BRH"), count)) => {
                *totals.entry(key).or_default() += f64::from(count.trim().parse::<u32>().map_err(invalid)?)
            }
            Some(("DA", fields)) => {
                let hits: i64 =
                    fields.split(',').nth(1).unwrap_or_default().trim().parse().map_err(invalid)?;
                *totals.entry("LF").or_default() += 1.0;
                *totals.entry("LH").or_default() += f64::from(hits > 0);
            }
            _ => {}
        }
    }
    let mut report = Report::default();
    for (name, found, hit) in [("lines", "LF", "LH"), ("functions", "FNF", "FNH"), ("branches", "BRF", "BRH")]
    {
        if let Some(found) = totals.get(found).filter(|found| **found > 0.0) {
            report.add(name, 100.0 * totals.get(hit).unwrap_or(&0.0) / found);
        }
    }
    Ok(report)
}
