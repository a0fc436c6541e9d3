use super::flow;
use crate::api::commands::{Goal, PlanGoal, ResumeRun, Resumption};
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};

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
    /// Return once the workflow is approved, and let it run in the background
    #[arg(long)]
    detach: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let goal = Goal {
        text: session.text_or_input(&args.text, "the goal")?,
        agent: args.agent,
        base: args.base,
    };
    let record = session.run(ResumeRun {
        run: session.run(PlanGoal { goal })?.into(),
        how: Resumption::default(),
        detach: args.detach,
    })?;
    flow::report::driven(session, &record, args.detach)
}
