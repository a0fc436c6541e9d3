//! `doctor --rebuild`: lists again the lanes that the journal has lost. git says which exist, and where.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::configure::Config;
use super::{Project, launch, new_lane};
use crate::git::{Checkout, Repo};
use crate::model::error::{Context, Error, Result};
use crate::model::ids::{LaneId, TaskId};
use crate::model::lane::{Brief, Event, Isolation, Lane, Opening, Plans, Provenance, Saved};
use crate::model::name::LaneName;
use crate::model::task::{Task, TaskStatus};
use crate::model::text;
use crate::process::host::Host;
use crate::process::{self, lock};
use crate::store::{Journal, Layout};

pub const EXPLANATION: &str = "A damaged journal is moved aside whole, and its lanes' agents are ended. Lanes come back from git with their files and branches, and without their receipts, history, messages or runs. No worktree or branch is changed.";

#[derive(Serialize)]
pub struct Rebuilt {
    pub set_aside: Option<PathBuf>,
    pub lanes: Vec<String>,
}

/// A lane that git has and the journal lacks.
struct Stray {
    /// The id that its refs and its folder in the git dir have, if that is known and free.
    id: Option<LaneId>,
    opening: Opening,
    git_dir: PathBuf,
    closed: Option<Saved>,
}

/// Keeps beside the journal what git cannot say of a lane, such as its plan and its sandbox.
pub(super) fn remember(project: &Project, lane: &Lane) -> Result<()> {
    process::write_file(
        &project.layout.opening(lane.id),
        serde_json::to_vec(&lane.opening).context("cannot describe the lane")?,
    )
}

fn remembered(layout: &Layout, id: LaneId) -> Option<Opening> {
    serde_json::from_slice::<Opening>(&fs::read(layout.opening(id)).ok()?)
        .ok()
        .filter(|opening| opening.isolation == Isolation::Worktree)
}

pub fn rebuild(host: &Host, dir: &Path) -> Result<Rebuilt> {
    let layout = Layout::new(&Repo::discover(dir)?.0.common_dir);
    let is_damaged = Journal::is_damaged(&layout)?;
    if is_damaged && [layout.approvals_lock(), layout.landing_lock()].iter().any(|path| lock::is_held(path)) {
        return Err(Error::refused("a cockpit or a landing still has the journal open")
            .hint("end that, and try again"));
    }
    let set_aside = is_damaged.then(|| Journal::set_aside(&layout)).transpose()?;
    let project = Project::discover(host.clone(), dir)?;
    let (ids, known) = (layout.lane_ids(), project.journal.directory()?);
    // Those supervisors write to the old file.
    ids.iter()
        .filter(|id| known.iter().all(|(other, ..)| other != *id))
        .try_for_each(|id| launch::stop(&project, *id))?;
    let mut tasks = HashMap::new();
    let lanes = strays(&project)?
        .into_iter()
        .map(|stray| enter(&project, stray, &mut tasks))
        .collect::<Result<_>>()?;
    Ok(Rebuilt { set_aside, lanes })
}

/// Says so, if git has lanes that the journal lacks.
pub fn lacking(project: &Project) -> Option<Error> {
    let count = strays(project).ok().map(|strays| strays.len()).filter(|count| *count > 0)?;
    Some(
        Error::refused(format!("git has {} that the journal lacks", text::count(count, "lane")))
            .hint("`sluice doctor --rebuild` lists them again"),
    )
}

fn strays(project: &Project) -> Result<Vec<Stray>> {
    let (repo, layout, known) = (&project.repo, &project.layout, project.journal.directory()?);
    let mut ids = layout.lane_ids();
    ids.retain(|id| known.iter().all(|(other, ..)| other != id));
    let config = Config::load(project, None)?;
    let lanes_dir = new_lane::lanes_dir(project, config.preferences())?;
    let mut strays = Vec::new();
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
        let own = ids
            .iter()
            .rev()
            .find_map(|id| Some((*id, remembered(layout, *id).filter(|opening| opening.path == work_tree)?)));
        let (id, opening) = own.unzip();
        // With no record, nothing says that Sluice made it, so it is never moved.
        let guessed = || {
            guess(project, &config, &work_tree, worktree.branch.as_deref()?, Provenance::Adopted)
                .filter(|_| work_tree.parent() == Some(&lanes_dir))
        };
        strays.extend(opening.or_else(guessed).map(|opening| Stray { id, opening, git_dir, closed: None }));
    }
    strays.extend(ids.into_iter().filter_map(|id| closed(project, &config, id)));
    Ok(strays)
}

