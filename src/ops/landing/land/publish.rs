//! Carries out an order to push a lane, and to open or update its pull request.

use super::chain::{Added, Chain};
use super::own_commits::{OwnCommits, Published};
use super::{Stop, queue};
use crate::forge::{Head, NewPull};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::evidence::receipt::Verdict;
use crate::model::landing::pull::{self, Pushed};
use crate::model::landing::{Order, Route, Step, Style};
use crate::model::lane::{Event, Lane};
use crate::ops::checks::integration::Integration;
use crate::ops::landing::pull::{forge, fork_address};
use crate::ops::project::base::fetch_base;
use crate::ops::project::configure::Config;
use crate::ops::project::secrets;
use crate::ops::status::{self, Content};
use crate::ops::{Project, Reporter, review};

pub fn publish(
    project: &Project,
    lane: &Lane,
    order: &Order,
    reporter: &mut Reporter,
) -> Result<(), Stop> {
    let Route::Pull {
        remote,
        fork,
        draft,
        checked,
    } = &order.route
    else {
        return Ok(());
    };
    let fork_address = match fork {
        Some(fork) => fork_address(project, lane, fork, remote)?,
        None => None,
    };
    let forge = forge(project, remote, reporter);
    let head = Head {
        fork: fork_address.as_ref(),
        branch: lane.remote_branch(),
    };
    // A branch is not pushed for a pull request that cannot be opened.
    (forge.find(head)).map_err(|error| error.during("nothing was pushed"))?;
    let journal = &project.journal;
    let tip = fetch_base(project, remote, &order.base, reporter)?;
    let mut merged = String::new();
    if *checked {
        let mut chain = Chain::on(project, lane, tip.clone())?;
        if let Added::AlreadyThere(landing) = chain.add(
            lane,
            &Order {
                style: Style::Squash,
                ..order.clone()
            },
            reporter,
        )? {
            journal.append(lane.id, &Event::Landed(*landing))?;
            return Ok(());
        }
        let passed = chain.judge(1, reporter)??;
        let runs = passed.runs.iter().map(|run| {
            format!(
                "\n    {}: {}",
                text::line(&run.check),
                run.verdict().map_or("unfinished", Verdict::word)
            )
        });
        merged = format!(
            "\nMerged with {}, before the push:\n\n    {}{}\n",
            tip.short(),
            text::line(&passed.grounds(&chain.links[0]).describe()),
            runs.collect::<String>()
        );
    }
    let lane = &journal.append(lane.id, &Event::LandingStep(Step::Pushing))?;
    if queue::is_withdrawn(lane, order) {
        return Err(queue::withdrawn().into());
    }
    let mut parents = project.repo.parents(&order.taken)?.into_iter();
    let commit = parents.next().unwrap_or_default();
    let merging = parents.next();
    let taken = Snapshot {
        tree: order.tree.clone(),
        head: commit,
        merging,
        branch: Some(lane.opening.branch.clone()),
        gaps: Vec::new(),
    };
    let content = Content::against(project, lane, taken, &tip, Vec::new())?;
    let is_apart = stands_apart(project, &content.fork, &tip)?;
    let unpushed_fork = is_apart.then_some(&content.fork);
    let pushed = Pushed {
        commit: push(
            project,
            lane,
            order,
            fork.as_ref().unwrap_or(remote),
            &tip,
            unpushed_fork,
            reporter,
        )?,
        remote: remote.clone(),
        fork: fork.clone(),
        branch: lane.remote_branch().into(),
        taken: order.taken.clone(),
        tree: order.tree.clone(),
    };
    let lane = journal.append(lane.id, &Event::Pushed(pushed.clone()))?;

    let secrets = secrets::of_lane(project, &lane);
    let mut ledger = review::markdown(
        project,
        &lane,
        &status::ledger(project, &lane, Ok(&content)),
    ) + &secrets.mask(&merged);
    if is_apart {
        ledger += "\n**Notice:** the lane's own checks ran on top of commits that are not in this \
             pull request.\n";
    } else if project.repo.tree_of(&pushed.commit)? != order.tree {
        ledger += "\n**Notice:** a commit hook changed the content after that.\n";
    }
    let message = secrets.mask(&order.message);
    let (title, text) = message.split_once('\n').unwrap_or((&message, ""));
    let mut text = text.to_owned();
    if let Some(issue) = &lane.opening.autopilot_options.issue {
        text += &format!("\n\nCloses {}", issue.reference_from(remote));
    }
    let head = Head {
        branch: &pushed.branch,
        ..head
    };
    let open = || match forge.find(head)? {
        Some(number) => forge
            .rewrite_body(number, &|old| pull::body(old, &ledger))
            .map(|()| number),
        None => forge.create(&NewPull {
            head,
            base: &order.base,
            title,
            body: &pull::body(&text, &ledger),
            draft: *draft,
        }),
    };
    let request = open()
        .and_then(|number| forge.pull(number))
        .map_err(|error| {
            let hint = error.hint.clone().unwrap_or_else(|| "fix that".into());
            error
                .during(format_args!(
                    "{} was pushed, but its pull request was not written",
                    pushed.branch
                ))
                .hint(format!("{hint}; then run `sluice pr {}`", lane.name()))
        })?;
    journal.write(|writer| {
        writer.append(lane.id, &Event::PullSeen(request))?;
        writer.append(lane.id, &Event::Published)
    })?;
    Ok(())
}

