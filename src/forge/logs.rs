//! Finds the failure in the log of a CI job, which goes on with its clean-up afterwards.

use crate::model::base::text;
use crate::present::ledger::failure_excerpt;

const MAX_LINE_WIDTH: usize = 240;
/// The sections that a GitLab runner begins once the job's script has ended.
const AFTER_THE_SCRIPT: [&str; 4] = ["after_script", "upload_", "archive_", "cleanup_"];

/// A line as a terminal would show it, without the time that the runner put before it.
fn readable(line: &str) -> String {
    let untimed = match line.split_once("Z ") {
        Some((time, rest)) if time.len() < 30 && time.contains('T') && !time.contains(' ') => rest,
        _ => line,
    };
    let last_drawn = untimed.trim_end().rsplit('\r').next().unwrap_or_default();
    text::cut(&text::line(last_drawn), MAX_LINE_WIDTH)
}

/// From the step of GitHub Actions that reported the first error.
pub fn of_actions(log: &[u8]) -> String {
    let mut lines = Vec::from_iter(String::from_utf8_lossy(log).lines().map(readable));
    let Some(error) = lines.iter().position(|line| line.starts_with("##[error]")) else {
        return failure_excerpt(&lines);
    };
    let is_step = |line: &String| line.starts_with("##[group]Run ");
    let is_past_the_step = |line: &String| is_step(line) || line.starts_with("Post job cleanup");
    let length = lines[error..].iter().position(is_past_the_step);
    lines.truncate(length.map_or(lines.len(), |length| error + length));
    let Some(step) = lines[..error].iter().rposition(is_step) else {
        return failure_excerpt(&lines);
    };
    // The step's header repeats its script, its shell and its variables.
    let header = lines[step..error]
        .iter()
        .position(|line| line == "##[endgroup]");
    let output = &lines[step + header.unwrap_or(0) + 1..];
    let command = lines[step].trim_start_matches("##[group]");
    format!("{command}\n{}", failure_excerpt(output))
}

pub fn of_gitlab(log: &[u8]) -> String {
    let ends_the_script = |line: &str| {
        let mut sections = line.split("section_start:").skip(1);
        sections.any(|rest| {
            let name = rest.split_once(':').map_or("", |(_, name)| name);
            AFTER_THE_SCRIPT.iter().any(|late| name.starts_with(late))
        })
    };
    let log = String::from_utf8_lossy(log);
    let script = log.lines().take_while(|line| !ends_the_script(line));
    failure_excerpt(&Vec::from_iter(script.map(readable)))
}
