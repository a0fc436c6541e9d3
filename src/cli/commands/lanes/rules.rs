use serde::Serialize;

use crate::api::commands::{ListRules, RuleRow, WithdrawRule};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::RuleId;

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
    let listed = match args.withdraw {
        Some(rule) => session.run(WithdrawRule { rule: RuleId(rule) })?,
        None => session.run(ListRules)?,
    };
    let rules = listed.iter().map(|RuleRow { rule, lane }| Rule {
        id: rule.id,
        lane: lane.as_deref(),
        allows: rule.kind.to_string(),
    });
    let rows: Vec<_> = listed.iter().map(RuleRow::row).collect();
    session
        .console
        .result(&rules.collect::<Vec<_>>(), &console::table(&rows));
    if listed.is_empty() {
        session
            .console
            .remark("No rules. A key on an approval card in the cockpit makes one.");
    }
    Ok(())
}
