//! The tools that a lane's agent is given: Sluice's own, the web, a browser and MCP servers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agents::wiring::Connector;
use crate::config::{BrowserSettings, McpServer, Settings};
use crate::model::agent::manifest::Bridge;
use crate::model::agent::web::{SearchServices, WebTool};
use crate::model::agent::{browser, control};
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::project::configure::Agent;
use crate::process::env::Env;
use crate::web::mcp_client;

/// The hidden command that connects an agent to an MCP server.
pub const MCP_COMMAND: &str = "__mcp";

const BROWSERS: [&str; 4] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
];
/// What a browser needs to find its display, its fonts and its downloaded builds.
const BROWSER_VARIABLES: [&str; 7] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "LANG",
    "TMPDIR",
    "PLAYWRIGHT_BROWSERS_PATH",
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Toolset {
    pub mcp: BTreeMap<String, McpServer>,
    /// It is given Sluice's own MCP server.
    pub has_control: bool,
    /// Present if that server also offers the web tools.
    pub web: Option<SearchServices>,
    /// The server called `browser` is Playwright's, whose calls Sluice judges.
    pub has_browser: bool,
}

impl Toolset {
    /// Also gives a notice for each tool that the config gives the agent and that it cannot have.
    pub fn of(
        project: &Project,
        lane: &Lane,
        agent: &Agent,
        settings: &Settings,
    ) -> (Self, Vec<String>) {
        let name = &agent.name;
        let is_bridged = agent.manifest.bridge() != Bridge::None;
        let mut tools = Self::default();
        let mut notices = Vec::new();
        for (server_name, server) in &settings.mcp {
            let token =
                (server.http.as_ref()).map(|http| mcp_client::token(http, &project.local().env));
            match token {
                _ if !server.agents.contains(name) => {}
                _ if !is_bridged => {
                    notices.push(format!(
                        "Sluice cannot give the MCP server {server_name} to {name}"
                    ));
                }
                Some(Err(error)) => {
                    notices.push(format!("the MCP server {server_name} is left out: {error}"));
                }
                _ => drop(tools.mcp.insert(server_name.clone(), server.clone())),
            }
        }
        tools.has_control = is_bridged
            && agent.manifest.control != Some(false)
            && !tools.mcp.contains_key(control::SERVER);

        let sandbox = lane.opening.sandbox;
        if let Some(web) = (settings.web.as_ref()).filter(|web| web.agents.contains(name)) {
            if sandbox > Some(Sandbox::Online) {
                notices.push("the web tools are left out, since the sandbox has no network".into());
            } else if !tools.has_control {
                notices.push(format!("Sluice cannot give the web tools to {name}"));
            } else {
                tools.web = Some(web.services.clone());
            }
        }
        if let Some(wanted) = (settings.browser.as_ref()).filter(|it| it.agents.contains(name)) {
            if sandbox.is_some() {
                notices
                    .push("the browser is left out, since it would run outside the sandbox".into());
            } else if !is_bridged || tools.mcp.contains_key(browser::SERVER) {
                notices.push(format!("Sluice cannot give its browser to {name}"));
            } else {
                let server = browser_server(project, lane, wanted);
                tools.mcp.insert(browser::SERVER.into(), server);
                tools.has_browser = true;
            }
        }
        (tools, notices)
    }

    /// `exe` is this program, and `socket` the supervisor's.
    pub fn connectors(&self, exe: &str, socket: &str) -> Vec<Connector> {
        let connector = |name: &str, args: &[&str], asks_by_itself| Connector {
            name: name.into(),
            command: exe.into(),
            args: args.iter().map(|arg| arg.to_string()).collect(),
            asks_by_itself,
        };
        let mut connectors = Vec::from_iter(self.mcp.keys().map(|name| {
            let is_the_browser = self.has_browser && name == browser::SERVER;
            connector(name, &[MCP_COMMAND, socket, name], is_the_browser)
        }));
        if self.has_control {
            let mut args = vec!["mcp", "--socket", socket];
            args.extend(self.web.as_ref().map(|_| "--web"));
            connectors.push(connector(control::SERVER, &args, true));
        }
        connectors
    }

    /// Whether the tool, as an agent spells its name, is one that asks the operator by itself.
    pub fn asks_by_itself(&self, tool: &str) -> bool {
        let of = |server: &str| {
            let long = tool.strip_prefix(&format!("mcp__{server}__"));
            long.or(tool.strip_prefix(&format!("{server}_")))
        };
        let is_in = |names: &str| of(control::SERVER).is_some_and(|own| text::is_among(names, own));
        (self.has_control && is_in(control::Tool::NAMES))
            || (self.web.is_some() && is_in(WebTool::NAMES))
            || (self.has_browser
                && of(browser::SERVER).is_some_and(|own| own.starts_with("browser_")))
    }
}

/// The path of an installed Chromium or Chrome.
fn installed_browser(env: &Env, lane: &Lane) -> Option<String> {
    let mut names = BROWSERS.iter();
    let path = names.find_map(|name| env.find_program(name, &lane.opening.path))?;
    Some(path.display().to_string())
}

fn browser_server(project: &Project, lane: &Lane, settings: &BrowserSettings) -> McpServer {
    let folder = project.layout.lane_dir(lane.id).join("browser");
    let mut argv = settings.argv.clone();
    let has_option = |name: &str| settings.argv.iter().any(|arg| arg.starts_with(name));
    for (option, name) in [("--user-data-dir", "profile"), ("--output-dir", "output")] {
        argv.push(format!("{option}={}", folder.join(name).display()));
    }
    if !has_option("--browser") && !has_option("--executable-path") {
        let path = installed_browser(&project.local().env, lane);
        argv.extend(path.map(|path| format!("--executable-path={path}")));
    }
    // Chromium's own sandbox does not start for root.
    if rustix::process::geteuid().is_root() {
        argv.push("--no-sandbox".into());
    }
    McpServer {
        argv,
        pass_env: BROWSER_VARIABLES.map(String::from).into(),
        ..McpServer::default()
    }
}
