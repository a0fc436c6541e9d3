//! Answers on the supervisor's socket.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::watch;

use super::recorder::Recorder;
use crate::ipc::{Incoming, Link, Reply, Request};
use crate::model::error::Result;
use crate::model::receipt::Asker;
use crate::ops::check::Selection;
use crate::ops::job::Job;

const TICK_GAP: Duration = Duration::from_millis(34);

pub async fn serve(incoming: Incoming, recorder: Rc<Recorder>, shown: watch::Receiver<()>) {
    loop {
        let link = incoming.next().await;
        tokio::task::spawn_local(answer(link, recorder.clone(), shown.clone()));
    }
}

async fn answer(mut link: Link, recorder: Rc<Recorder>, shown: watch::Receiver<()>) -> Result<()> {
    let reply = match link.receive().await {
        Ok(Request::Watch) => return tick(link, shown).await,
        Ok(Request::Check { names }) => check(&recorder, names).await,
        Err(error) => Err(error),
    };
    link.send(&reply.unwrap_or_else(|error| Reply::Failed { error })).await
}

async fn tick(mut link: Link, mut shown: watch::Receiver<()>) -> Result<()> {
    loop {
        tokio::select! {
            Ok(()) = shown.changed() => link.send(&Reply::Tick).await?,
            () = link.closed() => return Ok(()),
        }
        tokio::time::sleep(TICK_GAP).await;
    }
}

async fn check(recorder: &Recorder, names: Vec<String>) -> Result<Reply> {
    let job = Job::Check { lane: recorder.lane, selection: Selection::Planned(names), asker: Asker::Agent };
    Ok(Reply::Checked { outcome: job.run_detached(&recorder.project.place).await? })
}
