//! Stands between the agent and Playwright's MCP server, and holds each call that needs approval.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::time::Duration;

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
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_WAITING_CALLS: usize = 64;

struct Relay<'a> {
    context: &'a PaneContext,
    to_agent: Mutex<tokio::net::unix::OwnedWriteHalf>,
    to_server: Mutex<ChildStdin>,
    /// The id of the call that the server is working on, and who waits for its reply.
    open_call: RefCell<Option<(Value, oneshot::Sender<Value>)>>,
    /// The private addresses that the operator has let the browser open.
    approved: RefCell<Vec<SocketAddr>>,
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
            open_call: RefCell::default(),
            approved: RefCell::default(),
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
            } else {
                send(&self.to_server, &message).await?;
            }
        }
    }

    async fn hear_server(&self, mut from: impl AsyncBufRead + Unpin) -> Option<()> {
        loop {
            let message = receive(&mut from).await?;
            let is_a_reply = message["method"].is_null();
            let is_awaited = |(id, _): &mut (Value, _)| is_a_reply && *id == message["id"];
            let awaited = self.open_call.borrow_mut().take_if(is_awaited);
            match awaited {
                Some((_, waiter)) => drop(waiter.send(message)),
                // The result of a call that was given up on has not been judged.
                None if message["result"]["content"].is_array() => {}
                None => send(&self.to_agent, &message).await?,
            }
        }
    }

    /// One at a time, so that each call is judged on the page that it will act on.
    async fn judge_calls(&self, mut waiting: mpsc::Receiver<Value>) -> Option<()> {
        loop {
            let call = waiting.recv().await?;
            let reply = self.carry_out(&call).await.unwrap_or_else(|error| {
                let content = json!([{ "type": "text", "text": error.cause }]);
                let result = json!({ "content": content, "isError": true });
                json!({ "jsonrpc": "2.0", "id": call["id"], "result": result })
            });
            send(&self.to_agent, &reply).await?;
        }
    }

    async fn carry_out(&self, call: &Value) -> Result<Value> {
        let tool = call["params"]["name"].as_str().unwrap_or_default();
        let arguments = &call["params"]["arguments"];
        match browser::judge(tool, arguments) {
            Verdict::Allow => {}
            Verdict::Ask(act) => self.ask(call, act).await?,
            Verdict::Visit(url) => self.permit_visit(call, url).await?,
            Verdict::Click => match self.examine(&arguments["target"]).await {
                Value::Bool(true) => {}
                Value::String(link) => self.permit_visit(call, &link).await?,
                _ => self.ask(call, "press a button, which may submit").await?,
            },
        }
        let reply = tokio::select! {
            biased;
            () = self.cancellation_of(call) => None,
            reply = self.exchange(call) => reply,
        };
        let reply = reply.ok_or_else(|| Error::inconclusive("the call was cancelled"))?;
        // A redirect or the page's own script may have taken the browser elsewhere.
        let reached = report_of(&reply)
            .lines()
            .find_map(|line| line.strip_prefix("- Page URL: "));
        if let Some(url) = reached.filter(|url| url.starts_with("http"))
            && let Err(refusal) = self.permit_visit(call, url).await
        {
            (self.use_tool("browser_navigate", json!({ "url": "about:blank" }))).await;
            return Err(refusal);
        }
        Ok(reply)
    }

    async fn cancellation_of(&self, call: &Value) {
        let mut cancelled = self.cancelled.subscribe();
        let _ = cancelled.wait_for(|ids| ids.contains(&call["id"])).await;
    }

    async fn ask(&self, call: &Value, act: &str) -> Result<()> {
        if self.context.policy.read_only {
            return Err(Error::refused("This pane is read-only."));
        }
        let mut lines = vec![format!("In its browser, the agent wants to {act}.")];
        let tool = call["params"]["name"].as_str().unwrap_or_default();
        let details = json!({ tool: call["params"]["arguments"] });
        lines.extend(format!("{details:#}").lines().map(String::from));
        let verb = browser::SERVER.into();
        let subject = Subject::Command { verb, lines };
        let answer = approvals::ask(self.context, subject, self.cancellation_of(call)).await?;
        Answer::require(answer).map(drop)
    }

    /// The internet and the lane's own ports need no approval.
    async fn permit_visit(&self, call: &Value, url: &str) -> Result<()> {
        let written = url.to_owned();
        let resolved = tokio::task::spawn_blocking(move || fetch::resolve(&written)).await;
        let Ok(Ok((_, mut addresses))) = resolved else {
            return (self.ask(call, &format!("open {url}, which may be private"))).await;
        };
        let ports = self.context.launch.ports;
        addresses.retain(|address| {
            let is_own = ports.is_some_and(|own| (own.first..=own.last).contains(&address.port()));
            let is_free = is_public(address.ip()) || (address.ip().is_loopback() && is_own);
            !is_free && !self.approved.borrow().contains(address)
        });
        if !addresses.is_empty() {
            (self.ask(call, &format!("open a private address, {url}"))).await?;
            self.approved.borrow_mut().extend(addresses);
        }
        Ok(())
    }

    async fn exchange(&self, call: &Value) -> Option<Value> {
        let (waiter, reply) = oneshot::channel();
        self.open_call.replace(Some((call["id"].clone(), waiter)));
        send(&self.to_server, call).await?;
        reply.await.ok()
    }

    /// A call of Sluice's own. Its reply is null if the page does not respond.
    async fn use_tool(&self, name: &str, arguments: Value) -> Value {
        let id = uuid::Uuid::new_v4().to_string();
        let params = json!({ "name": name, "arguments": arguments });
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        let reply = tokio::time::timeout(PROBE_TIMEOUT, self.exchange(&call)).await;
        reply.ok().flatten().unwrap_or_default()
    }

    /// What `IS_A_LINK_OR_FIELD` says of the element.
    async fn examine(&self, target: &Value) -> Value {
        let arguments = json!({ "target": target, "function": browser::IS_A_LINK_OR_FIELD });
        let reply = self.use_tool("browser_evaluate", arguments).await;
        let result = report_of(&reply).strip_prefix("### Result\n");
        let result = result.and_then(|rest| rest.lines().next());
        serde_json::from_str(result.unwrap_or_default()).unwrap_or_default()
    }
}

fn report_of(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_default()
}
