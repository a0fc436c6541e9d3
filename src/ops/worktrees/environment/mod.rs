//! The environment of the commands that run in a worktree, made so that they use that worktree's
//! code.

mod build;
pub mod links;
mod paths;
mod python;
pub mod state;
mod thin_venv;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::Command;

use self::python::Activation;
use self::state::State;
use self::worktrees::Worktrees;
use super::ports;
use crate::model::base::error::Result;
use crate::ops::Project;
use crate::process::env::Env;

/// Where a command runs.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// The top of the worktree.
    pub top: &'a Path,
    /// The working directory.
    pub dir: &'a Path,
    pub is_sandboxed: bool,
}

impl<'a> Location<'a> {
    pub fn at_top(top: &'a Path, is_sandboxed: bool) -> Self {
        Self {
            top,
            dir: top,
            is_sandboxed,
        }
    }
}

/// An environment in which nothing leads to another worktree's code or build.
pub struct Environment {
    pub env: Env,
    dir: PathBuf,
    worktrees: Worktrees,
    activation: Option<Activation>,
}

impl Environment {
    pub fn new(project: &Project, location: Location, env: Env) -> Result<Self> {
        let worktrees = Worktrees::around(project, location.top);
        let state = State::of(project.local(), location.top)?;
        let active = python::active_environment(&env, &worktrees);
        let env = paths::redirect_variables(env, &worktrees, location.dir);
        let env = build::separate(env, location, &worktrees, &state);
        let mut env = python::redirect_imports(env, &worktrees, &state)?;
        let mut activation = None;
        if let Some(active) = active {
            let replacement = Activation::replacing(active, location, &worktrees, &state)?;
            env = replacement.apply(env);
            activation = Some(replacement);
        }
        Ok(Self {
            env,
            dir: location.dir.into(),
            worktrees,
            activation,
        })
    }

    /// `argv` as a command, with each path into another worktree pointed at this one.
    pub fn command(&self, argv: &[String]) -> Command {
        let redirect = |word: &String| {
            let word = self
                .activation
                .as_ref()
                .map_or(word.clone(), |activation| activation.redirect(word));
            paths::redirect_argument(&word, &self.worktrees, &self.dir)
        };
        let mut argv: Vec<_> = argv.iter().map(redirect).collect();
        if let Some(program) = argv.first_mut() {
            *program = paths::redirect_program(program, &self.env, &self.worktrees, &self.dir);
        }
        self.env.command_in(&argv, &self.dir)
    }
}

/// The environment of a set-up hook in one of Sluice's own worktrees.
pub fn setup(project: &Project, location: Location) -> Result<Environment> {
    let checkout = project
        .location
        .checkout
        .clone()
        .unwrap_or_else(|| project.top());
    let env = project.local().env.clone().outside_lane();
    let env = env
        .with_all(&ports::variables(project, location.top))
        .with("SLUICE_PROJECT", checkout);
    Environment::new(project, location, env)
}
