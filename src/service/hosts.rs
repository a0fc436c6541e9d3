//! Keeps a link to each host that has lanes, and joins their lanes to the live view.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::hosts::{Link, LinkEvent};
use crate::api::live::{Interest, LiveView, Roster, Update};
use crate::model::base::error::Result;
use crate::model::base::ids::{LaneId, Revision};
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::project::service;

pub struct Hosts {
    /// The lanes of all hosts.
    pub view: LiveView,
    pub records: Vec<Lane>,
    /// The revision at which `records` were read, and whether with the closed ones.
    read: Option<(Revision, bool)>,
    links: BTreeMap<String, Link>,
    interests: Vec<Interest>,
    tell: Arc<dyn Fn(LinkEvent) + Send + Sync>,
}

impl Hosts {
    pub fn new(tell: impl Fn(LinkEvent) + Send + Sync + 'static) -> Self {
        Self {
            view: LiveView::default(),
            records: Vec::new(),
            read: None,
            links: BTreeMap::new(),
            interests: Vec::new(),
            tell: Arc::new(tell),
        }
    }

    pub fn has_work(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn attend_to<'a>(&mut self, interests: impl Iterator<Item = &'a Interest>) {
        self.interests = interests.cloned().collect();
    }

    /// Starts and ends links. It gives the update that takes away the lanes of those that end.
    pub fn follow(&mut self, project: &Project) -> Result<Option<Update>> {
        if !project.layout.hosts().exists() {
            return Ok(None);
        }
        let closed_lanes = self.interests.iter().any(|interest| interest.closed_lanes);
        let revision = project
            .journal
            .records_revision(LaneId::FIRST_ON_A_HOST..LaneId(i64::MAX))?;
        if self.read.replace((revision, closed_lanes)) != Some((revision, closed_lanes)) {
            self.records = project.journal.records(closed_lanes)?;
        }
        let wanted = service::linked_hosts(project, &self.records);
        for name in &wanted {
            if !self.links.contains_key(name) {
                let tell = self.tell.clone();
                let link = Link::start(&project.location, name, move |event| tell(event))?;
                self.links.insert(name.clone(), link);
            }
        }
        self.links.retain(|name, _| wanted.contains(name));
        for (name, link) in &self.links {
            let ids = LaneId::range_of_host(name);
            let mut selected = self
                .interests
                .iter()
                .filter_map(|interest| interest.selected);
            link.set_interest(Interest {
                closed_lanes,
                selected: selected.find(|lane| ids.contains(lane)),
            });
        }
        let is_linked =
            |id: &LaneId| (self.links.keys()).any(|name| LaneId::range_of_host(name).contains(id));
        let removed = Vec::from_iter(self.view.lanes.keys().copied().filter(|id| !is_linked(id)));
        self.view.lanes.retain(|id, _| !removed.contains(id));
        Ok((!removed.is_empty()).then(|| {
            Update::Lanes(Roster {
                removed,
                ..Roster::default()
            })
        }))
    }

    /// Gives the update for the screens, unless its link has ended.
    pub fn take(&mut self, LinkEvent { host, mut update }: LinkEvent) -> Option<Update> {
        self.links.get(&host)?;
        if let Update::Clashes(clashes) = &mut update {
            let ids = LaneId::range_of_host(&host);
            let others = self.view.clashes().into_iter();
            clashes.extend(others.filter(|(lane, _)| !ids.contains(lane)));
        }
        self.view.apply(update.clone());
        Some(update)
    }
}
