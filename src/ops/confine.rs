//! Gives a lane's processes their sandbox, and keeps the sandbox's repository in step with the worktree's.

use super::projects;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::configure::Config;
use super::project::checkout_of;
use super::{Audience, Project};
use crate::git::{Checkout, Inner, Position, Private, Scratch};
use crate::model::agent::Manifest;
use crate::model::error::{Context, Error, Result};
use crate::model::experiment::Enrolment;
use crate::model::ids::{CommitId, TreeId};
use crate::model::lane::Lane;
use crate::model::receipt::Exit;
use crate::model::sandbox::Sandbox;
use crate::model::text;
use crate::process::guarded::{self, Finished, Limits, Stream};
use crate::process::interrupt::Interrupt;
use crate::process::lock::Lock;
use crate::process::{self};
use crate::sandbox::{self, Cell, reach};

const PATIENCE: Duration = Duration::from_secs(120);
const LARGEST_IMPORT: usize = 1 << 30;

/// Runs a command on the lane's code in `checkout`: in a sandbox, if the lane has one.
pub(super) fn run(
    project: &Project,
    lane: &Lane,
    checkout: &Checkout,
    command: Command,
    stdin: Option<&str>,
    limits: Limits,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    let Some(kind) = lane.opening.sandbox else { return guarded::run(command, stdin, limits, sink) };
    let made = || {
        if checkout.work_tree == lane.opening.path {
            return Ok((own_cell(project, lane, kind)?, None));
        }
        let scratch = Scratch::new(&project.layout.scratch())?;
        furnish(project, lane, checkout, scratch.path())?;
        Ok::<_, Error>((cell(project, lane, kind, checkout, scratch.path())?, Some(scratch)))
    };
    match made() {
        Ok((cell, _scratch)) => cell.run(&command, stdin, limits, sink),
        Err(error) => Finished { exit: Exit::NotStarted(error.cause), left_processes: false },
    }
}

/// The sandbox for the lane's pane, once it has been seen to hold.
pub(super) fn for_pane(project: &Project, lane: &Lane, manifest: &Manifest) -> Result<Option<Cell>> {
    let Some(kind) = lane.opening.sandbox else { return Ok(None) };
    let (host, mut cell) = (project.host(), own_cell(project, lane, kind)?);
    cell.read.extend(reach::tools(host, manifest.program(&super::configure::shell(host)).as_deref()));
    for written in manifest.state.iter().flatten() {
        let path = expand(project, written);
        written.ends_with('/').then(|| process::make_dir(&path)).transpose()?;
        cell.write.push(path);
    }
    let files = fs::read_dir(project.layout.lane_dir(lane.id))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    cell.lent.extend(files.filter(|path| {
        path.extension().is_some_and(|ending| ending == "md" || ending == "js" || ending == "json")
    }));
    cell.lent.push(project.socket(lane.id)?);
    inside(project, &cell, &["/bin/sh", "-c", ":"], "")
        .map_err(|error| error.hint("nothing was run unprotected; `sluice doctor` tries bubblewrap"))?;
    reconcile(project, lane);
    Ok(Some(cell))
}

fn expand(project: &Project, path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .map_or_else(|| path.into(), |rest| project.host().home().unwrap_or_default().join(rest))
}

/// A further pane has its lane's repository.
fn own_cell(project: &Project, lane: &Lane, kind: Sandbox) -> Result<Cell> {
    let (owner, checkout) = (lane.host().unwrap_or(lane.id), checkout_of(lane)?);
    let dir = project.layout.sandbox_dir(owner);
    if !dir.join("repository").exists() {
        let _turn = Lock::take(&project.layout.sandbox_lock(owner))?;
        (!dir.join("repository").exists()).then(|| furnish(project, lane, &checkout, &dir)).transpose()?;
    }
    cell(project, lane, kind, &checkout, &dir)
}

/// Earlier trials' submissions are among the project's objects.
fn is_sealed(lane: &Lane) -> bool {
    lane.opening.trial.as_ref().is_some_and(|trial| !trial.hidden.is_empty())
}

fn furnish(project: &Project, lane: &Lane, checkout: &Checkout, dir: &Path) -> Result<()> {
    let repo = &project.repo;
    let (head, base) =
        (repo.head(checkout)?, repo.base_tip(lane)?.unwrap_or_else(|| lane.opening.start.clone()));
    repo.refuse_submodules(&head)?;
    process::write_file(&dir.join("link"), format!("gitdir: {}\n", dir.join("repository").display()))?;
    agree(dir, &Position { head: head.clone(), merging: None })?;
    repo.make_private(
        checkout,
        &dir.join("repository"),
        &[
            (&lane.opening.branch, &head),
            (&lane.opening.base, if is_sealed(lane) { &lane.opening.start } else { &base }),
        ],
        is_sealed(lane),
    )
}

