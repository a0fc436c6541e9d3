//! Follows a lane's pull request, and hands its agent what was said there.

use std::collections::BTreeSet;

use crate::forge::{self, Address, Feedback, Forge, Kinship, Site};
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::{CommitId, LaneId, MessageId};
use crate::model::base::text;
use crate::model::landing::pull::{self, PullState};
use crate::model::landing::{Grounds, Landing};
use crate::model::lane::{Event, Lane, Provenance};
use crate::ops::agents::send;
use crate::ops::project::base::fetch_base;
use crate::ops::project::job::Job;
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;

fn site(project: &Project, interrupt: &Interrupt) -> Site {
    let checkout = project.location.checkout.clone();
    Site::new(
        project.local().env.clone().outside_lane(),
        checkout.unwrap_or_else(|| project.top()),
        project.repo.ssh_command(),
        interrupt.clone(),
    )
}

fn open(project: &Project, remote: &str, interrupt: &Interrupt) -> Box<dyn Forge> {
    let url = project.repo.remote_url(remote);
    forge::open(site(project, interrupt), url.as_deref())
}

pub fn forge(project: &Project, remote: &str, reporter: &Reporter) -> Box<dyn Forge> {
    open(project, remote, &reporter.interrupt)
}

/// Whether pull requests on this remote go through `gh` or `glab`.
pub fn program_for(project: &Project, remote: &str) -> &'static str {
    open(project, remote, &Interrupt::default()).program()
}

/// The remote that has the lane's branch, if that is not `remote`. A branch that is published
/// already stays where it is.
pub fn fork(project: &Project, lane: &Lane, remote: &str) -> Result<Option<String>> {
    let repo = &project.repo;
    let branch = &lane.opening.branch;
    if let Some(pushed) = lane
        .pushed
        .as_ref()
        .filter(|pushed| pushed.remote == remote && lane.open_pull().is_some())
    {
        return Ok(pushed.fork.clone());
    }
    if lane.opening.provenance != Provenance::Made && repo.remote_branch(remote, branch)?.is_some()
    {
        return Ok(None);
    }
    repo.fork_for(branch, remote)
}

/// Where the fork is. `None` if the two remotes are one repository, reached in two ways.
pub fn fork_address(
    project: &Project,
    lane: &Lane,
    fork: &str,
    remote: &str,
) -> Result<Option<Address>> {
    let site = site(project, &Interrupt::default());
    let address = |remote| site.locate(&project.repo.remote_url(remote)?);
    let (ours, upstream) = (address(fork), address(remote));
    let both = ours.as_ref().zip(upstream.as_ref());
    match both.map_or(Kinship::Unrelated, |(ours, upstream)| {
        forge::kinship(ours, upstream)
    }) {
        Kinship::Same => Ok(None),
        Kinship::Fork => Ok(ours),
        Kinship::Unrelated => Err(Error::refused(format!(
            "git pushes to {fork}, which is no fork of {remote} that a pull request could come from"
        ))
        .hint(format!(
            "`git config branch.{}.pushRemote {remote}` sends this lane there instead",
            lane.opening.branch
        ))),
    }
}

/// So that the radar sees what others have merged. A failure leaves the last fetch.
pub fn fetch_bases(project: &Project, lanes: &[LaneId], interrupt: &Interrupt) {
    let bases = lanes
        .iter()
        .filter_map(|lane| project.lane(*lane).ok())
        .filter_map(|lane| Some((lane.opening.remote?, lane.opening.base)));
    for (remote, base) in bases.collect::<BTreeSet<_>>() {
        project
            .repo
            .fetch(&remote, &base, interrupt)
            .or_log("fetch the base");
    }
}

/// Fetches what a host needs to sync these lanes. A failure leaves the last fetch.
pub fn fetch_for_sync(project: &Project, records: &[Lane], interrupt: &Interrupt) {
    fetch_bases(
        project,
        &Vec::from_iter(records.iter().map(|lane| lane.id)),
        interrupt,
    );
    let published = records.iter().filter(|lane| lane.open_pull().is_some());
    for pushed in published.filter_map(|lane| lane.pushed.as_ref()) {
        (project
            .repo
            .fetch(pushed.destination(), &pushed.branch, interrupt))
        .or_log("fetch a lane's branch");
    }
}

/// Asks how the lane's open pull request stands, if it has one. Once that is merged, the lane has
/// landed.
pub fn refresh(project: &Project, id: LaneId, reporter: &mut Reporter) -> Result<Lane> {
    let (lane, landing) = record_state(project, id, reporter)?;
    if let Some(landing) = landing {
        after_merge(project, &lane, &landing.commit, reporter);
    }
    Ok(lane)
}

