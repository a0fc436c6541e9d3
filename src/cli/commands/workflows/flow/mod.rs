mod report;

use std::collections::BTreeMap;

use crate::cli::commands::setup::trust;
use crate::cli::session::{Session, one_of};
use crate::config::{self, Source};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{CommitId, RunId};
use crate::model::base::sandbox::Sandbox;
use crate::model::workflow::Workflow;
use crate::model::workflow::run::Run;
use crate::ops::project::catalog::{self, Found};
use crate::ops::workflows::flow::control::{self, Resumption};
use crate::ops::workflows::flow::{self, Flow};
use crate::ops::{Project, Reporter};
use crate::present::tone::Sentence;
use crate::present::workflow::{mermaid, picture};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workflows that can be named, and the runs
    Ls,
    /// List a workflow's faults, or draw it if it has none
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
    /// Show how a run stands
    Status(Moment),
    /// Say why each node is or is not running
    Explain {
        #[command(flatten)]
        moment: Moment,
        /// All that is known of this node
        #[arg(long)]
        node: Option<String>,
    },
    /// List a run's events
    History(report::HistoryArgs),
    /// Let what is at work finish, and start nothing new
    Pause(RunArg),
    /// Go on with a run, try its blocked nodes again, or approve a proposed one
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
    /// Change a run's workflow. The nodes that differ, and those below them, run again
    #[command(override_usage = "sluice flow revise [OPTIONS] [RUN] <FILE>")]
    Revise {
        #[arg(num_args = 1..=2, required = true, hide = true)]
        words: Vec<String>,
        /// A value for one of its parameters
        #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
        set: Vec<(String, String)>,
    },
    /// Print a run or a workflow as a Mermaid flowchart
    Export {
        /// A run, a file or a workflow's name [default: the latest run]
        what: Option<String>,
    },
    /// Print a workflow's file, to start one of your own from
    Show { name: String },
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

/// The values that were given, the first of them perhaps without its name.
pub fn values(
    source: &Source,
    first: Option<String>,
    set: Vec<(String, String)>,
) -> Result<BTreeMap<String, String>> {
    let takes_none =
        || Error::refused(format!("{} has no parameters", source.name)).hint("give only its name");
    // Reading a file that does not parse will say where.
    let first = first
        .filter(|_| config::parses(source))
        .map(|value| {
            Ok::<_, Error>((
                config::params(source)
                    .into_iter()
                    .next()
                    .ok_or_else(takes_none)?
                    .name,
                value,
            ))
        })
        .transpose()?;
    Ok(first.into_iter().chain(set).collect())
}

impl Command {
    pub fn changes_something(&self) -> bool {
        matches!(
            self,
            Self::Run { .. }
                | Self::Pause(_)
                | Self::Resume { .. }
                | Self::Cancel(_)
                | Self::Answer { .. }
                | Self::Revise { .. }
        )
    }
}

impl FileArg {
    fn read(
        self,
        session: &Session,
        project: &Project,
        base: Option<&str>,
    ) -> Result<(Found, Workflow)> {
        let found = catalog::choose(&session.dir, &self.file, catalog::workflows(project))?;
        let workflow = catalog::read(
            project,
            &found.source,
            base,
            &values(&found.source, self.first, self.set)?,
        )?;
        Ok((found, workflow))
    }

    /// To be run, so a project's file has to be trusted.
    fn admit(self, session: &Session, project: &Project, base: Option<&str>) -> Result<Workflow> {
        trust::offer(session, project, base)?;
        let (found, workflow) = self.read(session, project, base)?;
        catalog::untrusted(project, &found, workflow.commands())?
            .map(|untrusted| trust::require(session, project, &untrusted))
            .transpose()?;
        Ok(workflow)
    }
}

impl Moment {
    fn load(self, project: &Project) -> Result<Flow> {
        let id = flow::find(project, self.run.run.as_deref())?;
        let Some(at) = self.at.map(|at| at as usize) else {
            return Flow::look(project, id);
        };
        match Flow::load_until(project, id, at)? {
            flow if flow.length < at => Err(Error::refused(format!(
                "run {id} has only {} events",
                flow.length
            ))
            .hint("`sluice flow history` lists them")),
            flow => Ok(flow),
        }
    }
}

