//! Summarises an experiment's results, and writes them as a table, Markdown or CSV.

use std::time::Duration;

use serde::Serialize;

use super::tone::{Phrase, Tone};
use crate::model::base::ids::CommitId;
use crate::model::base::statistics::{Quartiles, Rate};
use crate::model::base::text;
use crate::model::workflow::experiment::{Experiment, Grade, Graded};

#[derive(Serialize)]
pub struct ExperimentReport<'a> {
    pub name: &'a str,
    pub base: &'a CommitId,
    pub seed: u32,
    pub planned: usize,
    pub finished: usize,
    pub rows: Vec<Row<'a>>,
    pub trials: Vec<TrialRow<'a>>,
}

#[derive(Serialize)]
pub struct Row<'a> {
    /// Absent in the row of all tasks.
    task: Option<&'a str>,
    condition: &'a str,
    agent: Option<&'a str>,
    model: Option<&'a str>,
    passed: usize,
    failed: usize,
    faults: usize,
    /// The failures that passed the checks which the agent could see.
    passed_visible_only: usize,
    /// The passes whose ledger has a notice.
    passed_with_notices: usize,
    /// Trials that ended in a fault are left out of the rate, the time and the tokens.
    pass_rate: Option<Rate>,
    milliseconds: Option<Quartiles>,
    tokens: Option<Quartiles>,
}

#[derive(Serialize)]
pub struct TrialRow<'a> {
    pub task: &'a str,
    pub condition: &'a str,
    pub trial: u32,
    #[serde(flatten)]
    pub graded: &'a Graded,
}

const TRIAL_COLUMNS: &str =
    "task condition trial grade visible milliseconds tokens cost_usd lane why notices";
const ROW_COLUMNS: &str = "task condition passed failed faults passed_visible_only \
    passed_with_notices rate low high milliseconds_q1 milliseconds_median milliseconds_q3 \
    tokens_q1 tokens_median tokens_q3";
const HEADINGS: [&str; 8] = [
    "task",
    "condition",
    "passed",
    "rate (95% interval)",
    "visible only",
    "faults",
    "time (quartiles)",
    "tokens (quartiles)",
];

impl<'a> ExperimentReport<'a> {
    pub fn of(
        name: &'a str,
        Experiment {
            design, results, ..
        }: &'a Experiment,
    ) -> Self {
        let spec = &design.spec;
        let row = |task: Option<usize>, condition: usize| {
            let all: Vec<_> = results
                .iter()
                .filter(|(trial, _)| {
                    trial.condition == condition && task.is_none_or(|task| trial.task == task)
                })
                .map(|(_, graded)| graded)
                .collect();
            let [passed, failed, faults] = [Grade::Passed, Grade::Failed, Grade::Fault]
                .map(|grade| all.iter().filter(|graded| graded.grade == grade).count());
            let efforts = || {
                all.iter()
                    .filter(|graded| graded.grade != Grade::Fault)
                    .map(|graded| graded.effort)
            };
            Row {
                task: task.map(|task| spec.tasks[task].id.as_str()),
                condition: &spec.conditions[condition].id,
                agent: spec.conditions[condition].agent.as_deref(),
                model: spec.conditions[condition].model.as_deref(),
                passed_with_notices: all
                    .iter()
                    .filter(|graded| graded.grade == Grade::Passed && !graded.notices.is_empty())
                    .count(),
                passed,
                failed,
                faults,
                passed_visible_only: all
                    .iter()
                    .filter(|graded| {
                        graded.grade == Grade::Failed && graded.visible == Some(Grade::Passed)
                    })
                    .count(),
                pass_rate: Rate::of(passed, passed + failed),
                milliseconds: Quartiles::of(efforts().filter_map(|effort| effort.milliseconds)),
                tokens: Quartiles::of(efforts().filter_map(|effort| effort.tokens)),
            }
        };
        let tasks = (0..spec.tasks.len())
            .map(Some)
            .chain((spec.tasks.len() > 1).then_some(None));
        let listed = |trial| {
            results.get(trial).map(|graded| TrialRow {
                task: &spec.tasks[trial.task].id,
                condition: &spec.conditions[trial.condition].id,
                trial: trial.block,
                graded,
            })
        };
        Self {
            name,
            base: &design.base,
            seed: spec.seed,
            planned: design.schedule.len(),
            finished: results.len(),
            rows: tasks
                .flat_map(|task| {
                    (0..spec.conditions.len()).map(move |condition| row(task, condition))
                })
                .collect(),
            trials: design.schedule.iter().filter_map(listed).collect(),
        }
    }

    pub fn heading(&self) -> String {
        format!(
            "{}: {} of {} on {}, seed {}",
            self.name,
            self.finished,
            text::count(self.planned, "trial"),
            self.base.short(),
            self.seed
        )
    }

