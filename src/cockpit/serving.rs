//! Serves the paired page from the cockpit, on a thread that starts when it is first wanted.

use std::sync::mpsc;

use super::message::{EventSender, Message};
use crate::api::local::OpenProject;
use crate::model::base::device::Right;
use crate::model::base::error::{Error, Result};
use crate::page::{Invitation, Server};
use crate::present::tone::Phrase;

pub enum PageOrder {
    /// It starts the server if need be.
    Invite(Right),
    WithdrawInvitation,
    Stop,
}

pub enum PageEvent {
    Invited(Invitation),
    /// The code has been used, or tried too often.
    Ended(Phrase),
    Failed(Error),
}

pub struct Serving {
    project: OpenProject,
    shows_listed: bool,
    orders: Option<mpsc::Sender<(PageOrder, EventSender)>>,
}

impl Serving {
    pub fn new(project: OpenProject, shows_listed: bool) -> Self {
        Self {
            project,
            shows_listed,
            orders: None,
        }
    }

    pub fn order(&mut self, order: PageOrder, events: EventSender) {
        let orders = self.orders.get_or_insert_with(|| {
            let (orders, ordered) = mpsc::channel();
            let (project, shows_listed) = (self.project.clone(), self.shows_listed);
            std::thread::spawn(move || carry_out(&project, shows_listed, ordered));
            orders
        });
        orders.send((order, events)).ok();
    }
}

fn carry_out(
    project: &OpenProject,
    shows_listed: bool,
    orders: mpsc::Receiver<(PageOrder, EventSender)>,
) {
    let mut server: Option<Server> = None;
    for (order, events) in orders {
        match order {
            PageOrder::Invite(right) => {
                let running = server
                    .take()
                    .map_or_else(|| start(project, shows_listed, events.clone()), Ok);
                events.send(Message::Page(match running {
                    Ok(running) => PageEvent::Invited(server.insert(running).invite(right)),
                    Err(error) => PageEvent::Failed(error),
                }));
            }
            PageOrder::WithdrawInvitation => server.iter().for_each(Server::withdraw_invitation),
            PageOrder::Stop => server = None,
        }
    }
}

fn start(project: &OpenProject, shows_listed: bool, events: EventSender) -> Result<Server> {
    let settings = project
        .config()?
        .preferences()
        .serve
        .clone()
        .unwrap_or_default();
    Server::start(project.clone(), shows_listed, &settings, move |words| {
        events.send(Message::Page(PageEvent::Ended(words)));
    })
}
