//! Follows one job on one worker, from the greeting to the last message.

use std::path::Path;
use std::time::{Duration, Instant};

use super::connection::{Connection, Incoming};
use super::messages::{Piece, Splitter};
use super::{Client, Job, Ran, payload};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TreeId;
use crate::model::base::machine::{Runner, Slurm};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::evidence::report;
use crate::process::guarded::Stream;
use crate::process::local::LocalEnv;
use crate::process::{self, ssh};

const WORKER: &str = include_str!("../../assets/runner/worker.sh");
const SLURM: &str = include_str!("../../assets/runner/slurm.sh");

/// Without this, a Slurm job would get the whole environment of whoever submits it.
const SLURM_EXPORTS: &str = "--export=PATH,HOME,USER,LOGNAME,LANG";
const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const TICK: Duration = Duration::from_millis(25);
const MAX_KEPT_BYTES: usize = 64 << 10;
const MAX_RESULT_BYTES: u64 = 2 * report::LIMIT;

/// One way to reach a worker.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    Ssh(&'a str),
    Slurm(&'a Slurm),
}

impl Route<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Ssh(destination) => destination,
            Self::Slurm(slurm) => slurm.via.as_deref().unwrap_or("Slurm"),
        }
    }
}

/// What the worker's standard output is at present.
enum Stage {
    /// The greeting has not come. A Slurm job may wait in the queue for any time.
    Connecting,
    Preparing,
    Checking,
    /// The paths that changed in the part with this path.
    Changed(String),
    Added(String),
    Report(String),
    Complete,
}

struct Session<'a> {
    job: &'a Job,
    client: &'a mut dyn Client,
    scratch: &'a Path,
    connection: Connection,
    stage: Stage,
    stage_started: Instant,
    /// The output of a stage that lists paths or carries a file.
    gathered: Vec<u8>,
    gathered_in_all: u64,
    is_stderr_the_checks: bool,
    has_stderr_ended: bool,
    /// What ssh, Slurm and the worker's own commands have complained of.
    complaints: Vec<u8>,
    /// Why the worker could not do its part.
    refusal: Option<String>,
    /// Why the check's own command could not start.
    not_started: Option<String>,
    has_finished: bool,
    srun_exit: Option<String>,
    slurm_state: Option<String>,
    ran: Ran,
}

/// An error means that no worker answered, so another may be tried.
pub fn run(
    local: &LocalEnv,
    runner: &Runner,
    route: Route,
    job: &Job,
    scratch: &Path,
    client: &mut dyn Client,
) -> Result<Ran> {
    let mark = format!("sluice{}", uuid::Uuid::new_v4().simple());
    let mut session = Session {
        job,
        client,
        scratch,
        connection: connect(local, runner, route, job, &mark)?,
        stage: Stage::Connecting,
        stage_started: Instant::now(),
        gathered: Vec::new(),
        gathered_in_all: 0,
        is_stderr_the_checks: false,
        has_stderr_ended: false,
        complaints: Vec::new(),
        refusal: None,
        not_started: None,
        has_finished: false,
        srun_exit: None,
        slurm_state: None,
        ran: Ran::ending(Exit::Interrupted),
    };
    let stopped = session.follow(&mark, route, runner.link_timeout);
    session.conclude(stopped, route)
}

fn connect(
    local: &LocalEnv,
    runner: &Runner,
    route: Route,
    job: &Job,
    mark: &str,
) -> Result<Connection> {
    let keeps_files = match route {
        _ if !job.may_be_kept => "nothing",
        Route::Ssh(_) => "worktree",
        Route::Slurm(_) => "objects",
    };
    let is_sha1 = job.parts.first().is_none_or(|part| part.tree.0.len() == 40);
    let worker = format!(
        "mark={mark} folder={} project={} object_format={} keeps_files={keeps_files} \
         max_silence={}\n{WORKER}",
        ssh::quote(&runner.folder),
        ssh::quote(&job.project),
        if is_sha1 { "sha1" } else { "sha256" },
        runner.link_timeout.as_secs(),
    );
    let slurm = match route {
        Route::Slurm(slurm) => slurm,
        Route::Ssh(destination) => {
            let script = ssh::after_login(&worker);
            return Connection::open(
                ssh::Target::resolve(local, destination)?.run_script(local, &script),
                script,
            );
        }
    };
    let mut arguments = Vec::from(["--ntasks=1", "--chdir=/", SLURM_EXPORTS].map(String::from));
    arguments.extend(slurm.options.iter().cloned());
    arguments.extend(["/bin/sh".into(), "-c".into(), ssh::reader_of(&worker)]);
    let job_name = format!("sluice-{}", &mark[mark.len() - 12..]);
    let arguments = ssh::quote_all(&arguments);
    let submit = format!("mark={mark} job_name={job_name}\nset -- {arguments}\n{SLURM}");
    match &slurm.via {
        Some(destination) => {
            let script = ssh::after_login(&submit);
            let command = ssh::Target::resolve(local, destination)?.run_script(local, &script);
            Connection::open(command, script + &worker)
        }
        None => {
            let mut command = local.env.command("/bin/sh");
            command.args(["-c", &submit]).current_dir("/");
            process::detach(&mut command);
            Connection::open(command, worker)
        }
    }
}

