use serde::Serialize;

use super::timeline;
use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::agent::timeline::Effort;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::text;
use crate::ops::review::compare::{self, Side};
use crate::ops::status;
use crate::present::comparison::{self, Layers, Likeness};
use crate::present::tone::{Phrase, Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Lanes, or saved sessions. One lane stands for all the attempts at its task
    #[arg(value_name = "LANE|FILE")]
    names: Vec<String>,
    /// Print the diff from the first of two lanes to the second
    #[arg(long)]
    diff: bool,
}

#[derive(Serialize)]
struct Compared<'a> {
    attempts: Vec<Attempt<'a>>,
    layers: Option<&'a Layers>,
    differences: Option<Differences>,
}

#[derive(Serialize)]
struct Attempt<'a> {
    name: &'a str,
    lane: Option<json::Lane<'a>>,
    ledger: Option<json::Ledger<'a>>,
    effort: Effort,
    lost: Option<&'a [String]>,
}

/// The second less the first.
#[derive(Serialize)]
struct Differences {
    milliseconds: Option<f64>,
    tokens: Option<f64>,
    cost_usd: Option<f64>,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = session.project();
    let find = |name: Option<&String>| {
        Side::find(project.as_ref(), &session.dir, name.map(String::as_str))
    };
    let sides: Vec<_> = match args.names.as_slice() {
        [] | [_] => {
            let project = project.as_ref().map_err(Error::clone)?;
            compare::attempts(
                project,
                &project.find(args.names.first().map(String::as_str))?,
            )?
            .into_iter()
            .map(|lane| Side::of(project, lane))
            .collect::<Result<_>>()?
        }
        names => names.iter().map(Some).map(find).collect::<Result<_>>()?,
    };
    let project = project.as_ref().ok();
    if args.diff {
        let (Some(project), [Side { lane: Some(a), .. }, Side { lane: Some(b), .. }]) =
            (project, sides.as_slice())
        else {
            return Err(Error::refused("--diff takes two lanes").hint("name them"));
        };
        let patch = compare::patch(project, a, b)?;
        if session.console.wants_json {
            session.console.json(&String::from_utf8_lossy(&patch))
        } else {
            session.console.verbatim(&patch, Tone::of_diff_line)
        }
        return Ok(Outcome::Done);
    }
    let views = sides
        .iter()
        .map(|side| {
            project
                .zip(side.lane.as_ref())
                .map(|(project, lane)| status::view(project, lane.id))
                .transpose()
        })
        .collect::<Result<Vec<_>>>()?;
    let efforts: Vec<_> = sides.iter().map(|side| side.timeline.effort()).collect();
    let of_lanes: Vec<_> = views
        .iter()
        .zip(&efforts)
        .filter_map(|(view, effort)| Some((view.as_ref()?, *effort)))
        .collect();
    let mut lines = if of_lanes.is_empty() {
        Vec::new()
    } else {
        grid(&comparison::table(&of_lanes))
    };
    for (view, _) in &of_lanes {
        lines.extend(
            view.ledger()
                .iter()
                .flat_map(|ledger| &ledger.notices)
                .flat_map(|notice| {
                    Tone::Doubt.lines(0, &format!("! {}: {}", view.lane().name(), notice.text))
                }),
        );
    }

    let pair = if let ([a, b], 2) = (sides.as_slice(), args.names.len()) {
        Some((
            compare::layers(project, [a, b]),
            differences(efforts[0], efforts[1]),
        ))
    } else {
        None
    };
    let (layers, differences) = pair.unzip();
    if let Some((layers, differences)) = layers.as_ref().zip(differences.as_ref()) {
        let rows = layers.all().map(|(name, likeness)| {
            let [word, detail] = likeness.describe();
            [Tone::Strong.say(name), word, detail]
        });
        lines.extend(
            (!lines.is_empty())
                .then(Sentence::default)
                .into_iter()
                .chain(console::table(&rows))
                .chain(Tone::Faint.lines(0, &differences.describe())),
        );
    }
    lines.extend(sides.iter().flat_map(timeline::lost));
    let attempts = sides
        .iter()
        .zip(&views)
        .zip(efforts)
        .map(|((side, view), effort)| Attempt {
            name: &side.name,
            lane: view.as_ref().map(json::lane),
            ledger: project
                .zip(view.as_ref().and_then(|view| view.ledger()))
                .map(|(project, ledger)| json::ledger(ledger, &project.layout)),
            effort,
            lost: side.timeline.lost.as_deref(),
        });
    session.console.result(
        &Compared {
            attempts: attempts.collect(),
            layers: layers.as_ref(),
            differences,
        },
        &lines,
    );
    let outcome = |(_, likeness): (_, &Likeness)| match likeness {
        Likeness::Exact => None,
        Likeness::Diverged { .. } => Some(Outcome::Negative),
        Likeness::Unavailable { .. } => Some(Outcome::Inconclusive),
    };
    Ok(layers
        .iter()
        .flat_map(Layers::all)
        .filter_map(outcome)
        .min_by_key(|outcome| *outcome as u8)
        .unwrap_or(Outcome::Done))
}

fn differences(a: Effort, b: Effort) -> Differences {
    let less = |a: Option<u64>, b: Option<u64>| Some(b? as f64 - a? as f64);
    Differences {
        milliseconds: less(a.milliseconds, b.milliseconds),
        tokens: less(a.tokens, b.tokens),
        cost_usd: a.cost_usd.zip(b.cost_usd).map(|(a, b)| b - a),
    }
}

impl Differences {
    fn describe(&self) -> String {
        let parts = [
            (
                "time",
                self.milliseconds
                    .map(|time| format!("{:+.3} s", time / 1e3)),
            ),
            ("tokens", self.tokens.map(|tokens| format!("{tokens:+}"))),
            ("cost", self.cost_usd.map(|cost| format!("{cost:+.4} USD"))),
        ];
        format!(
            "The second less the first: {}",
            parts
                .map(|(label, words)| format!("{label} {}", words.as_deref().unwrap_or("unknown")))
                .join(", ")
        )
    }
}

fn grid(rows: &[(Phrase, Vec<Phrase>)]) -> Vec<Sentence> {
    let cut = |cell: &Phrase| cell.tone.say(text::cut(&cell.text, 40));
    console::table(
        &rows
            .iter()
            .map(|(label, cells)| {
                [label]
                    .into_iter()
                    .chain(cells)
                    .map(cut)
                    .collect::<Vec<_>>()
            })
            .collect::<Vec<_>>(),
    )
}
