//! What other programs are told of Sluice: the man page and schemas.

use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::cli::session::Session;
use crate::config;
use crate::model::base::error::{Context, Result};

/// One page, with a part for each command.
pub fn man(session: &Session) -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let (whole, mut page) = (Man::new(command.clone()), Vec::new());
    let mut write = || {
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        whole.render_description_section(&mut page)?;
        whole.render_options_section(&mut page)?;
        page.extend(b".SH COMMANDS\n");
        command
            .get_subcommands_mut()
            .try_for_each(|inner| part("sluice", inner, &mut page))
    };
    write().context("cannot write the man page")?;
    session.console.text(&format!(
        "{}.SH EXIT STATUS\n{}\n",
        String::from_utf8_lossy(&page),
        crate::cli::EXIT_CODES
    ));
    Ok(())
}

fn part(parent: &str, command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let name = format!("{parent} {}", command.get_name());
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .try_for_each(|inner| part(&name, inner, page));
    }
    let (mut command, mut own) = (
        command.clone().bin_name(&name).disable_help_flag(true),
        Vec::new(),
    );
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
    let lines = body
        .lines()
        .filter(|line| !line.contains(".ds Aq"))
        .map(|line| if line.starts_with(".SH") { ".PP" } else { line });
    page.extend(
        lines
            .fold(format!(".SS \"{name}\"\n"), |all, line| all + line + "\n")
            .bytes(),
    );
    Ok(())
}

pub fn schema(session: &Session, kind: &str) -> Result<()> {
    session.console.json(&config::schema::of(kind)?);
    Ok(())
}
