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

/// An order of the supervisor's, or the same thing typed in the pane.
enum Input {
    Message {
        id: Option<MessageId>,
        text: String,
        steer: bool,
    },
    Stop,
}

/// What a protocol's client has to work with.
#[derive(Clone)]
struct Stage {
    lane: Lane,
    socket: PathBuf,
    signals: mpsc::UnboundedSender<Signal>,
    transcript: Transcript,
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Stage {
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
        refusal.iter().for_each(|reason| {
            self.transcript
                .note(Tone::Bad, &format!("✗ not taken: {reason}"))
        });
        id.into_iter().for_each(|id| {
            self.signal(
                refusal
                    .clone()
                    .map_or(Signal::Accepted(id), |reason| Signal::Refused {
                        id,
                        reason,
                    }),
            )
        });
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
    let ((signals, outgoing), (inputs, incoming)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let stage = Stage {
        lane,
        socket,
        signals,
        transcript: Transcript::default(),
    };
    pty::go_raw().context("cannot use the pane's terminal")?;
    stage.transcript.read_keys(inputs.clone());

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
        let ((input, output), errors) = agent
            .stdin
            .take()
            .zip(agent.stdout.take())
            .zip(agent.stderr.take())
            .ok_or_else(gone)?;
        let complaints = tokio::spawn(show_errors(
            BufReader::new(errors),
            stage.transcript.clone(),
        ));
        let pipes = Pipes {
            input,
            output: BufReader::new(output),
        };
        let client = async {
            if protocol == "acp" {
                acp::drive(&stage, pipes, incoming).await
            } else {
                pi_rpc::drive(&stage, pipes, incoming).await
            }
        };
        let ended = tokio::select! {
            ended = client => ended,
            ended = bridge(&stage.socket, outgoing, inputs) => ended,
            // What it started may keep its pipes open.
            _ = agent.wait() => Err(gone()),
        };
        let _ = tokio::time::timeout(std::time::Duration::from_millis(200), complaints).await;
        ended
    });
    let cause = lost.err().unwrap_or_else(gone);
    stage.transcript.close();
    Connection::request(
        &stage.socket,
        &Request::Signals {
            signals: vec![Signal::Lost(cause.cause.clone())],
        },
    )?;
    Err(Error::inconclusive(cause.cause))
}

fn gone() -> Error {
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
            order = link.receive() => drop(inputs.send(match order? {
                Order::Message { id, text, steer } => Input::Message { id: Some(id), text, steer },
                Order::Stop => Input::Stop,
            })),
        }
    }
}
