//! `sluice serve` at a terminal, and a client that speaks plain HTTP to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Terminal, World, eventually, patience};

pub struct Served<'a> {
    pub terminal: Terminal<'a>,
    pub url: String,
}

/// The word after the last `label` on the screen.
pub fn word_after(terminal: &Terminal, label: &str) -> String {
    let screen = terminal.see(label).screen();
    let word = screen
        .rsplit(label)
        .next()
        .unwrap()
        .split_whitespace()
        .next();
    word.unwrap().trim_end_matches([',', '.']).into()
}

impl<'a> Served<'a> {
    pub fn start(world: &'a World, command: &str) -> Self {
        let terminal = Terminal::run(world, command);
        terminal.resize(120, 200).see("Ctrl-C stops serving");
        let url = word_after(&terminal, "Serving ");
        Self { terminal, url }
    }

    pub fn code(&self, right: &str) -> String {
        let count = || self.terminal.screen().matches("for five minutes").count();
        let before = count();
        self.terminal.line(right);
        super::until("a new code", || count() > before);
        word_after(&self.terminal, "Pairing code ")
    }

    pub fn stranger(&self) -> Client {
        Client::new(&self.url)
    }

    /// The device has the name of its right.
    pub fn pair(&self, right: &str) -> Client {
        self.stranger().pair(&self.code(right), right)
    }
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    pub host: String,
    pub origin: Option<String>,
    pub token: String,
    pub instance: String,
    pub project: String,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    reader: BufReader<TcpStream>,
}

impl Reply {
    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.reader.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.text();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
    }

    /// A stream's next message. `None` when it has ended.
    pub fn next(&mut self) -> Option<Value> {
        let mut lines = self.reader.by_ref().lines().map(Result::unwrap);
        lines.find_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok())
    }

    /// Reads on to the first message with these words in it.
    #[track_caller]
    pub fn message_with(&mut self, words: &str) -> Value {
        let mut seen = String::new();
        eventually(|| {
            let message = self.next().expect("the stream has ended");
            seen += &message.to_string();
            if message.to_string().contains(words) {
                Ok(message)
            } else {
                Err(seen.clone())
            }
        })
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        let origin = url.trim_end_matches('/');
        let address = origin.split_once("//").unwrap().1;
        Self {
            address: address.into(),
            host: address.into(),
            origin: Some(origin.into()),
            token: String::new(),
            instance: String::new(),
            project: String::new(),
        }
    }

    pub fn try_code(&self, code: &str, name: &str) -> Reply {
        self.post("/api/pair", &json!({"code": code, "name": name}))
    }

    #[track_caller]
    pub fn pair(mut self, code: &str, name: &str) -> Self {
        self.token = self.try_code(code, name).json()["token"]
            .as_str()
            .unwrap()
            .into();
        let first = self.overview();
        self.instance = first["greeting"]["instance"].as_str().unwrap().into();
        self.project = first["projects"][0]["key"].as_str().unwrap().into();
        self
    }

    /// Sends the request as it is, without reading any reply. Version 1.0 has no chunks.
    pub fn send(&self, request: &str, length: usize, body: &str) -> TcpStream {
        let Self { host, token, .. } = self;
        let origin = self
            .origin
            .iter()
            .map(|origin| format!("Origin: {origin}\r\n"));
        let head = format!(
            "{request} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n{}\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n",
            String::from_iter(origin)
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(patience())).unwrap();
        stream.write_all((head + body).as_bytes()).unwrap();
        stream
    }

    pub fn reply(stream: TcpStream) -> Reply {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply {
            status,
            head,
            reader,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        Self::reply(self.send(&format!("GET {path}"), 0, ""))
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        let body = body.to_string();
        Self::reply(self.send(&format!("POST {path}"), body.len(), &body))
    }

    /// The first message of the live stream, once the lanes have come.
    pub fn overview(&self) -> Value {
        eventually(|| {
            let first = self.get("/api/live").next().unwrap();
            if first["projects"][0]["is_loaded"] == true {
                Ok(first)
            } else {
                Err(first.to_string())
            }
        })
    }

    #[track_caller]
    fn find(&self, list: &str, words: &str) -> Value {
        eventually(|| {
            let overview = self.overview();
            let mut items = overview[list].as_array().unwrap().iter();
            let found = items.find(|item| item.to_string().contains(words));
            found.cloned().ok_or(overview.to_string())
        })
    }

    /// The id of the lane, once its row has these words.
    #[track_caller]
    pub fn lane(&self, name: &str, words: &str) -> i64 {
        eventually(|| {
            let row = self.find("changed", &format!(r#""name":"{name}""#));
            row["id"]
                .as_i64()
                .filter(|_| row.to_string().contains(words))
                .ok_or(row.to_string())
        })
    }

    /// The digest of the card with these words.
    #[track_caller]
    pub fn card(&self, words: &str) -> Value {
        self.find("cards", words)["digest"].clone()
    }

    pub fn read(&self, lane: i64, part: &str) -> Reply {
        self.get(&format!(
            "/api/projects/{}/lanes/{lane}/{part}",
            self.project
        ))
    }

    pub fn order(&self, action: Value, confirmed: Option<&Value>) -> Value {
        let id = uuid::Uuid::new_v4().to_string();
        json!({"id": id, "instance": self.instance, "action": action, "confirmed": confirmed})
    }

    pub fn submit(&self, order: &Value) -> Reply {
        self.post(&format!("/api/projects/{}/actions", self.project), order)
    }

    /// Sends the order until it has an outcome.
    #[track_caller]
    pub fn outcome(&self, order: &Value) -> Value {
        eventually(|| match self.submit(order).json() {
            status if status["state"] == "running" => Err(status.to_string()),
            status => Ok(status),
        })
    }

    /// The order that says yes to the action's confirmation.
    #[track_caller]
    pub fn confirmed(&self, action: Value) -> Value {
        let asked = self.outcome(&self.order(action.clone(), None));
        assert_eq!(asked["state"], "confirm", "{asked}");
        self.order(action, Some(&asked["confirmation"]["digest"]))
    }

    #[track_caller]
    pub fn does(&self, order: &Value) -> Value {
        let outcome = self.outcome(order);
        assert_eq!(outcome["state"], "done", "{outcome}");
        outcome
    }

    #[track_caller]
    pub fn is_refused(&self, order: &Value, cause: &str) {
        let outcome = self.outcome(order);
        assert!(
            outcome["error"]
                .as_str()
                .is_some_and(|error| error.contains(cause)),
            "{outcome}"
        );
    }

    /// The order has become a request to the operator.
    #[track_caller]
    pub fn has_to_ask(&self, order: &Value) {
        eventually(|| {
            let status = self.submit(order).json();
            assert_eq!(status["state"], "running", "{status}");
            status
                .to_string()
                .contains("Waiting for the operator")
                .then_some(())
                .ok_or(status.to_string())
        });
    }
}
