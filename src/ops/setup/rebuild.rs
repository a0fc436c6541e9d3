//! `doctor --rebuild`: lists again the lanes that the journal has lost. git says which exist, and
//! where.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{Checkout, LandingSearch, Repo};
use crate::model::agent::brief::Brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, TaskId, Timestamp};
use crate::model::base::name::LaneName;
use crate::model::base::text;
use crate::model::landing::Landing;
use crate::model::lane::autopilot::LaneOptions;
use crate::model::lane::task::{Task, TaskStatus};
use crate::model::lane::{Event, Isolation, Lane, Opening, Plans, Provenance, Saved};
use crate::ops::Project;
use crate::ops::agents::{launch, screens};
use crate::ops::project::configure::Config;
use crate::ops::project::openings::{remember, remembered};
use crate::ops::project::service;
use crate::ops::worktrees::folders;
use crate::process::local::LocalEnv;
use crate::process::{self, lock};
use crate::store::{Backup, Journal, Layout, PastEvent, Writer};

pub const EXPLANATION: &str = "A damaged journal is moved aside whole, and its lanes' agents are \
     ended. Lanes come back from git with their files, branches and landings, and without their \
     receipts, history, messages or runs. No worktree or branch is changed.";

#[derive(Serialize, Deserialize)]
pub struct Rebuilt {
    pub set_aside: Option<PathBuf>,
    pub lanes: Vec<String>,
}

/// A lane that git has and the journal lacks.
struct LostLane {
    /// The id that its refs and its folder in the git dir have, if that is known and free.
    id: Option<LaneId>,
    opening: Opening,
    git_dir: PathBuf,
    closed: Option<Saved>,
}

/// What a lane had done when the journal was lost.
struct Past {
    opened: Option<Timestamp>,
    events: Vec<PastEvent>,
}

pub fn rebuild(local: &LocalEnv, dir: &Path) -> Result<Rebuilt> {
    let layout = Layout::new(&Repo::discover(dir)?.0.common_dir);
    let is_damaged = Journal::is_damaged(&layout)?;
    if is_damaged && (screens::is_any_open(&layout) || lock::is_held(&layout.landing_lock())) {
        return Err(
            Error::refused("a cockpit or a landing still has the journal open")
                .hint("quit the cockpit or wait for the landing, and try again"),
        );
    }
    let set_aside = if is_damaged {
        service::stop(&layout)?;
        Some(Journal::set_aside(&layout)?)
    } else {
        None
    };
    let project = Project::discover(local.clone(), dir)?;
    let ids = layout.lane_ids();
    let known = project.journal.directory()?;
    // The supervisors of the lost lanes still write to the old journal.
    for id in ids {
        if known.iter().all(|(other, ..)| *other != id) {
            launch::stop(&project, id)?;
        }
    }
    let lanes = restore_all(&project, lost_lanes(&project)?)?;
    for lane in &lanes {
        remember(&project, lane)?;
    }
    Ok(Rebuilt {
        set_aside,
        lanes: lanes.iter().map(|lane| lane.name().into()).collect(),
    })
}

/// A warning, if git has lanes that the journal lacks.
pub fn lacking(project: &Project) -> Option<Error> {
    let count = lost_lanes(project)
        .ok()
        .map(|lost_lanes| lost_lanes.len())
        .filter(|count| *count > 0)?;
    Some(
        Error::refused(format!(
            "git has {} that the journal lacks",
            text::count(count, "lane")
        ))
        .hint("`sluice doctor --rebuild` brings the missing lanes back"),
    )
}

fn lost_lanes(project: &Project) -> Result<Vec<LostLane>> {
    let repo = &project.repo;
    let layout = &project.layout;
    let known = project.journal.directory()?;
    let mut ids = layout.lane_ids();
    ids.retain(|id| known.iter().all(|(other, ..)| other != id));
    let config = Config::load(project, None)?;
    let lanes_dir = folders::lanes_dir(project, config.preferences())?;
    let mut lost_lanes = Vec::new();
    for worktree in repo
        .worktrees()?
        .into_iter()
        .skip(1)
        .filter(|worktree| known.iter().all(|(.., path)| *path != worktree.path))
    {
        let Some(Checkout { git_dir, work_tree }) =
            Checkout::at(&worktree.path).filter(|found| !project.is_for_checks(&found.work_tree))
        else {
            continue;
        };
        let own = ids.iter().rev().find_map(|id| {
            Some((
                *id,
                remembered(layout, *id).filter(|opening| opening.path == work_tree)?,
            ))
        });
        let (id, opening) = own.unzip();
        // With no record, nothing says that Sluice made it, so it is never moved.
        let guessed = || {
            guess(
                project,
                &config,
                &work_tree,
                worktree.branch.as_deref()?,
                Provenance::Adopted,
            )
            .filter(|_| work_tree.parent() == Some(&lanes_dir))
        };
        lost_lanes.extend(opening.or_else(guessed).map(|opening| LostLane {
            id,
            opening,
            git_dir,
            closed: None,
        }));
    }
    lost_lanes.extend(
        ids.into_iter()
            .filter_map(|id| closed(project, &config, id)),
    );
    Ok(lost_lanes)
}

