//! `demo`: a throwaway repository with two scripted agents. Only the agents are make-believe.

use tempfile::TempDir;

use crate::git::Repo;
use crate::model::base::error::{Context, Result};
use crate::model::lane::Lane;
use crate::ops::agents::launch;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::project::service;
use crate::ops::{Project, Reporter};
use crate::process::local::LocalEnv;
use crate::process::logging::OrLog;
use crate::process::{self, env, marked};
use crate::tmux::{Server, Size};

const FILES: [(&str, &str); 5] = [
    (
        "shop/price.sh",
        include_str!("../../../assets/demo/price.sh"),
    ),
    (
        "shop/cents.sh",
        include_str!("../../../assets/demo/cents.sh"),
    ),
    ("shop/test.sh", include_str!("../../../assets/demo/test.sh")),
    ("agent.sh", include_str!("../../../assets/demo/agent.sh")),
    ("plan.toml", include_str!("../../../assets/demo/plan.toml")),
];
const CONFIG: &str = include_str!("../../../assets/demo/config.toml");
const PROMPT: &str = "Round prices to the nearest cent, with halves going up";

/// Dropping it ends its processes and removes its files.
pub struct Demo {
    pub project: Project,
    /// The one that gets it wrong, then the one that gets it right.
    pub lanes: Vec<Lane>,
    dir: TempDir,
}

impl Demo {
    pub fn start(local: &LocalEnv, size: Size) -> Result<Self> {
        Server::new(local, &local.tmux_socket)?;
        let dir = tempfile::Builder::new()
            .prefix("sluice-demo-")
            .tempdir()
            .context("cannot make a folder for the demo")?;
        let root = dir.path();
        for (name, text) in FILES {
            process::write_file(&root.join(name), text)?;
        }
        Repo::create(&root.join("shop"), "Print prices")?;
        // Its own tmux server and its own config, so that it meets nothing of the user's.
        let env = local
            .env
            .clone()
            .outside_lane()
            .with(env::TMUX_SOCKET, root.join("tmux"))
            .with("XDG_CONFIG_HOME", root);
        let project = Project::discover(LocalEnv::with_env(env)?, &root.join("shop"))?;
        process::write_file(&project.layout.config(), CONFIG)?;
        let mut demo = Self {
            project,
            lanes: Vec::new(),
            dir,
        };
        for name in ["hasty", "careful"] {
            let request = NewLane {
                prompt: PROMPT.into(),
                name: Some(name.into()),
                agents: vec![format!("scripted-{name}")],

                plan: Some(demo.dir.path().join("plan.toml")),
                size,
                ..NewLane::default()
            };
            demo.lanes.extend(new_lane::open(
                &demo.project,
                &request,
                &mut Reporter::none(),
            )?);
        }
        Ok(demo)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let project = &self.project;
        let local = self.project.local();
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
