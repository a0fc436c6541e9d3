//! How lanes and ledgers are put into words, once for the command line and the cockpit.

use super::tone::{Phrase, Sentence, Tone};
use crate::model::agent::approval::{Act, Subject};
use crate::model::agent::message::{Fate, Message};
use crate::model::agent::pane::State;
use crate::model::base::change::LineCount;
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{CheckReading, Ledger, NoticeKind, Reading};
use crate::model::evidence::receipt::Verdict;
use crate::model::landing::{Attempt, Grounds};
use crate::model::lane::lease::Lease;
use crate::model::lane::{Isolation, Lane, Showing};
use crate::model::status::attention::Attention;
use crate::model::status::view::LaneView;

impl Reading {
    pub fn word(self) -> &'static str {
        self.look().1
    }

    pub fn look(self) -> (&'static str, &'static str, Tone) {
        match self {
            Self::Failed => ("✗", "failed", Tone::Bad),
            Self::Mixed => ("±", "mixed", Tone::Doubt),
            Self::Inconclusive => ("?", "inconclusive", Tone::Doubt),
            Self::Unavailable => ("?", "unavailable", Tone::Doubt),
            Self::Stale => ("~", "stale", Tone::Doubt),
            Self::NotRun => ("·", "not run", Tone::Faint),
            Self::Judgment => ("?", "yours to judge", Tone::Active),
            Self::Passed => ("✓", "passed", Tone::Good),
            Self::NotApplicable => ("-", "not applicable", Tone::Faint),
        }
    }
}

/// The cells of a lane's row: mark, name, agent, state, age, evidence, size, pull request and
/// remark.
pub fn row(view: &LaneView, now: Timestamp) -> [Phrase; 9] {
    let status = view.lane_state.status();
    let age = view
        .lane_state
        .pane
        .as_ref()
        .map(|_| text::age(now.since(status.since)));
    let size = (!view.changes().is_empty() && view.lane().parent_lane().is_none())
        .then(|| LineCount::total(view.changes()).to_string());
    [
        mark(view),
        Tone::Strong.say(view.lane().name()),
        Tone::Faint.say(
            view.lane_state
                .run
                .as_ref()
                .filter(|_| !view.lane().briefed)
                .map_or_else(
                    || view.lane().opening.agent.clone(),
                    |run| format!("run {}", run.id),
                ),
        ),
        state(view),
        Tone::Faint.say(age.unwrap_or_default()),
        evidence(view),
        Tone::Plain.say(size.unwrap_or_default()),
        pull(view),
        remark(view, now),
    ]
}

