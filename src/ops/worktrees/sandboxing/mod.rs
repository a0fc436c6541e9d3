//! Gives a lane's processes their sandbox.

mod agent;
mod git_hooks;
mod step;
mod submodules;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use self::agent::delete_agent_state;
pub use self::git_hooks::GitHooks;
pub use self::step::reconcile;
pub use self::step::{staged, unresolved};
use self::submodules::Submodules;
use crate::git::{Checkout, Position, Private, Repo, Scratch};
use crate::model::agent::manifest::Manifest;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::evidence::plan::Definition;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Lane;
use crate::model::workflow::experiment::Enrolment;
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::ops::project::{checkout_of, projects};
use crate::process;
use crate::process::guarded::{self, Finished, Limits, Stream};
use crate::process::interrupt::Interrupt;
use crate::process::lock::Lock;
use crate::sandbox::{self, AgentAccess, SandboxSpec, reach};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_IMPORT_BYTES: usize = 1 << 30;

/// Runs a command on the lane's code in `checkout`: in a sandbox, if the lane has one.
pub fn run(
    project: &Project,
    lane: &Lane,
    checkout: &Checkout,
    command: Command,
    stdin: Option<&str>,
    limits: Limits,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    match lane.opening.sandbox {
        Some(kind) => with_spec(project, lane, kind, checkout, |spec| {
            spec.run(&command, stdin, limits, sink)
        }),
        None => guarded::run(command, stdin, limits, sink),
    }
}

/// Like `run`. A sandbox also gets the variables that the check names.
pub fn run_check(
    project: &Project,
    lane: &Lane,
    checkout: &Checkout,
    command: Command,
    check: &Definition,
    limits: Limits,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    let stdin = check.stdin.as_deref();
    let Some(kind) = lane.opening.sandbox else {
        return guarded::run(command, stdin, limits, sink);
    };
    with_spec(project, lane, kind, checkout, |mut spec| {
        spec.variables.extend(
            check
                .env
                .keys()
                .chain(check.pass_env.iter().flatten())
                .cloned(),
        );
        spec.run(&command, stdin, limits, sink)
    })
}

fn with_spec(
    project: &Project,
    lane: &Lane,
    kind: Sandbox,
    checkout: &Checkout,
    run: impl FnOnce(SandboxSpec) -> Finished,
) -> Finished {
    let make_and_run = || {
        if checkout.work_tree == lane.opening.path {
            return own_spec(project, lane, kind).map(run);
        }
        let scratch = Scratch::new(&project.layout.scratch())?;
        make_private_repository(project, lane, checkout, scratch.path())?;
        spec(project, lane, kind, checkout, scratch.path()).map(run)
    };
    make_and_run().unwrap_or_else(|error| Finished {
        exit: Exit::NotStarted(error.cause),
        left_processes: false,
    })
}

/// The sandbox for the lane's pane, after a test that it works. `variables` are those that
/// Sluice sets for the pane's program.
pub fn for_pane(
    project: &Project,
    lane: &Lane,
    manifest: &Manifest,
    variables: &BTreeMap<String, String>,
) -> Result<Option<SandboxSpec>> {
    let Some(kind) = lane.opening.sandbox else {
        return Ok(None);
    };
    let local = project.local();
    let mut spec = own_spec(project, lane, kind)?;
    spec.read.extend(reach::tools(
        local,
        manifest
            .program(&crate::ops::project::configure::shell(local))
            .as_deref(),
    ));
    spec.agent = agent::access(project, lane, manifest, variables, &spec)?;
    let files = fs::read_dir(project.layout.lane_dir(lane.id))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    spec.lent.extend(files.filter(|path| {
        path.extension()
            .is_some_and(|ending| ending == "md" || ending == "js" || ending == "json")
    }));
    spec.lent.push(project.socket(lane.id)?);
    inside(project, &spec, &spec.worktree, &["/bin/sh", "-c", ":"], "").map_err(|error| {
        error.hint("nothing was run unprotected; run `sluice doctor` to test bubblewrap")
    })?;
    if !spec.pins.is_empty() {
        // `git stash` and `git reset --hard` would otherwise try to replace the read-only
        // `.gitmodules`.
        with_private(project, &spec, &checkout_of(lane)?, |private| {
            private.refresh()
        })?;
    }
    reconcile(project, lane);
    Ok(Some(spec))
}

