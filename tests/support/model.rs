//! A model server on loopback. It speaks the wire format of each real agent, and says what a test has scripted.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub const LAST_WORD: &str = "That is all.";

#[derive(Clone)]
pub enum Turn {
    Say(&'static str),
    /// Only the chat format carries the reasoning.
    Think(&'static str),
    Call(&'static str, Value),
    /// Never answers, however often it is asked.
    Hang,
    /// Fails, however often it is asked.
    Fail,
    /// Answers with this status, error and headers, however often it is asked.
    Reject(u16, Value, Value),
}

#[derive(Default)]
struct Script {
    cues: Vec<(String, VecDeque<Turn>)>,
    requests: Vec<(String, String)>,
    hanging: Vec<Request>,
    questions: Vec<(&'static str, &'static str)>,
    side_requests: u64,
}

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self {
            url: format!("http://{}", server.server_addr()),
            server,
            script: Arc::default(),
        };
        let (server, script) = (model.server.clone(), model.script.clone());
        std::thread::spawn(move || {
            server
                .incoming_requests()
                .for_each(|request| answer(request, &mut script.lock().unwrap()))
        });
        model
    }

    /// While `cue` is the newest cue in the conversation, the model gives these turns and then its last word.
    pub fn on<'a>(&self, cue: &'a str, turns: impl IntoIterator<Item = Turn>) -> &'a str {
        self.script
            .lock()
            .unwrap()
            .cues
            .push((cue.into(), turns.into_iter().collect()));
        cue
    }

    /// Gives `answer` to each request that has `cue` and offers no tools.
    pub fn on_question(&self, cue: &'static str, answer: &'static str) {
        self.script.lock().unwrap().questions.push((cue, answer));
    }

    /// How many titles, summaries and the like the model has written.
    pub fn side_requests(&self) -> u64 {
        self.script.lock().unwrap().side_requests
    }

    /// The bodies of the requests so far in which `cue` was the newest.
    pub fn requests(&self, cue: &str) -> Vec<String> {
        self.script
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|(newest, _)| newest == cue)
            .map(|(_, body)| body.clone())
            .collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, script: &mut Script) {
    let mut body = String::new();
    let _ = request.as_reader().read_to_string(&mut body);
    let path = request.url().split('?').next().unwrap().to_owned();
    // Agents also ask for titles and summaries, with no tools on offer.
    let is_a_turn = serde_json::from_str::<Value>(&body).is_ok_and(|body| {
        body["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty())
    }) || body.contains("exec_command");
    let mut questions = script.questions.iter();
    let asked = questions.find(|(cue, _)| !is_a_turn && body.contains(cue));
    let mut turn = Turn::Say(asked.map_or(LAST_WORD, |(_, answer)| answer));
    script.side_requests += u64::from(!is_a_turn && !body.is_empty());
    if let Some((cue, turns)) = script
        .cues
        .iter_mut()
        .rev()
        .find(|(cue, _)| is_a_turn && body.contains(cue))
    {
        script.requests.push((cue.clone(), body));
        turn = match turns.front() {
            Some(lasting @ (Turn::Hang | Turn::Fail | Turn::Reject(..))) => lasting.clone(),
            _ => turns.pop_front().unwrap_or(turn),
        };
    }
    let id = format!("id{}", uuid::Uuid::new_v4().simple());
    let (status, kind, text) = match (&turn, path.rsplit(['/', ':']).next().unwrap()) {
        (Turn::Hang, _) => return script.hanging.push(request),
        (Turn::Reject(status, error, headers), _) => {
            let body = json!({"type": "error", "error": error}).to_string();
            let mut response = Response::from_string(body).with_status_code(*status);
            for (name, value) in headers.as_object().unwrap() {
                response.add_header(Header::from_bytes(&**name, value.as_str().unwrap()).unwrap());
            }
            return drop(request.respond(response));
        }
        (Turn::Fail, _) => {
            let error = json!({"type": "invalid_request_error", "code": 400, "message": "scripted failure"});
            (
                400,
                "application/json",
                json!({"type": "error", "error": error}).to_string(),
            )
        }
        (_, "completions") => (
            200,
            "text/event-stream",
            stream(&[chat(&turn, &id)]) + "data: [DONE]\n\n",
        ),
        (_, "responses") => (200, "text/event-stream", stream(&responses(&turn, &id))),
        (_, "messages") => (200, "text/event-stream", stream(&messages(&turn, &id))),
        (_, "streamGenerateContent") => (200, "text/event-stream", stream(&[gemini(&turn)])),
        (_, "generateContent") => (200, "application/json", gemini(&turn).to_string()),
        _ => (404, "application/json", "{}".into()),
    };
    let _ = request.respond(
        Response::from_string(text)
            .with_status_code(status)
            .with_header(Header::from_bytes("content-type", kind).unwrap()),
    );
}

fn stream(events: &[Value]) -> String {
    let frame = |event: &Value| {
        format!(
            "{}data: {event}\n\n",
            event["type"]
                .as_str()
                .map(|kind| format!("event: {kind}\n"))
                .unwrap_or_default()
        )
    };
    events.iter().map(frame).collect()
}

impl Turn {
    fn words(&self) -> &'static str {
        if let Self::Say(words) = self {
            words
        } else {
            LAST_WORD
        }
    }
}

fn chat(turn: &Turn, id: &str) -> Value {
    let (delta, finish) = match turn {
        Turn::Call(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            (
                json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
        Turn::Think(thought) => (
            json!({"role": "assistant", "reasoning_content": thought, "content": LAST_WORD}),
            "stop",
        ),
        _ => (
            json!({"role": "assistant", "content": turn.words()}),
            "stop",
        ),
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120});
    json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage})
}

fn responses(turn: &Turn, id: &str) -> [Value; 2] {
    let item = match turn {
        Turn::Call(name, arguments) => {
            let mut call = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
            if let Some((namespace, name)) = name.split_once('.') {
                call["namespace"] = namespace.into();
                call["name"] = name.into();
            }
            call
        }
        _ => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": turn.words()}]})
        }
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    [
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn messages(turn: &Turn, id: &str) -> [Value; 6] {
    let (block, delta, stop) = match turn {
        Turn::Call(name, arguments) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        _ => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": turn.words()}),
            "end_turn",
        ),
    };
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "m1", "content": [], "usage": {"input_tokens": 100, "output_tokens": 0}});
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn gemini(turn: &Turn) -> Value {
    let part = match turn {
        Turn::Call(name, arguments) => json!({"functionCall": {"name": name, "args": arguments}}),
        _ => json!({"text": turn.words()}),
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120});
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage})
}
