//! Searches the web through an MCP server, and the news through an RSS feed.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::fetch;
use super::mcp_client::Client;
use crate::model::agent::web::SearchServices;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::process::env::Env;

/// For each of the requests that a search takes.
const TIMEOUT: Duration = Duration::from_secs(40);
const MAX_QUERY_BYTES: usize = 2_000;
const MAX_RESULT_BYTES: usize = 24_000;
/// The names under which search servers take the number of results.
const COUNT_ARGUMENTS: [&str; 4] = ["numResults", "count", "max_results", "limit"];

fn checked_count(query: &str, count: Option<u32>) -> Result<u32> {
    if query.trim().is_empty() || query.len() > MAX_QUERY_BYTES {
        return Err(Error::refused(format!(
            "a query has from 1 to {MAX_QUERY_BYTES} bytes"
        )));
    }
    Ok(count.unwrap_or(5).clamp(1, 10))
}

pub fn web(services: &SearchServices, env: &Env, query: &str, count: Option<u32>) -> Result<Value> {
    let count = checked_count(query, count)?;
    let client = Client::new(&services.search, env, TIMEOUT)?;
    client.initialize()?;
    let name = &services.search_tool;
    let listed = client.request("tools/list", json!({}))?;
    let mut tools = listed["tools"].as_array().into_iter().flatten();
    let Some(tool) = tools.find(|tool| tool["name"] == **name) else {
        return Err(
            Error::refused(format!("the search server has no tool `{name}`"))
                .hint("the operator can name another in `web.search.tool`"),
        );
    };
    let takes = |argument: &str| !tool["inputSchema"]["properties"][argument].is_null();
    let mut arguments = json!({ "query": query });
    if takes("objective") {
        arguments["objective"] = query.into();
    }
    if let Some(argument) = COUNT_ARGUMENTS.into_iter().find(|argument| takes(argument)) {
        arguments[argument] = count.into();
    }
    let result = client.request(
        "tools/call",
        json!({ "name": name, "arguments": arguments }),
    )?;
    let blocks = result["content"].as_array().into_iter().flatten();
    let found = Vec::from_iter(blocks.filter_map(|block| block["text"].as_str())).join("\n");
    let found = text::clean(&found);
    if result["isError"] == true {
        let cause = text::cut(&found, 400);
        return Err(Error::negative(format!("the search server says: {cause}")));
    }
    Ok(json!({ "results": &found[..found.floor_char_boundary(MAX_RESULT_BYTES)] }))
}

#[derive(Deserialize)]
struct Feed {
    channel: Channel,
}

#[derive(Deserialize)]
struct Channel {
    #[serde(default)]
    item: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    title: String,
    link: String,
    pub_date: String,
}

pub fn news(feed: &str, query: &str, count: Option<u32>) -> Result<Value> {
    let count = checked_count(query, count)?;
    let mut url = Url::parse(feed).context("`web.news_url` is not a URL")?;
    url.query_pairs_mut().append_pair("q", query);
    // The user has named the feed, so it may be on a network of their own.
    let page = fetch::get(url.as_str(), &mut |reached, _| {
        if reached.origin() == url.origin() {
            return Ok(());
        }
        Err(Error::refused(
            "the news feed redirects to a private address",
        ))
    })?;
    let feed: Feed = quick_xml::de::from_str(&page.text).context("the news feed is not RSS")?;
    let items = feed.channel.item.iter().take(count as usize).map(|item| {
        let short = |words: &str, length| text::cut(&text::line(words), length);
        json!({
            "title": short(&item.title, 300),
            "url": short(&item.link, 2_000),
            "published": short(&item.pub_date, 40),
        })
    });
    Ok(json!({ "results": Vec::from_iter(items) }))
}
