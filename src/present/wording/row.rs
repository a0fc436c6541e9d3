//! The cells of a lane's row in the table.

use super::agent::background_jobs;
use crate::model::agent::pane::State;
use crate::model::attention::{self, Attention};
use crate::model::autopilot::{self, Step};
use crate::model::base::change::LineCount;
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::evidence::ledger::{CheckReading, NoticeKind, Reading};
use crate::model::landing::{Attempt, Grounds};
use crate::model::lane::lease::Lease;
use crate::model::lane::{Isolation, Lane, Showing};
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Tone};

const CHECKS_CHANGED: &str = "the checks have changed";

/// The cells of a lane's row: mark, name, agent, state, age, evidence, size, pull request and
/// remark.
pub fn row(view: &LaneView, now: Timestamp) -> [Phrase; 9] {
    let status = view.lane_state.status();
    let age = view
        .lane_state
        .pane
        .as_ref()
        .map(|_| text::age(now.since(status.since)));
    let size = if view.changes().is_empty() || view.lane().parent_lane().is_some() {
        String::new()
    } else {
        LineCount::total(view.changes()).to_string()
    };
    let mut cells = [
        mark(view),
        Tone::Strong.say(view.lane().name()),
        Tone::Faint.say(worker(view)),
        state(view),
        Tone::Faint.say(age.unwrap_or_default()),
        evidence(view),
        Tone::Plain.say(size),
        pull(view),
        remark(view, now),
    ];
    if view.lane_state.lost_link().is_some() {
        for cell in &mut cells[..8] {
            cell.tone = Tone::Faint;
        }
    }
    cells
}

/// What works in the lane: its agent or its run, and the host if it has one.
pub fn worker(view: &LaneView) -> String {
    let agent = &view.lane().opening.agent;
    match (&view.lane_state.run, &view.lane_state.host) {
        (Some(run), _) if !view.lane().briefed => format!("run {}", run.id),
        (_, Some(host)) => format!("{agent}@{}", host.name),
        (_, None) => agent.clone(),
    }
}

pub fn lost_link(view: &LaneView, now: Timestamp) -> Option<Phrase> {
    let (host, since) = view.lane_state.lost_link()?;
    let age = text::age(now.since(since));
    Some(Tone::Doubt.say(format!("no link to {host}; this is {age} old")))
}

pub fn mark(view: &LaneView) -> Phrase {
    match Attention::of(view) {
        Attention::Waiting => Tone::Doubt.say("!"),
        Attention::Failing => Tone::Bad.say("✗"),
        Attention::Doubtful => Tone::Doubt.say("?"),
        Attention::Unseen | Attention::Ready if view.is_ready() => Tone::Good.say("✓"),
        Attention::Unseen | Attention::Ready => Tone::Active.say("◆"),
        Attention::Working => Tone::Active.say("●"),
        Attention::Rest | Attention::Closed => Tone::Faint.say("·"),
    }
}

pub fn state(view: &LaneView) -> Phrase {
    if view.lane().is_closed() {
        return Tone::Faint.say("closed");
    }
    let status = view.lane_state.status();
    let tone = match status.state {
        State::Waiting | State::Unknown => Tone::Doubt,
        State::Error => Tone::Bad,
        State::Exited if status.detail.is_some() => Tone::Bad,
        State::Working | State::Starting => Tone::Active,
        State::Settled | State::Exited => Tone::Plain,
        State::Stopped => Tone::Faint,
    };
    match status.detail {
        Some(detail) => tone.say(format!("{}: {detail}", status.state.word())),
        None => tone.say(status.state.word()),
    }
}

