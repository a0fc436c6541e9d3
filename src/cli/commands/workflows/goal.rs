use crate::cli::commands::setup::trust;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::ops::workflows::flow::control::Resumption;
use crate::ops::workflows::flow::{self, Goal};

#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, as prose or a pasted plan, or - to read it from stdin
    pub text: String,
    /// The agent that plans [default: the usual one]
    #[arg(long)]
    agent: Option<String>,
    /// Where to start, and the branch to land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Once it is approved, return and let it run
    #[arg(long)]
    detach: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = session.project()?;
    let text = if args.text == "-" {
        session.input("the goal")?
    } else {
        args.text
    };
    trust::offer(session, &project, args.base.as_deref())?;
    session.permit(&[&text])?;
    let mut reporter = session.reporter(false)?;
    let id = flow::goal(
        &project,
        &Goal {
            text,
            agent: args.agent,
            base: args.base,
        },
        &mut reporter,
    )?;
    super::flow::approve(session, &project, id)?;
    super::flow::resume(
        session,
        &project,
        id,
        &Resumption::default(),
        args.detach,
        &mut reporter,
    )
}
