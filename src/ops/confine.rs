//! Gives a lane's processes their sandbox, and keeps the sandbox's repository in step with the worktree's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::configure::Config;
use super::project::checkout_of;
use super::{Audience, Project};
use crate::git::{Checkout, Position, Private, Scratch};
use crate::model::agent::Manifest;
use crate::model::error::{Context, Error, Result};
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
    cell.lent.extend((!manifest.is_plain()).then(|| project.socket(lane.id)).transpose()?);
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
        &[(&lane.opening.branch, &head), (&lane.opening.base, &base)],
    )
}

fn cell(project: &Project, lane: &Lane, kind: Sandbox, checkout: &Checkout, dir: &Path) -> Result<Cell> {
    let host = project.host();
    let allowances =
        Config::load(project, Some(&lane.opening.base))?.preferences().sandbox.clone().unwrap_or_default();
    let mut hidden = reach::credentials(host);
    hidden.extend(project.repo.worktrees()?.into_iter().map(|worktree| worktree.path));
    hidden.extend([
        project.repo.common_dir.clone(),
        host.run_dir()?,
        checkout.work_tree.with_file_name(".trash"),
    ]);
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
        lent: project.repo.object_folders(),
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
pub(super) fn reconcile(project: &Project, lane: &Lane) {
    if let Some(Err(error)) = lane.opening.sandbox.map(|kind| bring_into_step(project, lane, kind)) {
        Audience::none().warn(
            project,
            lane.id,
            &format!("the commits in its sandbox were not taken: {error}"),
        );
    }
}

fn bring_into_step(project: &Project, lane: &Lane, kind: Sandbox) -> Result<()> {
    let (repo, owner, checkout, cell) =
        (&project.repo, lane.host().unwrap_or(lane.id), checkout_of(lane)?, own_cell(project, lane, kind)?);
    let (dir, _turn) = (project.layout.sandbox_dir(owner), Lock::take(&project.layout.sandbox_lock(owner))?);
    let private = Private { inside: &|argv, input| inside(project, &cell, argv, input) };
    let agreed: Position = serde_json::from_slice(&fs::read(dir.join("agreed")).unwrap_or_default())
        .context("cannot tell where they stood")?;
    let (inner, outer) = (private.head()?, repo.position(&checkout)?);
    if inner != agreed.head {
        repo.import(&private, &inner, &agreed.head)?;
        repo.keep(&format!("lanes/{owner}/sandbox/{inner}"), &inner.0)?;
    }
    if outer != agreed {
        private.follow(&outer, repo.base_tip(lane)?.as_ref().map(|tip| (lane.opening.base.as_str(), tip)))?;
        if inner != agreed.head && inner != outer.head {
            Audience::none().warn(
                project,
                lane.id,
                &format!(
                    "its branch moved outside the sandbox too, so the work of {} is uncommitted again",
                    inner.short()
                ),
            );
        }
    } else if inner != agreed.head {
        checkout.set_index(&repo.tree_of(&inner)?)?;
        checkout.move_head(&outer.head, &inner)?;
        outer
            .merging
            .filter(|other| repo.contains(&inner, other))
            .map(|_| checkout.forget_merge())
            .transpose()?;
    } else {
        return Ok(());
    }
    agree(&dir, &repo.position(&checkout)?)
}
