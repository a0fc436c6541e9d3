//! Prints the man page and the JSON Schemas.

use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::cli::session::Session;
use crate::config;
use crate::model::base::error::{Context, Result};

/// One page, with a section for each command.
pub fn man(session: &Session) -> Result<()> {
    let command = Cli::command().disable_help_subcommand(true);
    let whole = Man::new(command.clone());
    let mut page = Vec::new();
    let mut write = || -> std::io::Result<()> {
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        whole.render_description_section(&mut page)?;
        whole.render_options_section(&mut page)?;
        page.extend(b".SH COMMANDS\n");
        for inner in command.get_subcommands() {
            write_section("sluice", inner, &mut page)?;
        }
        Ok(())
    };
    write().context("cannot write the man page")?;
    session.console.text(&format!(
        "{}.SH EXIT STATUS\n{}\n",
        String::from_utf8_lossy(&page),
        crate::cli::EXIT_CODES
    ));
    Ok(())
}

fn write_section(parent: &str, command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let name = format!("{parent} {}", command.get_name());
    if command.has_subcommands() {
        for inner in command.get_subcommands() {
            write_section(&name, inner, page)?;
        }
        return Ok(());
    }
    let mut command = command.clone().bin_name(&name).disable_help_flag(true);
    let mut own = Vec::new();
    let man = Man::new(command.clone());
    // The page's own synopsis would leave out the options' values.
    let usage = command.render_usage().to_string();
    let usage = usage
        .trim_start_matches("Usage:")
        .trim()
        .replace('-', "\\-");
    own.extend(format!(".PP\n\\fB{usage}\\fR\n").bytes());
    man.render_description_section(&mut own)?;
    man.render_options_section(&mut own)?;
    let body = String::from_utf8_lossy(&own);
    page.extend(format!(".SS \"{name}\"\n").bytes());
    // The command's own headings become paragraphs, and the page has defined `Aq` already.
    for line in body.lines().filter(|line| !line.contains(".ds Aq")) {
        let line = if line.starts_with(".SH") { ".PP" } else { line };
        page.extend(line.bytes());
        page.push(b'\n');
    }
    Ok(())
}

pub fn schema(session: &Session, kind: &str) -> Result<()> {
    session.console.json(&config::schema::of(kind)?);
    Ok(())
}
