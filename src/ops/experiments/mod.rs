//! `experiment`: runs a spec's trials, each in a fresh lane, and goes on where it stopped.

mod approval;
mod judge;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};

use serde::{Deserialize, Serialize};

use super::agents::program;
use super::lanes::{close, tasks};
use super::project::catalog;
use super::project::configure::Config;
use super::{Project, Reporter, status};
use crate::config::{self, Source};
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::ids::{CommitId, Digest};
use crate::model::base::name::LaneName;
use crate::model::base::text;
use crate::model::evidence::plan::Check;
use crate::model::lane::task::TaskStatus;
use crate::model::workflow::experiment::{
    Design, Experiment, ExperimentEvent, Grade, Graded, Spec, Trial,
};
use crate::process::lock::{Lock, Purpose};

/// A spec that has been read and validated.
pub struct Prepared {
    pub name: String,
    pub spec: Spec,
    /// The file itself, which has the judges' checks.
    file: PathBuf,
    /// Covers the spec, the judges' files and the project's checks.
    pub digest: Digest,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub parallel: usize,
    /// Run the trials again that ended in a fault.
    pub retry_faults: bool,
}

/// Called with the number of finished trials, the total, and the trial that has just ended.
pub type Watcher<'a> = &'a mut dyn FnMut(usize, usize, Option<(Trial, &Graded)>);

pub fn load(project: &Project, name: Option<&str>) -> Result<(String, Experiment)> {
    let known = project.journal.experiments()?;
    let unknown = || match name {
        Some(name) if !known.is_empty() => {
            Error::refused(format!("there is no experiment `{name}`")).hint(text::suggest(
                name,
                &known.iter().map(String::as_str).collect::<Vec<_>>(),
            ))
        }
        _ => Error::refused("no experiment has been run")
            .hint("`sluice experiment run SPEC` runs one"),
    };
    let name = name
        .or(known.last().map(String::as_str))
        .ok_or_else(unknown)?;
    Ok((
        name.into(),
        Experiment::replay(project.journal.experiment(name)?).ok_or_else(unknown)?,
    ))
}

impl Prepared {
    pub fn read(project: &Project, file: &Path, name: Option<&str>) -> Result<Self> {
        let known = catalog::known(project, None)?;
        let mut spec = config::experiment::read(&Source::read(file)?, &known)?;
        let config = Config::load(project, spec.base.as_deref())?;
        // The agent and the model are written into the spec, so that changing the role changes the
        // spec.
        for condition in &mut spec.conditions {
            let role = config.role(None)?;
            let agent = config.agent(
                project.local(),
                &project.top(),
                condition.agent.as_deref().or(role.agent.as_deref()),
            )?;
            condition.model = condition
                .model
                .take()
                .or(role.model_for(&agent.name, &agent.manifest));
            program::require_support(&agent, condition.model.as_deref(), false)?;
            program::require_budget_units(&agent, &config.preferences().autopilot.policy())?;
            condition.agent = Some(agent.name);
        }
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = match name {
            Some(name) => LaneName::parse(name)?,
            None => LaneName::parse(&stem)
                .unwrap_or_else(|_| LaneName::from_prompt(&stem, "experiment")),
        };
        let mut prepared = Self {
            name: name.as_str().to_owned(),
            spec,
            file: file.canonicalize().context("cannot find the spec")?,
            digest: Digest::default(),
        };
        prepared.digest = prepared.present_digest(project)?;
        Ok(prepared)
    }

    fn present_digest(&self, project: &Project) -> Result<Digest> {
        let config = Config::load(project, self.spec.base.as_deref())?;
        let mut digests = vec![Digest::of(
            serde_json::to_vec(&(&self.spec, &config.trusted()?.plan)).unwrap_or_default(),
        )];
        for top in self.secrets()?.iter().skip(1) {
            for file in files_in(top)? {
                let content = std::fs::read(&file).context("cannot read a judge's files")?;
                digests.extend([
                    Digest::of(
                        file.strip_prefix(top)
                            .unwrap_or(top)
                            .as_os_str()
                            .as_encoded_bytes(),
                    ),
                    Digest::of(content),
                ]);
            }
        }
        Ok(Digest::of(
            digests
                .iter()
                .map(|digest| digest.0.as_str())
                .collect::<String>(),
        ))
    }

    fn changed(&self) -> Error {
        Error::refused(format!(
            "the spec, its agents, a judge's files or the project's checks have changed since \
             {} began",
            self.name
        ))
        .hint("put them back, or begin another experiment with --name")
    }

    fn beside(&self, path: &Path) -> Result<PathBuf> {
        let whole = self.file.with_file_name(path);
        whole
            .canonicalize()
            .context(format_args!("cannot find {}", whole.display()))
            .map_err(|error| error.hint("a judge's paths are from the spec's folder"))
    }

    /// The spec and then the judges' files, if there is a judge.
    fn secrets(&self) -> Result<Vec<PathBuf>> {
        let judges = || {
            self.spec
                .tasks
                .iter()
                .filter_map(|task| task.judge.as_ref())
        };
        let files = judges()
            .flat_map(|judge| judge.cases.iter().chain([&judge.reference, &judge.bad]))
            .map(|path| self.beside(path));
        judges()
            .take(1)
            .map(|_| Ok(self.file.clone()))
            .chain(files)
            .collect()
    }

