use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::ops::setup::doctor::{self, Finding, Health};
use crate::ops::setup::rebuild;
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
    session.confirm(
        &Tone::Plain.lines(0, rebuild::EXPLANATION),
        "Rebuild the list of lanes?",
    )?;
    let rebuilt = rebuild::rebuild(&session.local, &session.dir)?;
    let aside = rebuilt
        .set_aside
        .iter()
        .map(|path| format!("The damaged journal is now in {}.\n", path.display()));
    let found = match rebuilt.lanes.as_slice() {
        [] => "git has no lane that the journal lacks.".into(),
        lanes => {
            format!(
                "Listed again: {}.\n`sluice resume LANE --fresh` starts its agent.",
                lanes.join(", ")
            )
        }
    };
    session.console.result(
        &rebuilt,
        &Tone::Plain.lines(0, &aside.chain([found]).collect::<String>()),
    );
    Ok(())
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    if args.rebuild {
        return rebuild(session).map(|()| Outcome::Done);
    }
    let findings = if args.checks {
        doctor::try_checks(&session.project_to_change()?, &mut session.reporter(false)?)?
    } else {
        doctor::examine(&session.local, &session.dir)?
    };
    session.console.result(&findings, &table(&findings));
    Ok(
        if findings
            .iter()
            .any(|finding| finding.health == Health::Problem)
        {
            Outcome::Negative
        } else {
            Outcome::Done
        },
    )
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