fn closed(project: &Project, config: &Config, id: LaneId) -> Option<LostLane> {
    let repo = &project.repo;
    let kept = project.layout.saved_git_dir(id);
    let (work_tree, branch) = Checkout::put_away_from(&kept)?;
    let opening = remembered(&project.layout, id).or_else(|| {
        guess(
            project,
            config,
            &work_tree,
            branch.as_deref()?,
            Provenance::Branch,
        )
    })?;
    let suffix = format!("-{}", project.mark(id));
    let trash = fs::read_dir(work_tree.with_file_name(".trash"))
        .ok()?
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().ends_with(&suffix))?
        .path();
    let git_dir = repo.common_dir.join("worktrees").join(project.mark(id));
    let head = repo
        .last_kept(&format!("lanes/{id}/closed/*/head"))
        .ok()??;
    let saved = Saved {
        head,
        branch,
        tree: None,
        git_dir: Some(git_dir.clone()),
        trash,
        dropped: Vec::new(),
        whole: false,
    };
    Some(LostLane {
        id: Some(id),
        opening,
        git_dir,
        closed: Some(saved),
    })
}

/// A lane of the checkout's branch, with the project's checks and no agent.
fn guess(
    project: &Project,
    config: &Config,
    path: &Path,
    branch: &str,
    provenance: Provenance,
) -> Option<Opening> {
    let repo = &project.repo;
    let name = LaneName::parse(path.file_name()?.to_str()?).ok()?;
    let base = repo.head_branch(project.checkout().as_ref()).ok()??;
    let start = repo
        .merge_base(&repo.branch(branch).ok()??, &repo.branch(&base).ok()??)
        .ok()??;
    let whole = config
        .trusted()
        .map(|settings| settings.plan.clone())
        .unwrap_or_default();
    Some(Opening {
        host: None,
        title: name.as_str().into(),
        name,
        task: Default::default(),
        agent: "shell".into(),
        model: None,
        read_only: false,
        path: path.into(),
        branch: branch.into(),
        base,
        start,
        plans: Plans {
            whole,
            ..Plans::default()
        },
        provenance,
        parent: None,
        remote: None,
        part: None,
        isolation: Isolation::Worktree,
        command: None,
        sandbox: None,
        trial: None,
        autopilot_options: LaneOptions::default(),
    })
}

/// The lane's backup, and any later landings that git shows. A lane of an earlier release has only
/// those.
fn past(project: &Project, id: Option<LaneId>, opening: &Opening) -> Result<Past> {
    let repo = &project.repo;
    let backup = id.and_then(|id| Backup::read(&project.layout, id));
    let opened = backup.as_ref().map(|backup| backup.opened);
    let mut events = backup.map(|backup| backup.events).unwrap_or_default();
    let tip = repo.branch(&opening.base)?;
    let has = |landing: &Landing| {
        tip.as_ref()
            .is_some_and(|tip| repo.contains(tip, &landing.commit))
    };
    // The journal may have been lost between moving the base and recording that.
    if let Some(last) = events.last_mut()
        && let Event::BaseMoving(landing) = &last.event
        && has(landing)
    {
        last.event = Event::Landed(landing.clone());
    }
    events.retain(|past| !matches!(past.event, Event::BaseMoving(_) | Event::Removed));
    for past in &mut events {
        // The new journal gives those numbers to other receipts.
        if let Event::Landed(landing) = &mut past.event {
            landing.receipts.clear();
        }
    }
    let last = events.iter().rev().find_map(|past| match &past.event {
        Event::Landed(landing) => Some(landing),
        _ => None,
    });
    let Some(tip) = &tip else {
        return Ok(Past { opened, events });
    };
    let later = repo.find_landings(&LandingSearch {
        id,
        name: opening.name.as_str(),
        tip,
        after: last
            .filter(|landing| has(landing))
            .map_or(&opening.start, |landing| &landing.commit),
        last_taken: last.map(|landing| &landing.taken),
    })?;
    for landing in later {
        let at = events
            .last()
            .map_or(landing.at, |last| last.at.max(landing.at));
        events.push(PastEvent {
            at,
            number: i64::MAX,
            event: Event::Landed(landing),
        });
    }
    Ok(Past { opened, events })
}

/// The lanes that landed and that `gc` then deleted. Lanes that merged their commits are measured
/// by them.
fn deleted_lanes(project: &Project) -> Vec<(LaneId, Backup)> {
    let ids = project
        .layout
        .lane_ids()
        .into_iter()
        .filter(|id| project.journal.lane(*id).is_err());
    let backups = ids.filter_map(|id| Some((id, Backup::read(&project.layout, id)?)));
    backups
        .filter(|(_, backup)| {
            backup
                .events
                .iter()
                .any(|past| past.event == Event::Removed)
        })
        .collect()
}

