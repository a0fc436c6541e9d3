//! Makes Python import this worktree's code, and keeps installs out of the operator's virtual
//! environment.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::state::State;
use super::worktrees::{Worktrees, is_python_environment};
use super::{Location, thin_venv};
use crate::model::base::error::Result;
use crate::process;
use crate::process::env::Env;

const SITECUSTOMIZE: &str = include_str!("../../../../assets/python/sitecustomize.py");
const REDIRECT: &str = include_str!("../../../../assets/python/sluice_redirect.py");

fn entries(env: &Env, name: &str) -> Vec<PathBuf> {
    env.get(name)
        .map(|list| std::env::split_paths(list).collect())
        .unwrap_or_default()
}

fn with_entries(env: Env, name: &str, entries: &[PathBuf]) -> Env {
    let entries: Vec<_> = entries.iter().map(|entry| entry.as_os_str()).collect();
    let list: OsString = entries.join(":".as_ref());
    env.with(name, list)
}

fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    process::write_file(path, content)
}

/// Puts the redirect on PYTHONPATH, where every interpreter finds it.
pub fn redirect_imports(mut env: Env, worktrees: &Worktrees, state: &State) -> Result<Env> {
    let dir = state.python();
    let tops = [&worktrees.own].into_iter().chain(&worktrees.others);
    let tops: Vec<_> = tops.map(|top| top.as_os_str().as_encoded_bytes()).collect();
    write_if_changed(&dir.join("worktrees"), &tops.join(&0))?;
    write_if_changed(&dir.join("sluice_redirect.py"), REDIRECT.as_bytes())?;
    write_if_changed(&dir.join("sitecustomize.py"), SITECUSTOMIZE.as_bytes())?;

    let mut programs = entries(&env, "PATH");
    if programs.iter().any(|entry| state.is_any(entry)) {
        programs.retain(|entry| !state.is_any(entry));
        env = with_entries(env, "PATH", &programs);
    }
    let mut modules = entries(&env, "PYTHONPATH");
    modules.retain(|entry| !state.is_any(entry));
    modules.insert(0, dir);
    Ok(with_entries(env, "PYTHONPATH", &modules))
}

/// The operator's virtual or conda environment, unless it is this worktree's already.
pub fn active_environment(env: &Env, worktrees: &Worktrees) -> Option<PathBuf> {
    let on_path = || {
        let is_python_project = ["pyproject.toml", "setup.py"]
            .iter()
            .any(|name| worktrees.own.join(name).exists());
        let prefix = env
            .find_program("python3", &worktrees.own)?
            .parent()?
            .parent()?
            .to_owned();
        (is_python_project || worktrees.locate(&prefix).is_some()).then_some(prefix)
    };
    let active = env
        .path("VIRTUAL_ENV")
        .filter(|venv| venv.is_absolute())
        .or_else(on_path)?;
    let active = thin_venv::base_of(&active).unwrap_or(active);
    (is_python_environment(&active) && !worktrees.is_own(&active)).then_some(active)
}

/// The virtual environments that stand in for the operator's.
pub struct Activation {
    operators: PathBuf,
    /// The worktree's own comes first, and then the thin one. Either may be missing.
    replacements: Vec<PathBuf>,
}

impl Activation {
    pub fn replacing(
        operators: PathBuf,
        location: Location,
        worktrees: &Worktrees,
        state: &State,
    ) -> Result<Self> {
        let foreign = worktrees.locate(&operators);
        // What is installed from the operator's checkout belongs in the operator's environment.
        if worktrees.is_checkout && foreign.is_none() {
            return Ok(Self {
                replacements: vec![operators.clone()],
                operators,
            });
        }
        let counterpart = foreign
            .as_ref()
            .map(|foreign| worktrees.counterpart(foreign));
        let mut candidates = counterpart
            .into_iter()
            .chain([location.dir.join(".venv"), location.top.join(".venv")]);
        let own =
            candidates.find(|venv| venv.join("pyvenv.cfg").is_file() && worktrees.is_own(venv));
        // A sandbox hides the other worktrees, with the environments in them.
        let is_hidden = location.is_sandboxed && foreign.is_some();
        let thin = if is_hidden {
            None
        } else {
            thin_venv::over(&operators, state)?
        };
        Ok(Self {
            operators,
            replacements: own.into_iter().chain(thin).collect(),
        })
    }

    pub fn apply(&self, env: Env) -> Env {
        let Some(first) = self
            .replacements
            .first()
            .filter(|first| **first != self.operators)
        else {
            return env;
        };
        let folders: Vec<_> = self
            .replacements
            .iter()
            .map(|venv| venv.join("bin"))
            .collect();
        let mut programs = entries(&env, "PATH");
        programs.retain(|entry| !folders.contains(entry));
        let operators = self.operators.join("bin").canonicalize().ok();
        let position = programs
            .iter()
            .position(|entry| entry.canonicalize().ok() == operators)
            .unwrap_or(0);
        programs.splice(position..position, folders);
        with_entries(env, "PATH", &programs).with("VIRTUAL_ENV", first)
    }

    /// Points a word that names a program of the operator's environment at the replacement's.
    pub fn redirect(&self, word: &str) -> String {
        let Ok(program) = Path::new(word).strip_prefix(self.operators.join("bin")) else {
            return word.into();
        };
        let mut replacements = self
            .replacements
            .iter()
            .map(|venv| venv.join("bin").join(program));
        replacements
            .find(|path| path.is_file())
            .map_or(word.into(), |path| path.to_string_lossy().into())
    }
}
