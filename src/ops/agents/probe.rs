//! Asks an installed agent for its version and its login. No model is called.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::agent::manifest::{Approvals, Bridge, Manifest};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::ops::project::configure::{self, Agent};
use crate::process::guarded::{self, Limits};
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probed {
    pub version: Option<String>,
    /// Sluice has been run against this version.
    pub tried: bool,
    /// The versions that Sluice has been run against.
    #[serde(default)]
    pub tried_versions: Vec<String>,
    /// What it printed, if it failed when asked for its version.
    #[serde(default)]
    pub failure: Option<String>,
    /// Absent if Sluice cannot tell.
    pub logged_in: Option<bool>,
    pub can: Vec<String>,
}

pub fn probe(local: &LocalEnv, dir: &Path, agent: &Agent) -> Probed {
    let manifest = &agent.manifest;
    let ask = |args: &Vec<String>| {
        let argv: Vec<_> = manifest
            .program(&configure::shell(local))
            .into_iter()
            .chain(args.iter().cloned())
            .collect();
        let command = local
            .env
            .clone()
            .outside_lane()
            .with_all(&manifest.env)
            .command_in(&argv, dir);
        let mut output = Vec::new();
        let limits = Limits {
            timeout: PROBE_TIMEOUT,
            interrupt: &Interrupt::default(),
        };
        let finished = guarded::run(command, None, limits, &mut |_, bytes| {
            let room = MAX_OUTPUT_BYTES.saturating_sub(output.len());
            output.extend(bytes.iter().take(room));
        });
        match finished.exit {
            Exit::Code(code) => Some((code == 0, String::from_utf8_lossy(&output).into_owned())),
            Exit::TimedOut => None,
            other => Some((false, other.to_string())),
        }
    };
    let version_in = |output: String| {
        Some(
            regex_lite::Regex::new(r"\d+(\.\d+)+([.-]?\w+)*")
                .ok()?
                .find(&output)?
                .as_str()
                .to_owned(),
        )
    };
    let (version, failure) = match manifest.version.as_ref().and_then(ask) {
        Some((true, output)) => (version_in(output), None),
        Some((false, output)) => (None, Some(text::cut(&text::line(output.trim()), 200))),
        None => (None, None),
    };
    let logged_in = manifest.login.as_ref().and_then(|login| {
        let has_file = |file: &String| local.home().is_some_and(|home| home.join(file).exists());
        if login
            .variables
            .iter()
            .any(|name| local.env.get(name).is_some())
            || login.files.iter().any(has_file)
        {
            return Some(true);
        }
        let (succeeded, output) = ask(login.args.as_ref()?)?;
        Some(
            succeeded
                && login
                    .logged_out
                    .as_ref()
                    .is_none_or(|words| !output.contains(words)),
        )
    });
    let tried = manifest
        .tried
        .iter()
        .flatten()
        .any(|tried| Some(tried) == version.as_ref());
    Probed {
        version,
        tried,
        tried_versions: manifest.tried.clone().unwrap_or_default(),
        failure,
        logged_in,
        can: abilities(manifest),
    }
}

fn abilities(manifest: &Manifest) -> Vec<String> {
    let bridge = manifest.bridge();
    let bridged = bridge != Bridge::None;
    let knows_state = manifest.will_report() || manifest.screen.is_some();
    let all = [
        ("state", knows_state),
        ("messages", knows_state),
        ("steering", bridge.can_steer()),
        (
            "approvals",
            bridged && manifest.approvals != Some(Approvals::Native),
        ),
        ("resume", manifest.resume.is_some() || bridge == Bridge::Acp),
        ("read-only", manifest.read_only.is_some()),
        ("mcp", bridged),
    ];
    all.into_iter()
        .filter(|(_, has)| *has)
        .map(|(name, _)| name.into())
        .collect()
}

impl Probed {
    pub fn describe(&self) -> String {
        let version = self.version.as_deref().unwrap_or("version unknown");
        if let Some(failure) = &self.failure {
            return format!("it fails when asked for its version: {failure}");
        }
        let tried = match &self.tried_versions[..] {
            _ if self.tried => String::new(),
            [] => " (never run with Sluice)".into(),
            others => format!(" (Sluice was tested with {})", text::list(others)),
        };
        let login = match self.logged_in {
            Some(true) => "logged in",
            Some(false) => "not logged in",
            None => "login unknown",
        };
        let can = if self.can.is_empty() {
            "Sluice can only start it, and see it exit".into()
        } else {
            self.can.join(", ")
        };
        format!("{version}{tried}, {login}\n{can}")
    }
}
