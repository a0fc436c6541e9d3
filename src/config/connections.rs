//! Reads the tools that the user gives to agents: MCP servers, the web and a browser.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use super::field::{Field, Table};
use crate::model::agent::web::{HttpServer, SearchServices, names_a_private_host};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpServer {
    /// The command of a server that speaks on its standard streams.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    /// Set instead of a command.
    #[serde(default)]
    pub http: Option<HttpServer>,
    pub agents: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebSettings {
    pub agents: Vec<String>,
    pub services: SearchServices,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrowserSettings {
    pub agents: Vec<String>,
    /// The command of Playwright's MCP server.
    pub argv: Vec<String>,
}

fn agents(table: &mut Table) -> Vec<String> {
    let agents = table.need("agents").and_then(Field::texts);
    agents.unwrap_or_default()
}

fn url(field: Field) -> Option<Url> {
    match Url::parse(field.non_blank()?.trim()) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Some(url),
        _ => field.fault("this must be a URL that starts with https:// or http://"),
    }
}

fn http_server(table: &mut Table) -> Option<HttpServer> {
    let url = table.read("url", url);
    let token_variable = table.read("token_variable", |field| {
        let name = field.non_blank()?;
        let is_a_name = name
            .chars()
            .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        match &url {
            _ if !is_a_name => field.fault("this must name a variable in capitals, without `$`"),
            None => field.fault("a token needs a `url`"),
            Some(url) if url.scheme() != "https" && !names_a_private_host(url) => {
                field.fault("a token needs an https:// `url`")
            }
            Some(_) => Some(name),
        }
    });
    Some(HttpServer {
        url: url?.into(),
        token_variable,
    })
}

pub(super) fn mcp_server(field: Field) -> Option<McpServer> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if field.key.is_empty() || !field.key.chars().all(is_allowed) {
        return field.fault(format!(
            "`{}` is not a valid MCP server name; use letters, digits, - and _",
            field.key
        ));
    }
    field.table(|table| {
        let argv = match (table.get("url"), table.get("argv")) {
            (Some(_), Some(argv)) => argv.fault("a server has `argv` or `url`, but not both"),
            (Some(_), None) => None,
            (None, _) => table.need("argv").and_then(Field::argv),
        };
        McpServer {
            argv: argv.unwrap_or_default(),
            env: table.read("env", Field::variables).unwrap_or_default(),
            pass_env: table.read("pass_env", Field::texts).unwrap_or_default(),
            http: http_server(table),
            agents: agents(table),
        }
    })
}

pub(super) fn web(table: &mut Table) -> WebSettings {
    let mut services = SearchServices::default();
    let mut search = |table: &mut Table| {
        if let Some(server) = http_server(table) {
            services.search = server;
        }
        if let Some(tool) = table.read("tool", Field::non_blank) {
            services.search_tool = tool;
        }
    };
    table.read("search", |field| field.table(&mut search));
    if let Some(feed) = table.read("news_url", url) {
        services.news_url = feed.into();
    }
    WebSettings {
        agents: agents(table),
        services,
    }
}

pub(super) fn browser(table: &mut Table) -> BrowserSettings {
    let usual = || ["playwright-mcp", "--headless"].map(String::from).into();
    BrowserSettings {
        agents: agents(table),
        argv: table.read("argv", Field::argv).unwrap_or_else(usual),
    }
}