/// In one write, since `undo` goes by the order of all lanes' landings.
fn restore_all(project: &Project, mut lost_lanes: Vec<LostLane>) -> Result<Vec<Lane>> {
    // A lane comes after the one that it is stacked on, and new ids come after the old.
    lost_lanes.sort_by_key(|lost| (lost.id.is_none(), lost.id));
    let pasts = lost_lanes
        .iter()
        .map(|lost| past(project, lost.id, &lost.opening));
    let pasts = pasts.collect::<Result<Vec<_>>>()?;
    let deleted = deleted_lanes(project);
    let names = project
        .journal
        .directory()?
        .into_iter()
        .map(|(_, name, _)| name.to_ascii_lowercase());
    let mut restorer = Restorer {
        project,
        names: names.collect(),
        tasks: HashMap::new(),
    };
    project.journal.write(|writer| {
        let mut events = Vec::new();
        let mut ids = Vec::new();
        for (lost, past) in lost_lanes.into_iter().zip(pasts) {
            let id = restorer.restore(writer, lost, past.opened)?;
            events.extend(past.events.into_iter().map(|past| (id, past)));
            ids.push(id);
        }
        // These come last, so that none takes the name of a lane that still exists.
        let mut removed = Vec::new();
        for (
            id,
            Backup {
                mut opening,
                opened,
                events: own,
            },
        ) in deleted
        {
            opening.name = restorer.claim_name(&opening.name)?;
            writer.backdated(opened, || {
                writer.open_lane(Some(id), opening, Brief::default())
            })?;
            let landings = own
                .into_iter()
                .filter(|past| matches!(past.event, Event::Landed(_) | Event::Undone { .. }));
            events.extend(landings.map(|past| (id, past)));
            removed.push(id);
        }
        events.sort_by_key(|(_, past)| (past.at, past.number));
        for (id, past) in events {
            writer.backdated(past.at, || writer.append(id, &past.event))?;
        }
        for id in removed {
            writer.remove(id)?;
        }
        ids.into_iter().map(|id| writer.lane(id)).collect()
    })
}

/// What is needed to put lanes in the journal one after another.
struct Restorer<'a> {
    project: &'a Project,
    /// The names that are taken, in lower case.
    names: HashSet<String>,
    /// From the lost journal's tasks to the new one's, so that attempts at one task stay together.
    tasks: HashMap<TaskId, TaskId>,
}

impl Restorer<'_> {
    fn claim_name(&mut self, wanted: &LaneName) -> Result<LaneName> {
        let mut name = wanted.clone();
        for number in 2.. {
            if self.names.insert(name.as_str().to_ascii_lowercase()) {
                break;
            }
            name = wanted.with_suffix(number)?;
        }
        Ok(name)
    }

    fn restore(
        &mut self,
        writer: &Writer,
        lost: LostLane,
        opened: Option<Timestamp>,
    ) -> Result<LaneId> {
        let LostLane {
            id,
            opening,
            git_dir,
            closed,
        } = lost;
        let name = self.claim_name(&opening.name)?;
        let text = id
            .and_then(|id| fs::read_to_string(self.project.layout.brief(id)).ok())
            .unwrap_or_default();
        let task = Task {
            title: opening.title.clone(),
            prompt: opening.title.clone(),
            plan: opening.plans.own.clone(),
            status: TaskStatus::Doing,
            issue: opening.autopilot_options.issue.clone(),
            ..Task::default()
        };
        let known = self
            .tasks
            .get(&opening.task)
            .filter(|_| id.is_some())
            .copied();
        let task = match known {
            Some(known) => known,
            None => writer.save_task(None, &task)?,
        };
        self.tasks.insert(opening.task, task);
        // Whether it still waits for its parent depends on when it was opened. Its run went with
        // the journal.
        let parent = opening
            .parent
            .filter(|parent| opened.is_some() && writer.lane(*parent).is_ok());
        let opening = Opening {
            host: None,
            name,
            task,
            part: None,
            parent,
            // The operator may have withdrawn the approval, and that went with the journal.
            autopilot_options: LaneOptions {
                auto_land: None,
                ..opening.autopilot_options
            },
            ..opening
        };
        let brief = Brief {
            prompted: !text.is_empty(),
            text,
        };
        let id = writer
            .backdated(opened.unwrap_or_else(process::now), || {
                writer.open_lane(id, opening, brief)
            })?
            .id;
        let started = [
            Event::WorktreeMade { git_dir },
            Event::SetupDone,
            Event::AgentStarted { session: None },
        ];
        let closed = closed
            .into_iter()
            .flat_map(|saved| [Event::Closing(saved), Event::Closed]);
        for event in started.into_iter().chain(closed) {
            writer.append(id, &event)?;
        }
        Ok(id)
    }
}