fn keep_the_end(kept: &mut Vec<u8>, more: &[u8]) {
    kept.extend(more);
    kept.drain(..kept.len().saturating_sub(MAX_KEPT_BYTES));
}

impl Session<'_> {
    /// Gives the reason if it is this side that stops.
    fn follow(&mut self, mark: &str, route: Route, link_timeout: Duration) -> Option<Exit> {
        let mut stdout = Splitter::new(mark);
        let mut stderr = Splitter::new(mark);
        let mut heard = Instant::now();
        loop {
            match self.connection.receive(TICK) {
                Incoming::Closed => return None,
                Incoming::Nothing => {}
                Incoming::Bytes(Stream::Err, bytes) => self.take_stderr(stderr.take(&bytes)),
                Incoming::Bytes(Stream::Out, bytes) => {
                    for piece in stdout.take(&bytes) {
                        if let Err(error) = self.take_stdout(piece) {
                            return Some(self.stop(Exit::Lost(error.cause)));
                        }
                    }
                    heard = Instant::now();
                }
            }
            let is_slurm = matches!(route, Route::Slurm(_));
            let is_all_said = self.has_finished && (!is_slurm || self.slurm_state.is_some());
            if is_all_said && self.has_stderr_ended {
                return None;
            }
            if let Some(exit) = self.client.interrupt().raised().or_else(|| self.overdue()) {
                return Some(self.stop(exit));
            }
            let is_queued = is_slurm && matches!(self.stage, Stage::Connecting);
            let max_silence = match self.stage {
                // The worker sends no beats while it logs in, nor Slurm while it ends the job.
                Stage::Connecting | Stage::Complete => link_timeout * 3,
                _ => link_timeout,
            };
            if !is_queued && heard.elapsed() > max_silence {
                let silence = text::took(max_silence);
                return Some(Exit::Lost(format!("nothing was heard for {silence}")));
            }
        }
    }

    fn overdue(&self) -> Option<Exit> {
        let taken = self.stage_started.elapsed();
        match self.stage {
            Stage::Checking if taken > self.job.timeout => Some(Exit::TimedOut),
            Stage::Preparing if taken > SETUP_TIMEOUT => {
                Some(Exit::Lost("the set-up timed out".into()))
            }
            _ => None,
        }
    }

    fn stop(&mut self, exit: Exit) -> Exit {
        self.connection.part();
        exit
    }

    fn take_stderr(&mut self, pieces: Vec<Piece>) {
        for piece in pieces {
            match piece {
                Piece::Message(word, _) => {
                    self.is_stderr_the_checks = word == "started";
                    self.has_stderr_ended = word == "ended";
                }
                Piece::Output(bytes) if self.is_stderr_the_checks => {
                    self.client.output(Stream::Err, &bytes);
                }
                Piece::Output(bytes) => keep_the_end(&mut self.complaints, &bytes),
            }
        }
    }

    fn take_stdout(&mut self, piece: Piece) -> Result<()> {
        match (piece, &self.stage) {
            (Piece::Message(word, rest), _) => return self.take_message(&word, rest),
            (Piece::Output(_), Stage::Connecting | Stage::Complete) => {}
            (Piece::Output(bytes), Stage::Preparing) => {
                keep_the_end(&mut self.ran.setup_output, &bytes);
            }
            (Piece::Output(bytes), Stage::Checking) => self.client.output(Stream::Out, &bytes),
            (Piece::Output(bytes), Stage::Changed(_) | Stage::Added(_) | Stage::Report(_)) => {
                self.gathered_in_all += bytes.len() as u64;
                if self.gathered_in_all > MAX_RESULT_BYTES {
                    return Err(Error::refused("its reports are over the limit of 64 MiB"));
                }
                self.gathered.extend(bytes);
            }
        }
        Ok(())
    }

    fn take_message(&mut self, word: &str, rest: String) -> Result<()> {
        match word {
            "hello" => {
                self.ran.machine = Some(text::cut(&text::line(&rest), 64));
                self.enter(Stage::Preparing);
            }
            "has" => {
                let is_an_id = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
                let known = rest.split_whitespace().filter(is_an_id);
                let known: Vec<_> = known.map(|tree| TreeId(tree.into())).collect();
                let (header, file) = payload::build(self.job, &known, self.client, self.scratch)?;
                self.connection.send_payload(header, file);
            }
            "received" => self.connection.resume_beats(),
            "setup" => self.client.step("setting up the worker"),
            "started" => {
                self.ran.setup_output.clear();
                self.enter(Stage::Checking);
            }
            "exited" => {
                let (code, left) = rest.split_once(' ').unwrap_or_default();
                self.ran.exit = code.parse().map_or(Exit::Interrupted, Exit::Code);
                self.ran.left_processes = left == "yes";
                self.enter(Stage::Changed(".".into()));
            }
            "changed" => self.enter(Stage::Changed(rest)),
            "added" => self.enter(Stage::Added(rest)),
            "report" => self.enter(Stage::Report(rest)),
            "complete" => self.enter(Stage::Complete),
            "refused" => self.refusal = Some(text::line(&rest)),
            "unstartable" => self.not_started = Some(text::line(&rest)),
            "finished" => self.has_finished = true,
            "srun" => {
                self.srun_exit = Some(rest);
                self.connection.close_input();
            }
            "state" => self.slurm_state = Some(text::line(&rest)),
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, stage: Stage) {
        let gathered = std::mem::take(&mut self.gathered);
        let paths = |part: &str| {
            let folder = if part == "." {
                String::new()
            } else {
                format!("{part}/")
            };
            let paths = gathered
                .split(|byte| *byte == 0)
                .filter(|path| !path.is_empty());
            Vec::from_iter(paths.map(|path| folder.clone() + &String::from_utf8_lossy(path)))
        };
        match std::mem::replace(&mut self.stage, stage) {
            Stage::Changed(part) => self.ran.changed.extend(paths(&part)),
            Stage::Added(part) => self.ran.added.extend(paths(&part)),
            Stage::Report(path) => self.ran.reports.push((path, gathered)),
            _ => {}
        }
        self.stage_started = Instant::now();
    }

    /// The check's exit code stands only if the worker said all that it had to say, and Slurm saw
    /// the job complete.
    fn conclude(mut self, stopped: Option<Exit>, route: Route) -> Result<Ran> {
        let complaint = ssh::complaint(&self.complaints);
        let with_complaint = |cause: &str| match complaint.as_str() {
            "" => cause.to_owned(),
            complaint => format!("{cause} ({complaint})"),
        };
        let was_greeted = self.ran.machine.is_some();
        if let Route::Ssh(destination) = route {
            self.ran.machine = was_greeted.then(|| destination.into());
        }
        let machine = self.ran.machine.as_deref().unwrap_or(route.name());
        let slurm_fault = match (
            route,
            self.slurm_state.as_deref(),
            self.srun_exit.as_deref(),
        ) {
            (Route::Ssh(_), ..) | (_, Some("COMPLETED"), Some("0")) => None,
            (_, None | Some(""), _) => Some("Slurm did not say how the job ended".to_owned()),
            (_, Some(state), _) => Some(format!("its Slurm job ended as {state}")),
        };
        let is_whole =
            matches!(self.stage, Stage::Complete) && self.has_finished && self.has_stderr_ended;
        self.ran.exit = match (stopped, self.refusal) {
            (None | Some(Exit::Lost(_)), None) if !was_greeted => {
                return Err(match self.srun_exit {
                    Some(_) => Error::inconclusive(with_complaint("Slurm did not run the job")),
                    None => ssh::unreachable(route.name(), &complaint),
                });
            }
            (Some(Exit::Lost(cause)), _) => Exit::Lost(format!("{machine}: {cause}")),
            (Some(exit), _) => exit,
            (None, Some(refusal)) => Exit::Lost(with_complaint(&format!("{machine}: {refusal}"))),
            (None, None) => match slurm_fault {
                Some(fault) => Exit::Lost(format!("{machine}: {fault}")),
                None if is_whole => match self.not_started {
                    Some(cause) => Exit::NotStarted(format!("on {machine}, {cause}")),
                    None => self.ran.exit,
                },
                None => Exit::Lost(with_complaint(&format!(
                    "{machine}: the link or the worker ended before the check did"
                ))),
            },
        };
        Ok(self.ran)
    }
}
