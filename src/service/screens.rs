//! The connections of the screens that follow the project.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use crate::api::live::{Greeting, Interest, Update};
use crate::ipc::{self, Connection, Listener};
use crate::model::base::error::Result;
use crate::process::logging::OrLog;

/// A screen that falls this far behind, such as a suspended one, is cut off. It gets a new
/// snapshot when it connects again.
const MAX_QUEUED_UPDATES: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScreenId(u64);

pub enum ScreenEvent {
    Opened {
        id: ScreenId,
        greeting: Greeting,
        connection: Connection,
    },
    Shows {
        id: ScreenId,
        interest: Interest,
    },
    Closed {
        id: ScreenId,
    },
}

pub fn accept(
    listener: &Listener,
    tell: impl Fn(ScreenEvent) + Clone + Send + 'static,
) -> Result<()> {
    let connections = listener.connections()?;
    std::thread::spawn(move || {
        for (id, connection) in (0..).map(ScreenId).zip(connections) {
            let tell = tell.clone();
            std::thread::spawn(move || {
                // It ends with an error when the screen hangs up.
                let _ = read(id, connection, &tell);
                tell(ScreenEvent::Closed { id });
            });
        }
    });
    Ok(())
}

fn read(id: ScreenId, mut connection: Connection, tell: &impl Fn(ScreenEvent)) -> Result<()> {
    tell(ScreenEvent::Opened {
        id,
        greeting: connection.receive()?,
        connection: connection.duplicate()?,
    });
    loop {
        let interest = connection.receive()?;
        tell(ScreenEvent::Shows { id, interest });
    }
}

struct Screen {
    /// Encoded updates, for the thread that writes them.
    queue: mpsc::SyncSender<Arc<[u8]>>,
    connection: Arc<Connection>,
    interest: Interest,
}

#[derive(Default)]
pub struct Screens(BTreeMap<ScreenId, Screen>);

impl Screens {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, id: ScreenId, connection: Connection, snapshot: &[Update]) {
        let (queue, queued) = mpsc::sync_channel::<Arc<[u8]>>(MAX_QUEUED_UPDATES);
        let lines = snapshot.iter().filter_map(encode);
        let snapshot: Vec<u8> = lines.flatten().collect();
        let connection = Arc::new(connection);
        let writing = connection.clone();
        std::thread::spawn(move || {
            for lines in std::iter::once(snapshot.into()).chain(queued) {
                if writing.send_encoded(&lines).is_err() {
                    return;
                }
            }
        });
        let screen = Screen {
            queue,
            connection,
            interest: Interest::default(),
        };
        self.0.insert(id, screen);
    }

    pub fn remove(&mut self, id: ScreenId) {
        self.0.remove(&id);
    }

    pub fn set_interest(&mut self, id: ScreenId, interest: Interest) {
        if let Some(screen) = self.0.get_mut(&id) {
            screen.interest = interest;
        }
    }

    pub fn interests(&self) -> impl Iterator<Item = &Interest> + Clone {
        self.0.values().map(|screen| &screen.interest)
    }

    pub fn send(&self, update: &Update) {
        if self.is_empty() {
            return;
        }
        let Some(line) = encode(update) else { return };
        let line: Arc<[u8]> = line.into();
        for screen in self.0.values() {
            if screen.queue.try_send(line.clone()).is_err() {
                screen.connection.hang_up();
            }
        }
    }
}

fn encode(update: &Update) -> Option<Vec<u8>> {
    ipc::encode(update).ok_or_log("encode an update")
}
