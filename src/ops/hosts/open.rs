//! `new --host`: opens lanes on a host.

use serde::{Deserialize, Serialize};

use super::cache::{self, Contact};
use super::calls::{HostCall, HostSide};
use super::update::{self, Needs};
use super::{NamedHost, records};
use crate::model::agent::brief;
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::name::LaneName;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::model::lane::task::{Task, TaskStatus};
use crate::ops::checks::replan;
use crate::ops::lanes::new_lane::{self, NewLane, StartPoint, Upon};
use crate::ops::project::configure::Config;
use crate::ops::project::{secrets, service};
use crate::ops::{Project, Reporter};
use crate::process::lock::Lock;
use crate::process::logging::OrLog;
use crate::process::{self, disk};

/// The word that asks for the host with the most room.
const AUTO: &str = "auto";
const LOCAL: &str = "local";

#[derive(Serialize, Deserialize)]
pub struct Open {
    request: NewLane,
    /// It has the same number on both machines.
    task: Option<Task>,
}

impl HostCall for Open {
    const NAME: &'static str = "open";
    type Reply = Vec<Lane>;

    fn only_reads(&self) -> bool {
        false
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<Vec<Lane>> {
        let project = side.project()?;
        if let Some(task) = &self.task {
            (project.journal).write(|writer| writer.save_task(self.request.task, task))?;
        }
        let lanes = new_lane::open(&project, &self.request, &mut side.reporter());
        service::start_if_needed(&project).or_log("start the project's service");
        lanes
    }
}

/// Opens the lanes on the host that is asked for, or on that of the lane which they build on, or
/// else here.
pub fn open_anywhere(
    project: &Project,
    request: &NewLane,
    asked: Option<&str>,
    reporter: &mut Reporter,
) -> Result<Vec<Lane>> {
    let host = match (&request.upon, asked) {
        (Upon::Lane(lane) | Upon::Pane(lane, _), _) => {
            let host = NamedHost::of_lane(project, *lane)?;
            let name = host.as_ref().map_or(LOCAL, |host| &host.name);
            if asked.is_some_and(|asked| asked != name && asked != AUTO) {
                let cause = "a lane must be on the same machine as the one that it builds on";
                return Err(Error::refused(cause).hint("leave out --host"));
            }
            host
        }
        (_, None | Some(LOCAL)) => None,
        (_, Some(AUTO)) => Some(NamedHost::named(project, &roomiest(project)?)?),
        (_, Some(name)) => Some(NamedHost::named(project, name)?),
    };
    match host {
        Some(host) => open(project, &host, request, reporter),
        None => new_lane::open(project, request, reporter),
    }
}

fn roomiest(project: &Project) -> Result<String> {
    let rooms = cache::rooms(project)?.into_iter().rev();
    let best = rooms
        .filter(|(_, room)| *room > 0)
        .max_by_key(|(_, room)| *room);
    best.map(|(name, _)| name).ok_or_else(|| {
        Error::refused("no host has room for a lane").hint("`sluice host ls` shows each host")
    })
}

pub fn open(
    project: &Project,
    host: &NamedHost,
    request: &NewLane,
    reporter: &mut Reporter,
) -> Result<Vec<Lane>> {
    let mut request = request.clone();
    let is_a_pane = matches!(request.upon, Upon::Pane(..));
    if !is_a_pane {
        require_room(project, host, &request)?;
    }
    let (base, needs) = settle_start(project, &mut request, reporter)?;
    let config = Config::load(project, Some(&base))?;
    let settings = config.trusted()?;
    let known = request
        .task
        .map(|id| project.journal.task(id))
        .transpose()?;
    let mut task = known.clone().unwrap_or_default();
    if request.prompt.is_empty() {
        request.prompt = task.prompt.clone();
    }
    brief::check_prompt(&request.prompt)?;
    let plan = replan::plans(request.plan.take().as_deref(), &task.plan, settings)?.own;
    task.plan = plan.with(&std::mem::take(&mut request.extra_plan));
    task.queued = None;
    // The host's own config must not approve work for this machine.
    request.may_land_by_itself &= settings.autopilot.policy().auto_land;
    if !is_a_pane {
        settle_name(project, &mut request, &task)?;
        new_lane::rule_out_auto_land_beside_rivals(project, &mut request)?;
    }

    let session = update::connect(project, host, &needs, reporter);
    Contact::note(project, &host.name, session.as_ref().err());
    let session = session?;
    let is_new_task = known.is_none() && !is_a_pane;
    if is_new_task {
        let name = request
            .name
            .as_deref()
            .or(request.stem.as_ref().map(LaneName::as_str));
        task.title = brief::title(&request.prompt, name.unwrap_or_default());
        task.prompt = request.prompt.clone();
        task.status = TaskStatus::Doing;
        request.task = Some(
            project
                .journal
                .write(|writer| writer.save_task(None, &task))?,
        );
    }
    let new_task = request.task.filter(|_| is_new_task);
    let task = request.task.map(|_| task);
    // If no answer comes, this has the service look for the lanes.
    process::make_dir(&project.layout.host_openings())?;
    let intent = format!("{}.{}", host.name, uuid::Uuid::new_v4().simple());
    let intent = project.layout.host_openings().join(intent);
    let _waiting = Lock::take(&intent)?;
    let opened = session.ask(&Open { request, task }, reporter);
    match &opened {
        Ok(lanes) => records::follow(project, host, lanes).and_then(|()| disk::remove(&intent))?,
        Err(error) if error.kind == Kind::Unanswered => {}
        // Of several lanes, the first may have opened.
        Err(_) => {
            records::refresh(project, host, &session, &[]).and_then(|()| disk::remove(&intent))?
        }
    }
    let mut lanes = opened.map_err(|error| explain(project, host, error, new_task))?;
    for lane in &mut lanes {
        let record = project.journal.lane(lane.id)?.lane;
        lane.follow_record(&record);
        lane.opening.host = record.opening.host;
    }
    Contact::note(project, &host.name, None);
    Ok(lanes)
}

fn explain(project: &Project, host: &NamedHost, error: Error, new_task: Option<TaskId>) -> Error {
    if error.kind == Kind::Unanswered {
        return error.hint("if the lane was opened, `sluice ls` shows it once the link is back");
    }
    let records = project.journal.records(false).unwrap_or_default();
    if let Some(task) =
        new_task.filter(|task| records.iter().all(|lane| lane.opening.task != *task))
    {
        let forgotten = project.journal.write(|writer| writer.forget_task(task));
        forgotten.or_log("forget a task");
    }
    error.during(format_args!("on {}", host.name))
}

fn require_room(project: &Project, host: &NamedHost, request: &NewLane) -> Result<()> {
    let wanted = request.agents.len().max(1) * (request.more_attempts as usize + 1);
    let open = cache::count_lanes(project, host)?;
    let most = host.settings.max_lanes as usize;
    if open + wanted <= most {
        return Ok(());
    }
    let cause = format!(
        "{} has {}, and takes {most}",
        host.name,
        text::count(open, "lane")
    );
    Err(Error::refused(cause).hint("close one, or raise its `max_lanes`"))
}

/// Gives the base, and what the host needs for it.
fn settle_start(
    project: &Project,
    request: &mut NewLane,
    reporter: &mut Reporter,
) -> Result<(String, Needs)> {
    match request.upon {
        Upon::Base => {}
        Upon::Lane(lane) | Upon::Pane(lane, _) => {
            return Ok((project.lane(lane)?.opening.base, Needs::default()));
        }
        _ => {
            return Err(
                Error::refused("a lane on a host gets a new branch and worktree")
                    .hint("leave out --branch, --adopt and --isolation, or leave out --host"),
            );
        }
    }
    if let Some(checkout) = project.checkout()
        && let Some((path, keeper)) = checkout.first_filtered_file()?
    {
        let cause = format!("{path} is kept by {keeper}, and a host gets only git's own objects");
        return Err(Error::refused(cause).hint("open the lane on this machine"));
    }
    let asked = request.base.take();
    let StartPoint {
        base,
        start,
        remote,
        ..
    } = StartPoint::find(project, asked.as_deref(), &Upon::Base, reporter)?;
    let needs = Needs {
        lanes: Vec::new(),
        bases: vec![(base.clone(), remote.clone())],
        start: Some(start.clone()),
    };
    request.upon = Upon::FromHome {
        base: base.clone(),
        start,
        remote,
    };
    Ok((base, needs))
}

/// Only home knows the names that are taken on every machine.
fn settle_name(project: &Project, request: &mut NewLane, task: &Task) -> Result<()> {
    let is_taken =
        |name: &LaneName| Ok::<_, Error>(project.journal.lane_named(name.as_str())?.is_some());
    if let Some(name) = &request.name {
        let is_exact = request.agents.len() <= 1 && request.more_attempts == 0;
        if is_exact && is_taken(&LaneName::parse(name)?)? {
            let cause = format!("there is a lane `{name}` already, open or closed");
            return Err(Error::refused(cause).hint("choose another name"));
        }
        return Ok(());
    }
    let words = if task.issue.is_some() {
        &task.title
    } else {
        &request.prompt
    };
    let agent = request.agents.first().map_or("lane", String::as_str);
    let wanted = secrets::lane_name(project, words, agent);
    let mut name = wanted.clone();
    let mut number = 1;
    while is_taken(&name)? {
        number += 1;
        name = wanted.with_suffix(number)?;
    }
    request.stem = Some(name);
    Ok(())
}