pub fn evidence(view: &LaneView) -> Phrase {
    if view.lane().parent_lane().is_some() {
        return Phrase::default();
    }
    let Some(ledger) = view.ledger() else {
        return Tone::Faint.say("…");
    };
    let worst = ledger.worst();
    let (glyph, word, tone) = worst.look();
    let counted = ledger
        .checks
        .iter()
        .filter(|check| check.reading != Reading::NotApplicable)
        .count();
    let count_of = |reading| {
        ledger
            .checks
            .iter()
            .filter(|check| check.reading == reading)
            .count()
    };
    match worst {
        _ if view.is_untouched() && worst >= Reading::Stale && !ledger.is_running() => {
            Tone::Faint.say("· no changes")
        }
        _ if ledger.is_running() => Tone::Active.say("● checking"),
        Reading::NotRun | Reading::Stale if view.is_checking() && !ledger.checks.is_empty() => {
            Tone::Active.say("● checks queued")
        }
        Reading::Inconclusive if ledger.checks.iter().any(CheckReading::could_not_start) => {
            tone.say("? could not start")
        }
        Reading::NotRun if ledger.checks.is_empty() => tone.say("· no checks"),
        Reading::NotRun if count_of(Reading::Passed) > 0 => Tone::Plain.say(format!(
            "· {} of {counted} passed",
            count_of(Reading::Passed)
        )),
        Reading::Passed if !ledger.holds.is_empty() => Tone::Doubt.say("! held"),
        Reading::Passed | Reading::Failed => {
            tone.say(format!("{glyph} {} of {counted} {word}", count_of(worst)))
        }
        _ => tone.say(format!("{glyph} {word}")),
    }
}

pub fn pull(view: &LaneView) -> Phrase {
    let Some(pull) = &view.lane().pull else {
        return Phrase::default();
    };
    match &view.forge_fault {
        Some(_) if pull.is_open() => Tone::Doubt.say(format!("#{} unknown", pull.number)),
        _ if pull.is_open() && view.review.is_some() && !view.is_published() => {
            Tone::Doubt.say(format!("#{} lacks the new work", pull.number))
        }
        _ => pull.phrase(),
    }
}

/// What the lane asks, why it failed or what is being done in it, if there is more to say than
/// its state.
pub fn headline(view: &LaneView, now: Timestamp) -> Option<Phrase> {
    if let Some(lost) = lost_link(view, now) {
        return Some(lost);
    }
    if let Some(question) = autopilot::open_question(&view.lane_state) {
        return Some(Tone::Doubt.say(format!("“{question}”")));
    }
    let status = view.lane_state.status();
    let is_stuck = matches!(status.state, State::Waiting | State::Error);
    if is_stuck && attention::autopilot(view).is_none_or(|found| found.step != Step::Parked) {
        return Some(state(view));
    }
    let remark = remark(view, now);
    if remark.tone != Tone::Faint && !remark.text.is_empty() {
        return Some(remark);
    }
    let checks = view.ledger().map_or(&[][..], |ledger| &ledger.checks);
    let running = |check: &CheckReading| {
        let elapsed = text::age(now.since(check.running_since?));
        Some(Tone::Active.say(format!("running {} for {elapsed}", check.name)))
    };
    let failure = |check: &CheckReading| {
        let report = check.present_end().and_then(|end| end.report.as_ref());
        let failed_test = report.and_then(|report| report.failures.first());
        let reason = failed_test.or(check.reason.as_ref())?;
        let (_, word, tone) = check.reading.look();
        (check.reading <= Reading::Unavailable)
            .then(|| tone.say(format!("{} {word}: {reason}", check.name)))
    };
    (checks.iter().find_map(running))
        .or_else(|| checks.iter().find_map(failure))
        .or_else(|| status.detail.is_some().then(|| state(view)))
        .or(Some(remark).filter(|remark| !remark.text.is_empty()))
}

pub(super) fn landing_step(lane: &Lane) -> String {
    match &lane.attempt {
        Some(Attempt::Checking { step, .. }) => step.describe(),
        _ => "moving the base".into(),
    }
}