fn cell(project: &Project, lane: &Lane, kind: Sandbox, checkout: &Checkout, dir: &Path) -> Result<Cell> {
    let host = project.host();
    let allowances =
        Config::load(project, Some(&lane.opening.base))?.preferences().sandbox.clone().unwrap_or_default();
    let Enrolment { mut hidden, cases, .. } = lane.opening.trial.as_deref().cloned().unwrap_or_default();
    hidden.extend(reach::credentials(host));
    hidden.extend(project.repo.worktrees()?.into_iter().map(|worktree| worktree.path));
    hidden.extend([
        project.repo.common_dir.clone(),
        host.run_dir()?,
        checkout.work_tree.with_file_name(".trash"),
    ]);
    // Lanes that open later go there too.
    hidden.extend(
        checkout
            .work_tree
            .parent()
            .filter(|folder| {
                host.home().is_none_or(|home| !home.starts_with(folder)) && *folder != Path::new("/tmp")
            })
            .map(PathBuf::from),
    );
    hidden.extend(projects::list(host).unwrap_or_default());
    hidden.extend(
        host.config_dir()
            .into_iter()
            .chain(host.tmux_socket.parent().map(PathBuf::from))
            .chain(project.place.checkout.clone()),
    );
    let mut hidden: Vec<_> = hidden
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| *path != checkout.work_tree)
        .collect();
    hidden.sort();
    hidden.dedup();
    let paths = |written: &[String]| written.iter().map(|path| expand(project, path)).collect::<Vec<_>>();
    let state = super::environment::state::folder(host, checkout)?;
    Ok(Cell {
        kind,
        bubblewrap: sandbox::bubblewrap(host)?,
        exe: host.exe.clone(),
        home: host.home(),
        worktree: checkout.work_tree.clone(),
        link: dir.join("link"),
        hidden,
        read: [reach::tools(host, None), paths(&allowances.read)].concat(),
        write: paths(&allowances.write),
        lent: project
            .repo
            .object_folders()
            .into_iter()
            .filter(|_| !is_sealed(lane))
            .chain(cases)
            .chain([state])
            .collect(),
        repository: dir.join("repository"),
    })
}

fn inside(project: &Project, cell: &Cell, argv: &[&str], input: &str) -> Result<Vec<u8>> {
    let argv: Vec<_> = argv.iter().map(ToString::to_string).collect();
    let command = project
        .host()
        .env
        .clone()
        .only(|name| ["PATH", "HOME"].contains(&name))
        .command_in(&argv, &cell.worktree);
    let (mut output, mut complaint, interrupt) = (Vec::new(), Vec::new(), Interrupt::default());
    let finished = cell.run(
        &command,
        Some(input),
        Limits { timeout: PATIENCE, interrupt: &interrupt },
        &mut |stream, bytes| match stream {
            Stream::Out if output.len() > LARGEST_IMPORT => interrupt.raise(),
            Stream::Out => output.extend(bytes),
            Stream::Err => complaint.extend(bytes.iter().take(400_usize.saturating_sub(complaint.len()))),
        },
    );
    match finished.exit {
        Exit::Code(0) => Ok(output),
        Exit::NotStarted(cause) => Err(Error::refused(text::line(&cause))),
        exit => Err(Error::refused(text::line(&format!("{exit} {}", String::from_utf8_lossy(&complaint))))),
    }
}

fn agree(dir: &Path, position: &Position) -> Result<()> {
    process::write_file(&dir.join("agreed"), serde_json::to_vec(position).unwrap_or_default())
}

/// Whichever side has moved since they last agreed, the other follows. The files are the work, so a failure only warns.
pub fn reconcile(project: &Project, lane: &Lane) {
    let _ = unresolved_inside(project, lane);
}

/// What git is in the middle of in the lane, inside its sandbox or out.
pub(super) fn unresolved(project: &Project, lane: &Lane) -> Result<Option<String>> {
    let checkout = checkout_of(lane)?;
    unresolved_inside(project, lane).map_or_else(|| checkout.unresolved(), |operation| Ok(Some(operation)))
}