/// Whether the lane's changes begin at commits that `tip` does not have.
pub fn stands_apart(project: &Project, fork: &CommitId, tip: &CommitId) -> Result<bool> {
    let repo = &project.repo;
    Ok(!repo.contains(tip, fork) && !repo.contains(tip, &repo.in_history(fork)?))
}

/// Uncommitted work goes as one more commit, which the lane itself does not get.
///
/// `unpushed_fork` is where the lane's own changes begin, if the remote does not have that commit.
fn push(
    project: &Project,
    lane: &Lane,
    order: &Order,
    remote: &str,
    tip: &CommitId,
    unpushed_fork: Option<&CommitId>,
    reporter: &mut Reporter,
) -> Result<CommitId> {
    let repo = &project.repo;
    let branch = lane.remote_branch();
    let there = repo.fetch(remote, branch, &reporter.interrupt)?;
    let head = repo
        .parents(&order.taken)?
        .into_iter()
        .next()
        .unwrap_or_default();
    let is_ours = |commit: &CommitId| repo.keeps(&format!("lanes/{}/pushed/{commit}", lane.id));
    if there
        .as_ref()
        .is_some_and(|there| !is_ours(there) && !repo.contains(&order.taken, there))
    {
        return Err(
            Error::refused(format!("{remote}/{branch} has commits that the lane lacks")).hint(
                format!("`sluice sync {}` merges them into the lane", lane.name()),
            ),
        );
    }
    // Going on from the last push keeps an update a fast-forward.
    let on = there.as_ref().filter(|there| {
        is_ours(there) && repo.contains(there, &head) && lane.open_pull().is_some()
    });
    let integration = Integration::at(project, lane, tip)?;
    let commit = if let Some(fork) = unpushed_fork {
        let published = match &there {
            None => Published::Nothing,
            Some(there) if is_ours(there) => Published::BySluice(there),
            Some(there) => Published::ByOthers(there),
        };
        OwnCommits {
            project,
            integration: &integration,
            order,
            fork,
            tip,
        }
        .build(published, reporter)?
    } else {
        if repo.tree_of(on.unwrap_or(&head))? != order.tree {
            integration.prepare(
                &order.tree,
                Config::load(project, Some(&order.base))?.trusted()?,
                reporter,
            )?;
        }
        integration.commit_of_lane(order, on, reporter)?
    };
    repo.keep(&format!("lanes/{}/pushed/{commit}", lane.id), &commit.0)?;
    reporter.step(&format!("pushing {} to {remote}/{branch}", commit.short()));
    let repo = super::pre_push::repo_to_push_with(
        project,
        &integration,
        &commit,
        remote,
        there.as_ref(),
        reporter,
    )?;
    repo.push(remote, &commit, branch, there.as_ref(), &reporter.interrupt)?;
    Ok(commit)
}
