use std::path::PathBuf;

use crate::api::commands::{
    ExperimentRecord, ListExperiments, Pace, ReadExperiment, RunExperiment,
};
use crate::cli::output::console;
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Context, Outcome, Result};
use crate::model::base::text;
use crate::model::workflow::experiment::Grade;
use crate::present::experiment::ExperimentReport;
use crate::present::tone::Tone;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run an experiment's trials, or those that are left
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
    match command {
        Command::Report { name, format } => {
            report(session, &session.run(ReadExperiment { name })?, format)?;
            Ok(Outcome::Done)
        }
        Command::Ls => {
            let records = session.run(ListExperiments)?;
            let mut lines = Vec::new();
            for record in &records {
                let heading = ExperimentReport::of(&record.name, &record.experiment()).heading();
                lines.extend(Tone::Plain.lines(0, &heading));
            }
            let names: Vec<_> = records.iter().map(|record| &record.name).collect();
            session.console.result(&names, &lines);
            Ok(Outcome::Done)
        }
        Command::Run {
            spec,
            name,
            parallel,
            retry_faults,
        } => {
            let pace = Pace {
                parallel: parallel.into(),
                retry_faults,
            };
            let record = session.run(RunExperiment { spec, name, pace })?;
            report(session, &record, Format::Table)
        }
    }
}

fn report(session: &Session, record: &ExperimentRecord, format: Format) -> Result<Outcome> {
    let experiment = record.experiment();
    let report = ExperimentReport::of(&record.name, &experiment);
    let faults: Vec<_> = (report.trials.iter())
        .filter(|trial| trial.graded.grade == Grade::Fault)
        .collect();
    match format {
        Format::Markdown => session.console.text(&report.markdown()),
        Format::Csv | Format::CsvOfTrials => {
            let mut csv = csv::Writer::from_writer(Vec::new());
            for record in report.records(format == Format::CsvOfTrials) {
                csv.write_record(record).context("cannot write the CSV")?;
            }
            let bytes = csv.into_inner().context("cannot write the CSV")?;
            session.console.bytes(&bytes, |_| Tone::Plain);
        }
        Format::Table => {
            let mut lines = Tone::Strong.lines(0, &report.heading());
            lines.extend(console::table(&report.table()));
            if let Some(first) = faults.first() {
                let words = format!(
                    "Left out, as {} of the set-up. The first: {}",
                    text::count(faults.len(), "fault"),
                    first.graded.why.as_deref().unwrap_or_default()
                );
                lines.extend(Tone::Doubt.lines(0, &words));
            }
            session.console.result(&report, &lines);
        }
    }
    Ok(if faults.is_empty() {
        Outcome::Done
    } else {
        Outcome::Inconclusive
    })
}