pub fn run(session: &Session, command: Command) -> Result<Outcome> {
    if matches!(command, Command::Schema) {
        crate::cli::commands::setup::reference::schema(session, "workflow")?;
        return Ok(Outcome::Done);
    }
    let project = &session.project()?;
    let find = |run: Option<&String>| flow::find(project, run.map(String::as_str));
    match command {
        Command::Run {
            file,
            base,
            sandbox,
            detach,
        } => {
            let workflow = file.admit(session, project, base.as_deref())?;
            session.permit(&[&workflow
                .describe()
                .iter()
                .map(Sentence::plain)
                .collect::<Vec<_>>()
                .join("\n")])?;
            let mut reporter = session.reporter(false)?;
            let id = flow::create(project, workflow, base, sandbox, false, &mut reporter)?;
            return go(session, project, id, detach, &mut reporter);
        }
        Command::Resume {
            run,
            turns,
            tokens,
            resolve,
            detach,
        } => {
            let id = find(run.run.as_ref())?;
            if Flow::load(project, id)?.run.proposed {
                approve(session, project, id)
            } else {
                session.permit(&[])
            }?;
            return resume(
                session,
                project,
                id,
                &Resumption {
                    turns,
                    tokens,
                    hand_over: resolve,
                },
                detach,
                &mut session.reporter(false)?,
            );
        }
        Command::Pause(RunArg { run }) => report::status(
            session,
            project,
            &session
                .permit(&[])
                .and_then(|()| control::pause(project, find(run.as_ref())?))?,
        )?,
        Command::Cancel(RunArg { run }) => report::status(
            session,
            project,
            &session
                .permit(&[])
                .and_then(|()| control::cancel(project, find(run.as_ref())?))?,
        )?,
        Command::Answer { words } => {
            let [run @ .., node, answer] = words.as_slice() else {
                return Ok(Outcome::Refused);
            };
            session.permit(&[])?;
            let answered = control::answer(project, find(run.first())?, node, None, answer)?;
            report::status(session, project, &Flow::look(project, answered.id)?)?;
        }
        Command::Revise { mut words, set } => {
            let file = FileArg {
                file: words.pop().unwrap_or_default(),
                first: None,
                set,
            };
            let shown = Flow::load(project, find(words.first())?)?;
            let workflow = file.admit(
                session,
                project,
                Some(&project.lane(shown.lane)?.opening.base),
            )?;
            revise(session, project, &shown, workflow)?;
        }
        Command::Validate(file) => report::valid(session, file.read(session, project, None)?.1),
        Command::Status(moment) => report::status(session, project, &moment.load(project)?)?,
        Command::Explain { moment, node } => {
            report::explain(session, &moment.load(project)?, node.as_deref())?
        }
        Command::History(args) => report::history(session, project, args)?,
        Command::Ls => report::list(session, project)?,
        Command::Export { what } => {
            let chart = match (find(what.as_ref()), what) {
                (Err(_), Some(file)) => mermaid::mermaid(
                    &Run::new(
                        FileArg {
                            file,
                            first: None,
                            set: Vec::new(),
                        }
                        .read(session, project, None)?
                        .1,
                        CommitId::default(),
                        true,
                    ),
                    false,
                ),
                (id, _) => mermaid::mermaid(&Flow::look(project, id?)?.run, true),
            };
            session.console.text(&chart);
        }
        Command::Show { name } => session.console.text(
            &catalog::choose(&session.dir, &name, catalog::workflows(project))?
                .source
                .text,
        ),
        Command::Schema => {}
    }
    Ok(Outcome::Done)
}

pub fn revise(
    session: &Session,
    project: &Project,
    shown: &Flow,
    workflow: Workflow,
) -> Result<()> {
    session.confirm(
        &control::propose_revision(shown, &workflow, session.is_for_agent())?,
        &format!("Revise run {}?", shown.id),
    )?;
    control::revise(project, shown, workflow, session.is_for_agent())?;
    report::status(session, project, &Flow::look(project, shown.id)?)
}

/// Shows a proposed run's graph and commands, and asks.
pub fn approve(session: &Session, project: &Project, id: RunId) -> Result<()> {
    let run = Flow::load(project, id)?.run;
    let what = [
        picture::sentences(&run, session.size().columns.into()),
        run.graph.workflow.describe(),
    ]
    .concat();
    session
        .confirm(&what, "Run this workflow?")
        .map_err(|error| {
            error.hint(format!(
                "run {id} waits: `sluice flow resume {id}` asks again, and `flow revise` changes it"
            ))
        })
}

pub fn resume(
    session: &Session,
    project: &Project,
    id: RunId,
    how: &Resumption,
    detach: bool,
    reporter: &mut Reporter,
) -> Result<Outcome> {
    control::resume(project, id, how)?;
    go(session, project, id, detach, reporter)
}

fn go(
    session: &Session,
    project: &Project,
    id: RunId,
    detach: bool,
    reporter: &mut Reporter,
) -> Result<Outcome> {
    if detach {
        control::drive_apart(project, id)?;
        return report::status(session, project, &Flow::look(project, id)?).map(|()| Outcome::Done);
    }
    let flow = flow::drive(project, id, reporter)?;
    report::status(session, project, &flow).map(|()| flow.outcome())
}
