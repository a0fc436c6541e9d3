//! Where the paired page is served.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use url::{Host, Url};

use super::field::{Field, Table};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServeSettings {
    /// Port 0 asks for a free one.
    pub listen: Option<SocketAddr>,
    pub public_url: Option<Url>,
    /// The PEM files of a certificate and its key.
    pub certificate: Option<(PathBuf, PathBuf)>,
}

pub fn parse_listen(text: &str) -> Result<SocketAddr, String> {
    let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
    let text = text.trim().replace("localhost", &loopback.to_string());
    let port_alone =
        |_| (text.strip_prefix(':').unwrap_or(&text).parse()).map(|port| (loopback, port).into());
    let address_alone = |_| text.parse().map(|address| SocketAddr::new(address, 0));
    (text.parse().or_else(port_alone).or_else(address_alone))
        .map_err(|_| "it must be a port, an IP address or both, such as 0.0.0.0:7878".into())
}

pub fn parse_public_url(text: &str) -> Result<Url, String> {
    const FORM: &str = "it must be an address with no path, such as https://laptop.example.ts.net";
    let url = Url::parse(text).map_err(|_| FORM)?;
    if format!("{}/", url.origin().ascii_serialization()) != url.as_str() {
        return Err(FORM.into());
    }
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback => Ok(url),
        _ => {
            Err("it must start with https://, or a device's token would travel in the clear".into())
        }
    }
}

fn parsed<T>(field: Field, parse: fn(&str) -> Result<T, String>) -> Option<T> {
    let text = if field.is_text() {
        field.text()?
    } else {
        field.whole_number(0..=u16::MAX.into())?.to_string()
    };
    parse(&text).map_or_else(|cause| field.fault(cause), Some)
}

fn absolute_path(field: Field) -> Option<PathBuf> {
    let path = PathBuf::from(field.non_blank()?);
    if path.is_absolute() {
        Some(path)
    } else {
        field.fault("it must be a whole path, from /")
    }
}

pub(super) fn read(table: &mut Table) -> ServeSettings {
    ServeSettings {
        listen: table.read("listen", |field| parsed(field, parse_listen)),
        public_url: table.read("public_url", |field| parsed(field, parse_public_url)),
        certificate: match (table.get("certificate"), table.get("key")) {
            (Some(certificate), Some(key)) => absolute_path(certificate).zip(absolute_path(key)),
            (None, None) => None,
            _ => table.fault("`certificate` and `key` go together"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_stays_on_loopback() {
        for (typed, meant) in [
            ("7878", "127.0.0.1:7878"),
            (":7878", "127.0.0.1:7878"),
            ("localhost:80", "127.0.0.1:80"),
            ("0.0.0.0", "0.0.0.0:0"),
            ("::1", "[::1]:0"),
            ("[::]:1", "[::]:1"),
        ] {
            assert_eq!(parse_listen(typed).unwrap().to_string(), meant);
        }
        assert!(parse_listen("70000").is_err() && parse_listen("laptop:1").is_err());
    }

    #[test]
    fn a_public_address_is_a_secure_origin() {
        for good in [
            "https://a.ts.net",
            "https://a.ts.net:8443/",
            "http://localhost:9000",
        ] {
            assert!(parse_public_url(good).is_ok(), "{good}");
        }
        for bad in [
            "http://a.ts.net",
            "https://a/sluice",
            "https://me@a",
            "a.ts.net",
            "ftp://a",
        ] {
            assert!(parse_public_url(bad).is_err(), "{bad}");
        }
    }
}
