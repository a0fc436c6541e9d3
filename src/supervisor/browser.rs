//! Stands between the agent and Playwright's MCP server, and holds each call that needs approval.

use std::cell::RefCell;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use super::context::PaneContext;
use super::{approvals, helpers};
use crate::ipc::next_line;
use crate::model::agent::approval::{Answer, Subject};
use crate::model::agent::browser::{self, Verdict};
use crate::model::agent::web::is_public;
use crate::model::base::error::{Context, Error, Result};
use crate::web::fetch;

const NAME: &str = "the browser";
const PROBE_ID: &str = "sluice-probe";
const MAX_WAITING_CALLS: usize = 64;

struct Relay<'a> {
    context: &'a PaneContext,
    to_agent: Mutex<tokio::net::unix::OwnedWriteHalf>,
    to_server: Mutex<ChildStdin>,
    /// Takes the server's reply to a question of Sluice's own.
    probe: RefCell<Option<oneshot::Sender<Value>>>,
    /// The ids of the calls that the agent has given up on.
    cancelled: watch::Sender<Vec<Value>>,
}

pub async fn relay(context: &PaneContext, socket: OwnedFd, mut command: Command) -> Result<()> {
    let socket = std::os::unix::net::UnixStream::from(socket);
    let socket = (socket.set_nonblocking(true)).and_then(|()| UnixStream::from_std(socket));
    let (from_agent, to_agent) = socket.context("cannot connect the browser")?.into_split();
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let Some(mut child) = helpers::start(context, NAME, command) else {
        return Ok(());
    };
    if let Some((to_server, from_server)) = child.stdin.take().zip(child.stdout.take()) {
        let relay = Relay {
            context,
            to_agent: to_agent.into(),
            to_server: to_server.into(),
            probe: RefCell::default(),
            cancelled: watch::Sender::default(),
        };
        let (calls, waiting) = mpsc::channel(MAX_WAITING_CALLS);
        tokio::select! {
            _ = relay.hear_agent(BufReader::new(from_agent), calls) => {}
            _ = relay.hear_server(BufReader::new(from_server)) => {}
            _ = relay.judge_calls(waiting) => {}
        }
    }
    helpers::wait(context, NAME, child).await;
    Ok(())
}

/// `None` once the other side has gone, or has sent something that is not one message.
async fn receive(from: &mut (impl AsyncBufRead + Unpin)) -> Option<Value> {
    let line = next_line(from, &mut Vec::new()).await.ok()??;
    serde_json::from_str(&line).ok().filter(Value::is_object)
}

async fn send(to: &Mutex<impl AsyncWrite + Unpin>, message: &Value) -> Option<()> {
    let line = format!("{message}\n");
    to.lock().await.write_all(line.as_bytes()).await.ok()
}

impl Relay<'_> {
    async fn hear_agent(
        &self,
        mut from: impl AsyncBufRead + Unpin,
        calls: mpsc::Sender<Value>,
    ) -> Option<()> {
        loop {
            let message = receive(&mut from).await?;
            if message["method"] == "notifications/cancelled" {
                let id = message["params"]["requestId"].clone();
                self.cancelled.send_modify(|ids| ids.push(id));
            }
            if message["method"] == "tools/call" {
                calls.send(message).await.ok()?;
            } else if message["id"] != PROBE_ID {
                send(&self.to_server, &message).await?;
            }
        }
    }

    async fn hear_server(&self, mut from: impl AsyncBufRead + Unpin) -> Option<()> {
        loop {
            let message = receive(&mut from).await?;
            match self.probe.take() {
                Some(asker) if message["id"] == PROBE_ID => drop(asker.send(message)),
                asker => {
                    self.probe.replace(asker);
                    send(&self.to_agent, &message).await?;
                }
            }
        }
    }

    /// One at a time, so that calls reach the page in their order.
    async fn judge_calls(&self, mut waiting: mpsc::Receiver<Value>) -> Option<()> {
        loop {
            let call = waiting.recv().await?;
            match self.permit(&call).await {
                Ok(()) => send(&self.to_server, &call).await?,
                Err(error) => {
                    let content = json!([{ "type": "text", "text": error.cause }]);
                    let result = json!({ "content": content, "isError": true });
                    let reply = json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
                    send(&self.to_agent, &reply).await?;
                }
            }
        }
    }

    async fn permit(&self, call: &Value) -> Result<()> {
        let tool = call["params"]["name"].as_str().unwrap_or_default();
        let arguments = &call["params"]["arguments"];
        if call["id"] == PROBE_ID {
            return Err(Error::refused("that id is Sluice's own"));
        }
        let act = match browser::judge(tool, arguments) {
            Verdict::Allow => None,
            Verdict::Ask(act) => Some(act),
            Verdict::Visit(url) => self.objection_to(url).await,
            Verdict::Click => match self.examine(&arguments["target"]).await {
                Value::Bool(true) => None,
                Value::String(link) => self.objection_to(&link).await,
                _ => Some("press a button, which may submit"),
            },
        };
        let Some(act) = act else {
            return Ok(());
        };
        if self.context.policy.read_only {
            return Err(Error::refused("This pane is read-only."));
        }
        let mut lines = vec![
            format!("The agent wants to {act} in its browser."),
            tool.into(),
        ];
        lines.extend(format!("{arguments:#}").lines().map(String::from));
        let mut cancelled = self.cancelled.subscribe();
        let gone = async {
            let _ = cancelled.wait_for(|ids| ids.contains(&call["id"])).await;
        };
        let verb = browser::SERVER.into();
        let answer = approvals::ask(self.context, Subject::Command { verb, lines }, gone).await?;
        Answer::require(answer).map(drop)
    }

    /// The internet and the lane's own ports need no approval.
    async fn objection_to(&self, url: &str) -> Option<&'static str> {
        let url = url.to_owned();
        let Ok(Ok((_, addresses))) =
            tokio::task::spawn_blocking(move || fetch::resolve(&url)).await
        else {
            return Some("open an address that Sluice cannot place");
        };
        let ports = self.context.launch.ports;
        let is_allowed = addresses.iter().all(|address| {
            let is_own = ports.is_some_and(|own| (own.first..=own.last).contains(&address.port()));
            is_public(address.ip()) || (address.ip().is_loopback() && is_own)
        });
        (!is_allowed).then_some("open a private address")
    }

    /// What `IS_A_LINK_OR_FIELD` says of the element.
    async fn examine(&self, target: &Value) -> Value {
        let (asker, reply) = oneshot::channel();
        self.probe.replace(Some(asker));
        let arguments = json!({ "target": target, "function": browser::IS_A_LINK_OR_FIELD });
        let params = json!({ "name": "browser_evaluate", "arguments": arguments });
        let probe =
            json!({ "jsonrpc": "2.0", "id": PROBE_ID, "method": "tools/call", "params": params });
        send(&self.to_server, &probe).await;
        let reply = reply.await.unwrap_or_default();
        let report = reply["result"]["content"][0]["text"].as_str();
        let result = report.and_then(|report| report.strip_prefix("### Result\n")?.lines().next());
        serde_json::from_str(result.unwrap_or_default()).unwrap_or_default()
    }
}
