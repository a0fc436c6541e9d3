//! A web server of the test's own, in a network that has only loopback.

use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response, Server};

use super::World;

/// Reserved for documentation. Sluice takes it for an address on the internet.
pub const PUBLIC_ADDRESS: &str = "203.0.113.7";

pub struct Visit {
    pub method: String,
    pub path: String,
    pub headers: String,
    pub body: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn of(media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type", media_type.into())],
            body: body.into(),
        }
    }

    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::of("application/json", "{}")
        }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub struct Site {
    pub url: String,
    server: Arc<Server>,
    /// Each request's method and path.
    visits: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn public(world: &World, answer: impl FnMut(&Visit) -> Answer + Send + 'static) -> Self {
        world.sh(&format!(
            "PATH=$PATH:/usr/sbin; ip address replace {PUBLIC_ADDRESS}/32 dev lo"
        ));
        Self::at(&format!("{PUBLIC_ADDRESS}:0"), answer)
    }

    pub fn at(address: &str, mut answer: impl FnMut(&Visit) -> Answer + Send + 'static) -> Self {
        let server = Arc::new(Server::http(address).unwrap());
        let site = Self {
            url: format!("http://{}", server.server_addr()),
            server,
            visits: Arc::default(),
        };
        let (server, visits) = (site.server.clone(), site.visits.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let headers = request.headers().iter().map(|header| format!("{header}\n"));
                let visit = Visit {
                    method: request.method().to_string(),
                    path: request.url().into(),
                    headers: String::from_iter(headers).to_lowercase(),
                    body: std::io::read_to_string(request.as_reader()).unwrap(),
                };
                visits
                    .lock()
                    .unwrap()
                    .push(format!("{} {}", visit.method, visit.path));
                let Answer {
                    status,
                    headers,
                    body,
                } = answer(&visit);
                let mut response = Response::from_data(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                let _ = request.respond(response);
            }
        });
        site
    }

    pub fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
