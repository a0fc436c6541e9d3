//! TOML and JSON as one kind of tree, in which every value knows its place.

use jsonc_parser::Scanner;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

/// A mistake, at a byte offset.
pub struct Fault {
    pub at: usize,
    pub cause: String,
}

pub struct Node {
    pub at: usize,
    pub value: Value,
}

pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Entry>),
    /// A date, or a number out of range. No key takes one.
    Other,
}

pub struct Entry {
    pub at: usize,
    pub key: String,
    pub node: Node,
}

/// A document that opens with `{` is JSON, which no TOML document can.
pub fn parse(text: &str, named_json: bool) -> Result<Node, Vec<Fault>> {
    if named_json || text.trim_start().starts_with('{') {
        let mut scanner = Scanner::new(text, &Default::default());
        let tokens = std::iter::from_fn(|| Some((scanner.scan().ok()??, scanner.token_start())));
        check_size(
            tokens.map(|(token, at)| (at, matches!(token, Token::OpenBrace | Token::OpenBracket))),
        )?;
        parse_json(text)
    } else {
        let opens = [
            TokenKind::Dot,
            TokenKind::LeftCurlyBracket,
            TokenKind::LeftSquareBracket,
        ];
        check_size(
            toml_parser::Source::new(text)
                .lex()
                .map(|token| (token.span().start(), opens.contains(&token.kind()))),
        )?;
        parse_toml(text)
    }
}

/// Refuses a document that would take too much memory to parse. Two bytes of text can open a table
/// that takes a kilobyte, so the file's size is not enough of a limit. Each token comes with its
/// offset, and whether it can open a table or a list.
fn check_size(tokens: impl Iterator<Item = (usize, bool)>) -> Result<(), Vec<Fault>> {
    let mut opened = 0;
    for (count, (at, opens)) in tokens.enumerate() {
        opened += usize::from(opens);
        if opened > 60_000 || count >= 500_000 {
            return Err(vec![Fault {
                at,
                cause: "it is over the limit of 60,000 tables and lists, or of 500,000 tokens"
                    .into(),
            }]);
        }
    }
    Ok(())
}

fn parse_toml(text: &str) -> Result<Node, Vec<Fault>> {
    // Every byte can be a mistake, so only the first mistake of a large file is reported.
    let (table, errors) = if text.len() > 128 << 10 {
        match DeTable::parse(text) {
            Ok(table) => (table, Vec::new()),
            Err(first) => (Spanned::new(0..0, DeTable::new()), vec![first]),
        }
    } else {
        DeTable::parse_recoverable(text)
    };
    if errors.is_empty() {
        return Ok(Node {
            at: 0,
            value: toml_table(table.into_inner()),
        });
    }
    let fault = |error: &toml::de::Error| Fault {
        at: error.span().map_or(0, |span| span.start),
        cause: error.message().replace('\n', "; "),
    };
    let mut faults: Vec<_> = errors.iter().map(fault).collect();
    // One syntax error makes the parser report several on the same line.
    faults.sort_by_key(|fault| fault.at);
    faults.dedup_by(|next, first| {
        text.get(first.at..next.at)
            .is_some_and(|between| !between.contains('\n'))
    });
    Err(faults)
}

fn toml_table(table: DeTable) -> Value {
    let entry = |(key, value): (Spanned<std::borrow::Cow<str>>, _)| Entry {
        at: key.span().start,
        key: key.into_inner().into_owned(),
        node: toml_node(value),
    };
    let mut entries: Vec<_> = table.into_iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.at);
    Value::Table(entries)
}

fn toml_node(value: Spanned<DeValue>) -> Node {
    let at = value.span().start;
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text.into_owned()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or(Value::Other, |n| Value::Number(n as f64)),
        DeValue::Float(number) => number.as_str().parse().map_or(Value::Other, Value::Number),
        DeValue::Boolean(flag) => Value::Bool(flag),
        DeValue::Datetime(_) => Value::Other,
        DeValue::Array(items) => Value::List(items.into_iter().map(toml_node).collect()),
        DeValue::Table(table) => toml_table(table),
    };
    Node { at, value }
}

fn parse_json(text: &str) -> Result<Node, Vec<Fault>> {
    // Comments and trailing commas are harmless. A missing comma between two words is a mistake.
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        ..Default::default()
    };
    match jsonc_parser::parse_to_ast(text, &Default::default(), &options) {
        Ok(parsed) => parsed.value.map(json_node).ok_or_else(|| {
            vec![Fault {
                at: 0,
                cause: "the file is empty".into(),
            }]
        }),
        Err(error) => Err(vec![Fault {
            at: error.range().start,
            cause: error.kind().to_string(),
        }]),
    }
}

fn json_node(value: ast::Value) -> Node {
    let at = value.start();
    let entry = |property: ast::ObjectProp| Entry {
        at: property.range.start,
        key: property.name.into_string(),
        node: json_node(property.value),
    };
    let value = match value {
        ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
        ast::Value::NumberLit(number) => number.value.parse().map_or(Value::Other, Value::Number),
        ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::Array(array) => {
            Value::List(array.elements.into_iter().map(json_node).collect())
        }
        ast::Value::Object(object) => {
            Value::Table(object.properties.into_iter().map(entry).collect())
        }
    };
    Node { at, value }
}