    /// All that it would run.
    pub fn describe(&self) -> String {
        let checks = self.spec.tasks.iter().flat_map(|task| {
            task.plan
                .checks
                .iter()
                .chain(task.judge.iter().flat_map(|judge| &judge.checks))
        });
        [text::count(self.spec.schedule().len(), "trial")]
            .into_iter()
            .chain(checks.map(Check::in_full))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn design(&self, project: &Project, reporter: &mut Reporter) -> Result<Experiment> {
        let asked = self.spec.base.as_deref().unwrap_or("HEAD");
        let unknown = || Error::refused(format!("`{asked}` names no commit")).hint("fix `base`");
        let (base, _) = project
            .repo
            .resolve(project.checkout().as_ref(), asked)?
            .ok_or_else(unknown)?;
        self.refuse_if_seen(project, &base)?;
        for task in &self.spec.tasks {
            judge::calibrate(project, self, task, &base, reporter)?;
        }
        let tasks = self
            .spec
            .tasks
            .iter()
            .map(|problem| {
                tasks::save(project, None, |task| {
                    task.prompt = problem.prompt.clone();
                    task.status = TaskStatus::Done;
                })
            })
            .collect::<Result<_>>()?;
        let design = Design {
            spec: self.spec.clone(),
            digest: self.digest.clone(),
            base,
            tasks,
            schedule: self.spec.schedule(),
        };
        project
            .journal
            .add_to_experiment(&self.name, &ExperimentEvent::Designed(Box::new(design)))?;
        Ok(load(project, Some(&self.name))?.1)
    }

    /// Refuses a judge's file that the base's history has, by path or by content. Some cases may
    /// repeat the project's own tests, but not all of them.
    fn refuse_if_seen(&self, project: &Project, base: &CommitId) -> Result<()> {
        let repo = &project.repo;
        let worktrees = repo.worktrees()?;
        for secret in self.secrets()? {
            let within = worktrees
                .iter()
                .filter_map(|worktree| secret.strip_prefix(&worktree.path).ok())
                .min_by_key(|path| path.as_os_str().len());
            let mut files = files_in(&secret)?;
            files.retain(|file| file.metadata().is_ok_and(|found| found.len() > 0));
            let mut is_seen = !files.is_empty();
            for file in &files {
                if !repo.ever_held(base, file)? {
                    is_seen = false;
                    break;
                }
            }
            if !is_seen && let Some(path) = within {
                is_seen = repo.ever_had(base, &Path::new(".").join(path))?;
            }
            if is_seen {
                return Err(Error::refused(format!(
                    "{} is in the history of the base, which the agent can read",
                    secret.display()
                ))
                .hint("start from a `base` that never had a judge's spec or files"));
            }
        }
        Ok(())
    }
}

fn files_in(top: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .context("cannot read a judge's files")?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect())
}

/// Returns once every trial has a result. One that is cut short has none, and is run anew the next
/// time.
pub fn run(
    project: &Project,
    prepared: &Prepared,
    pace: Pace,
    watcher: Watcher,
    reporter: &mut Reporter,
) -> Result<()> {
    let name = &prepared.name;
    let _lock: Lock = reporter.lock(
        &project.layout.experiment_lock(name),
        Purpose::Other,
        "the experiment, which another process runs",
    )?;
    let earlier = Experiment::replay(project.journal.experiment(name)?);
    if earlier
        .as_ref()
        .is_some_and(|earlier| earlier.design.digest != prepared.digest)
    {
        return Err(prepared.changed());
    }
    for view in status::list_quickly(project)?.iter().filter(|view| {
        view.lane()
            .opening
            .trial
            .as_ref()
            .is_some_and(|trial| trial.experiment == *name)
    }) {
        let is_graded = earlier
            .iter()
            .flat_map(|earlier| earlier.results.values())
            .any(|graded| graded.lane.as_deref() == Some(view.lane().name()));
        if !is_graded {
            close::close(project, view.lane().id, false, reporter)?;
        }
    }
    let Experiment { design, results } = match earlier {
        Some(earlier) => earlier,
        None => prepared.design(project, reporter)?,
    };
    let is_due = |trial: &&Trial| {
        let may_retry =
            pace.retry_faults && !prepared.spec.conditions[trial.condition].is_never_retried;
        results
            .get(trial)
            .is_none_or(|graded| may_retry && graded.grade == Grade::Fault)
    };
    let due: Vec<_> = design.schedule.iter().filter(is_due).copied().collect();
    let total = design.schedule.len();
    let mut done = total - due.len();
    watcher(done, total, None);

    let queue = Mutex::new(due.into_iter());
    let (sender, finished) = mpsc::channel();
    let location = &project.location;
    let interrupt = &reporter.interrupt;
    let work = |sender: mpsc::Sender<_>| {
        let project = location.open()?;
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        while let Some(trial) = next() {
            interrupt.check()?;
            // If this process dies, the fault stands, and no later run begins the trial again.
            if prepared.spec.conditions[trial.condition].is_never_retried {
                let cut_short = Box::new(Graded::fault("the trial was cut short".into()));
                (project.journal)
                    .add_to_experiment(name, &ExperimentEvent::Finished(trial, cut_short))?;
            }
            let graded = trial::run(&project, prepared, &design, trial, interrupt)?;
            if prepared.present_digest(&project)? != design.digest {
                return Err(prepared.changed());
            }
            project.journal.add_to_experiment(
                name,
                &ExperimentEvent::Finished(trial, Box::new(graded.clone())),
            )?;
            let _ = sender.send((trial, graded));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = std::iter::repeat_n(sender, pace.parallel)
            .map(|sender| scope.spawn(|| work(sender)))
            .collect();
        for (trial, graded) in finished {
            done += 1;
            watcher(done, total, Some((trial, &graded)));
        }
        for worker in workers {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    })
    .map_err(|error: Error| {
        if error.outcome == Outcome::Refused {
            error
        } else {
            error.hint("run the same command again to continue")
        }
    })
}
