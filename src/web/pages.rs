//! Gives a page's text to an agent, a part at a time.

use std::sync::mpsc;
use std::time::Duration;

use dom_smoothie::{Config, Readability, TextMode};
use serde_json::{Value, json};

use super::fetch::Page;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;

/// Even with every byte escaped, a part fits in the result of a tool.
const PART_BYTES: usize = 16_000;
/// Markup that nests very deeply takes the parser minutes, and much stack.
const PARSE_TIMEOUT: Duration = Duration::from_secs(10);
const PARSER_STACK_BYTES: usize = 256 << 20;

pub fn read(page: &Page, offset: Option<usize>) -> Result<Value> {
    if !page.media_type.contains("html") {
        return as_it_is(page, offset);
    }
    let (title, article) = article(page)?;
    let mut result = part(page, &article, offset)?;
    result["title"] = text::cut(&text::line(&title), 300).into();
    Ok(result)
}

pub fn as_it_is(page: &Page, offset: Option<usize>) -> Result<Value> {
    part(page, &page.text, offset)
}

/// Its title and its text, as Markdown.
fn article(page: &Page) -> Result<(String, String)> {
    let (html, url) = (page.text.clone(), page.url.to_string());
    let (sender, parsed) = mpsc::channel();
    let parse = move || {
        let config = Config {
            text_mode: TextMode::Markdown,
            ..Config::default()
        };
        let article = Readability::new(html, Some(&url), Some(config))
            .and_then(|mut reader| reader.parse())
            .map(|article| (article.title, article.text_content.to_string()));
        let _ = sender.send(article.ok());
    };
    let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
    parser.spawn(parse).context("cannot start the parser")?;
    parsed
        .recv_timeout(PARSE_TIMEOUT)
        .ok()
        .flatten()
        .ok_or_else(|| {
            Error::negative(format!("no article was found on {}", page.url))
                .hint("`web_fetch` gives the page as it is")
        })
}

fn part(page: &Page, whole: &str, offset: Option<usize>) -> Result<Value> {
    let is_kept = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
    let whole = String::from_iter(whole.chars().filter(is_kept));
    let offset = offset.unwrap_or(0);
    if offset > whole.len() {
        return Err(Error::refused(format!(
            "the text ends at offset {}",
            whole.len()
        )));
    }
    let start = whole.floor_char_boundary(offset);
    let end = whole.floor_char_boundary(start + PART_BYTES);
    let mut result = json!({
        "url": page.url.as_str(),
        "text": &whole[start..end],
        "total_length": whole.len(),
        "next_offset": (end < whole.len()).then_some(end),
    });
    if page.is_cut {
        result["note"] = "Only the first 2 MiB of the page were read.".into();
    }
    Ok(result)
}
