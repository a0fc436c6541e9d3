pub mod report;

use std::path::PathBuf;

use crate::api::commands::{
    AnswerRun, CancelRun, ConvertWorkflow, DeclareBlocked, PauseRun, ReadRun, ReadWorkflow,
    ReadWorkflowText, ResumeRun, Resumption, ReviseRun, RunRef, StartRun, Values, WorkflowFile,
};
use crate::cli::commands::setup::reference;
use crate::cli::session::{Session, one_of};
use crate::model::agent::control::BlockerKind;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::sandbox::Sandbox;
use crate::model::workflow::run::Run;
use crate::present::tone::Tone;
use crate::present::workflow::mermaid;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workflows that can be named, and the runs
    Ls,
    /// List a workflow's errors, or draw it if it has none
    Validate(FileArg),
    /// Run a workflow, until it ends or blocks
    Run {
        #[command(flatten)]
        file: FileArg,
        /// Where to start, and the branch to land on [default: the current branch]
        #[arg(long, value_name = "REF")]
        base: Option<String>,
        /// Run its agents and its checks in sandboxes. With =model they reach only the agents'
        /// models, and with =offline nothing
        #[arg(
            long,
            value_name = "NETWORK",
            num_args = 0..=1,
            require_equals = true,
            default_missing_value = "online",
            value_parser = |word: &str| one_of(&Sandbox::ALL, word)
        )]
        sandbox: Option<Sandbox>,
        /// Return at once, and let it run
        #[arg(long)]
        detach: bool,
    },
    /// Show a run's state and graph
    Status(Moment),
    /// Say why each node is or is not running
    Explain {
        #[command(flatten)]
        moment: Moment,
        /// Show the details of this node
        #[arg(long)]
        node: Option<String>,
    },
    /// List a run's events
    History(report::HistoryArgs),
    /// Let running nodes finish, and start no new ones
    Pause(RunArg),
    /// Continue a run and retry its blocked nodes, or approve a proposed run
    Resume {
        #[command(flatten)]
        run: RunArg,
        /// A new budget of agent turns
        #[arg(long, value_name = "N")]
        turns: Option<u32>,
        /// A new budget of tokens
        #[arg(long, value_name = "N")]
        tokens: Option<u32>,
        /// Have an agent resolve the conflicts that block it
        #[arg(long)]
        resolve: bool,
        /// Return at once, and let it run
        #[arg(long)]
        detach: bool,
    },
    /// End a run and stop its agents. Its lanes stay
    Cancel(RunArg),
    /// Answer a run's question
    #[command(override_usage = "sluice flow answer [RUN] <NODE> <ANSWER>")]
    Answer {
        #[arg(num_args = 2..=3, required = true, hide = true)]
        words: Vec<String>,
    },
    /// Change a run's workflow. Changed nodes, and those that depend on them, run again
    #[command(override_usage = "sluice flow revise [OPTIONS] [RUN] <FILE>")]
    Revise {
        #[arg(num_args = 1..=2, required = true, hide = true)]
        words: Vec<String>,
        /// A value for one of its parameters
        #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
        set: Vec<(String, String)>,
    },
    /// For a task's agent: declare that the task cannot be done as things stand
    Block {
        /// What blocks it: repository (other work on the code must come first), external,
        /// safeguard or question
        #[arg(long, value_parser = |word: &str| one_of(&BlockerKind::ALL, word))]
        kind: BlockerKind,
        /// What is missing, in a few sentences
        reason: String,
    },
    /// Print a run or a workflow as a Mermaid flowchart
    Export {
        /// A run, a file or a workflow's name [default: the latest run]
        what: Option<String>,
    },
    /// Print a workflow's file, to start one of your own from
    Show { name: String },
    /// Print a workflow of Hypagraph's as one of Sluice's, and name what differs
    Convert { file: PathBuf },
    /// Print the JSON Schema of a workflow file
    Schema,
}

#[derive(clap::Args)]
pub struct FileArg {
    /// A file, or a workflow's name
    file: String,
    /// The value of its first parameter
    first: Option<String>,
    /// A value for one of its parameters
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct RunArg {
    /// The run's number, or its lane [default: the latest]
    run: Option<String>,
}

#[derive(clap::Args)]
pub struct Moment {
    #[command(flatten)]
    run: RunArg,
    /// As it was after this event
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    at: Option<u32>,
}

pub fn assignment(word: &str) -> Result<(String, String), &'static str> {
    word.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("give it as NAME=VALUE")
}

