//! Keeps the guard's `git` first on the PATH in a login shell, whose profile sets the PATH anew.

use std::path::Path;

use super::quote;
use crate::model::base::error::Result;
use crate::process;
use crate::process::env::Env;

/// The user's own start-up files are still read, and none of them is changed.
pub fn keep_first(folder: &Path, bin: &Path, env: Env) -> Result<Env> {
    let prepend = format!("export PATH={}:\"$PATH\"", quote(bin));
    let env = for_bash(folder, &prepend, env)?;
    for_zsh(folder, &prepend, env)
}

/// bash reads `BASH_ENV` after the profile.
fn for_bash(folder: &Path, prepend: &str, env: Env) -> Result<Env> {
    let mut script = String::new();
    if let Some(own) = env.text("BASH_ENV") {
        // bash would expand the variables in it, as between double quotes.
        let own = own.replace('"', "\\\"");
        script.push_str(&format!("if test -r \"{own}\"; then . \"{own}\"; fi\n"));
    }
    script.push_str(&format!("if shopt -q login_shell; then {prepend}; fi\n"));
    let file = folder.join("bash-env");
    process::write_file(&file, script)?;
    let name = file
        .to_string_lossy()
        .replace('\\', r"\\")
        .replace('$', r"\$")
        .replace('`', r"\`");
    Ok(env.with("BASH_ENV", name))
}

/// zsh looks for each start-up file in `ZDOTDIR`, which leads here only until the profile has been
/// read.
fn for_zsh(folder: &Path, prepend: &str, env: Env) -> Result<Env> {
    let dir = folder.join("zsh");
    let source = |name: &str| {
        let file = format!("\"${{ZDOTDIR:-$HOME}}/{name}\"");
        format!("if [[ -r {file} ]]; then source {file}; fi")
    };
    let zshenv = [
        env.path("ZDOTDIR").map_or("unset ZDOTDIR".into(), |own| {
            format!("ZDOTDIR={}", quote(&own))
        }),
        source(".zshenv"),
        format!(
            "if [[ -o login && -o rcs ]]; then sluice_zdotdir=${{ZDOTDIR-}}; ZDOTDIR={}; fi\n",
            quote(&dir)
        ),
    ];
    let zprofile = [
        "if [[ -n $sluice_zdotdir ]]; then ZDOTDIR=$sluice_zdotdir; else unset ZDOTDIR; fi".into(),
        "unset sluice_zdotdir".into(),
        source(".zprofile"),
        format!("{prepend}\n"),
    ];
    process::write_file(&dir.join(".zshenv"), zshenv.join("\n"))?;
    process::write_file(&dir.join(".zprofile"), zprofile.join("\n"))?;
    Ok(env.with("ZDOTDIR", dir))
}
