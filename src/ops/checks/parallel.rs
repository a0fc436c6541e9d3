//! Runs checks that go to other machines side by side, each on a thread of its own.

use std::sync::mpsc;

use super::run::{CheckRunner, CheckTarget};
use crate::model::base::error::Result;
use crate::model::evidence::plan::Check;
use crate::model::evidence::receipt::Receipt;
use crate::ops::{Progress, Project, Reporter};

/// Of each check's output, so much is shown once it has ended. Its log has the rest.
const MAX_SHOWN_BYTES: usize = 1 << 20;

pub struct RemoteRun<'a> {
    pub check: &'a Check,
    pub target: CheckTarget<'a>,
}

enum News<'a> {
    Step(String),
    /// The output comes in one piece, so that no two checks are mixed.
    Ended(&'a Check, Vec<u8>),
}

impl RemoteRun<'_> {
    fn run(self, project: &Project, reporter: &mut Reporter) -> Result<Vec<Receipt>> {
        CheckRunner::new(project, self.target).run(self.check, reporter)
    }
}

type LocalWork<'a> = &'a mut dyn FnMut(&mut Reporter) -> Result<Vec<Receipt>>;

/// Gives the receipts of each run, and of `meanwhile`, which runs on this thread.
pub fn run_all(
    project: &Project,
    mut runs: Vec<RemoteRun>,
    reporter: &mut Reporter,
    meanwhile: Option<LocalWork>,
) -> Result<Vec<Receipt>> {
    if meanwhile.is_none()
        && runs.len() == 1
        && let Some(only) = runs.pop()
    {
        return only.run(project, reporter);
    }
    if !runs.is_empty() {
        let count = crate::model::base::text::count(runs.len(), "check");
        reporter.step(&format!("running {count} on other machines"));
    }
    let location = &project.location;
    let (sender, news) = mpsc::channel();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for run in runs {
            let sender = sender.clone();
            let interrupt = reporter.interrupt.clone();
            threads.push(scope.spawn(move || {
                let check = run.check;
                let mut output = Vec::new();
                let hear = |progress: Progress| match progress {
                    Progress::Step(words) => {
                        sender
                            .send(News::Step(format!("{}: {words}", check.name)))
                            .ok();
                    }
                    Progress::Output(bytes) if output.len() < MAX_SHOWN_BYTES => {
                        output.extend(bytes)
                    }
                    Progress::Output(_) | Progress::Running(_) => {}
                };
                let hear = Box::new(hear);
                let receipts = run.run(&location.open()?, &mut Reporter { interrupt, hear });
                sender.send(News::Ended(check, output)).ok();
                receipts
            }));
        }
        drop(sender);
        let local = meanwhile.map_or(Ok(Vec::new()), |run| run(reporter));
        for news in news {
            match news {
                News::Step(words) => reporter.step(&words),
                News::Ended(check, output) => {
                    (reporter.hear)(Progress::Running(check));
                    (reporter.hear)(Progress::Output(&output));
                }
            }
        }
        let mut receipts = local?;
        for thread in threads {
            let ended = thread.join();
            receipts.extend(ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        receipts.sort_by_key(|receipt| receipt.id);
        Ok(receipts)
    })
}
