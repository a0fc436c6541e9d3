use crate::api::commands::{Examine, Finding, Health, Rebuild, TryChecks};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::present::tone::{Phrase, Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Set a damaged journal aside, and list again the lanes that git has and the journal lacks
    #[arg(long)]
    pub rebuild: bool,
    /// Try the set-up and the checks in a scratch worktree: as the project is, and with its source
    /// broken
    #[arg(long, conflicts_with = "rebuild")]
    pub checks: bool,
}

fn rebuild(session: &Session) -> Result<()> {
    let rebuilt = session.run(Rebuild)?;
    let mut words = String::new();
    if let Some(path) = &rebuilt.set_aside {
        words += &format!("The damaged journal is now in {}.\n", path.display());
    }
    if rebuilt.lanes.is_empty() {
        words += "git has no lane that the journal lacks.";
    } else {
        let lanes = rebuilt.lanes.join(", ");
        words += &format!("Listed again: {lanes}.\n`sluice resume LANE --fresh` starts its agent.");
    }
    session
        .console
        .result(&rebuilt, &Tone::Plain.lines(0, &words));
    Ok(())
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    if args.rebuild {
        return rebuild(session).map(|()| Outcome::Done);
    }
    let findings = if args.checks {
        session.run(TryChecks)?
    } else {
        session.run(Examine)?
    };
    session.console.result(&findings, &table(&findings));
    if findings
        .iter()
        .any(|finding| finding.health == Health::Problem)
    {
        return Ok(Outcome::Negative);
    }
    Ok(Outcome::Done)
}

pub fn table(findings: &[Finding]) -> Vec<Sentence> {
    let mut rows = Vec::new();
    for finding in findings {
        let mark = match finding.health {
            Health::Fine => Tone::Good.say("✓"),
            Health::Note => Tone::Faint.say("·"),
            Health::Problem => Tone::Bad.say("✗"),
        };
        let mut label = Some([mark, Tone::Strong.say(&finding.name)]);
        let details = finding.detail.lines().map(|line| Tone::Plain.say(line));
        for detail in details.chain(finding.hint.iter().map(|hint| Tone::Faint.say(hint))) {
            let [mark, name]: [Phrase; 2] = label.take().unwrap_or_default();
            rows.push([mark, name, detail]);
        }
    }
    console::table(&rows)
}
