//! Where the server listens, and the names by which it may be reached.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};

use url::{Host, Url};

use crate::config::ServeSettings;
use crate::model::base::error::{Error, Result};
use crate::process;
use crate::process::local::LocalEnv;
use crate::process::logging::OrLog;

pub struct Address {
    bound: SocketAddr,
    public_url: Option<Url>,
    pub uses_tls: bool,
}

pub fn host_names() -> [String; 2] {
    let name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .to_lowercase();
    [
        format!("{}.local", name.split('.').next().unwrap_or_default()),
        name,
    ]
}

/// This machine's address on the local network, for a server that listens on all of them.
fn lan_address() -> IpAddr {
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| !interface.is_loopback() && interface.ip().is_ipv4());
    // Wired and wireless interfaces come before those of containers and tunnels.
    interfaces.sort_by_key(|interface| !interface.name.starts_with(['e', 'w']));
    (interfaces.first()).map_or(Ipv4Addr::LOCALHOST.into(), |interface| interface.ip())
}

impl Address {
    /// A browser keeps its pairing for one port, so of the free ports the last one comes first.
    pub fn bind(local: &LocalEnv, settings: &ServeSettings) -> Result<(TcpListener, Self)> {
        let asked = settings.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        let port_file = local.state_dir()?.join("last-port");
        let last_port = std::fs::read_to_string(&port_file)
            .ok()
            .filter(|_| asked.port() == 0);
        let first_choice = (last_port.and_then(|port| port.parse().ok()))
            .map_or(asked, |port| SocketAddr::new(asked.ip(), port));
        let listen = || {
            let socket = TcpListener::bind(&[first_choice, asked][..])?;
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, socket))
        };
        let (bound, socket) = listen().map_err(|error: std::io::Error| {
            Error::refused(format!("cannot listen on {asked}: {error}"))
                .hint("a cockpit or `sluice serve` may be serving there; --listen chooses another")
        })?;
        if first_choice.port() == 0 {
            process::write_file(&port_file, bound.port().to_string())
                .or_log("note the page's port");
        }
        let address = Self {
            bound,
            public_url: settings.public_url.clone(),
            uses_tls: !bound.ip().is_loopback() || settings.certificate.is_some(),
        };
        Ok((socket, address))
    }

    fn url_of(&self, host_and_port: &str) -> Option<Url> {
        let scheme = if self.uses_tls { "https" } else { "http" };
        Url::parse(&format!("{scheme}://{host_and_port}/")).ok()
    }

    /// The address to give to a device. It ends with a slash.
    pub fn url(&self) -> String {
        let mut address = self.bound;
        if address.ip().is_unspecified() {
            address.set_ip(lan_address());
        }
        let url = self
            .public_url
            .clone()
            .or(self.url_of(&address.to_string()));
        url.map(String::from).unwrap_or_default()
    }

    /// Where the tunnel has to lead, if there is one.
    pub fn behind_the_tunnel(&self) -> Option<SocketAddr> {
        self.public_url.as_ref().map(|_| self.bound)
    }

    pub fn is_private(&self) -> bool {
        let names_this_machine = |url: &Url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        self.bound.ip().is_loopback() && self.public_url.as_ref().is_none_or(names_this_machine)
    }

    /// What a request's Host and Origin may name, on a connection that came in at `local`.
    pub fn names_at(&self, local: IpAddr) -> Vec<Url> {
        let (local, port) = (local.to_canonical(), self.bound.port());
        let mut names = vec![SocketAddr::new(local, port).to_string()];
        if local.is_loopback() {
            names.push(format!("localhost:{port}"));
        }
        if self.uses_tls {
            names.extend(host_names().map(|name| format!("{name}:{port}")));
        }
        let urls = names.iter().filter_map(|name| self.url_of(name));
        urls.chain(self.public_url.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_near_end_of_an_ssh_tunnel_is_no_address_for_a_phone() {
        let is_private = |url: &str| {
            let address = Address {
                bound: (Ipv4Addr::LOCALHOST, 7878).into(),
                public_url: url.parse().ok(),
                uses_tls: false,
            };
            address.is_private()
        };
        assert!(["", "http://localhost:9000", "http://[::1]:9000"].map(is_private) == [true; 3]);
        assert!(!is_private("https://laptop.example"));
    }
}
