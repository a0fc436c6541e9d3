//! Connects the agent to an MCP server. The server is our child and not the agent's, so its secrets
//! are in no argument and no file.

use std::process::{Command, Stdio};
use std::rc::Rc;

use super::context::PaneContext;
use super::{browser, helpers};
use crate::config::McpServer;
use crate::ipc::{Link, Reply};
use crate::model::agent::browser::SERVER as BROWSER;
use crate::model::base::error::{Context, Error, Result};
use crate::ops::agents::launch::Launch;
use crate::process::env;
use crate::web::relay;

pub async fn connect(mut link: Link, context: Rc<PaneContext>, name: String) -> Result<()> {
    let tools = &context.launch.program.tools;
    let Some(server) = tools.mcp.get(&name) else {
        let error = Error::refused(format!("this agent has no MCP server {name}"));
        return link.send(&Reply::Failed { error }).await;
    };
    link.send(&Reply::Done).await?;
    let socket = link.into_fd().context("cannot connect the MCP server")?;
    let mut command = command(&context.launch, server)?;
    if tools.has_browser && name == BROWSER {
        return browser::relay(&context, socket, command).await;
    }
    let input = socket
        .try_clone()
        .context("cannot connect the MCP server")?;
    command.stdin(input).stdout(socket);
    helpers::watch(context.clone(), format!("the MCP server {name}"), command).await;
    Ok(())
}

fn command(launch: &Launch, server: &McpServer) -> Result<Command> {
    if let Some(http) = &server.http {
        let details = serde_json::to_string(http).context("cannot describe the server")?;
        let env = launch.env.clone().with(relay::SERVER_VARIABLE, details);
        let mut command = env.command(&launch.location.local.exe);
        command.arg(relay::COMMAND).stderr(Stdio::piped());
        return Ok(command);
    }
    let is_passed = |name: &str| {
        ["PATH", "HOME", env::LANE_MARK].contains(&name)
            || server.pass_env.iter().any(|other| other == name)
    };
    let env = launch.env.clone().only(is_passed).with_all(&server.env);
    let mut command = env.command_in(&server.argv, launch.helpers_dir());
    command.stderr(Stdio::null());
    Ok(command)
}
