//! A screen's connection to the project's service. It starts the service, and starts it again if
//! that ends.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Greeting, Interest, Update};
use crate::api::Caller;
use crate::api::call::open_project;
use crate::ipc::Connection;
use crate::model::base::error::{Error, Result};
use crate::ops::ProjectLocation;
use crate::ops::project::service;

const FIRST_RECONNECT_DELAY: Duration = Duration::from_millis(20);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Shared {
    interest: Interest,
    /// A second handle on the present connection.
    connection: Option<Connection>,
    has_ended: bool,
}

/// Dropping it hangs up.
pub struct Subscription(Arc<Mutex<Shared>>);

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Subscription {
    /// `hear` is called on another thread. The first update after each connection is a complete
    /// roster.
    pub fn start(caller: &Caller, hear: impl Fn(Update) + Send + 'static) -> Result<Self> {
        // The service keeps the environment that it starts with, which must be the operator's.
        if !caller.is_operator() {
            return Err(Error::refused("an agent cannot follow the whole project")
                .hint("`sluice wait` waits for one lane"));
        }
        let location = match &caller.project {
            Some(location) => location.clone(),
            None => open_project(caller)?.location,
        };
        let subscription = Self(Arc::default());
        let shared = subscription.0.clone();
        std::thread::spawn(move || {
            let mut delay = FIRST_RECONNECT_DELAY;
            while !lock(&shared).has_ended {
                let received = receive(&location, &shared, &hear);
                lock(&shared).connection = None;
                match received {
                    Ok(()) => delay = FIRST_RECONNECT_DELAY,
                    Err(error) => {
                        // A first failure is usual while one service makes way for the next.
                        if delay >= FIRST_RECONNECT_DELAY * 8 {
                            hear(Update::Fault(
                                error.during("the lanes are not being followed"),
                            ));
                        }
                        delay = (delay * 2).min(MAX_RECONNECT_DELAY);
                    }
                }
                std::thread::sleep(delay);
            }
        });
        Ok(subscription)
    }

    pub fn is_connected(&self) -> bool {
        lock(&self.0).connection.is_some()
    }

    pub fn set_interest(&self, interest: Interest) {
        let mut shared = lock(&self.0);
        if shared.interest == interest {
            return;
        }
        // A service that has stopped reading is left, and the next connection carries the interest.
        if let Some(connection) = &mut shared.connection
            && connection.send(&interest).is_err()
        {
            connection.hang_up();
        }
        shared.interest = interest;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut shared = lock(&self.0);
        shared.has_ended = true;
        if let Some(connection) = &shared.connection {
            connection.hang_up();
        }
    }
}

/// Passes updates on until the connection ends. It fails if not even one came.
fn receive(
    location: &ProjectLocation,
    shared: &Mutex<Shared>,
    hear: &impl Fn(Update),
) -> Result<()> {
    let mut connection = service::connect(location)?;
    connection.send(&Greeting {
        program: location.local.exe.clone(),
        checkout: location.checkout.clone(),
    })?;
    {
        let mut shared = lock(shared);
        if shared.has_ended {
            return Ok(());
        }
        connection.send(&shared.interest)?;
        shared.connection = Some(connection.for_sending_without_waiting()?);
    }
    hear(connection.receive_trusted()?);
    while let Ok(update) = connection.receive_trusted() {
        match update {
            Update::Checkout(checkout) if checkout.top != location.checkout => {}
            update => hear(update),
        }
    }
    Ok(())
}