/// The repository to make a worktree of `commit` with. A `post-checkout` hook would run that code
/// outside.
pub fn repo_to_check_out(project: &Project, lane: &Lane, commit: &CommitId) -> Result<Repo> {
    let repo = &project.repo;
    let is_trusted = lane.opening.sandbox.is_none()
        || repo
            .base_tip(lane)?
            .is_some_and(|base| repo.contains(&base, commit));
    Ok(if is_trusted {
        Repo::at(&repo.common_dir)
    } else {
        repo.without_hooks()
    })
}

fn expand(project: &Project, path: &str) -> PathBuf {
    path.strip_prefix("~/").map_or_else(
        || path.into(),
        |rest| project.local().home().unwrap_or_default().join(rest),
    )
}

/// An extra pane shares its parent lane's private repository.
fn own_spec(project: &Project, lane: &Lane, kind: Sandbox) -> Result<SandboxSpec> {
    let owner = lane.parent_lane().unwrap_or(lane.id);
    let checkout = checkout_of(lane)?;
    checkout.mark_sandboxed()?;
    let dir = project.layout.sandbox_dir(owner);
    if !dir.join("repository").exists() {
        let _turn = Lock::take(&project.layout.sandbox_lock(owner))?;
        // Another process may have made it while this one waited for the lock.
        if !dir.join("repository").exists() {
            make_private_repository(project, lane, &checkout, &dir)?;
        }
    }
    spec(project, lane, kind, &checkout, &dir)
}

/// Whether the sandbox must not see the project's objects, which hold earlier trials' submissions.
fn is_sealed(lane: &Lane) -> bool {
    lane.opening
        .trial
        .as_ref()
        .is_some_and(|trial| !trial.hidden.is_empty())
}

fn make_private_repository(
    project: &Project,
    lane: &Lane,
    checkout: &Checkout,
    dir: &Path,
) -> Result<()> {
    let repo = &project.repo;
    let head = repo.head(checkout)?;
    let base = repo
        .base_tip(lane)?
        .unwrap_or_else(|| lane.opening.start.clone());
    checkout.mark_sandboxed()?;
    checkout.refuse_own_drivers()?;
    process::write_file(
        &dir.join("link"),
        format!("gitdir: {}\n", dir.join("repository").display()),
    )?;
    step::record_agreed_position(
        dir,
        &Position {
            head: head.clone(),
            merging: None,
        },
    )?;
    repo.make_private(
        checkout,
        &dir.join("repository"),
        &[
            (&lane.opening.branch, &head),
            (
                &lane.opening.base,
                if is_sealed(lane) {
                    &lane.opening.start
                } else {
                    &base
                },
            ),
        ],
        is_sealed(lane),
    )
}

