//! The operator's editor.

use std::path::Path;
use std::process::Command;

use super::env::Env;
use crate::model::base::error::{Error, Result};

pub fn command(env: &Env, file: &Path) -> Result<Command> {
    let dir = file.parent().unwrap_or(file);
    let words = env.text("VISUAL").or(env.text("EDITOR")).unwrap_or("vi");
    let argv = shlex::split(words).unwrap_or_default();
    let program = argv
        .first()
        .and_then(|program| env.find_program(program, dir));
    if !dir.is_dir() || program.is_none() {
        return Err(
            Error::refused(format!("cannot open {} with `{words}`", file.display()))
                .hint("set EDITOR to an editor that is installed"),
        );
    }
    let mut command = env.command_in(&argv, dir);
    command.arg(file);
    Ok(command)
}
