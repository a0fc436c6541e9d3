//! The paired page: a web server for the operator's browser or phone.
//!
//! `api::devices` decides what a device may see and do. This module is the transport, and puts
//! things into the shapes that the scripts in `assets/page` draw.

mod address;
mod assets;
mod board;
mod guard;
mod jobs;
mod listener;
mod routes;
mod streams;
mod tls;
mod views;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use tokio::sync::{Semaphore, oneshot};

use self::address::Address;
use self::board::Board;
use self::jobs::Jobs;
use self::streams::Streams;
use crate::api::Caller;
use crate::api::devices::Devices;
use crate::api::local::{self, OpenProject};
use crate::config::ServeSettings;
use crate::model::base::device::{Pairing, Right};
use crate::model::base::error::{Context, Error, Result};
use crate::present::tone::Phrase;
use crate::process::{self, env};

/// A read from a host can hang. Streams need no turn, so they never wait for one.
const MAX_READS_AT_ONCE: usize = 6;

/// All that the handlers share.
struct Shared {
    /// It differs for each run of the server.
    instance: String,
    address: Address,
    devices: Devices,
    pairing: Mutex<Pairing>,
    /// Hears that the code has been used, or tried too often.
    on_pairing: Box<dyn Fn(Phrase) + Send + Sync>,
    board: Arc<Board>,
    reading_turns: Arc<Semaphore>,
    jobs: Jobs,
    streams: Streams,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It must be shown only on the operator's terminal.
#[derive(Clone)]
pub struct Invitation {
    pub url: String,
    pub fingerprint: Option<String>,
    /// Where a tunnel has to lead.
    pub behind_the_tunnel: Option<SocketAddr>,
    pub right: Right,
    pub code: String,
    /// The rows of a QR code for the address with the code, to be drawn black on white. There are
    /// none if no phone could reach the address.
    pub qr_code: Vec<String>,
}

/// Serves until it is dropped.
pub struct Server {
    pub url: String,
    /// The SHA-256 of its certificate, if it uses TLS.
    pub fingerprint: Option<String>,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// With `shows_listed`, it also shows the projects on the user's list.
    pub fn start(
        first: OpenProject,
        shows_listed: bool,
        settings: &ServeSettings,
        on_pairing: impl Fn(Phrase) + Send + Sync + 'static,
    ) -> Result<Self> {
        require_operator(&first.caller)?;
        let local = first.caller.local.clone();
        let (socket, address) = Address::bind(&local, settings)?;
        let tls = (address.uses_tls).then(|| tls::Identity::load(&local, settings));
        let tls = tls.transpose()?;
        let devices = Devices::of(&local)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .context("cannot start the server")?;
        let url = address.url();
        let shared = Arc::new(Shared {
            instance: uuid::Uuid::new_v4().simple().to_string(),
            address,
            devices,
            pairing: Mutex::default(),
            on_pairing: Box::new(on_pairing),
            board: Board::new(url.clone(), runtime.handle().clone()),
            reading_turns: Arc::new(Semaphore::new(MAX_READS_AT_ONCE)),
            jobs: Jobs::default(),
            streams: Streams::default(),
        });
        let fingerprint = tls.as_ref().map(|tls| tls.fingerprint.clone());
        let (stop, stopped) = oneshot::channel();
        let (started, has_started) = std::sync::mpsc::channel();
        let served = shared.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let socket = tokio::net::TcpListener::from_std(socket).context("cannot listen");
                let ready =
                    socket.and_then(|socket| Ok((socket, served.board.show(first, shows_listed)?)));
                let Ok((socket, _list)) = ready.map_err(|error| started.send(Err(error))) else {
                    return;
                };
                started.send(Ok(())).ok();
                tokio::spawn(served.board.clone().keep_current());
                tokio::spawn(listener::accept(socket, tls, served));
                stopped.await.ok();
            });
            runtime.shutdown_background();
        });
        has_started.recv().context("the server has stopped")??;
        Ok(Self {
            url,
            fingerprint,
            shared,
            _stop: stop,
        })
    }

    /// Any earlier code stops working.
    pub fn invite(&self, right: Right) -> Invitation {
        // A UUID's bits that are not random are in its middle.
        let [a, b, c, d, .., e, f, g, h] = uuid::Uuid::new_v4().into_bytes();
        let code =
            lock(&self.shared.pairing).offer(right, [a, b, c, d, e, f, g, h], process::now());
        let link = format!("{}#pair={code}", self.url);
        let picture = QrCode::with_error_correction_level(link, EcLevel::L)
            .ok()
            .filter(|_| !self.is_private())
            .map(|qr_code| qr_code.render::<Dense1x2>().build())
            .unwrap_or_default();
        Invitation {
            url: self.url.clone(),
            fingerprint: self.fingerprint.clone(),
            behind_the_tunnel: self.shared.address.behind_the_tunnel(),
            right,
            code,
            qr_code: picture.lines().map(String::from).collect(),
        }
    }

    pub fn withdraw_invitation(&self) {
        lock(&self.shared.pairing).withdraw();
    }

    /// Whether no other machine can reach it.
    pub fn is_private(&self) -> bool {
        self.shared.address.is_private()
    }
}

pub fn require_operator(caller: &Caller) -> Result<()> {
    local::require_own_process(caller)?;
    if !caller.is_operator() {
        return Err(Error::refused("an agent cannot serve the page")
            .hint("the operator runs `sluice serve` at their own terminal"));
    }
    if caller.local.env.get(env::LANE_NAME).is_some() {
        return Err(Error::refused(
            "devices and agents can see a lane's pane, and so its pairing codes",
        )
        .hint("serve the page from a terminal of your own"));
    }
    Ok(())
}