/// The lane's index, with what is staged inside its sandbox. The two are in step, and have no conflict.
pub(super) fn staged(project: &Project, lane: &Lane, head: &CommitId) -> Result<TreeId> {
    let (repo, scratch) = (&project.repo, || Scratch::new(&project.layout.scratch()));
    let outer = checkout_of(lane)?.index_tree(&scratch()?)?;
    let Some(kind) = lane.opening.sandbox else { return Ok(outer) };
    let cell = own_cell(project, lane, kind)?;
    let private = Private { inside: &|argv, input| inside(project, &cell, argv, input) };
    let inner = take_staged(project, &private, head)?;
    repo.with_changes(&outer, [&repo.tree_of(head)?, &inner], &scratch()?)
}

fn take_staged(project: &Project, private: &Private, head: &CommitId) -> Result<TreeId> {
    private
        .staged()
        .and_then(|commit| {
            project.repo.import(private, &commit, head).and_then(|()| project.repo.tree_of(&commit))
        })
        .map_err(|error| error.during("what is staged in its sandbox cannot be taken"))
}

/// The sandbox's index for after a move outside: what it had staged stays so, in the paths that the move left alone.
fn still_staged(
    project: &Project,
    lane: &Lane,
    private: &Private,
    head: &CommitId,
) -> Result<Option<TreeId>> {
    let (repo, scratch) = (&project.repo, || Scratch::new(&project.layout.scratch()));
    let (committed, staged) = (repo.tree_of(head)?, take_staged(project, private, head)?);
    if staged == committed {
        return Ok(None);
    }
    repo.keep(&format!("lanes/{}/sandbox/{staged}-index", lane.host().unwrap_or(lane.id)), &staged.0)?;
    let outer = checkout_of(lane)?.index_tree(&scratch()?)?;
    repo.with_changes(&staged, [&committed, &outer], &scratch()?).map(Some)
}

fn unresolved_inside(project: &Project, lane: &Lane) -> Option<String> {
    let kind = lane.opening.sandbox.filter(|_| checkout_of(lane).is_ok())?;
    bring_into_step(project, lane, kind)
        .inspect_err(|error| {
            Audience::none().warn(
                project,
                lane.host().unwrap_or(lane.id),
                &format!("the commits in its sandbox were not taken: {error}"),
            )
        })
        .ok()?
}

fn bring_into_step(project: &Project, lane: &Lane, kind: Sandbox) -> Result<Option<String>> {
    let (repo, owner, checkout, cell) =
        (&project.repo, lane.host().unwrap_or(lane.id), checkout_of(lane)?, own_cell(project, lane, kind)?);
    let (dir, _turn) = (project.layout.sandbox_dir(owner), Lock::take(&project.layout.sandbox_lock(owner))?);
    let private = Private { inside: &|argv, input| inside(project, &cell, argv, input) };
    if !is_sealed(lane) {
        let landmarks = repo.landmarks(&lane.opening.base, repo.base_tip(lane)?)?;
        if fs::read(dir.join("landmarks")).ok().is_none_or(|known| known != landmarks.as_bytes())
            && private.set_refs(&landmarks).is_ok()
        {
            process::write_file(&dir.join("landmarks"), landmarks)?;
        }
    }
    let agreed: Position = serde_json::from_slice(&fs::read(dir.join("agreed")).unwrap_or_default())
        .context("cannot tell where they stood")?;
    let (Inner { head, is_merging, unresolved }, outer) = (private.inner()?, repo.position(&checkout)?);
    if head != agreed.head {
        repo.import(&private, &head, &agreed.head)?;
        repo.keep(&format!("lanes/{owner}/sandbox/{head}"), &head.0)?;
    }
    if outer != agreed {
        let is_at_rest = unresolved.is_none() && agreed.merging.is_none() && outer.merging.is_none();
        let staged = if is_at_rest { still_staged(project, lane, &private, &head)? } else { None };
        private.follow(&checkout, &outer)?;
        staged.map(|tree| private.stage(&tree)).transpose()?;
        if head != agreed.head && head != outer.head {
            Audience::none().warn(
                project,
                owner,
                &format!(
                    "its branch moved outside the sandbox too, so the work of {} is uncommitted again",
                    head.short()
                ),
            );
        }
    } else if unresolved.is_none() && (head != agreed.head || (outer.merging.is_some() && !is_merging)) {
        checkout.set_index(&repo.tree_of(&head)?)?;
        checkout.move_head(&outer.head, &head)?;
        outer.merging.filter(|_| !is_merging).map(|_| checkout.forget_merge()).transpose()?;
    } else {
        return Ok(unresolved);
    }
    agree(&dir, &repo.position(&checkout)?).map(|()| None)
}
