//! With `names = "model"`, an agent writes a new lane's title and name while the lane is at work.
//!
//! The folder and the branch never change, since the lane's agent is using them. The name that the
//! lane opened with goes on finding it, since a script may hold that.

use std::time::Duration;

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::name::LaneName;
use crate::model::base::text;
use crate::model::lane::{Event, Lane, Phase};
use crate::ops::agents::ask_once;
use crate::ops::project::job::Job;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter};
use crate::process::logging::OrLog;
use crate::store::Writer;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TASK_BYTES: usize = 6_000;
const MAX_TITLE_COLUMNS: usize = 72;
const MAX_NAME_COLUMNS: usize = 30;
const QUESTION: &str = "Name the coding task below, and do none of it. Answer with exactly two \
     lines, in the task's language:\n\nTitle: a summary of at most 60 characters that would do as \
     a git commit subject\nName: two or three lower-case words joined by hyphens, which tell this \
     task from others\n\n";

#[derive(Debug, PartialEq)]
struct Suggestion {
    title: String,
    name: LaneName,
}

/// Starts the job that asks, and does not wait for it. `lanes` are the attempts at one task.
pub fn ask_in_background(project: &Project, lanes: &[Lane], renames: bool) {
    let job = Job::Title {
        lanes: lanes.iter().map(|lane| lane.id).collect(),
        renames,
    };
    let started = job.start(&project.location).map(|child| {
        std::thread::spawn(move || child.wait_with_output());
    });
    started.or_log("start the job that names a lane");
}

/// Any failure leaves the lanes as they are.
pub fn ask(
    project: &Project,
    lanes: &[LaneId],
    renames: bool,
    reporter: &mut Reporter,
) -> Result<()> {
    let Some(&first) = lanes.first() else {
        return Ok(());
    };
    let lane = project.lane(first)?;
    let secrets = secrets::of_lane(project, &lane);
    // A secret that was cut in two could no longer be recognised.
    let task = secrets.mask(&project.journal.brief(first)?.text);
    let question = format!(
        "{QUESTION}{}",
        &task[..task.floor_char_boundary(MAX_TASK_BYTES)]
    );
    let answer = ask_once::ask(project, &lane, "everyday", &question, TIMEOUT, reporter)?;
    let Some(suggestion) = Suggestion::read(&secrets.mask(&answer.text)) else {
        return Err(Error::inconclusive("the answer is not a title and a name"));
    };
    for &id in lanes {
        let is_renamed =
            (project.journal).write(|writer| record(project, writer, id, &suggestion, renames))?;
        if is_renamed {
            super::rename::show_in_tmux(project, id, &suggestion.name);
        }
    }
    Ok(())
}

/// Returns whether the lane was renamed too.
fn record(
    project: &Project,
    writer: &Writer,
    id: LaneId,
    suggestion: &Suggestion,
    renames: bool,
) -> Result<bool> {
    let lane = writer.lane(id)?;
    let events = project.journal.events(id)?;
    let has = |wanted: fn(&Event) -> bool| {
        (events.iter()).any(|(_, event)| event.as_ref().is_ok_and(wanted))
    };
    // The title is the subject of a landing's commit, which the operator has then seen.
    if lane.phase != Phase::Open || has(|event| matches!(event, Event::LandingStarted(_))) {
        return Ok(false);
    }
    // The names of its extra panes begin with its own, and have been printed too.
    let renames = renames
        && lane.extra_panes.is_empty()
        && !has(|event| matches!(event, Event::Renamed { .. }))
        && project
            .journal
            .lane_named(suggestion.name.as_str())?
            .is_none();
    let titled = Event::Titled {
        title: suggestion.title.clone(),
        first_name: renames.then(|| lane.opening.name.clone()),
    };
    writer.append(id, &titled)?;
    if renames {
        let renamed = Event::Renamed {
            name: suggestion.name.clone(),
            branch: lane.opening.branch,
        };
        writer.append(id, &renamed)?;
    }
    Ok(renames)
}

impl Suggestion {
    /// Takes only an answer of the form that was asked for, in a code fence or not.
    fn read(answer: &str) -> Option<Self> {
        let lines = answer.lines().map(str::trim);
        let lines: Vec<_> = lines
            .filter(|line| !line.is_empty() && !line.starts_with("```"))
            .collect();
        let [title, name] = lines[..] else {
            return None;
        };
        let title = value_of("title", title)?;
        let name = value_of("name", name)?.to_lowercase();
        let is_short = text::width(title) <= MAX_TITLE_COLUMNS
            && title.len() <= 4 * MAX_TITLE_COLUMNS
            && text::width(&name) <= MAX_NAME_COLUMNS;
        // A number would be taken for a run's.
        let is_words = [title, &name]
            .iter()
            .all(|text| text.contains(char::is_alphabetic))
            && !name.contains('/');
        (is_short && is_words).then_some(Self {
            title: text::line(title),
            name: LaneName::parse(&name).ok()?,
        })
    }
}

/// What follows `key:`, without the emphasis or the quotes that a model may put around all of it.
fn value_of<'a>(key: &str, line: &'a str) -> Option<&'a str> {
    let (given, value) = line.split_once(':')?;
    let value = value.trim_matches(['*', ' ']);
    let unquoted = ['"', '`'].into_iter().find_map(|quote| {
        let inner = value.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inner.contains(quote)).then_some(inner)
    });
    let is_the_key = given.trim_matches('*').eq_ignore_ascii_case(key);
    is_the_key.then_some(unquoted.unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_of_two_short_lines_is_taken() {
        for answer in [
            "Title: Stop `login` crashing\nName: login-crash",
            "```\n**Title:** \"Stop `login` crashing\"\n\n**name**: `Login-Crash`\n```",
        ] {
            let suggestion = Suggestion::read(answer).unwrap();
            assert_eq!(suggestion.title, "Stop `login` crashing");
            assert_eq!(suggestion.name.as_str(), "login-crash");
        }
        for answer in [
            "That is all.",
            "Sure!\nTitle: A\nName: a",
            "Error: no credit\nName: a",
            "Title:\nName: a",
            "Title: A\nName: two words",
            "Title: A\nName: --force",
            "Title: A\nName: ../a",
            "Title: A\nName: 12",
            &format!("Title: {}\nName: a", "long ".repeat(20)),
            &format!("Title: A\nName: {}", "long-".repeat(10)),
        ] {
            assert_eq!(Suggestion::read(answer), None, "{answer}");
        }
    }
}