fn mark(view: &LaneView) -> Phrase {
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
    let with = |reading| {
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
        Reading::NotRun if with(Reading::Passed) > 0 => {
            Tone::Plain.say(format!("· {} of {counted} passed", with(Reading::Passed)))
        }
        Reading::Passed if !ledger.holds.is_empty() => Tone::Doubt.say("! held"),
        Reading::Passed | Reading::Failed => {
            tone.say(format!("{glyph} {} of {counted} {word}", with(worst)))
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

fn step(lane: &Lane) -> String {
    match &lane.attempt {
        Some(Attempt::Checking { step, .. }) => step.describe(),
        _ => "moving the base".into(),
    }
}

fn remark(view: &LaneView, now: Timestamp) -> Phrase {
    let conflicts = view.forecast.remark(&view.lane().base_name());
    if view.lane().is_landing() {
        Tone::Active.say(format!("landing: {}", step(view.lane())))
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
        let doubts: String = doubts(view)
            .iter()
            .map(|doubt| format!("; {doubt}"))
            .collect();
        if doubts.is_empty() {
            Tone::Good
        } else {
            Tone::Doubt
        }
        .say(format!("ready to land{doubts}"))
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
    } else if view.lane().showing != Showing::Usual {
        Tone::Faint.say(if view.lane().showing == Showing::Hidden {
            "hidden"
        } else {
            "pinned"
        })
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

const CHECKS_CHANGED: &str = "the checks have changed";

fn background_jobs(view: &LaneView) -> Option<String> {
    let jobs = &view.lane_state.pane.as_ref()?.background_jobs;
    (!jobs.is_empty()).then(|| format!("running in the background: {}", text::list(jobs)))
}

/// What the operator should know before landing a lane that is ready.
fn doubts(view: &LaneView) -> Vec<String> {
    let notices = view.ledger().map_or(&[][..], |ledger| &ledger.notices);
    let others = notices
        .iter()
        .filter(|notice| notice.kind != NoticeKind::PlanOutdated)
        .count();
    let doubts = [
        background_jobs(view),
        (others < notices.len()).then(|| CHECKS_CHANGED.into()),
        (others > 0).then(|| text::count(others, "notice")),
        view.forecast.remark(&view.lane().base_name()),
    ];
    doubts.into_iter().flatten().collect()
}

/// Each hold with its lines.
pub fn holds(holds: &[Hold]) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for hold in holds {
        lines.extend(Tone::Doubt.lines(0, &format!("! Held: {}", text::reveal(&hold.text))));
        for line in &hold.lines {
            let is_of_a_diff = line.starts_with("- ") || line.starts_with("+ ");
            let tone = if is_of_a_diff {
                Tone::of_diff_line(line)
            } else {
                Tone::Plain
            };
            lines.extend(tone.lines(4, &text::reveal(line)));
        }
    }
    lines
}

/// The criteria with their checks, then the other checks, the holds and the notices.
pub fn ledger(ledger: &Ledger, now: Timestamp) -> Vec<Sentence> {
    let mut lines = Vec::new();
    let mut told: Vec<&str> = Vec::new();
    for (number, criterion) in (1..).zip(&ledger.criteria) {
        let (glyph, _, tone) = criterion.reading.look();
        let mut heading = vec![
            tone.say(format!("{glyph} ")),
            Tone::Strong.say(&criterion.text),
        ];
        if criterion.checks.is_empty() {
            heading.push(tone.say(format!("  {} [{number}]", criterion.word())));
        }
        lines.push(Sentence::new(0, heading));
        for reading in criterion
            .checks
            .iter()
            .filter_map(|name| ledger.check(name))
        {
            let shown = if told.contains(&reading.name.as_str()) {
                1
            } else {
                usize::MAX
            };
            lines.extend(check(reading, 2, now).into_iter().take(shown));
            told.push(&reading.name);
        }
    }
    for reading in ledger
        .checks
        .iter()
        .filter(|reading| !told.contains(&reading.name.as_str()))
    {
        lines.extend(check(reading, 0, now));
    }
    lines.extend(holds(&ledger.holds));
    if ledger.awaits_base_tests {
        let words = if ledger.runs_base_tests {
            "● Checking again"
        } else {
            "· Not yet checked"
        };
        lines.extend(Tone::Active.lines(0, &format!("{words} with the base's tests")));
    }
    lines.extend(
        ledger
            .accepted
            .iter()
            .flat_map(|text| Tone::Faint.lines(0, &format!("✓ Accepted: {text}"))),
    );
    lines.extend(
        ledger
            .notices
            .iter()
            .map(|notice| Sentence::new(0, [Tone::Doubt.say(format!("! {}", notice.text))])),
    );
    lines
}

/// What its report counted, and how it went on the base.
pub fn findings(check: &CheckReading) -> Vec<String> {
    let end = check.present_end();
    let report = end.and_then(|end| end.report.as_ref());
    let counted = end
        .and_then(|end| end.tests)
        .filter(|tests| *tests > 0 && report.is_none_or(|report| report.tests_run().is_none()))
        .map(|tests| format!("{} ran", text::count(tests as usize, "test")));
    let control = check
        .control
        .map(|before| match (before == Verdict::Passed, check.reading) {
            (false, Reading::Passed) => "failed before, passes now",
            (true, Reading::Passed) => "passed before too",
            (false, Reading::Failed) => "was already failing",
            (true, _) => "passed on the base",
            (false, _) => "failed on the base",
        });
    counted
        .into_iter()
        .chain(report.map(|report| report.summary()))
        .chain(control.map(String::from))
        .collect()
}

pub fn claim(lane: &Lane) -> Vec<Sentence> {
    let said = |claim: &String| {
        [
            vec![Sentence::default()],
            Tone::Strong.lines(0, "The agent's claim, which is not evidence:"),
            Tone::Faint.lines(2, claim),
        ]
        .concat()
    };
    lane.claim.iter().flat_map(said).collect()
}

/// A check's reading on one line, then why, then the end of its output.
pub fn check(check: &CheckReading, indent: usize, now: Timestamp) -> Vec<Sentence> {
    let (glyph, word, tone) = check.reading.look();
    let run = check
        .receipt
        .as_ref()
        .and_then(|receipt| Some((receipt, receipt.end.as_ref()?)));
    let mut words = word.to_owned();
    let mut aside = String::new();
    if let Some((receipt, end)) = run {
        words += &match check.reading {
            Reading::Passed if check.on_retry => " on retry".into(),
            Reading::Passed | Reading::Failed => " on this code".into(),
            Reading::Mixed => ": it both passed and failed on this code".into(),
            Reading::Stale => format!(": {} on other code", end.verdict.word()),
            _ => String::new(),
        };
        let (ago, took) = (
            text::age(now.since(end.at)),
            text::took(end.at.since(receipt.started)),
        );
        aside = format!("  {ago} ago, took {took}, receipt {}", receipt.id);
    }
    let mut heading = vec![
        tone.say(format!("{glyph} ")),
        Tone::Plain.say(format!("{}  ", check.name)),
        tone.say(words),
        Tone::Faint.say(aside),
    ];
    if check.running.is_some() {
        heading.push(Tone::Active.say("  ● running"));
    }
    let mut lines = vec![Sentence::new(indent, heading)];
    let mut detail = |tone: Tone, words: &str| lines.extend(tone.lines(indent + 4, words));
    if let Some(reason) = &check.reason {
        detail(
            if check.reading <= Reading::Unavailable {
                Tone::Plain
            } else {
                Tone::Faint
            },
            reason,
        );
    }
    detail(Tone::Plain, &findings(check).join("; "));
    if !check.changed_since.is_empty() {
        detail(
            Tone::Faint,
            &format!("changed since: {}", text::list(&check.changed_since)),
        );
    }
    if let Some((receipt, end)) = run {
        if end.left_processes {
            detail(Tone::Faint, "it left processes behind, which were ended");
        }
        if check.reading <= Reading::Inconclusive {
            end.report
                .iter()
                .flat_map(|report| &report.failures)
                .take(15)
                .for_each(|name| detail(Tone::Bad, &format!("✗ {name}")));
            detail(Tone::Faint, &format!("$ {}", receipt.definition.describe()));
            let output = end
                .output
                .iter()
                .flat_map(|output| output.last_lines.lines());
            output.for_each(|line| detail(Tone::Faint, &format!("│ {line}")));
        }
    }
    lines
}

/// What stands between the lane and its base, and how its latest landing went.
pub fn integration(view: &LaneView, now: Timestamp) -> Vec<Sentence> {
    let mut lines = landing(view, now);
    if let Some(request) = &view.lane().pull {
        lines.push(Sentence::new(
            0,
            [
                Tone::Plain.say("Pull request "),
                pull(view),
                Tone::Faint.say(format!("  {}", request.url)),
            ],
        ));
        lines.extend(
            view.forge_fault
                .iter()
                .flat_map(|fault| Tone::Faint.lines(2, fault)),
        );
    }
    lines.extend(
        view.open_sync()
            .iter()
            .flat_map(|sync| match sync.conflicts.as_slice() {
                [] => Tone::Doubt.lines(
                    0,
                    "! A sync was cut short. `sluice sync --abort` puts the lane back as it was.",
                ),
                paths => Tone::Doubt.lines(
                    0,
                    &format!(
                        "! A sync left conflicts in {}. Resolve and commit, or back out.",
                        text::list(paths)
                    ),
                ),
            }),
    );
    lines.extend(view.forecast.describe(&view.lane().base_name()));
    lines
}

fn landing(view: &LaneView, now: Timestamp) -> Vec<Sentence> {
    let base = &view.lane().base_name();
    if view.lane().is_landing() {
        return Tone::Active.lines(0, &format!("● Landing on {base}: {}", step(view.lane())));
    }
    if view.forecast.absorbed {
        return Tone::Good.lines(0, &format!("{base} has all of its changes"));
    }
    if let Some(rejection) = view.rejection() {
        let mut lines = Tone::Bad.lines(0, &format!("✗ Not landed: {}", rejection.error));
        lines.extend(
            rejection
                .checks
                .iter()
                .flat_map(|reading| check(reading, 2, now)),
        );
        lines.extend(
            rejection
                .error
                .hint
                .iter()
                .flat_map(|hint| Tone::Plain.lines(2, hint)),
        );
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

pub fn fate(message: &Message, view: &LaneView) -> Phrase {
    match (&message.fate, view.lane_state.mail_waits_for()) {
        _ if view
            .lane_state
            .pane
            .as_ref()
            .is_some_and(|pane| pane.sending == Some(message.id)) =>
        {
            Tone::Active.say("sending")
        }
        (Fate::Queued, Some(held)) => Tone::Active.say(format!("queued, waits for {held}")),
        (Fate::Queued, None) => Tone::Active.say("queued"),
        (Fate::Accepted, _) => Tone::Good.say("accepted"),
        (Fate::Refused(why), _) => Tone::Bad.say(format!("refused, {why}")),
        (Fate::Unknown, _) => Tone::Doubt.say("unknown, look in its pane"),
    }
}

/// The lane's recent messages, and what became of each.
pub fn messages(view: &LaneView) -> Vec<Sentence> {
    let line = |message: &Message| {
        Sentence::new(
            0,
            [
                fate(message, view),
                Tone::Plain.say(format!(": {}", message.preview)),
            ],
        )
    };
    view.lane().outbox.0.iter().map(line).collect()
}

/// The whole content of a request, with nothing hidden in it.
pub fn subject(subject: &Subject) -> Vec<Sentence> {
    let whole = |tone: Tone, indent, words: &str| tone.lines(indent, &text::reveal(words));
    match subject {
        Subject::Command { lines, .. } => lines
            .iter()
            .flat_map(|line| whole(Tone::Plain, 0, line))
            .collect(),
        Subject::Dialog { title, message, .. } => [
            whole(Tone::Strong, 0, title),
            whole(Tone::Plain, 0, message),
        ]
        .concat(),
        Subject::Tool(call) => {
            let mut lines = match &call.act {
                Act::Read(target) | Act::Write(target)
                    if !target.in_worktree && target.path.is_absolute() =>
                {
                    whole(
                        Tone::Doubt,
                        0,
                        &format!("Not among the worktree's files: {}", target.path.display()),
                    )
                }
                _ => Vec::new(),
            };
            for (name, value) in &call.arguments {
                let is_command = matches!(&call.act, Act::Shell(command) if command == value);
                lines.extend(whole(Tone::Faint, 0, name));
                lines.extend(whole(
                    if is_command {
                        Tone::Strong
                    } else {
                        Tone::Plain
                    },
                    2,
                    value,
                ));
            }
            lines
        }
    }
}

/// The agent, with its model and its limits if it was given any.
pub fn agent(lane: &Lane) -> String {
    let opening = &lane.opening;
    let extras = opening
        .model
        .as_deref()
        .into_iter()
        .chain(opening.read_only.then_some("read-only"));
    extras.fold(opening.agent.clone(), |words, extra| {
        format!("{words}, {extra}")
    })
}

pub fn notices(view: &LaneView) -> Vec<Sentence> {
    let notices = view
        .lane_state
        .pane
        .iter()
        .flat_map(|pane| &pane.notices)
        .chain(&view.lane().warnings);
    let elsewhere = view.agent_elsewhere().map(|place| {
        format!(
            "its agent has moved to {}, and the work there is no part of this lane",
            place.display()
        )
    });
    let notices = notices
        .cloned()
        .chain(elsewhere)
        .chain(background_jobs(view));
    notices
        .flat_map(|notice| Tone::Doubt.lines(0, &format!("! {notice}")))
        .collect()
}
