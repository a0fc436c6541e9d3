use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::commands::setup::trust;
use crate::cli::output::console;
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Context, Outcome, Result};
use crate::model::base::text;
use crate::model::workflow::experiment::{Grade, Graded};
use crate::ops::Project;
use crate::ops::experiments::{self, Pace, Prepared};
use crate::present::experiment::ExperimentReport;
use crate::present::tone::Tone;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a spec's trials, or those that are left
    Run {
        spec: PathBuf,
        /// [default: the file's]
        #[arg(long)]
        name: Option<String>,
        /// How many trials at once. More than one makes their times less comparable
        #[arg(
            long,
            value_name = "N",
            default_value_t = 1,
            value_parser = clap::value_parser!(u8).range(1..=64)
        )]
        parallel: u8,
        /// Run the trials again that ended in a fault of the set-up
        #[arg(long)]
        retry_faults: bool,
    },
    /// Give an experiment's pass rates, times and tokens
    Report {
        /// [default: the latest]
        name: Option<String>,
        /// table, markdown or csv; csv-trials has a row for each trial
        #[arg(long, default_value = "table", value_parser = |word: &str| one_of(&FORMATS, word))]
        format: Format,
    },
    /// List the experiments
    Ls,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Markdown,
    Csv,
    CsvOfTrials,
}

const FORMATS: [(&str, Format); 4] = [
    ("table", Format::Table),
    ("markdown", Format::Markdown),
    ("csv", Format::Csv),
    ("csv-trials", Format::CsvOfTrials),
];

pub fn run(session: &Session, command: Command) -> Result<Outcome> {
    let project = &session.project()?;
    match command {
        Command::Report { name, format } => {
            report(session, project, name.as_deref(), format).map(|_| Outcome::Done)
        }
        Command::Ls => {
            let names = project.journal.experiments()?;
            let headings = names
                .iter()
                .map(|name| {
                    experiments::load(project, Some(name)).map(|(name, found)| {
                        Tone::Plain.lines(0, &ExperimentReport::of(&name, &found).heading())
                    })
                })
                .collect::<Result<Vec<_>>>()?;
            session.console.result(&names, &headings.concat());
            Ok(Outcome::Done)
        }
        Command::Run {
            spec,
            name,
            parallel,
            retry_faults,
        } => {
            trust::offer(session, project, None)?;
            let prepared = Prepared::read(project, &session.dir.join(spec), name.as_deref())?;
            session.permit(&[&prepared.describe()])?;
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} trials, {eta} left")
                .context("cannot draw progress")?;
            let bar = ProgressBar::no_length().with_style(style);
            let mut watcher = |done: usize, total: usize, last: Option<(_, &Graded)>| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                let Some((trial, graded)) = last else {
                    return bar.reset_eta();
                };
                let words = format!(
                    "{done}/{total} {}: {}",
                    prepared.spec.describe(trial),
                    graded.grade.word()
                );
                bar.suspend(|| {
                    session.console.note(
                        &graded
                            .why
                            .iter()
                            .fold(words, |words, why| format!("{words}, {}", text::line(why))),
                    )
                });
            };
            let ran = experiments::run(
                project,
                &prepared,
                Pace {
                    parallel: parallel.into(),
                    retry_faults,
                },
                &mut watcher,
                &mut session.reporter(false)?,
            );
            bar.finish_and_clear();
            ran.and_then(|()| report(session, project, Some(&prepared.name), Format::Table))
        }
    }
}

fn report(
    session: &Session,
    project: &Project,
    name: Option<&str>,
    format: Format,
) -> Result<Outcome> {
    let (name, found) = experiments::load(project, name)?;
    let report = ExperimentReport::of(&name, &found);
    let faults: Vec<_> = report
        .trials
        .iter()
        .filter(|listed| listed.graded.grade == Grade::Fault)
        .collect();
    match format {
        Format::Markdown => session.console.text(&report.markdown()),
        Format::Csv | Format::CsvOfTrials => {
            let mut csv = csv::Writer::from_writer(Vec::new());
            report
                .records(format == Format::CsvOfTrials)
                .iter()
                .try_for_each(|record| csv.write_record(record))
                .context("cannot write the CSV")?;
            session.console.text(&String::from_utf8_lossy(
                &csv.into_inner().context("cannot write the CSV")?,
            ));
        }
        Format::Table => {
            let mut lines = [
                Tone::Strong.lines(0, &report.heading()),
                console::table(&report.table()),
            ]
            .concat();
            lines.extend(faults.first().iter().flat_map(|first| {
                Tone::Doubt.lines(
                    0,
                    &format!(
                        "Left out, as {} of the set-up. The first: {}",
                        text::count(faults.len(), "fault"),
                        first.graded.why.as_deref().unwrap_or_default()
                    ),
                )
            }));
            session.console.result(&report, &lines);
        }
    }
    Ok(if faults.is_empty() {
        Outcome::Done
    } else {
        Outcome::Inconclusive
    })
}
