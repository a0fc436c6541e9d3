use super::show;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::ops::lanes::retarget;

#[derive(clap::Args)]
pub struct Args {
    lane: String,
    /// The branch that it is to land on
    base: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change()?;
    let id = project.find(Some(&args.lane))?.id;
    let lanes = retarget::retarget(&project, id, &args.base, &mut session.reporter(false)?)?;
    let names: Vec<_> = lanes.iter().map(Lane::name).collect();
    let words = format!(
        "{} will land on {}. No file was changed; `sluice sync {}` moves the work onto that \
         branch.",
        text::list(&names),
        project.lane(id)?.base_name(),
        names.join(" ")
    );
    show::briefly(session, &project, id, &words)
}
