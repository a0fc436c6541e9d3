//! The part of a config file that goes to hosts, and adding a host to the user's config.

use toml_edit::{DocumentMut, Item, Table, value};

use super::Source;
use crate::model::base::error::{Context, Result};
use crate::model::base::text;

/// How lanes are to be worked and judged, on any machine.
const SENT_FROM_ANY_FILE: &str =
    "checks protect roles autopilot sandbox branch names approval_phrase timeline_content";
/// These name programs and paths, so the user's own stay with the machine that they were made for.
const SENT_FROM_A_PROJECT: &str = "hooks agents warm ports";

#[derive(Clone, Copy, PartialEq)]
pub enum ConfigOrigin {
    Personal,
    /// The project's file that is not committed.
    Private,
    Committed,
}

fn parse(source: &Source) -> Result<DocumentMut> {
    (source.text.parse()).context(format_args!("cannot read {}", source.name))
}

pub fn part_for_hosts(source: &Source, origin: ConfigOrigin) -> Result<Source> {
    let failed = format!("cannot read {}", source.name);
    let mut table: toml::Table = source.text.parse().context(&failed)?;
    table.retain(|key, _| {
        text::is_among(SENT_FROM_ANY_FILE, key)
            || (origin != ConfigOrigin::Personal && text::is_among(SENT_FROM_A_PROJECT, key))
    });
    let mut keep_in = |name: &str, keep: fn(&str) -> bool| {
        if let Some(inner) = table.get_mut(name).and_then(toml::Value::as_table_mut) {
            inner.retain(|key, _| keep(key));
        }
    };
    keep_in("sandbox", |key| key == "always");
    keep_in("autopilot", |key| key != "issues");
    keep_in("hooks", |key| key != "attention");
    // An agent's variables can be the user's keys, so the host uses its own agent of that name.
    if origin == ConfigOrigin::Private
        && let Some(agents) = table.get_mut("agents").and_then(toml::Value::as_table_mut)
    {
        agents.retain(|_, agent| agent.get("env").is_none());
    }
    Ok(Source {
        name: source.name.clone(),
        text: toml::to_string(&table).context(&failed)?,
    })
}

/// The file's text with this host, and with its comments and other settings as they were.
pub fn with_host(
    source: &Source,
    name: &str,
    destination: &str,
    max_lanes: Option<u32>,
) -> Result<String> {
    let mut document = parse(source)?;
    let hosts = document.entry("hosts").or_insert_with(|| {
        let mut hosts = Table::new();
        hosts.set_implicit(true);
        Item::Table(hosts)
    });
    if hosts.is_table() {
        hosts[name].or_insert(toml_edit::table());
    }
    hosts[name]["ssh"] = value(destination);
    if let Some(max_lanes) = max_lanes {
        hosts[name]["max_lanes"] = value(i64::from(max_lanes));
    }
    Ok(document.to_string())
}

/// `None` if the file has no such host.
pub fn without_host(source: &Source, name: &str) -> Result<Option<String>> {
    let mut document = parse(source)?;
    let hosts = document.get_mut("hosts").and_then(Item::as_table_like_mut);
    let removed = hosts.and_then(|hosts| hosts.remove(name));
    Ok(removed.map(|_| document.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(text: &str) -> Source {
        Source {
            name: "config.toml".into(),
            text: text.into(),
        }
    }

    #[test]
    fn a_host_gets_the_rules_and_nothing_that_belongs_to_this_machine() {
        let file = source(
            "# A comment with a secret\nprotect = ['gold']\nhooks = { setup = ['make'], \
             attention = ['push', 'secret'] }\nsandbox = { always = true, read = ['/secret'] }\n\
             [mcp.db]\nenv.KEY = 'secret'\n[hosts.secret]\n[agents.pi]\nenv.KEY = 'mine'\n",
        );
        use ConfigOrigin::{Committed, Personal, Private};
        for origin in [Personal, Private, Committed] {
            let sent = part_for_hosts(&file, origin).unwrap().text;
            assert!(sent.contains("gold") && sent.contains("always") && !sent.contains("secret"));
            assert_eq!(sent.contains("make"), origin != Personal);
            assert_eq!(sent.contains("mine"), origin == Committed);
        }
    }

    #[test]
    fn adding_and_removing_a_host_keeps_the_rest_of_the_file() {
        let before = "# Mine\ntheme = 'dark'\n";
        let added = with_host(&source(before), "box", "me@box", Some(3)).unwrap();
        assert_eq!(
            added,
            format!("{before}\n[hosts.box]\nssh = \"me@box\"\nmax_lanes = 3\n")
        );
        assert_eq!(
            without_host(&source(&added), "box").unwrap().unwrap(),
            before
        );
        let inline = with_host(&source("hosts = { a = {} }"), "b", "b", None).unwrap();
        assert_eq!(
            inline.parse::<toml::Table>().unwrap()["hosts"]["b"]["ssh"].as_str(),
            Some("b")
        );
    }
}
