//! A model server on loopback that gives the answers a test has lined up.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub enum Turn {
    Say(&'static str),
    Call(&'static str, Value),
}

#[derive(Default)]
struct Script {
    turns: VecDeque<Turn>,
    requests: Vec<String>,
}

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self { url: format!("http://{}", server.server_addr()), server, script: Arc::default() };
        let (server, script) = (model.server.clone(), model.script.clone());
        std::thread::spawn(move || server.incoming_requests().for_each(|request| answer(request, &script)));
        model
    }

    pub fn will(&self, turns: impl IntoIterator<Item = Turn>) {
        self.script.lock().unwrap().turns.extend(turns);
    }

    /// The bodies of the requests so far.
    pub fn requests(&self) -> Vec<String> {
        self.script.lock().unwrap().requests.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, script: &Mutex<Script>) {
    let mut body = String::new();
    request.as_reader().read_to_string(&mut body).unwrap();
    let mut script = script.lock().unwrap();
    script.requests.push(body);
    let id = format!("call_{}", script.requests.len());
    let (delta, finish) = match script.turns.pop_front().unwrap_or(Turn::Say("The script has run out.")) {
        Turn::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Turn::Call(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            (
                json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
    };
    let chunk = json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let kind = Header::from_bytes("content-type", "text/event-stream").unwrap();
    let _ = request
        .respond(Response::from_string(format!("data: {chunk}\n\ndata: [DONE]\n\n")).with_header(kind));
}
