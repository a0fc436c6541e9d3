//! Decides which runner a check goes to, and describes the check for a worker.

use std::fs::File;

use crate::config::Settings;
use crate::git::{Checkout, PlacedTree, Scratch};
use crate::model::base::change::{ChangeKind, FileChange, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TreeId;
use crate::model::base::machine::{LOCAL_RUNNER, Runner, Workers};
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Definition};
use crate::model::evidence::receipt::Exit;
use crate::model::evidence::report;
use crate::model::lane::Lane;
use crate::ops::project::configure::{self, Config};
use crate::ops::worktrees::ports;
use crate::ops::{Progress, Project, Reporter};
use crate::process::guarded::Stream;
use crate::process::interrupt::Interrupt;
use crate::runner::{self, Client, Job, NamedFile, Part, Ran};

/// These describe this machine, so a worker keeps its own even if `pass_env` names them.
const MACHINE_VARIABLES: &str = "PATH HOME USER LOGNAME SHELL TMPDIR SSH_AUTH_SOCK";

/// Where the checks of one lane run.
pub struct Placement {
    config: Config,
    is_sandboxed: bool,
    is_on_a_host: bool,
}

impl Placement {
    pub fn of(project: &Project, lane: &Lane) -> Result<Self> {
        Ok(Self {
            config: Config::load(project, Some(&lane.opening.base))?,
            is_sandboxed: lane.opening.sandbox.is_some(),
            is_on_a_host: project.is_hosted(),
        })
    }

    /// `None` is this machine. A check that names a runner never runs anywhere else.
    pub fn runner(&self, definition: &Definition) -> Result<Option<&Runner>> {
        let settings = self.config.preferences();
        let name = definition.runner.as_ref().or(settings.runner.as_ref());
        let Some(name) = name.filter(|name| *name != LOCAL_RUNNER) else {
            return Ok(None);
        };
        if definition.assertion.is_some() {
            return Ok(None);
        }
        match settings.runners.get(name) {
            Some(runner) if runner.workers == Workers::Local => Ok(None),
            Some(runner) if !self.is_sandboxed || runner.takes_sandboxed => Ok(Some(runner)),
            Some(_) if definition.runner.is_none() => Ok(None),
            Some(_) => Err(Error::refused(format!(
                "the lane is sandboxed, and the runner `{name}` lacks `sandboxed_lanes = true`"
            ))),
            // The landing runs it again at home, on its runner.
            None if self.is_on_a_host => Ok(None),
            None => Err(Error::refused(format!(
                "there is no runner `{name}`; describe it under [runners.{name}] in your config"
            ))),
        }
    }

    /// That includes a check whose runner cannot be used.
    pub fn is_remote(&self, check: &Check) -> bool {
        !matches!(self.runner(&check.definition), Ok(None))
    }

    /// How many times over all of these checks could start now.
    pub fn room_for(&self, project: &Project, checks: &[&Check]) -> usize {
        let runners = checks
            .iter()
            .map(|check| self.runner(&check.definition).ok().flatten());
        let runners: Vec<_> = runners.collect();
        let room = runners.iter().map(|runner| {
            let users = runners.iter().filter(|other| *other == runner).count();
            runner.map_or(0, |runner| {
                runner::free_slots(project.local(), runner) / users
            })
        });
        room.min().unwrap_or(0)
    }
}

/// One check on exactly one tree.
pub struct RemoteCheck<'a> {
    pub project: &'a Project,
    pub lane: &'a Lane,
    /// It supplies the submodules.
    pub checkout: &'a Checkout,
    pub tree: &'a TreeId,
    pub definition: &'a Definition,
}

struct Sender<'a, 'b> {
    job: &'a Job,
    trees: &'a [PlacedTree],
    scratch: &'a Scratch,
    reporter: &'a mut Reporter<'b>,
    sink: &'a mut dyn FnMut(Stream, &[u8]),
}

impl Client for Sender<'_, '_> {
    fn write_pack(&self, part: usize, known: &[TreeId], to: &File) -> Result<()> {
        let commit = &self.job.parts[part].commit;
        (self.trees[part].repo).pack_tree(commit, known, self.scratch, to)
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        (self.sink)(stream, bytes);
        (self.reporter.hear)(Progress::Output(bytes));
    }

    fn step(&mut self, words: &str) {
        self.reporter.step(words);
    }

    fn interrupt(&self) -> &Interrupt {
        &self.reporter.interrupt
    }
}

