use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::RuleId;
use crate::ops::agents::rules::{self, RuleRow};

#[derive(clap::Args)]
pub struct Args {
    /// Withdraw the rule with this number
    #[arg(long, value_name = "RULE")]
    pub withdraw: Option<i64>,
}

#[derive(Serialize)]
struct Rule<'a> {
    id: RuleId,
    lane: Option<&'a str>,
    allows: String,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = if args.withdraw.is_some() {
        session.project_to_change()?
    } else {
        session.project()?
    };
    args.withdraw
        .map(|rule| rules::withdraw(&project, RuleId(rule)))
        .transpose()?;
    let listed = rules::list(&project)?;
    let rules = listed.iter().map(|RuleRow { rule, lane }| Rule {
        id: rule.id,
        lane: lane.as_deref(),
        allows: rule.kind.to_string(),
    });
    session.console.result(
        &rules.collect::<Vec<_>>(),
        &console::table(&listed.iter().map(RuleRow::row).collect::<Vec<_>>()),
    );
    if listed.is_empty() && !session.console.wants_json {
        session
            .console
            .note("No rules. A key on an approval card in the cockpit makes one.");
    }
    Ok(())
}
