//! The client of an agent that is driven by a protocol. It runs as the pane's program, prints the
//! conversation there, and is a bridge to the supervisor like any other.

mod acp;
mod pi_rpc;
mod transcript;

use std::path::PathBuf;
use std::process::Stdio;

use tokio::io::{AsyncBufRead, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;

use self::transcript::Transcript;
use crate::agents::wiring::{self, Lane};
use crate::ipc::{Connection, Link, Reply, Request, next_line};
use crate::model::agent::approval::Answer;
use crate::model::agent::signal::{Order, Signal};
use crate::model::agent::tracker::StateReport;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::MessageId;
use crate::present::tone::Tone;
use crate::process::env::{self, Env};
use crate::process::pty;

/// A command for the agent, from the supervisor or typed in the pane.
enum Input {
    Message {
        id: Option<MessageId>,
        text: String,
        steer: bool,
    },
    Stop,
}

/// What a protocol's client needs to print in the pane and to reach the supervisor.
#[derive(Clone)]
struct DriverPane {
    lane: Lane,
    socket: PathBuf,
    signals: mpsc::UnboundedSender<Signal>,
    transcript: Transcript,
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl DriverPane {
    fn signal(&self, signal: Signal) {
        let _ = self.signals.send(signal);
    }

    fn report(&self, report: StateReport) {
        if let StateReport::Failed(Some(cause)) = &report {
            self.transcript.note(Tone::Bad, &format!("✗ {cause}"));
        }
        if report == StateReport::Done {
            self.signal(Signal::Claim(self.transcript.take_claim()));
        }
        self.transcript.set_busy(report == StateReport::Working);
        self.signal(Signal::Report(report));
    }

    fn acknowledge(&self, id: Option<MessageId>, refusal: Option<String>) {
        if let Some(reason) = &refusal {
            self.transcript
                .note(Tone::Bad, &format!("✗ message refused: {reason}"));
        }
        if let Some(id) = id {
            self.signal(match refusal {
                Some(reason) => Signal::Refused { id, reason },
                None => Signal::Accepted(id),
            });
        }
    }

    /// Dropping the future withdraws the request.
    async fn ask(&self, request: Request) -> Answer {
        let reply = async {
            let mut link = Link::to(&self.socket).await?;
            link.send(&request).await?;
            link.receive::<Reply>().await
        };
        reply.await.into()
    }
}

/// Returns only when the agent is lost.
pub fn run(protocol: &str, argv: &[String]) -> Result<()> {
    let own = Env::current();
    let socket = own
        .path(env::LANE_SOCKET)
        .ok_or_else(|| Error::refused("this runs only in a lane's pane"))?;
    let lane = serde_json::from_str(own.text(wiring::CONTEXT_VARIABLE).unwrap_or_default())
        .context("cannot read the lane's details")?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let (signals, outgoing) = mpsc::unbounded_channel();
    let (inputs, incoming) = mpsc::unbounded_channel();
    let pane = DriverPane {
        lane,
        socket,
        signals,
        transcript: Transcript::default(),
    };
    pty::go_raw().context("cannot use the pane's terminal")?;
    pane.transcript.read_keys(inputs.clone());

    let lost = runtime.block_on(async {
        let mut command = tokio::process::Command::from(own.command_in(
            argv,
            &std::env::current_dir().context("the worktree is gone")?,
        ));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut agent = command.spawn().context("cannot start the agent")?;
        let input = agent.stdin.take().ok_or_else(agent_lost)?;
        let output = agent.stdout.take().ok_or_else(agent_lost)?;
        let errors = agent.stderr.take().ok_or_else(agent_lost)?;
        let error_printer =
            tokio::spawn(show_errors(BufReader::new(errors), pane.transcript.clone()));
        let pipes = Pipes {
            input,
            output: BufReader::new(output),
        };
        let client = async {
            if protocol == "acp" {
                acp::drive(&pane, pipes, incoming).await
            } else {
                pi_rpc::drive(&pane, pipes, incoming).await
            }
        };
        let ended = tokio::select! {
            ended = client => ended,
            ended = bridge(&pane.socket, outgoing, inputs) => ended,
            // The agent's child processes may keep its pipes open after it has ended.
            _ = agent.wait() => Err(agent_lost()),
        };
        let _ = tokio::time::timeout(std::time::Duration::from_millis(200), error_printer).await;
        ended
    });
    let cause = lost.err().unwrap_or_else(agent_lost);
    pane.transcript.close();
    Connection::request(
        &pane.socket,
        &Request::Signals {
            signals: vec![Signal::Lost(cause.cause.clone())],
        },
    )?;
    Err(Error::inconclusive(cause.cause))
}

fn agent_lost() -> Error {
    Error::inconclusive("the agent's process was lost")
}

async fn show_errors(mut errors: impl AsyncBufRead + Unpin, transcript: Transcript) {
    while let Ok(Some(line)) = next_line(&mut errors, &mut Vec::new()).await {
        transcript.note(Tone::Faint, &line);
    }
}

async fn bridge(
    socket: &std::path::Path,
    mut signals: mpsc::UnboundedReceiver<Signal>,
    inputs: mpsc::UnboundedSender<Input>,
) -> Result<()> {
    let mut link = Link::to(socket).await?;
    link.send(&Request::Bridge).await?;
    loop {
        tokio::select! {
            Some(signal) = signals.recv() => link.send(&signal).await?,
            order = link.receive() => {
                let input = match order? {
                    Order::Message { id, text, steer } => {
                        Input::Message { id: Some(id), text, steer }
                    }
                    Order::Stop => Input::Stop,
                };
                let _ = inputs.send(input);
            }
        }
    }
}
