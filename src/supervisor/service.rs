//! Answers on the supervisor's socket.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::context::PaneContext;
use super::{agent_commands, approvals, delivery, mcp_servers, web_tools};
use crate::ipc::{AgentAction, Incoming, Link, Reply, Request};
use crate::model::agent::approval::{Answer, Stage, Subject};
use crate::model::agent::tracker::Observation;
use crate::model::base::error::{Context, Result};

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
        Ok(Request::Mcp { name }) => return mcp_servers::connect(link, context, name).await,
        Ok(Request::Web { tool }) => web_tools::run(&mut link, &context, tool).await,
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
            if context.launch.program.tools.asks_by_itself(&name) =>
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
