//! Runs the operator's git hooks in a sandboxed lane's sandbox, since they run the lane's code.
//!
//! Signing and pushing need the operator's keys, so they are done outside, with no hook.

use super::{make_private_repository, with_private};
use crate::git::{Checkout, Scratch, Wording, complaint};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::worktrees::environment::{self, Location};
use crate::process::guarded::Limits;
use crate::sandbox::SandboxSpec;

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];
const HINT: &str = "the hook ran in the lane's sandbox; `[sandbox]` can give it the files and \
     variables that it needs";

/// The operator's hooks, for the code of `lane` in one of Sluice's own worktrees.
pub struct GitHooks<'a> {
    project: &'a Project,
    kind: Sandbox,
    lane: Lane,
    checkout: &'a Checkout,
}

impl<'a> GitHooks<'a> {
    /// `None` if the lane has no sandbox.
    pub fn of(project: &'a Project, lane: &Lane, checkout: &'a Checkout) -> Option<Self> {
        let kind = lane.opening.sandbox?;
        let mut lane = lane.clone();
        // A trial's sandbox lacks the project's objects, which the commit is made from.
        lane.opening.trial = None;
        Some(Self {
            project,
            kind,
            lane,
            checkout,
        })
    }

    /// Commits the index inside, and then makes the same commit outside, as the user and signed.
    pub fn commit(
        &self,
        wording: Wording,
        merging: Option<&CommitId>,
        limits: Limits,
    ) -> Result<()> {
        let Self {
            project, checkout, ..
        } = *self;
        let repo = &project.repo;
        if !checkout.has_any_hook(&COMMIT_HOOKS)? {
            return checkout.commit(wording, merging, limits);
        }
        let scratch = Scratch::new(&project.layout.scratch())?;
        let spec = self.spec(&scratch)?;
        let mut position = repo.position(checkout)?;
        position.merging = merging.cloned();
        with_private(project, &spec, checkout, |private| {
            private.follow(checkout, &position)
        })?;
        let mut argv = vec![
            "git",
            "-c",
            "gc.auto=0",
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--no-gpg-sign",
        ];
        let message = match wording {
            Wording::Given(message) => {
                argv.push("--file=-");
                Some(message)
            }
            Wording::Of(commit) => {
                argv.extend(["--allow-empty", "--allow-empty-message", "-C", &commit.0]);
                None
            }
        };
        self.run(
            &spec,
            &argv,
            message,
            limits,
            "a commit hook refused the result",
        )?;

        let made = with_private(project, &spec, checkout, |private| {
            let made = private.inner()?.head;
            repo.import(private, checkout, &made, &position.head)
                .map(|()| made)
        })?;
        let tree = repo.tree_of(&made)?;
        let parents: Vec<_> = [&position.head].into_iter().chain(merging).collect();
        let commit = repo
            .own_commit(&tree, &parents, Wording::Of(&made))
            .map_err(|error| {
                Error::inconclusive(format!(
                    "the commit could not be signed or written\n{}",
                    error.cause
                ))
                .hint(
                    "a landing has no terminal to ask on: unlock the key in its agent, and land \
                     again",
                )
            })?;
        checkout.move_head(&position.head, &commit)?;
        checkout.stage(&tree)
    }

    pub fn has_pre_push(&self) -> Result<bool> {
        if let Some(own) = self.project.checkout()
            && own.has_any_hook(&["pre-push"])?
        {
            return Ok(true);
        }
        self.checkout.has_any_hook(&["pre-push"])
    }

    /// Runs `pre-push` as git would for a push of the worktree's HEAD over `there`.
    pub fn pre_push(&self, remote: &str, there: Option<&CommitId>, limits: Limits) -> Result<()> {
        let repo = &self.project.repo;
        let scratch = Scratch::new(&self.project.layout.scratch())?;
        let spec = self.spec(&scratch)?;
        let commit = repo.head(self.checkout)?;
        let branch = format!("refs/heads/{}", self.lane.opening.branch);
        let there = there.map_or_else(|| "0".repeat(commit.0.len()), ToString::to_string);
        let url = without_login(&repo.remote_url(remote).unwrap_or_default());
        // git 2.39's `hook run` gives a hook no input. LFS objects go with the push itself.
        let script = r#"hook=$(git rev-parse --git-path hooks/pre-push) || exit
[ ! -x "$hook" ] || GIT_LFS_SKIP_PUSH=1 exec "$hook" "$0" "$1""#;
        let refs = format!("{branch} {commit} {branch} {there}\n");
        let argv = ["/bin/sh", "-c", script, remote, &url];
        self.run(
            &spec,
            &argv,
            Some(&refs),
            limits,
            "your pre-push hook refused the push",
        )
    }

    fn spec(&self, scratch: &Scratch) -> Result<SandboxSpec> {
        let Self {
            project, checkout, ..
        } = *self;
        make_private_repository(project, &self.lane, checkout, scratch.path())?;
        let spec = super::spec(project, &self.lane, self.kind, checkout, scratch.path())?;
        project.repo.lend_hooks(checkout, &spec.repository)?;
        Ok(spec)
    }

    fn run(
        &self,
        spec: &SandboxSpec,
        argv: &[&str],
        input: Option<&str>,
        limits: Limits,
        refusal: &str,
    ) -> Result<()> {
        let top = &self.checkout.work_tree;
        let argv: Vec<_> = argv.iter().map(ToString::to_string).collect();
        let command = environment::setup(self.project, Location::at_top(top, true))?
            .env
            .command_in(&argv, top);
        let mut output = Vec::new();
        let finished = spec.run(&command, input, limits, &mut |_, bytes| {
            output.extend(bytes);
            output.drain(..output.len().saturating_sub(1 << 16));
        });
        let said = complaint(&output);
        match finished.exit {
            Exit::Code(0) => Ok(()),
            Exit::Code(128) => {
                Err(Error::inconclusive(format!("git failed in the sandbox\n{said}")).hint(HINT))
            }
            Exit::Code(_) => Err(Error::negative(format!("{refusal}\n{said}")).hint(HINT)),
            other => Err(
                Error::inconclusive(format!("your git hooks did not finish: {other}")).hint(HINT),
            ),
        }
    }
}

fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url
        .split_once("://")
        .filter(|(scheme, _)| scheme.starts_with("http"))
    else {
        return url.into();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    format!(
        "{scheme}://{}",
        &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
    )
}