fn closed(project: &Project, config: &Config, id: LaneId) -> Option<Stray> {
    let (repo, kept) = (&project.repo, project.layout.saved_git_dir(id));
    let (work_tree, branch) = Checkout::put_away_from(&kept)?;
    let opening = remembered(&project.layout, id)
        .or_else(|| guess(project, config, &work_tree, branch.as_deref()?, Provenance::Branch))?;
    let suffix = format!("-{}", project.mark(id));
    let trash = fs::read_dir(work_tree.with_file_name(".trash"))
        .ok()?
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().ends_with(&suffix))?
        .path();
    let git_dir = repo.common_dir.join("worktrees").join(project.mark(id));
    let head = repo.last_kept(&format!("lanes/{id}/closed/*/head")).ok()??;
    let saved = Saved {
        head,
        branch,
        tree: None,
        git_dir: Some(git_dir.clone()),
        trash,
        dropped: Vec::new(),
        whole: false,
    };
    Some(Stray { id: Some(id), opening, git_dir, closed: Some(saved) })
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
    let (name, base) = (
        LaneName::parse(path.file_name()?.to_str()?).ok()?,
        repo.head_branch(project.checkout().as_ref()).ok()??,
    );
    let start = repo.merge_base(&repo.branch(branch).ok()??, &repo.branch(&base).ok()??).ok()??;
    let whole = config.trusted().map(|settings| settings.plan.clone()).unwrap_or_default();
    Some(Opening {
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
        plans: Plans { whole, ..Plans::default() },
        provenance,
        parent: None,
        remote: None,
        part: None,
        isolation: Isolation::Worktree,
        command: None,
        sandbox: None,
        trial: None,
    })
}

/// `tasks` leads from the lost journal's to the new one's, so that attempts at one task stay together.
fn enter(
    project: &Project,
    Stray { id, mut opening, git_dir, closed }: Stray,
    tasks: &mut HashMap<TaskId, TaskId>,
) -> Result<String> {
    let known = project.journal.directory()?;
    let stem = opening.name.clone();
    for number in 2.. {
        if known.iter().all(|(_, name, _)| !name.eq_ignore_ascii_case(opening.name.as_str())) {
            break;
        }
        opening.name = stem.with_suffix(number)?;
    }
    let text = id.and_then(|id| fs::read_to_string(project.layout.brief(id)).ok()).unwrap_or_default();
    let lane = project.journal.write(|writer| {
        let task = Task {
            title: opening.title.clone(),
            prompt: opening.title.clone(),
            plan: opening.plans.own.clone(),
            status: TaskStatus::Doing,
        };
        let known = tasks.get(&opening.task).filter(|_| id.is_some()).copied();
        let task = known.map_or_else(|| writer.save_task(None, &task), Ok)?;
        tasks.insert(opening.task, task);
        // Its run, and its parent's landings, went with the journal.
        let opening = Opening { task, part: None, parent: None, ..opening };
        let lane = writer.open_lane(id, opening, Brief { prompted: !text.is_empty(), text })?;
        let opened =
            [Event::WorktreeMade { git_dir }, Event::SetupDone, Event::AgentStarted { session: None }];
        let closed = closed.into_iter().flat_map(|saved| [Event::Closing(saved), Event::Closed]);
        opened.into_iter().chain(closed).try_fold(lane, |lane, event| writer.append(lane.id, &event))
    })?;
    remember(project, &lane).map(|()| lane.name().into())
}
