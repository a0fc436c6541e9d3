use crate::api::commands::{
    DraftMessage, Land, LandOptions, LandOutcome, LandWhenReady, Landings, LaneLanding, Proposal,
    ProposeLanding, ResumeLanding, WithdrawApproval,
};
use crate::api::{LaneRef, json};
use crate::cli::commands::lanes::show;
use crate::cli::commands::review::evidence;
use crate::cli::output::console;
use crate::cli::output::progress::OnSignal;
use crate::cli::session::{Session, one_of};
use crate::config;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::landing::{Grounds, Landing, Rejection, Route, Style};
use crate::model::lane::Lane;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process::{self, editor};

#[derive(clap::Args)]
pub struct Args {
    /// The lanes, in the order to land them. Inside a lane's worktree its name may be left out
    lanes: Vec<String>,
    /// Land even if checks fail, accept any hold, and record this reason
    #[arg(long, value_name = "REASON")]
    anyway: Option<String>,
    /// The commit's message [default: the agent's own, or the prompt's first line]
    #[arg(long, short)]
    message: Option<String>,
    /// Have an agent draft the message
    #[arg(long, conflicts_with = "message")]
    draft_message: bool,
    /// Edit the message first
    #[arg(long, short)]
    edit: bool,
    /// squash, merge or rebase [default: the config's, or squash]
    #[arg(long, value_parser = |word: &str| one_of(&Style::ALL, word))]
    style: Option<Style>,
    /// Every lane that is ready to land
    #[arg(long, conflicts_with = "lanes")]
    ready: bool,
    /// After the lane has landed, close the other attempts at its task
    #[arg(long, conflicts_with_all = ["ready", "resume"])]
    pick: bool,
    /// Retry these landings that were interrupted, as they were confirmed
    #[arg(
        long,
        conflicts_with_all = ["lanes", "ready", "anyway", "message", "draft_message", "edit",
            "style"]
    )]
    resume: bool,
    /// Approve the changes and return. Sluice lands them once it can, and has conflicts resolved
    #[arg(long, conflicts_with_all = ["anyway", "pick", "resume", "verbose"])]
    when_ready: bool,
    /// Withdraw the approval that --when-ready or --auto-land gave
    #[arg(
        long,
        conflicts_with_all = ["when_ready", "ready", "resume", "anyway", "pick", "message",
            "draft_message", "edit", "style"]
    )]
    cancel: bool,
    /// Show the checks' output as it comes
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let shows_output = args.verbose;
    if args.cancel {
        return cancel(session, LaneRef::all(args.lanes));
    }
    if args.resume {
        let landings = session.run(ResumeLanding { shows_output })?;
        if landings.results.is_empty() {
            session.console.note("No landing was interrupted.");
        }
        return Ok(report(session, &landings));
    }
    let mut proposals = session.run(ProposeLanding {
        lanes: LaneRef::all(args.lanes),
        all_ready: args.ready,
        options: LandOptions {
            pick: args.pick,
            message: args.message,
            anyway: args.anyway,
            style: args.style,
            ..LandOptions::default()
        },
    })?;
    // If all are held, none will land, and a message would be written for nothing.
    if args.when_ready || !proposals.iter().all(|proposal| proposal.order.is_held()) {
        for order in proposals.iter_mut().map(|proposal| &mut proposal.order) {
            if args.draft_message {
                let draft = DraftMessage {
                    order: order.clone(),
                };
                order.reword(session.run_with(draft, OnSignal::Exit)?);
            }
            if args.edit {
                order.reword(edit_message(session, &order.message)?);
            }
        }
    }
    if args.when_ready {
        return approve(session, proposals);
    }
    let landings = session.run(Land {
        proposals,
        shows_output,
    })?;
    Ok(report(session, &landings))
}

pub fn approve(session: &Session, proposals: Vec<Proposal>) -> Result<Outcome> {
    let lanes = session.run(LandWhenReady { proposals })?;
    let names: Vec<_> = lanes.iter().map(Lane::name).collect();
    let words = format!(
        "Approved {}. `sluice autopilot status` shows the progress.",
        names.join(", ")
    );
    let views = show::views_for_json(session, lanes.iter().map(|lane| lane.id))?;
    (session.console).result(&json::lanes(&views), &Tone::Good.lines(0, &words));
    Ok(Outcome::Done)
}

fn cancel(session: &Session, lanes: Vec<LaneRef>) -> Result<Outcome> {
    let results = session.run(WithdrawApproval { lanes })?;
    let mut lines = Vec::new();
    for (lane, was_approved) in &results {
        let name = lane.name();
        let words = match (was_approved, lane.landings.is_empty()) {
            (true, _) => format!("Withdrew the approval of {name}."),
            (false, true) => format!("{name} had no approval."),
            (false, false) => {
                format!("{name} had no approval. `sluice undo` takes a landing back.")
            }
        };
        lines.extend(Tone::Plain.lines(0, &words));
    }
    let views = show::views_for_json(session, results.iter().map(|(lane, _)| lane.id))?;
    session.console.result(&json::lanes(&views), &lines);
    Ok(Outcome::Done)
}

/// Runs the operator's editor on this terminal.
fn edit_message(session: &Session, message: &str) -> Result<String> {
    session.require_terminal("editing the message")?;
    let folder = tempfile::tempdir().context("cannot make a file for the message")?;
    // Editors know a commit message by this name.
    let file = folder.path().join("COMMIT_EDITMSG");
    process::write_file(&file, format!("{message}\n"))?;
    let mut editor = editor::command(&session.caller.local.env, &file)?;
    let has_succeeded = editor.status().context("cannot run the editor")?.success();
    let edited = config::read_file(&file, config::FILE_LIMIT)?;
    if !has_succeeded || edited.trim().is_empty() {
        return Err(Error::refused(
            "the editor gave no message; nothing was done",
        ));
    }
    Ok(edited.trim().to_owned())
}

pub fn report(session: &Session, landings: &Landings) -> Outcome {
    let mut lines = Vec::new();
    for each in &landings.results {
        match &each.result {
            Ok(LandOutcome::Landed(landing)) => lines.push(landed(&each.lane, landing)),
            Ok(LandOutcome::Published(pull)) => {
                let name = each.lane.name();
                let words = format!("{name} is in pull request #{}: {}", pull.number, pull.url);
                lines.extend(Tone::Good.lines(0, &words));
            }
            Err(rejection) => session.console.aside(&rejected(landings, each, rejection)),
        }
    }
    session.console.result(&json::landings(landings), &lines);
    landings.outcome()
}

pub fn landed(lane: &Lane, landing: &Landing) -> Sentence {
    let tone = if matches!(landing.grounds, Grounds::Checked | Grounds::AlreadyThere) {
        Tone::Good
    } else {
        Tone::Doubt
    };
    let words = format!(
        "Landed {} on {} as {}, {}",
        lane.name(),
        lane.opening.base,
        landing.commit.short(),
        landing.describe()
    );
    Sentence::new(0, [tone.say(words)])
}

fn rejected(landings: &Landings, each: &LaneLanding, rejection: &Rejection) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for check in &rejection.checks {
        lines.extend(wording::check(check, 0, process::now()));
    }
    lines.extend(wording::holds(&rejection.holds));
    lines.extend(evidence::logs(&landings.layout, &rejection.checks));
    let effect = if each.route == Route::Local {
        "landed"
    } else {
        "published"
    };
    let what = format!("{} was not {effect}", each.lane.name());
    lines.extend(console::explain(&rejection.error.clone().during(what)));
    lines
}
