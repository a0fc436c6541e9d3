//! The projects that the page shows, and their overview, which is worked out once for all devices.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::lock;
use super::views::overview::Overview;
use crate::api::devices::FollowedProject;
use crate::api::local::{self, OpenProject};
use crate::model::base::error::{Error, Result};
use crate::process::logging::OrLog;
use crate::watch::Watch;

/// Rows have ages, which change without any event.
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);
/// Changes that come closer together than this share one overview.
const MIN_INTERVAL: Duration = Duration::from_millis(15);
const SECRETS_INTERVAL: Duration = Duration::from_secs(10);

pub struct Board {
    url: String,
    runtime: tokio::runtime::Handle,
    projects: Mutex<Vec<Arc<FollowedProject>>>,
    changed: Arc<Notify>,
    overview: watch::Sender<Arc<Overview>>,
}

impl Board {
    pub fn new(url: String, runtime: tokio::runtime::Handle) -> Arc<Self> {
        Arc::new(Self {
            url,
            runtime,
            projects: Mutex::default(),
            changed: Arc::default(),
            overview: watch::Sender::default(),
        })
    }

    fn follow(&self, project: OpenProject) -> Result<Arc<FollowedProject>> {
        let _within = self.runtime.enter();
        let changed = self.changed.clone();
        let on_change = Arc::new(move || changed.notify_one());
        FollowedProject::start(project, &self.url, on_change).map(Arc::new)
    }

    /// The user's list of projects is followed until the result is dropped.
    pub fn show(self: &Arc<Self>, first: OpenProject, shows_listed: bool) -> Result<Option<Watch>> {
        let caller = first.caller.clone();
        *lock(&self.projects) = vec![self.follow(first.clone())?];
        if !shows_listed {
            return Ok(None);
        }
        let (own, others) = local::projects_to_show(&caller)?;
        let others = others
            .into_iter()
            .filter_map(|other| other.ok_or_log("open a project"));
        self.replace([first, own].into_iter().chain(others).collect());
        let board = Arc::downgrade(self);
        let replace = move |wanted| {
            if let Some(board) = board.upgrade() {
                board.replace(wanted);
            }
        };
        local::watch_projects(&caller, replace).map(Some)
    }

    fn replace(&self, wanted: Vec<OpenProject>) {
        let mut projects = self.projects();
        projects.retain(|shown| {
            wanted
                .iter()
                .any(|project| project.top == shown.project.top)
        });
        for project in wanted {
            if projects
                .iter()
                .all(|shown| shown.project.top != project.top)
            {
                projects.extend(self.follow(project).ok_or_log("follow a project"));
            }
        }
        *lock(&self.projects) = projects;
        self.changed.notify_one();
    }

    fn projects(&self) -> Vec<Arc<FollowedProject>> {
        lock(&self.projects).clone()
    }

    pub fn project(&self, key: &str) -> Result<Arc<FollowedProject>> {
        let found = self
            .projects()
            .into_iter()
            .find(|project| project.key == key);
        found.ok_or_else(|| Error::refused("this server does not show that project"))
    }

    /// Nothing is worked out while no device is connected, so the first overview is made here.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Overview>> {
        self.publish();
        let mut receiver = self.overview.subscribe();
        receiver.mark_changed();
        receiver
    }

    fn publish(&self) {
        self.overview
            .send_replace(Arc::new(Overview::of(&self.projects())));
    }

    pub async fn reload_secrets(&self) {
        let projects = self.projects();
        let reloaded = tokio::task::spawn_blocking(move || {
            for project in projects {
                project.reload_secrets().or_log("read a project's secrets");
            }
        });
        reloaded.await.ok();
    }

    pub async fn keep_current(self: Arc<Self>) {
        let is_watched = || self.overview.receiver_count() > 0;
        let secrets = async {
            loop {
                tokio::time::sleep(SECRETS_INTERVAL).await;
                if is_watched() {
                    self.reload_secrets().await;
                }
            }
        };
        let overview = async {
            loop {
                tokio::time::timeout(CLOCK_INTERVAL, self.changed.notified())
                    .await
                    .ok();
                if is_watched() {
                    self.publish();
                    tokio::time::sleep(MIN_INTERVAL).await;
                }
            }
        };
        tokio::join!(secrets, overview);
    }
}
