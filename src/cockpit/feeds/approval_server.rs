//! Serves the project's approvals socket, once this cockpit holds the lock.

use tokio::sync::broadcast;

use crate::cockpit::message::{EventSender, Message};
use crate::ipc::{Link, Listener};
use crate::model::agent::approval::{Ask, Decision};
use crate::model::base::error::{Context, Error, Result};
use crate::ops::Project;
use crate::process::lock::Lock;

pub fn start(project: &Project, sender: EventSender) -> Result<broadcast::Sender<Decision>> {
    let (lock, link) = (
        project.layout.approvals_lock(),
        project.layout.approvals_link(),
    );
    let socket = project
        .local()
        .run_dir()?
        .join(format!("{}.asks", project.layout.key()));
    let (decisions, (taken, turn)) = (broadcast::Sender::new(16), tokio::sync::oneshot::channel());
    std::thread::spawn(move || taken.send(Lock::take(&lock)).is_ok());
    let decided = decisions.clone();
    tokio::spawn(async move {
        let served = async {
            let _lock = turn.await.context("cannot wait for the lock")??;
            let listener = Listener::bind(&socket)?;
            let _ = std::fs::remove_file(&link);
            std::os::unix::fs::symlink(&socket, &link).context("cannot publish the socket")?;
            let incoming = listener.incoming()?;
            loop {
                tokio::spawn(serve(
                    incoming.next().await,
                    decided.subscribe(),
                    sender.clone(),
                ));
            }
        };
        let Err::<std::convert::Infallible, Error>(error) = served.await;
        sender
            .send(Message::Fault(
                error.during("this cockpit cannot take approvals"),
            ))
            .is_ok()
    });
    Ok(decisions)
}

/// All that a connection can do is ask. The decision goes back on it, and nowhere else.
async fn serve(
    mut link: Link,
    mut decisions: broadcast::Receiver<Decision>,
    sender: EventSender,
) -> Result<()> {
    let ask: Ask = link.receive().await?;
    let digest = ask.digest();
    let _ = sender.send(Message::Asked(Box::new(ask)));
    loop {
        tokio::select! {
            () = link.closed() => break,
            decision = decisions.recv() => match decision {
                Ok(decision) if decision.digest == digest => return link.send(&decision).await,
                Ok(_) => {}
                Err(_) => break,
            },
        }
    }
    let _ = sender.send(Message::Withdrawn(digest));
    Ok(())
}
