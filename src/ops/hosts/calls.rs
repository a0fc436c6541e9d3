//! What passes between a project at home and the Sluice on a host.

use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::ipc::remote::Outgoing;
use crate::model::base::error::{Context, Error, Result};
use crate::ops::{Progress, Project, ProjectLocation, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;

/// The hidden command that answers on a host.
pub const COMMAND: &str = "__host";

/// The calls carry Sluice's own types, so both machines need the same release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub type Json = Box<RawValue>;

pub fn encode(value: &impl Serialize) -> Result<Json> {
    serde_json::value::to_raw_value(value).context("cannot encode a message")
}

pub fn decode<T: DeserializeOwned>(json: &RawValue) -> Result<T> {
    (serde_json::from_str(json.get()).context("the other Sluice said what this one cannot read"))
        .map_err(|error| error.hint("`sluice host add NAME --copy` gives the host this program"))
}

/// The host's first message. Every release must be able to read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
    #[serde(default)]
    pub tmux: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum ToHost {
    Call {
        name: String,
        arguments: Json,
        /// The project's copy, from the home folder. A call that needs no project has none.
        folder: Option<PathBuf>,
    },
    /// For the call that is running.
    Input(Json),
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub enum FromHost {
    Step(String),
    /// From the call that is running.
    News(Json),
    Reply(Result<Json>),
}

/// Something that home asks of a host. `api/hosts/serve.rs` lists them all.
pub trait HostCall: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned;

    /// Such a call can be sent again, and is dropped when its link is lost. Any other runs to its
    /// end, and is sent only once.
    fn only_reads(&self) -> bool;

    fn run_on_host(self, side: &mut HostSide) -> Result<Self::Reply>;
}

/// What a call has at hand on the host.
pub struct HostSide {
    pub local: LocalEnv,
    pub folder: Option<PathBuf>,
    pub outgoing: Outgoing,
    pub inputs: Receiver<Json>,
    pub interrupt: Interrupt,
    /// At first the pack that came with the call, and at its end the one that goes with the reply.
    pub pack: Option<File>,
}

impl HostSide {
    pub fn top(&self) -> Result<PathBuf> {
        let top = self.local.home().zip(self.folder.as_ref());
        let top = top.map(|(home, folder)| home.join(folder));
        top.ok_or_else(|| Error::refused("HOME is not set on the host"))
    }

    pub fn location(&self) -> Result<ProjectLocation> {
        let top = self.top()?;
        let top = top.canonicalize().unwrap_or(top);
        Ok(ProjectLocation {
            local: self.local.clone(),
            common_dir: top.join(".git"),
            checkout: Some(top),
        })
    }

    pub fn project(&self) -> Result<Project> {
        let location = self.location()?;
        if !location.exists() {
            let top = self.top()?;
            let cause = format!("the host has no copy of the project in {}", top.display());
            return Err(Error::refused(cause));
        }
        location.open()
    }

    pub fn reporter(&self) -> Reporter<'static> {
        let outgoing = self.outgoing.clone();
        let hear = move |progress: Progress| {
            if let Progress::Step(words) = progress {
                // The work goes on without the link.
                outgoing.send(&FromHost::Step(words.into()), None).ok();
            }
        };
        Reporter {
            interrupt: self.interrupt.clone(),
            hear: Box::new(hear),
        }
    }
}

pub fn send_news(outgoing: &Outgoing, news: &impl Serialize) -> Result<()> {
    outgoing.send(&FromHost::News(encode(news)?), None)
}
