//! Answers on the supervisor's socket.

use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::context::PaneContext;
use super::{agent_commands, approvals, delivery};
use crate::ipc::{AgentAction, Incoming, Link, Reply, Request};
use crate::model::agent::approval::{Answer, Stage, Subject};
use crate::model::agent::control::Tool;
use crate::model::agent::tracker::Observation;
use crate::model::base::error::{Context, Error, Result};
use crate::model::evidence::receipt::Exit;
use crate::process::{self, env};

const MIN_TICK_INTERVAL: Duration = Duration::from_millis(34);

pub async fn serve(incoming: Incoming, context: Rc<PaneContext>, shown: watch::Receiver<()>) {
    loop {
        let link = incoming.next().await;
        tokio::task::spawn_local(answer(link, context.clone(), shown.clone()));
    }
}

async fn answer(
    mut link: Link,
    context: Rc<PaneContext>,
    shown: watch::Receiver<()>,
) -> Result<()> {
    let answered = |answer| Reply::Answered { answer };
    let reply = match link.receive().await {
        Ok(Request::Watch) => return tick(link, shown).await,
        Ok(Request::Bridge) => return bridge(link, &context).await,
        Ok(Request::Mcp { name }) => return mcp(link, context, name).await,
        Ok(Request::Signals { signals }) => {
            for signal in signals {
                context.signal(signal);
            }
            Ok(Reply::Done)
        }
        Ok(Request::Tally) => Ok(Reply::Tally {
            tally: context.tally.borrow().clone(),
        }),
        Ok(Request::Tool { stage, name, .. })
            if context.launch.program.has_control && Tool::is_named(&name) =>
        {
            Ok(answered(if stage == Stage::Before {
                Answer::Pass
            } else {
                Answer::Allow
            }))
        }
        Ok(Request::Tool {
            stage,
            name,
            input,
            dir,
        }) => {
            let call = match stage {
                Stage::Gate => context.surroundings.gated_call(&name, &input),
                _ => context
                    .surroundings
                    .call_from(dir.as_deref(), &name, &input),
            };
            approvals::tool(&context, stage, call, link.closed())
                .await
                .map(answered)
        }
        Ok(Request::Dialog {
            title,
            message,
            form,
        }) => {
            let asked = approvals::ask(
                &context,
                Subject::Dialog {
                    title,
                    message,
                    form,
                },
                link.closed(),
            )
            .await;
            asked.map(|answer| answered(answer.unwrap_or(Answer::Pass)))
        }
        Ok(Request::Run(called)) => {
            agent_commands::run(&mut link, &context, AgentAction::Command(called)).await
        }
        Ok(Request::Use { tool }) => {
            agent_commands::run(&mut link, &context, AgentAction::Tool(tool)).await
        }
        Ok(Request::Deliver) => {
            let mut idle = context.delivery_idle.subscribe();
            context.wake();
            idle.changed()
                .await
                .map(|()| Reply::Done)
                .context("the lane no longer delivers messages")
        }
        Ok(Request::Stop) => {
            let stopped = delivery::stop(&context).await;
            context.recorder.catch_up().await;
            stopped.map(|()| Reply::Done)
        }
        Err(error) => Err(error),
    };
    link.send(&reply.unwrap_or_else(|error| Reply::Failed { error }))
        .await
}

async fn tick(mut link: Link, mut shown: watch::Receiver<()>) -> Result<()> {
    loop {
        tokio::select! {
            Ok(()) = shown.changed() => link.send(&Reply::Tick).await?,
            () = link.closed() => return Ok(()),
        }
        tokio::time::sleep(MIN_TICK_INTERVAL).await;
    }
}

async fn bridge(mut link: Link, context: &PaneContext) -> Result<()> {
    // Only one bridge is accepted. The short wait lets an agent reconnect for a new conversation,
    // while a second agent that it started is refused.
    if !context
        .until(Duration::from_secs(1), || context.orders.borrow().is_none())
        .await
    {
        return Ok(());
    }
    let (sender, mut orders) = mpsc::unbounded_channel();
    context.orders.replace(Some(sender));
    context.observe(Observation::Bridged(true));
    let ended = loop {
        let step = tokio::select! {
            signal = link.receive() => signal.map(|signal| context.signal(signal)),
            Some(order) = orders.recv() => link.send(&order).await,
        };
        if step.is_err() {
            break step;
        }
    };
    context.orders.take();
    context.observe(Observation::Bridged(false));
    context.wake();
    ended
}

/// The server is our child and not the agent's, so its secrets are in no argument and no file.
async fn mcp(mut link: Link, context: Rc<PaneContext>, name: String) -> Result<()> {
    let Some(server) = context.launch.program.mcp.get(&name) else {
        return link
            .send(&Reply::Failed {
                error: Error::refused(format!("this agent has no MCP server {name}")),
            })
            .await;
    };
    link.send(&Reply::Done).await?;
    let socket = link.into_fd().context("cannot connect the MCP server")?;
    let is_passed = |name: &str| {
        ["PATH", "HOME", env::LANE_MARK].contains(&name)
            || server.pass_env.iter().any(|other| other == name)
    };
    let mut command = context
        .launch
        .env
        .clone()
        .only(is_passed)
        .with_all(&server.env)
        .command_in(&server.argv, context.launch.helpers_dir());
    command
        .stdin(
            socket
                .try_clone()
                .context("cannot connect the MCP server")?,
        )
        .stdout(socket)
        .stderr(Stdio::null());
    watch_helper(context.clone(), format!("the MCP server {name}"), command).await;
    Ok(())
}

/// Runs a helper program. If it fails, the pane gets a notice and carries on.
pub async fn watch_helper(context: Rc<PaneContext>, what: String, command: Command) {
    let program = command.get_program().to_string_lossy().into_owned();
    let started = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn();
    let exit = match started {
        Ok(mut child) => child
            .wait()
            .await
            .map_or(Exit::Interrupted, process::exit_of),
        Err(error) => Exit::NotStarted(format!("{program}: {error}")),
    };
    context.recorder.change(|pane| {
        pane.notices
            .retain(|notice| !notice.starts_with(&format!("{what} failed")));
        if exit != Exit::Code(0) {
            pane.notices.push(format!("{what} failed: {exit}"));
        }
    });
}
