use super::console;
use super::session::Session;
use crate::model::error::{Outcome, Result};
use crate::model::wording::{Phrase, Tone};
use crate::ops::doctor::{self, Health};

pub fn run(session: &Session) -> Result<Outcome> {
    let findings = doctor::examine(&session.host, &session.dir)?;
    let mut rows = Vec::new();
    for finding in &findings {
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
    session.console.result(&findings, &console::table(&rows));
    Ok(if findings.iter().any(|finding| finding.health == Health::Problem) {
        Outcome::Negative
    } else {
        Outcome::Done
    })
}