/// The one thing about the lane that the operator most needs to know.
pub(super) fn remark(view: &LaneView, now: Timestamp) -> Phrase {
    let conflicts = view.forecast.remark(&view.lane().base_name());
    if view.lane().is_landing() {
        Tone::Active.say(format!("landing: {}", landing_step(view.lane())))
    } else if let Some(lost) = lost_link(view, now) {
        lost
    } else if let Some(phrase) = super::autopilot::foremost(view, now) {
        phrase
    } else if let Some(sync) = view.open_sync() {
        Tone::Doubt.say(if sync.conflicts.is_empty() {
            "a sync was cut short".into()
        } else {
            format!("syncing: resolve {}", text::list(&sync.conflicts))
        })
    } else if let Ok(lease) = Lease::of(&view.lane_state, now) {
        Tone::Doubt.say(lease.describe(now))
    } else if let queued @ 1.. = view.lane().outbox.queued().count() {
        Tone::Active.say(format!("{} queued", text::count(queued, "message")))
    } else if let Some(rejection) = view.rejection() {
        Tone::Bad.say(format!("not landed: {}", rejection.error))
    } else if let Some(landing) = view.landed() {
        match landing.grounds {
            Grounds::Checked | Grounds::AlreadyThere | Grounds::Pull(_) => {
                Tone::Good.say(format!("landed {}", landing.commit.short()))
            }
            Grounds::Unchecked => Tone::Doubt.say("landed unchecked"),
            Grounds::Anyway(_) => Tone::Doubt.say("landed anyway"),
        }
    } else if let Some(part) = &view.lane().opening.part {
        Tone::Faint.say(format!("{} of run {}", part.node, part.run))
    } else if let Some(trial) = &view.lane().opening.trial {
        Tone::Faint.say(format!("of the experiment {}", trial.experiment))
    } else if view.forecast.absorbed {
        Tone::Good.say("landed elsewhere")
    } else if view.has_open_conflict() {
        Tone::Doubt.say("a conflict is left open")
    } else if let Some(hold) = view.holds().first() {
        Tone::Doubt.say(format!(
            "it {}: {}",
            hold.kind.summary(),
            text::list(&hold.paths)
        ))
    } else if let Some(place) = view.agent_elsewhere() {
        Tone::Doubt.say(format!("its agent is in {}", place.display()))
    } else if view.is_ready() {
        match cautions(view).as_slice() {
            [] => Tone::Good.say("ready to land"),
            cautions => Tone::Doubt.say(format!("ready to land; {}", cautions.join("; "))),
        }
    } else if let Some(conflicts) = conflicts {
        Tone::Doubt.say(conflicts)
    } else if let Some(parent) = &view.forecast.waits_for {
        Tone::Faint.say(format!("lands after {parent}"))
    } else if view.lane_state.is_unfinished && !view.lane().is_closed() {
        Tone::Doubt.say("its agent did not finish")
    } else if let Some(jobs) = background_jobs(view) {
        Tone::Doubt.say(jobs)
    } else if view
        .ledger()
        .is_some_and(|ledger| ledger.has_notice(NoticeKind::PlanOutdated))
    {
        Tone::Doubt.say(CHECKS_CHANGED)
    } else if view.lane().showing == Showing::Hidden {
        Tone::Faint.say("hidden")
    } else if view.lane().showing == Showing::Pinned {
        Tone::Faint.say("pinned")
    } else if view.lane().opening.isolation == Isolation::None {
        Tone::Faint.say("in your checkout")
    } else {
        view.lane()
            .opening
            .sandbox
            .map(|sandbox| Tone::Faint.say(sandbox.word()))
            .unwrap_or_default()
    }
}

/// What the operator should know before landing a lane that is ready.
fn cautions(view: &LaneView) -> Vec<String> {
    let notices = view.ledger().map_or(&[][..], |ledger| &ledger.notices);
    let others = notices
        .iter()
        .filter(|notice| notice.kind != NoticeKind::PlanOutdated)
        .count();
    let cautions = [
        background_jobs(view),
        (others < notices.len()).then(|| CHECKS_CHANGED.into()),
        (others > 0).then(|| text::count(others, "notice")),
        view.forecast.remark(&view.lane().base_name()),
    ];
    cautions.into_iter().flatten().collect()
}
