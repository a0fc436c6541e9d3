//! Describes a lane's latest landing, pull request, sync and conflicts.

use std::cmp::Ordering;

use super::checks::check;
use super::row::{landing_step, pull, remark};
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::landing::{Attempt, Step};
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Sentence, Tone};

/// What stands between the lane and its base, and how its latest landing went.
pub fn integration(view: &LaneView, now: Timestamp) -> Vec<Sentence> {
    let mut lines = super::autopilot_details(view, now);
    lines.extend(landing(view, now));
    if let Some(request) = &view.lane().pull {
        lines.push(Sentence::new(
            0,
            [
                Tone::Plain.say("Pull request "),
                pull(view),
                Tone::Faint.say(format!("  {}", request.url)),
            ],
        ));
        if let Some(fault) = &view.forge_fault {
            lines.extend(Tone::Faint.lines(2, fault));
        }
    }
    if let Some(sync) = view.open_sync() {
        let warning = match sync.conflicts.as_slice() {
            [] => {
                "! A sync was cut short. `sluice sync --abort` puts the lane back as it was.".into()
            }
            paths => format!(
                "! A sync left conflicts in {}. Resolve and commit them, or run \
                 `sluice sync --abort`.",
                text::list(paths)
            ),
        };
        lines.extend(Tone::Doubt.lines(0, &warning));
    }
    lines.extend(view.forecast.describe(&view.lane().base_name()));
    lines
}

fn landing(view: &LaneView, now: Timestamp) -> Vec<Sentence> {
    let base = &view.lane().base_name();
    if view.lane().is_landing() {
        let heading = format!("● Landing on {base}: {}", landing_step(view.lane()));
        let mut lines = Tone::Active.lines(0, &heading);
        lines.push(Sentence::new(2, landing_steps(view.lane())));
        return lines;
    }
    if view.forecast.absorbed {
        return Tone::Good.lines(0, &format!("{base} has all of its changes"));
    }
    if let Some(rejection) = view.rejection() {
        let mut lines = Tone::Bad.lines(0, &format!("✗ Not landed: {}", rejection.error));
        for reading in &rejection.checks {
            lines.extend(check(reading, 2, now));
        }
        if let Some(hint) = &rejection.error.hint {
            lines.extend(Tone::Plain.lines(2, hint));
        }
        return lines;
    }
    view.landed().map_or_else(Vec::new, |landing| {
        let words = format!(
            "Landed on {base} as {}, {}",
            landing.commit.short(),
            landing.describe()
        );
        remark(view, now).tone.lines(0, &words)
    })
}

/// The steps of a landing, with those that are over and the present one marked.
fn landing_steps(lane: &Lane) -> Vec<Phrase> {
    let (present, last) = match &lane.attempt {
        Some(Attempt::Checking { step, .. }) => match step {
            Step::Waiting => (0, "land"),
            Step::Merging => (1, "land"),
            Step::Checking { .. } | Step::Aside => (2, "land"),
            Step::Pushing => (3, "push"),
        },
        _ => (3, "land"),
    };
    let describe = |(at, name): (usize, &str)| match at.cmp(&present) {
        Ordering::Less => Tone::Good.say(format!("✓ {name}  ")),
        Ordering::Equal => Tone::Active.say(format!("● {name}  ")),
        Ordering::Greater => Tone::Faint.say(format!("· {name}  ")),
    };
    let names = ["queue", "merge", "check", last];
    names.into_iter().enumerate().map(describe).collect()
}
