//! A virtual environment that has all the packages of another, and takes new installs itself.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::state::State;
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Digest;

/// The link from a thin environment to the one beneath it. It is made last.
const BASE: &str = "sluice-base";
/// Older kernels cut a script's first line here.
const MAX_SHEBANG: usize = 127;

pub fn base_of(venv: &Path) -> Option<PathBuf> {
    fs::read_link(venv.join(BASE)).ok()
}

/// Makes it if need be. `None` if `base` has no interpreter or no packages.
pub fn over(base: &Path, state: &State) -> Result<Option<PathBuf>> {
    let python = ["bin/python3", "bin/python"]
        .iter()
        .find_map(|name| base.join(name).canonicalize().ok());
    let (Some(python), Some(packages)) = (python, site_packages(base)) else {
        return Ok(None);
    };
    let thin = state
        .venvs()
        .join(Digest::of(format!("{base:?} {python:?} {packages:?}")).short());
    let make = || {
        if base_of(&thin).is_none() {
            create(&thin, base, &python, &packages, &state.python())?;
        }
        add_programs(&thin, base, &python)
    };
    make().context(format_args!(
        "cannot make a virtual environment in {}",
        thin.display()
    ))?;
    Ok(Some(thin))
}

/// Such as `lib/python3.12/site-packages`.
fn site_packages(base: &Path) -> Option<PathBuf> {
    let versions = fs::read_dir(base.join("lib"))
        .ok()?
        .flatten()
        .filter(|entry| !entry.path().is_symlink());
    let folders = versions.map(|entry| {
        Path::new("lib")
            .join(entry.file_name())
            .join("site-packages")
    });
    folders.filter(|folder| base.join(folder).is_dir()).max()
}

fn create(
    thin: &Path,
    base: &Path,
    python: &Path,
    packages: &Path,
    redirect: &Path,
) -> io::Result<()> {
    fs::create_dir_all(thin.join("bin"))?;
    fs::create_dir_all(thin.join(packages))?;
    // A conda environment has no such file, and is itself the interpreter's home.
    let config = fs::read_to_string(base.join("pyvenv.cfg")).unwrap_or_else(|_| {
        let home = python.parent().unwrap_or(base).display();
        format!("home = {home}\ninclude-system-site-packages = true\n")
    });
    fs::write(thin.join("pyvenv.cfg"), config)?;
    if !thin.join("lib64").is_symlink() {
        symlink("lib", thin.join("lib64"))?;
    }
    // A JSON string is a Python string too.
    let quoted = |path: &Path| serde_json::Value::from(path.to_string_lossy()).to_string();
    let lines = [
        format!(
            "import site; site.addsitedir({})",
            quoted(&base.join(packages))
        ),
        redirect.display().to_string(),
        "import sluice_redirect; sluice_redirect.install()\n".into(),
    ];
    // Python reads these files in order of name, and what the worktree installs must come first.
    fs::write(thin.join(packages).join("zz_sluice.pth"), lines.join("\n"))?;
    symlink(base, thin.join(BASE))
}

/// Adds the programs that the thin environment lacks, since the operator may have installed more.
fn add_programs(thin: &Path, base: &Path, python: &Path) -> io::Result<()> {
    let is_venv = base.join("pyvenv.cfg").exists();
    for entry in fs::read_dir(base.join("bin"))?.flatten() {
        let from = entry.path();
        let to = thin.join("bin").join(entry.file_name());
        if to.symlink_metadata().is_ok() || !from.is_file() {
            continue;
        }
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_interpreter = name
            .strip_prefix("python")
            .is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'));
        if is_interpreter || from.canonicalize()? == python {
            symlink(python, &to)?;
        } else if name.starts_with("activate") && is_venv {
            let script = String::from_utf8_lossy(&fs::read(&from)?).into_owned();
            fs::write(
                &to,
                script.replace(&*base.to_string_lossy(), &thin.to_string_lossy()),
            )?;
        } else if let Some(body) =
            python_script(&from).filter(|_| name != "conda" && name != "mamba")
        {
            fs::write(&to, shebang(&thin.join("bin/python")) + &body)?;
            fs::set_permissions(&to, fs::Permissions::from_mode(0o755))?;
        } else if is_venv {
            symlink(&from, &to)?;
        }
    }
    Ok(())
}

/// A Python script, less the lines that name its interpreter.
fn python_script(path: &Path) -> Option<String> {
    let mut file = fs::File::open(path).ok()?;
    let mut start = [0; 2];
    file.read_exact(&mut start)
        .ok()
        .filter(|()| start == *b"#!")?;
    let text = io::read_to_string(file).ok()?;
    let (first, rest) = text.split_once('\n')?;
    if rest.starts_with("'''exec'") {
        return Some(rest.splitn(3, '\n').nth(2)?.into());
    }
    first
        .rsplit('/')
        .next()?
        .contains("python")
        .then(|| rest.into())
}

fn shebang(python: &Path) -> String {
    let python = python.to_string_lossy();
    if python.len() + 2 < MAX_SHEBANG && !python.contains(char::is_whitespace) {
        return format!("#!{python}\n");
    }
    // The shell runs the second line, and Python reads it as a string.
    let quoted = shlex::try_quote(&python).unwrap_or_default();
    format!("#!/bin/sh\n'''exec' {quoted} \"$0\" \"$@\"\n' '''\n")
}
