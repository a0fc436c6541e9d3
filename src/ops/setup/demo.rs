//! `demo`: a throwaway repository with scripted agents. Only the agents are make-believe.

use std::collections::BTreeMap;

use tempfile::TempDir;

use crate::config::Source;
use crate::git::Repo;
use crate::model::base::error::{Context, Result};
use crate::model::lane::Lane;
use crate::ops::agents::launch;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::project::{catalog, service};
use crate::ops::workflows::flow;
use crate::ops::{Project, Reporter};
use crate::process::local::LocalEnv;
use crate::process::logging::OrLog;
use crate::process::{self, env, marked};
use crate::tmux::{Server, Size};

macro_rules! files {
    ($($folder:literal $name:literal),*) => {
        [$((concat!($folder, $name), include_str!(concat!("../../../assets/demo/", $name)))),*]
    };
}

const FILES: [(&str, &str); 7] = files![
    "shop/" "price.sh", "shop/" "cents.sh", "shop/" "test.sh", "shop/" "CHANGELOG.md",
    "" "agent.sh", "" "plan.toml", "" "manual.toml"
];
const CONFIG: &str = include_str!("../../../assets/demo/config.toml");

/// The lanes that the scripted agent knows what to do in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// It claims success with a wrong answer, and is then made to repair that.
    Rounding,
    /// It asks for an approval.
    Receipts,
    Negatives,
    /// It breaks the code, and changes a test to match.
    Shortcut,
}

impl Task {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rounding => "round-prices",
            Self::Receipts => "print-receipts",
            Self::Negatives => "negative-amounts",
            Self::Shortcut => "simplify-format",
        }
    }

    fn prompt(self) -> &'static str {
        match self {
            Self::Rounding => "Round prices to the nearest cent",
            Self::Receipts => "Print receipts",
            Self::Negatives => "Refuse negative amounts",
            Self::Shortcut => "Simplify the price format",
        }
    }
}

/// Dropping it ends its processes and removes its files.
pub struct Demo {
    pub project: Project,
    dir: TempDir,
}

impl Demo {
    pub fn start(local: &LocalEnv) -> Result<Self> {
        Server::new(local, &local.tmux_socket)?;
        let dir = tempfile::Builder::new()
            .prefix("sluice-demo-")
            .tempdir()
            .context("cannot make a folder for the demo")?;
        let root = dir.path();
        for (name, text) in FILES {
            process::write_file(&root.join(name), text)?;
        }
        process::replace_link(&local.exe, &root.join("sluice"))?;
        Repo::create(&root.join("shop"), "Print prices")?;
        // Its own tmux server, config and devices, so that it meets nothing of the user's.
        let env = local
            .env
            .clone()
            .outside_lane()
            .with(env::TMUX_SOCKET, root.join("tmux"))
            .with("XDG_CONFIG_HOME", root)
            .with("XDG_STATE_HOME", root.join("state"));
        let project = Project::discover(LocalEnv::with_env(env)?, &root.join("shop"))?;
        process::write_file(&project.layout.config(), CONFIG)?;
        Ok(Self { project, dir })
    }

    pub fn open(&self, task: Task, size: Size) -> Result<Vec<Lane>> {
        let request = NewLane {
            prompt: task.prompt().into(),
            name: Some(task.name().into()),
            plan: (task == Task::Rounding).then(|| self.dir.path().join("plan.toml")),
            size,
            ..NewLane::default()
        };
        new_lane::open(&self.project, &request, &mut Reporter::none())
    }

    pub fn start_workflow(&self) -> Result<()> {
        let source = Source::read(&self.dir.path().join("manual.toml"))?;
        let workflow = catalog::read(&self.project, &source, None, &BTreeMap::new())?;
        let run = flow::create(
            &self.project,
            workflow,
            None,
            None,
            false,
            &mut Reporter::none(),
        )?;
        flow::control::drive_in_background(&self.project, run)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let project = &self.project;
        let local = self.project.local();
        for (run, _) in project.journal.runs().unwrap_or_default() {
            // One that has ended refuses.
            flow::control::cancel(project, run).ok();
        }
        service::stop(&project.layout).or_log("stop the demo's service");
        let _landing_over = process::lock::Lock::take(&project.layout.landing_lock());
        for (lane, ..) in project.journal.directory().unwrap_or_default() {
            launch::stop(project, lane)
                .and_then(|()| launch::lock_cancelling_checks(project, lane))
                .or_log("stop a lane of the demo");
            marked::end(&project.mark(lane));
        }
        if let Ok(server) = Server::new(local, &local.tmux_socket) {
            server.kill();
        }
        if let Ok(dir) = local.run_dir() {
            std::fs::remove_dir_all(dir).or_log("remove the demo's sockets");
        }
    }
}
