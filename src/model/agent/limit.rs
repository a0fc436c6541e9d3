//! Recognises a usage limit in the error with which an agent's turn failed.
//!
//! Agents pass on their provider's words, so this knows the wording of the common ones. It is never
//! given what the model itself wrote.

use std::time::{Duration, UNIX_EPOCH};

use regex_lite::Regex;

use super::pane::UsageLimit;
use crate::model::base::ids::Timestamp;

/// Only the start of an error is read, since some hold a whole web page.
const MAX_ERROR_BYTES: usize = 4_000;

const LIMIT: &str = concat!(
    r"(usage|rate|spend|spending)[ _-]?limit|quota|too many requests|throttl",
    r"|resource[ _](has been )?exhausted|(hit|reached) (your|today's) [^.]{0,40}(limit|allowance)",
    r"|credit balance|insufficient[ _](balance|credits|funds)|out of (budget|credits|extra usage)",
    r"|^\W*429\b|(status|code|error|http|rejected)\W{1,4}429\b|\b429 status",
);
/// These use the same words, but no wait will cure them.
const NO_LIMIT: &str = "disk quota|request too large|quota project";
const RESET_TIME: &str = r#"resets_?at\\?"?: ?(\d{10})\b"#;
const RESET_DATE: &str = r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) utc";
const RESET_DELAY: &str = concat!(
    r"(?:(?:again|retry|resets?) (?:in|after)|retrydelay\W+|server requested) ?~?",
    r"((?:\d[\d.]* ?(?:ms|[dhms][a-z]*) ?)+)",
);

pub fn in_error(error: &str, now: Timestamp) -> Option<UsageLimit> {
    let error = error[..error.floor_char_boundary(MAX_ERROR_BYTES)].to_lowercase();
    let find = |pattern: &str| Regex::new(pattern).ok()?.captures(&error);
    if find(LIMIT).is_none() || find(NO_LIMIT).is_some() {
        return None;
    }
    let after = |start: Timestamp, delay: Duration| {
        let milliseconds = i64::try_from(delay.as_millis()).ok()?;
        start.0.checked_add(milliseconds).map(Timestamp)
    };
    let time = || at_second(find(RESET_TIME)?[1].parse().ok()?);
    let date = || {
        let found = find(RESET_DATE)?;
        let time = humantime::parse_rfc3339(&format!("{}T{}:00Z", &found[1], &found[2])).ok()?;
        after(Timestamp(0), time.duration_since(UNIX_EPOCH).ok()?)
    };
    let delay = || after(now, humantime::parse_duration(&find(RESET_DELAY)?[1]).ok()?);
    Some(UsageLimit {
        resets: time().or_else(date).or_else(delay),
    })
}

/// Providers give times in seconds since 1970.
pub fn at_second(second: i64) -> Option<Timestamp> {
    second.checked_mul(1_000).map(Timestamp)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_798_565_000_000;

    #[test]
    fn a_limit_is_recognised_with_the_time_of_its_reset() {
        for (error, milliseconds) in [
            (
                r#"429: {"type":"usage_limit_reached","resets_at":1798572200,"plan_type":"plus"}"#,
                Some(7_200_000),
            ),
            (
                "You have hit your ChatGPT usage limit (plus plan). Try again in ~42 min.",
                Some(42 * 60_000),
            ),
            (
                "You've hit your usage limit. Try again in 2 days 3 hours 1 minute.",
                Some((51 * 60 + 1) * 60_000),
            ),
            (
                "Rate limit reached for gpt-5 on tokens per min (TPM). Please try again in 1.5s.",
                Some(1_500),
            ),
            ("Rate limit reached. Try again in 6m12s.", Some(372_000)),
            (
                r#"{"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "34s"}]}"#,
                Some(34_000),
            ),
            (
                "Server requested 7200s retry delay (max: 60s). 429 status code (no body)",
                Some(7_200_000),
            ),
            (
                "API Error: 400 You have reached your specified API usage limits. You will regain \
                 access on 2027-01-01 at 00:00 UTC.",
                Some(196_600_000),
            ),
            ("You've hit your weekly limit · resets 1:05am (UTC)", None),
            ("API Error: Request rejected (429) · Slow down", None),
            ("exceeded retry limit, last status: 429", None),
            ("Quota exceeded. Check your plan and billing details.", None),
            ("Credit balance is too low", None),
            ("Rate limited: retry in 99999999999999999999 days", None),
        ] {
            let resets = milliseconds.map(|delay: i64| Timestamp(NOW + delay));
            let found = in_error(error, Timestamp(NOW));
            assert_eq!(found, Some(UsageLimit { resets }), "{error}");
        }
    }

    #[test]
    fn other_errors_are_no_limits() {
        for error in [
            "400: scripted failure",
            "401 invalid x-api-key",
            "529 Overloaded",
            "prompt is too long: 429 tokens over the maximum",
            "Context limit reached",
            "the turn reached a limit",
            "exceeded retry limit, last status: 500, request id: 429",
            "write failed: Disk quota exceeded",
            "429 Request too large for gpt-5 on tokens per min (TPM): Limit 30000",
        ] {
            assert_eq!(in_error(error, Timestamp(NOW)), None, "{error}");
        }
    }
}