impl RemoteCheck<'_> {
    pub fn run(
        &self,
        placement: &Placement,
        reporter: &mut Reporter,
        sink: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Ran> {
        let runner = placement.runner(self.definition)?;
        let runner = runner.ok_or_else(|| Error::refused("the check has no runner"))?;
        if let Some((path, keeper)) = self.checkout.first_filtered_file()? {
            return Err(Error::refused(format!(
                "{path} is kept by {keeper}, and a worker gets only git's own objects"
            )));
        }
        let project = self.project;
        let scratch = Scratch::new(&project.layout.scratch())?;
        let trees = (self.checkout).trees_with_submodules(&project.repo, self.tree)?;
        let job = self.job(placement.config.trusted()?, runner, &trees, &scratch)?;
        let mut sender = Sender {
            job: &job,
            trees: &trees,
            scratch: &scratch,
            reporter,
            sink,
        };
        let mut ran = runner::run(project.local(), runner, &job, scratch.path(), &mut sender);
        sender.output(Stream::Err, &ran.setup_output);
        // A shell gives 128 and the number of a signal as the exit code.
        if let Exit::Code(code @ 129..=159) = ran.exit
            && !self.definition.expect.exit_codes().contains(&code)
        {
            ran.exit = Exit::Signal(code - 128);
        }
        Ok(ran)
    }

    fn job(
        &self,
        settings: &Settings,
        runner: &Runner,
        trees: &[PlacedTree],
        scratch: &Scratch,
    ) -> Result<Job> {
        let Self {
            project,
            lane,
            definition,
            ..
        } = self;
        let mut parts = Vec::new();
        for PlacedTree { path, tree, repo } in trees {
            for commit in repo.lone_commits(std::slice::from_ref(tree), scratch)? {
                parts.push(Part {
                    path: path.clone(),
                    tree: tree.clone(),
                    commit,
                });
            }
        }
        let local = project.local();
        let ports = Vec::from_iter(ports::variables_for_check(
            project,
            &self.checkout.work_tree,
        ));
        let is_named = |name: &str| {
            definition
                .pass_env
                .iter()
                .flatten()
                .any(|named| named == name)
                && !text::is_among(MACHINE_VARIABLES, name)
        };
        let mut env = ports.clone();
        env.extend(local.env.pairs().filter(|(name, _)| is_named(name)));
        env.extend(definition.env.clone());
        let name = project.name();
        let trial = lane.opening.trial.as_ref();
        Ok(Job {
            project: format!("{}-{}", name.trim_start_matches('.'), project.layout.key()),
            name: format!("{}-code", name.trim_start_matches('.')),
            // What sandboxed code leaves in a cache must never reach another check.
            may_be_kept: lane.opening.sandbox.is_none() && trial.is_none(),
            parts,
            ignored: configure::ignore_rules(project),
            files: self.named_files(runner)?,
            cases: trial.and_then(|trial| trial.cases.clone()),
            setup: settings.setup(),
            setup_env: ports,
            argv: definition.argv.clone(),
            env,
            cwd: definition.cwd.clone(),
            stdin: definition.stdin.clone(),
            report: (definition.report.as_ref()).map(|report| report.path.clone()),
            timeout: definition.timeout(),
        })
    }

    /// They come from the operator's checkout, since an agent could replace its own copy with a
    /// link to any file.
    fn named_files(&self, runner: &Runner) -> Result<Vec<NamedFile>> {
        let mut files = Vec::new();
        let Some(checkout) = self.project.checkout() else {
            return Ok(files);
        };
        for path in &runner.files {
            let source = checkout.work_tree.join(path);
            // A runner serves many projects, and not each of them has the file.
            if !source.exists() {
                continue;
            }
            if !source.is_file() || !self.checkout.ignores(path) {
                return Err(Error::refused(format!(
                    "the runner's `files` names {path}, which is not a file that git ignores"
                )));
            }
            files.push(NamedFile {
                path: path.clone(),
                source,
            });
        }
        Ok(files)
    }
}

/// What a check did to the code on its worker, apart from writing `reports`.
pub fn drift(ran: &Ran, reports: &[String]) -> Vec<FileChange> {
    let is_a_report = |path: &String| reports.iter().any(|report| report::includes(report, path));
    let changed = ran.changed.iter().map(|path| (path, ChangeKind::Modified));
    let added = ran.added.iter().filter(|path| !is_a_report(path));
    changed
        .chain(added.map(|path| (path, ChangeKind::Added)))
        .map(|(path, kind)| FileChange {
            path: path.clone(),
            kind,
            from: None,
            lines: None,
            old: Side::Absent,
            new: Side::Absent,
        })
        .collect()
}