impl From<FileArg> for WorkflowFile {
    fn from(FileArg { file, first, set }: FileArg) -> Self {
        Self {
            is_by_name: false,
            name: file,
            values: Values { first, named: set },
        }
    }
}

impl From<RunArg> for RunRef {
    fn from(argument: RunArg) -> Self {
        Self(argument.run)
    }
}

impl From<Moment> for ReadRun {
    fn from(moment: Moment) -> Self {
        Self {
            run: moment.run.into(),
            at: moment.at.map(|at| at as usize),
        }
    }
}

pub fn run(session: &Session, command: Command) -> Result<Outcome> {
    match command {
        Command::Run {
            file,
            base,
            sandbox,
            detach,
        } => {
            let file = file.into();
            let record = session.run(StartRun {
                file,
                base,
                sandbox,
                detach,
            })?;
            return report::driven(session, &record, detach);
        }
        Command::Resume {
            run,
            turns,
            tokens,
            resolve,
            detach,
        } => {
            let how = Resumption {
                turns,
                tokens,
                hand_over: resolve,
            };
            let record = session.run(ResumeRun {
                run: run.into(),
                how,
                detach,
            })?;
            return report::driven(session, &record, detach);
        }
        Command::Pause(run) => {
            report::status(session, &session.run(PauseRun { run: run.into() })?)?
        }
        Command::Cancel(run) => {
            report::status(session, &session.run(CancelRun { run: run.into() })?)?;
        }
        Command::Answer { mut words } => {
            let answer = words.pop().unwrap_or_default();
            let node = words.pop().unwrap_or_default();
            let record = session.run(AnswerRun {
                run: RunRef(words.pop()),
                node,
                ticket: None,
                answer,
            })?;
            report::status(session, &record)?;
        }
        Command::Revise { mut words, set } => {
            let file = WorkflowFile {
                is_by_name: false,
                name: words.pop().unwrap_or_default(),
                values: Values {
                    first: None,
                    named: set,
                },
            };
            let run = RunRef(words.pop());
            report::status(session, &session.run(ReviseRun { run, file })?)?;
        }
        Command::Block { kind, reason } => {
            report::declared(session, &session.run(DeclareBlocked { kind, reason })?);
        }
        Command::Validate(file) => {
            report::valid(session, session.run(ReadWorkflow { file: file.into() })?);
        }
        Command::Status(moment) => report::status(session, &session.run(ReadRun::from(moment))?)?,
        Command::Explain { moment, node } => {
            let run = session.run(ReadRun::from(moment))?.replay()?;
            report::explain(session, &run, node.as_deref())?;
        }
        Command::History(args) => report::history(session, args)?,
        Command::Ls => report::list(session)?,
        Command::Export { what } => session.console.text(&export(session, what)?),
        Command::Show { name } => session
            .console
            .text(&session.run(ReadWorkflowText { name })?),
        Command::Convert { file } => return convert(session, file),
        Command::Schema => reference::schema(session, "workflow")?,
    }
    Ok(Outcome::Done)
}

/// `what` is read as a run, and failing that as a workflow.
fn export(session: &Session, what: Option<String>) -> Result<String> {
    let read = ReadRun {
        run: RunRef(what.clone()),
        at: None,
    };
    match (session.run(read), what) {
        (Err(_), Some(name)) => {
            let file = WorkflowFile {
                is_by_name: false,
                name,
                values: Values::default(),
            };
            let workflow = session.run(ReadWorkflow { file })?;
            Ok(mermaid::mermaid(
                &Run::new(workflow, CommitId::default(), true),
                false,
            ))
        }
        (record, _) => Ok(mermaid::mermaid(&record?.replay()?, true)),
    }
}

fn convert(session: &Session, file: PathBuf) -> Result<Outcome> {
    let console = session.console;
    let converted = session.run(ConvertWorkflow { file })?;
    if console.wants_json {
        console.json(&converted);
    } else {
        console.text(&converted.conversion.workflow);
        console.aside(&Tone::Doubt.lines(0, &converted.conversion.differences.join("\n")));
        console.aside(&Tone::Bad.lines(0, converted.errors.as_deref().unwrap_or_default()));
    }
    Ok(converted
        .errors
        .map_or(Outcome::Done, |_| Outcome::Inconclusive))
}