fn spec(
    project: &Project,
    lane: &Lane,
    kind: Sandbox,
    checkout: &Checkout,
    dir: &Path,
) -> Result<SandboxSpec> {
    let local = project.local();
    let config = Config::load(project, Some(&lane.opening.base))?;
    let allowances = &config.preferences().sandbox;
    let Enrolment {
        mut hidden, cases, ..
    } = lane.opening.trial.as_deref().cloned().unwrap_or_default();
    hidden.extend(reach::credentials(local));
    hidden.extend(agent::stores(local));
    hidden.extend(
        project
            .repo
            .worktrees()?
            .into_iter()
            .map(|worktree| worktree.path),
    );
    hidden.extend([
        project.repo.common_dir.clone(),
        local.run_dir()?,
        checkout.work_tree.with_file_name(".trash"),
    ]);
    // Lanes that open later go there too.
    hidden.extend(
        checkout
            .work_tree
            .parent()
            .filter(|folder| {
                local.home().is_none_or(|home| !home.starts_with(folder))
                    && *folder != Path::new("/tmp")
            })
            .map(PathBuf::from),
    );
    hidden.extend(projects::list(local).unwrap_or_default());
    hidden.extend(
        local
            .config_dir()
            .into_iter()
            .chain(local.tmux_socket.parent().map(PathBuf::from))
            .chain(project.location.checkout.clone()),
    );
    let mut hidden: Vec<_> = hidden
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| *path != checkout.work_tree)
        .collect();
    hidden.sort();
    hidden.dedup();
    let paths = |written: &[String]| {
        written
            .iter()
            .map(|path| expand(project, path))
            .collect::<Vec<_>>()
    };
    let state = super::environment::state::folder(local, checkout)?;
    let ports = config
        .preferences()
        .ports
        .iter()
        .flat_map(|pool| pool.names.clone());
    let mut lent = if is_sealed(lane) {
        Vec::new()
    } else {
        project.repo.object_folders()
    };
    lent.extend(cases);
    lent.push(state);
    let mut spec = SandboxSpec {
        kind,
        bubblewrap: sandbox::bubblewrap(local)?,
        exe: local.exe.clone(),
        scratch: reach::homes(local),
        worktree: checkout.work_tree.clone(),
        link: dir.join("link"),
        hidden,
        read: [reach::tools(local, None), paths(&allowances.read)].concat(),
        write: paths(&allowances.write),
        lent,
        repository: dir.join("repository"),
        pins: Vec::new(),
        variables: ports.chain(allowances.env.clone()).collect(),
        agent: AgentAccess::default(),
    };
    let submodules = Submodules::of(project, checkout, dir)?;
    if !submodules.have_private_repositories() {
        let _turn = Lock::take(
            &project
                .layout
                .sandbox_lock(lane.parent_lane().unwrap_or(lane.id)),
        )?;
        submodules.make_private_repositories(is_sealed(lane))?;
    }
    submodules.add_to(&mut spec, is_sealed(lane));
    Ok(spec)
}

/// Works on the private repository of `checkout`, which is the sandbox's worktree or one of
/// its submodules.
fn with_private<T>(
    project: &Project,
    spec: &SandboxSpec,
    checkout: &Checkout,
    work: impl FnOnce(&Private) -> Result<T>,
) -> Result<T> {
    work(&Private {
        inside: &|argv, input| inside(project, spec, &checkout.work_tree, argv, input),
    })
}

fn inside(
    project: &Project,
    spec: &SandboxSpec,
    dir: &Path,
    argv: &[&str],
    input: &str,
) -> Result<Vec<u8>> {
    let argv: Vec<_> = argv.iter().map(ToString::to_string).collect();
    let command = project
        .local()
        .env
        .clone()
        .only(|name| ["PATH", "HOME"].contains(&name))
        .command_in(&argv, dir);
    let mut output = Vec::new();
    let mut complaint = Vec::new();
    let interrupt = Interrupt::default();
    let finished = spec.run(
        &command,
        Some(input),
        Limits {
            timeout: COMMAND_TIMEOUT,
            interrupt: &interrupt,
        },
        &mut |stream, bytes| match stream {
            Stream::Out if output.len() > MAX_IMPORT_BYTES => interrupt.raise(),
            Stream::Out => output.extend(bytes),
            Stream::Err => {
                complaint.extend(bytes.iter().take(400_usize.saturating_sub(complaint.len())))
            }
        },
    );
    match finished.exit {
        Exit::Code(0) => Ok(output),
        Exit::NotStarted(cause) => Err(Error::refused(text::line(&cause))),
        exit => Err(Error::refused(text::line(&format!(
            "{exit} {}",
            String::from_utf8_lossy(&complaint)
        )))),
    }
}