    /// The table for a terminal, which has a bar after the rate.
    pub fn table(&self) -> Vec<Vec<Phrase>> {
        let line = |cells: [String; 8], bar: String, tone: Tone| {
            let mut cells = Vec::from(cells.map(|cell| tone.say(cell)));
            cells.insert(4, Tone::Active.say(bar));
            cells
        };
        let rows = self.rows.iter().map(|row| {
            line(
                row.words(),
                row.pass_rate.map(|rate| rate.bar(16)).unwrap_or_default(),
                if row.task.is_none() {
                    Tone::Strong
                } else {
                    Tone::Plain
                },
            )
        });
        [line(HEADINGS.map(String::from), String::new(), Tone::Faint)]
            .into_iter()
            .chain(rows)
            .collect()
    }

    pub fn markdown(&self) -> String {
        let escape = |cell: &str| {
            let mut escaped = String::new();
            for c in text::line(cell).chars() {
                if "\\|`*_<[".contains(c) {
                    escaped.push('\\');
                }
                escaped.push(c);
            }
            escaped
        };
        let line =
            |cells: [String; 8]| format!("| {} |\n", cells.map(|cell| escape(&cell)).join(" | "));
        format!(
            "{}\n\n{}{}|\n{}",
            escape(&self.heading()),
            line(HEADINGS.map(String::from)),
            "|---".repeat(8),
            self.rows
                .iter()
                .map(|row| line(row.words()))
                .collect::<String>()
        )
    }

    /// The CSV records: the rows of the table, or one for each trial. An unknown value is left
    /// empty.
    pub fn records(&self, of_trials: bool) -> Vec<Vec<String>> {
        fn known(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let spread = |of: Option<Quartiles>| {
            [
                of.map(|of| of.q1),
                of.map(|of| of.median),
                of.map(|of| of.q3),
            ]
            .map(known)
        };
        let row = |row: &Row| {
            let rate = [
                row.pass_rate.map(|of| of.rate),
                row.pass_rate.map(|of| of.low),
                row.pass_rate.map(|of| of.high),
            ]
            .map(known);
            let counts = [
                row.passed,
                row.failed,
                row.faults,
                row.passed_visible_only,
                row.passed_with_notices,
            ]
            .map(|count| count.to_string());
            [
                &[
                    spreadsheet_safe(row.task.unwrap_or_default()),
                    spreadsheet_safe(row.condition),
                ][..],
                &counts,
                &rate,
                &spread(row.milliseconds),
                &spread(row.tokens),
            ]
            .concat()
        };
        let trial = |TrialRow {
                         task,
                         condition,
                         trial,
                         graded,
                     }: &TrialRow| {
            let Graded {
                grade,
                why,
                visible,
                lane,
                effort,
                notices,
                ..
            } = graded;
            vec![
                spreadsheet_safe(task),
                spreadsheet_safe(condition),
                trial.to_string(),
                grade.word().into(),
                known(visible.map(Grade::word)),
                known(effort.milliseconds),
                known(effort.tokens),
                known(effort.cost_usd),
                spreadsheet_safe(&known(lane.as_ref())),
                spreadsheet_safe(&known(why.as_ref())),
                spreadsheet_safe(&notices.join("; ")),
            ]
        };
        let heading = |columns: &str| columns.split(' ').map(String::from).collect();
        let mut records: Vec<Vec<String>> = Vec::new();
        if of_trials {
            records.push(heading(TRIAL_COLUMNS));
            records.extend(self.trials.iter().map(trial));
        } else {
            records.push(heading(ROW_COLUMNS));
            records.extend(self.rows.iter().map(row));
        }
        records
    }
}

/// Puts a quote before text that a spreadsheet would otherwise run as a formula.
fn spreadsheet_safe(text: &str) -> String {
    if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}

impl Row<'_> {
    fn words(&self) -> [String; 8] {
        let spread = |of: Option<Quartiles>, words: fn(f64) -> String| {
            of.map_or("unknown".into(), |of| {
                format!(
                    "{} ({} to {})",
                    words(of.median),
                    words(of.q1),
                    words(of.q3)
                )
            })
        };
        [
            self.task.unwrap_or("(all)").into(),
            self.condition.into(),
            match self.passed_with_notices {
                0 => format!("{}/{}", self.passed, self.passed + self.failed),
                doubted => format!(
                    "{}/{}, {doubted} with notices",
                    self.passed,
                    self.passed + self.failed
                ),
            },
            self.pass_rate.map_or("unknown".into(), |of| {
                format!(
                    "{:.0}% ({:.0} to {:.0})",
                    of.rate * 100.0,
                    of.low * 100.0,
                    of.high * 100.0
                )
            }),
            self.passed_visible_only.to_string(),
            self.faults.to_string(),
            spread(self.milliseconds, |time| {
                text::took(Duration::from_millis(time as u64))
            }),
            spread(self.tokens, |tokens| format!("{tokens:.0}")),
        ]
    }
}
