use serde::Serialize;

use super::timeline;
use crate::api::commands::{CompareAttempts, Comparison, DiffLanes};
use crate::api::json;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::agent::timeline::Effort;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::text;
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

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let names = args.names;
    if args.diff {
        let patch = session.run(DiffLanes { names })?;
        session.console.bytes(&patch, Tone::of_diff_line);
        return Ok(Outcome::Done);
    }
    let comparison = session.run(CompareAttempts { names })?;
    let mut lines = lanes_side_by_side(&comparison);
    let mut differences = None;
    if let (Some(layers), [(a, _), (b, _)]) = (&comparison.layers, comparison.attempts.as_slice()) {
        if !lines.is_empty() {
            lines.push(Sentence::default());
        }
        let rows = layers.all().map(|(name, likeness)| {
            let [word, detail] = likeness.describe();
            [Tone::Strong.say(name), word, detail]
        });
        lines.extend(console::table(&rows));
        let found = differences.insert(self::differences(a.timeline.effort(), b.timeline.effort()));
        lines.extend(Tone::Faint.lines(0, &found.describe()));
    }

    let mut attempts = Vec::new();
    for (run, view) in &comparison.attempts {
        lines.extend(timeline::lost(run));
        let ledger = view.as_ref().and_then(|view| view.ledger());
        attempts.push(Attempt {
            name: &run.name,
            lane: view.as_ref().map(json::lane),
            ledger: (ledger.zip(comparison.layout.as_ref()))
                .map(|(ledger, layout)| json::ledger(ledger, layout)),
            effort: run.timeline.effort(),
            lost: run.timeline.lost.as_deref(),
        });
    }
    let layers = comparison.layers.as_ref();
    session.console.result(
        &Compared {
            attempts,
            layers,
            differences,
        },
        &lines,
    );
    Ok(layers.map_or(Outcome::Done, outcome))
}

fn lanes_side_by_side(comparison: &Comparison) -> Vec<Sentence> {
    let lanes: Vec<_> = (comparison.attempts.iter())
        .filter_map(|(run, view)| Some((view.as_ref()?, run.timeline.effort())))
        .collect();
    if lanes.is_empty() {
        return Vec::new();
    }
    let mut lines = grid(&comparison::table(&lanes));
    for (view, _) in &lanes {
        for notice in view.ledger().into_iter().flat_map(|ledger| &ledger.notices) {
            let words = format!("! {}: {}", view.lane().name(), notice.text);
            lines.extend(Tone::Doubt.lines(0, &words));
        }
    }
    lines
}

fn outcome(layers: &Layers) -> Outcome {
    let all = layers.all();
    if all
        .iter()
        .any(|(_, likeness)| matches!(likeness, Likeness::Diverged { .. }))
    {
        Outcome::Negative
    } else if all
        .iter()
        .any(|(_, likeness)| matches!(likeness, Likeness::Unavailable { .. }))
    {
        Outcome::Inconclusive
    } else {
        Outcome::Done
    }
}

fn differences(a: Effort, b: Effort) -> Differences {
    let less = |a: Option<u64>, b: Option<u64>| Some(b? as f64 - a? as f64);
    Differences {
        milliseconds: less(a.milliseconds, b.milliseconds),
        tokens: less(a.tokens, b.tokens),
        cost_usd: a.cost_usd.zip(b.cost_usd).map(|(a, b)| b - a),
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