/// Like `refresh`. The hook runs as a job, so that stopping the caller does not cut it short.
pub fn refresh_in_background(
    project: &Project,
    id: LaneId,
    reporter: &mut Reporter,
) -> Result<Lane> {
    let (lane, landing) = record_state(project, id, reporter)?;
    if let Some(Landing { commit, .. }) = landing {
        let job = Job::AfterLand { lane: id, commit }.start(&project.location)?;
        std::thread::spawn(move || job.wait_with_output());
    }
    Ok(lane)
}

pub fn after_merge(project: &Project, lane: &Lane, commit: &CommitId, reporter: &mut Reporter) {
    let variables = [("SLUICE_COMMIT", commit.0.as_str())];
    hooks::after(project, lane, Hook::AfterLand, &variables, reporter);
}

/// Also gives the landing, if this call is the one that has recorded it.
fn record_state(
    project: &Project,
    id: LaneId,
    reporter: &mut Reporter,
) -> Result<(Lane, Option<Landing>)> {
    let lane = project.lane(id)?;
    if lane.is_landing() || project.is_hosted() {
        return Ok((lane, None));
    }
    let Some((known, pushed)) = lane.open_pull().zip(lane.pushed.as_ref()) else {
        return Ok((lane, None));
    };
    let pull = forge(project, &pushed.remote, reporter).pull(known.number)?;
    if pull == *known {
        return Ok((lane, None));
    }
    let merged = if pull.state == PullState::Merged {
        Some(fetch_base(
            project,
            &pushed.remote,
            &lane.opening.base,
            reporter,
        )?)
    } else {
        None
    };
    // The pull request may have been merged into another branch, or a force push may have removed
    // our commits from it.
    let is_ours = |tip: &CommitId| {
        let holds_the_push = || project.repo.contains(&pull.head, &pushed.commit);
        let fetched = || {
            project
                .repo
                .fetch(pushed.destination(), &pushed.branch, &reporter.interrupt)
                .is_ok()
        };
        pull.merged_as
            .as_ref()
            .is_some_and(|commit| project.repo.contains(tip, commit))
            && (holds_the_push() || (fetched() && holds_the_push()))
    };
    let landing = merged.filter(is_ours).map(|tip| Landing {
        commit: pull.merged_as.clone().unwrap_or(tip),
        taken: pushed.taken.clone(),
        tree: pushed.tree.clone(),
        grounds: Grounds::Pull(pull.number),
        ..Landing::default()
    });
    project.journal.write(|writer| {
        // Another process may have heard the same meanwhile, or be pushing again.
        let now = writer.lane(id)?;
        if now.pull != lane.pull || now.pushed != lane.pushed || now.is_landing() {
            return Ok((now, None));
        }
        let mut updated = writer.append(id, &Event::PullSeen(pull))?;
        if let Some(landing) = &landing {
            updated = writer.append(id, &Event::Landed(landing.clone()))?;
        }
        Ok((updated, landing))
    })
}

fn no_pull(lane: &Lane) -> Error {
    Error::refused(format!("{} has no open pull request", lane.name()))
        .hint("`sluice pr` opens one")
}

pub fn read_feedback(project: &Project, id: LaneId, reporter: &mut Reporter) -> Result<Feedback> {
    let lane = refresh(project, id, reporter)?;
    let (request, pushed) =
        (lane.open_pull().zip(lane.pushed.as_ref())).ok_or_else(|| no_pull(&lane))?;
    forge(project, &pushed.remote, reporter).feedback(request.number)
}

/// Sends CI's failures, and the remarks that the agent has not had, as one message.
pub fn send_feedback(
    project: &Project,
    id: LaneId,
    feedback: Feedback,
    reporter: &mut Reporter,
) -> Result<MessageId> {
    let lane = project.lane(id)?;
    let request = lane.open_pull().ok_or_else(|| no_pull(&lane))?;
    let Feedback {
        failures,
        mut remarks,
        strangers,
        warnings,
    } = feedback;
    for warning in warnings {
        reporter.warn(project, id, &warning);
    }
    if strangers > 0 {
        reporter.warn(
            project,
            id,
            &format!(
                "{} from outside the repository left out: read {}",
                text::count(strangers, "comment"),
                request.url
            ),
        );
    }
    remarks.retain(|remark| !lane.passed_on.contains(&remark.id));
    if failures.is_empty() && remarks.is_empty() {
        return Err(Error::refused(format!(
            "#{} has no CI failure and no new comment",
            request.number
        ))
        .hint("there is nothing to send"));
    }
    let message = pull::feedback(request, &failures, &remarks);
    let passed_on = Event::PassedOn {
        remarks: remarks.iter().map(|remark| remark.id).collect(),
    };
    send::send_and(project, id, &message, false, |writer| {
        writer.append(id, &passed_on).map(drop)
    })
}
