//! `sluice mcp`: Sluice's tools for agents, over the standard streams.

mod outside;
pub mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::generate::SchemaSettings;
use serde_json::json;

use crate::api::Caller;
use crate::ipc::{self, Link, Reply, Request};
use crate::model::agent::control::{self, Tool};
use crate::model::agent::web::WebTool;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::text::is_among;

const INSTRUCTIONS: &str = "You work in a lane of Sluice. Only checks that Sluice runs count as \
     evidence. Other lanes need a lease from the operator.";
/// A client gives up on a call that is silent for a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
const INVALID_CALL: &str = "the call is not valid";
const MAX_RESULT_BYTES: usize = 64 << 10;

pub enum Server {
    /// For a lane's agent. It only carries each call to the supervisor with this socket, so it
    /// works in a sandbox.
    InLane {
        socket: PathBuf,
        offers_web: bool,
    },
    Outside(Box<Caller>),
}

pub fn serve(server: Server) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let served = runtime.block_on(async {
        let (passed, input) = tokio::io::duplex(1 << 16);
        let serving = async {
            let running = server
                .serve((passed, tokio::io::stdout()))
                .await
                .context("no MCP client spoke")?;
            running
                .waiting()
                .await
                .context("the MCP connection broke")?;
            Ok(())
        };
        tokio::select! {
            served = serving => served,
            Err(error) = pass_lines(input) => Err(error),
        }
    });
    // The thread that reads the standard input may never return.
    runtime.shutdown_background();
    served
}

/// Passes stdin to the server, and refuses an overlong line. The library has no limit of its own.
async fn pass_lines(mut to: impl AsyncWrite + Unpin) -> Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let mut line = Vec::new();
    while let Some(whole) = ipc::next_line(&mut input, &mut line)
        .await
        .context("cannot read from the MCP client")?
    {
        to.write_all((whole + "\n").as_bytes())
            .await
            .context("the MCP connection broke")?;
    }
    to.shutdown().await.context("the MCP connection broke")
}

/// A tool for each variant of `T`.
fn tools_of<T: schemars::JsonSchema>() -> Vec<rmcp::model::Tool> {
    let schema = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    let tool = |variant: &serde_json::Value| {
        let mut input = variant["properties"]["arguments"].as_object()?.clone();
        let required = input.get("required").cloned().unwrap_or(json!([]));
        // Some model providers refuse a list of types, and an object with no properties.
        for property in input
            .entry("properties")
            .or_insert(json!({}))
            .as_object_mut()?
            .values_mut()
        {
            if let Some(first) = property["type"].get(0).cloned() {
                property["type"] = first;
            }
            property.as_object_mut()?.remove("format");
        }
        input.insert("required".into(), required);
        Some(rmcp::model::Tool::new(
            variant["properties"]["tool"]["const"].as_str()?.to_owned(),
            variant["description"].as_str()?.to_owned(),
            input,
        ))
    };
    schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(tool)
        .collect()
}

/// Only a supervisor remembers the keys that make a call safe to repeat. Here a repeated call needs
/// a second approval.
fn outside_tools() -> Vec<rmcp::model::Tool> {
    let mut offered = Vec::new();
    for mut tool in tools_of::<Tool>() {
        let Some((_, about)) = outside::TOOLS.iter().find(|(name, _)| *name == tool.name) else {
            continue;
        };
        tool.description = Some((*about).into());
        let schema = std::sync::Arc::make_mut(&mut tool.input_schema);
        if let Some(properties) = schema["properties"].as_object_mut() {
            properties.remove("key");
        }
        offered.push(tool);
    }
    offered
}

async fn through_supervisor(socket: &Path, request: &Request) -> Result<(Outcome, String)> {
    let mut supervisor = Link::to(socket).await?;
    supervisor.send(request).await?;
    let Reply::Ran {
        outcome,
        stdout,
        stderr,
    } = supervisor.receive::<Reply>().await?.checked()?
    else {
        return Err(Error::inconclusive("the supervisor gave no result"));
    };
    let value = serde_json::from_str::<serde_json::Value>(&stdout);
    Ok((outcome, value.map_or(stderr, |value| value.to_string())))
}

impl Server {
    async fn call(
        &self,
        request: CallToolRequestParams,
        client: &str,
    ) -> Result<(Outcome, String)> {
        let arguments = request.arguments.unwrap_or_default();
        let call = json!({ "tool": request.name, "arguments": arguments });
        let is_for_the_web = is_among(WebTool::NAMES, &request.name);
        let (outcome, mut text) = match self {
            Self::InLane { socket, .. } if is_for_the_web => {
                let tool = serde_json::from_value(call).context(INVALID_CALL)?;
                through_supervisor(socket, &Request::Web { tool }).await?
            }
            Self::InLane { socket, .. } => {
                let tool = serde_json::from_value(call).context(INVALID_CALL)?;
                through_supervisor(socket, &Request::Use { tool }).await?
            }
            Self::Outside(caller) => {
                let tool = serde_json::from_value(call).context(INVALID_CALL)?;
                let result = outside::call(caller, client, &request.name, tool).await?;
                (result.outcome, result.value.to_string())
            }
        };
        if text.len() > MAX_RESULT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
            text += "… (cut at 64 KiB)";
        }
        Ok((outcome, text))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                control::SERVER,
                env!("CARGO_PKG_VERSION"),
            ))
            .with_instructions(match self {
                Self::InLane { .. } => INSTRUCTIONS,
                Self::Outside(_) => outside::INSTRUCTIONS,
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(match self {
            Self::InLane {
                offers_web: true, ..
            } => [tools_of::<Tool>(), tools_of::<WebTool>()].concat(),
            Self::InLane { .. } => tools_of::<Tool>(),
            Self::Outside(_) => outside_tools(),
        }))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let report_progress = async {
            for count in 1_u32.. {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                if let Some(token) = context.meta.get_progress_token() {
                    // If the client has gone, the call is cancelled anyway.
                    let _ = context
                        .peer
                        .notify_progress(ProgressNotificationParam::new(token, count.into()))
                        .await;
                }
            }
        };
        let client = context.peer.peer_info();
        let client = client
            .as_ref()
            .map_or("an agent", |info| &info.client_info.name);
        // Dropping the call closes its connection, which withdraws its request from the inbox.
        let called = tokio::select! {
            called = self.call(request, client) => called,
            () = context.ct.cancelled() => Err(Error::inconclusive("the call was cancelled")),
            () = report_progress => Err(Error::inconclusive("the call took too long")),
        };
        let (outcome, text) = called.unwrap_or_else(|error| {
            (
                error.outcome,
                json!({ "error": error.cause, "hint": error.hint }).to_string(),
            )
        });
        let content = vec![ContentBlock::text(text)];
        Ok(if outcome == Outcome::Done {
            CallToolResult::success(content)
        } else {
            CallToolResult::error(content)
        }
        .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tools_that_pass_the_gate_are_those_on_offer() {
        for (tools, expected) in [
            (tools_of::<Tool>(), Tool::NAMES),
            (tools_of::<WebTool>(), WebTool::NAMES),
        ] {
            let names = Vec::from_iter(tools.iter().map(|tool| tool.name.as_ref()));
            assert_eq!(names.join(" "), expected);
        }
    }
}
