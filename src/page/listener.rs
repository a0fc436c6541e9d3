//! Takes connections, within limits that keep one client from crowding out the others.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::guard::OwnNames;
use super::tls::Identity;
use super::{Shared, routes};

const MAX_CONNECTIONS: usize = 200;
/// Behind a tunnel every client has the loopback address, so this is only for other addresses.
const MAX_CONNECTIONS_OF_AN_ADDRESS: usize = 24;
const MAX_HEADER_BYTES: usize = 16 << 10;
/// For a handshake, for a request's headers, and for its body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// After a failure to accept, as when the process has no file left.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Each connection holds a clone of its address's `Arc`.
#[derive(Default)]
struct Connections(HashMap<IpAddr, Weak<()>>);

impl Connections {
    fn admit(&mut self, peer: IpAddr) -> Option<Arc<()>> {
        self.0.retain(|_, count| count.strong_count() > 0);
        let total: usize = self.0.values().map(Weak::strong_count).sum();
        let count = self.0.entry(peer).or_default();
        let is_crowding = count.strong_count() >= MAX_CONNECTIONS_OF_AN_ADDRESS;
        if total >= MAX_CONNECTIONS || (is_crowding && !peer.is_loopback()) {
            return None;
        }
        let place = count.upgrade().unwrap_or_default();
        *count = Arc::downgrade(&place);
        Some(place)
    }
}

pub async fn accept(socket: TcpListener, tls: Option<Identity>, shared: Arc<Shared>) {
    let router = routes::router(shared.clone());
    let mut connections = Connections::default();
    loop {
        let Ok((stream, peer)) = socket.accept().await else {
            tokio::time::sleep(RETRY_DELAY).await;
            continue;
        };
        let (Some(place), Ok(local)) = (
            connections.admit(peer.ip().to_canonical()),
            stream.local_addr(),
        ) else {
            continue;
        };
        stream.set_nodelay(true).ok();
        let names = OwnNames(shared.address.names_at(local.ip()).into());
        let router = router.clone().layer(Extension(names));
        let acceptor = tls.as_ref().map(|tls| tls.acceptor.clone());
        tokio::spawn(async move {
            let _place = place;
            let Some(acceptor) = acceptor else {
                return serve(stream, router).await;
            };
            if let Ok(Ok(stream)) =
                tokio::time::timeout(READ_TIMEOUT, acceptor.accept(stream)).await
            {
                serve(stream, router).await;
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    // A client that goes away is no fault of ours.
    connection.await.ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_take_all_the_connections() {
        let mut connections = Connections::default();
        let (crowding, other) = (IpAddr::from([192, 0, 2, 1]), IpAddr::from([192, 0, 2, 2]));
        let mut held = Vec::from_iter((0..500).filter_map(|_| connections.admit(crowding)));
        assert_eq!(held.len(), MAX_CONNECTIONS_OF_AN_ADDRESS);
        assert!(connections.admit(other).is_some());
        held.pop();
        assert!(connections.admit(crowding).is_some());
    }
}
