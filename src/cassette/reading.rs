//! Reads a cassette, and says what each of its requests gave the model.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::{Exchange, FORMAT, Heading};
use crate::model::base::error::{Context, Error, Result};

/// In the order of their requests.
pub(super) fn read_exchanges(path: &Path) -> Result<Vec<Exchange>> {
    let name = path.display();
    let mut lines = BufReader::new(
        File::open(path)
            .context(format_args!("cannot read {name}"))
            .map_err(|error| error.hint("check the path"))?,
    )
    .lines();
    match lines
        .next()
        .and_then(|line| serde_json::from_str::<Heading>(&line.ok()?).ok())
    {
        Some(heading) if heading.cassette <= FORMAT => {}
        Some(_) => {
            return Err(
                Error::refused(format!("{name} is of a newer format")).hint("upgrade Sluice")
            );
        }
        None => {
            return Err(Error::refused(format!("{name} is not a cassette"))
                .hint("`sluice cassette record` makes one"));
        }
    }
    let read = |(line, number): (std::io::Result<String>, usize)| {
        serde_json::from_str(&line.context(&name)?)
            .context(format_args!("{name}:{number}"))
            .map_err(|error| error.hint("fix or remove that line"))
    };
    let mut exchanges: Vec<Exchange> = lines.zip(2..).map(read).collect::<Result<_>>()?;
    exchanges.sort_by_key(|exchange| exchange.number);
    Ok(exchanges)
}

#[derive(Serialize)]
pub struct SentRequest {
    pub path: String,
    pub status: u16,
    pub model: Option<String>,
    pub tools: usize,
    pub messages: Vec<SentMessage>,
}

#[derive(Serialize)]
pub struct SentMessage {
    pub role: String,
    pub text: String,
}

/// A part that is no text, such as a tool call, stays as JSON.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => Vec::from_iter(parts.iter().map(text_of)).join("\n"),
        part => {
            let inner = ["text", "content", "parts"].iter().map(|key| &part[key]);
            let mut inner = inner.filter(|inner| !inner.is_null());
            inner.next().map_or_else(|| part.to_string(), text_of)
        }
    }
}

/// The usual APIs each have one of these keys for the system prompt, and one for the conversation.
fn messages_of(body: &Value) -> Vec<SentMessage> {
    let mut messages = Vec::new();
    let mut add = |role: &str, content| {
        messages.push(SentMessage {
            role: role.into(),
            text: text_of(content),
        });
    };
    for prompt in ["system", "instructions", "systemInstruction"]
        .iter()
        .filter_map(|key| body.get(key))
    {
        add("system", prompt);
    }
    for conversation in ["messages", "input", "contents"]
        .iter()
        .filter_map(|key| body.get(key))
    {
        let items = conversation
            .as_array()
            .map_or(std::slice::from_ref(conversation), Vec::as_slice);
        for item in items {
            add(
                item["role"]
                    .as_str()
                    .or(item["type"].as_str())
                    .unwrap_or("user"),
                item,
            );
        }
    }
    messages
}

pub fn sent_requests(path: &Path) -> Result<Vec<SentRequest>> {
    let describe = |Exchange {
                        request, status, ..
                    }| SentRequest {
        status,
        model: request.body["model"].as_str().map(String::from),
        tools: request.body["tools"].as_array().map_or(0, Vec::len),
        messages: messages_of(&request.body),
        path: request.path,
    };
    Ok(read_exchanges(path)?.into_iter().map(describe).collect())
}
