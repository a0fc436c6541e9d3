//! Finds out whether a TCP port is free, by binding it. Nothing listens and nothing connects.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::{Errno, FdFlags};
use rustix::net::{self, AddressFamily, SocketType};

/// On macOS a listener on one of these does not stop a bind to another.
const ADDRESSES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V4(Ipv4Addr::UNSPECIFIED),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::UNSPECIFIED),
];

fn bind(address: IpAddr, port: u16) -> Result<OwnedFd, Errno> {
    let family = if address.is_ipv4() {
        AddressFamily::INET
    } else {
        AddressFamily::INET6
    };
    let socket = net::socket(family, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    // A connection that has just closed does not make the port busy.
    net::sockopt::set_socket_reuseaddr(&socket, true)?;
    net::bind(&socket, &SocketAddr::new(address, port))?;
    Ok(socket)
}

pub fn is_free(port: u16) -> bool {
    ADDRESSES
        .iter()
        .all(|address| !matches!(bind(*address, port), Err(Errno::ADDRINUSE)))
}

/// A port of the system's choosing.
pub fn any_free() -> Option<u16> {
    let socket = bind(Ipv4Addr::LOCALHOST.into(), 0).ok()?;
    Some(
        SocketAddr::try_from(net::getsockname(&socket).ok()?)
            .ok()?
            .port(),
    )
}
