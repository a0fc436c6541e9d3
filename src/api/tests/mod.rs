//! The rules of the API, tested through `dispatch` in this process, on a real repository.

mod confirmations;
mod permissions;

use std::path::PathBuf;
use std::process::Command as Process;

use super::commands::{ListLanes, NewLane, OpenLanes};
use super::{Action, Body, Caller, Confirmation, Reach, Request, Role, Silent};
use crate::model::base::error::Result;
use crate::model::lane::Lane;
use crate::process::local::LocalEnv;
use crate::tmux::Size;

const ROOT_VARIABLE: &str = "SLUICE_TEST_ROOT";

struct Fixture {
    operator: Caller,
}

/// git takes its settings from this process's environment, so the test starts itself again with a
/// HOME of its own.
fn with_project(test: impl FnOnce(&Fixture)) {
    if let Some(root) = std::env::var_os(ROOT_VARIABLE) {
        return test(&Fixture::new(root.into()));
    }
    let root = tempfile::Builder::new()
        .prefix("sl")
        .tempdir_in("/tmp")
        .unwrap();
    let path = root.path().canonicalize().unwrap();
    let output = Process::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs(["HOME", "TMUX_TMPDIR", ROOT_VARIABLE].map(|name| (name, &path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

impl Fixture {
    /// Its one check passes unless `value` holds "bad".
    fn new(root: PathBuf) -> Self {
        let dir = root.join("repo");
        std::fs::create_dir(&dir).unwrap();
        let size = Size {
            columns: 80,
            rows: 24,
        };
        let operator = Caller::of_process(LocalEnv::current().unwrap(), dir, size, false);
        let fixture = Self { operator };
        fixture.sh(
            r#"git config --global user.name Test; git config --global user.email t@example.invalid
            git init -qb main; echo 1 >value; git add .; git commit -qm First; mkdir .git/sluice
            printf '[[checks]]\nname = "t"\nargv = ["grep", "-v", "bad", "value"]\n' \
                >.git/sluice/config.toml"#,
        );
        fixture
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Process::new("sh");
        let output = shell
            .args(["-ec", script])
            .current_dir(&self.operator.dir)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// As the operator with `--yes`.
    fn run<A: Action>(&self, action: A) -> A::Output {
        super::run(
            &self.operator,
            action,
            crate::api::Options::assuming_yes(),
            &Silent,
            |asked| panic!("{asked:?}"),
        )
        .unwrap()
    }

    /// A lane with no pane, whose `value` holds this text.
    fn lane(&self, name: &str, value: &str) -> Lane {
        let request = NewLane {
            name: Some(name.into()),
            agents: vec!["shell".into()],
            prepare_only: true,
            no_pane: true,
            ..NewLane::default()
        };
        let lane = self
            .run(OpenLanes {
                request,
                ..OpenLanes::default()
            })
            .remove(0);
        std::fs::write(lane.opening.path.join("value"), format!("{value}\n")).unwrap();
        lane
    }

    fn agent_of(&self, lane: &Lane, reach: Reach) -> Caller {
        let common_dir = Some(self.operator.dir.join(".git"));
        Caller {
            role: Role::Agent {
                lane: lane.id,
                common_dir,
                reach,
            },
            dir: lane.opening.path.clone(),
            ..self.operator.clone()
        }
    }

    /// All that a command could change.
    fn footprint(&self) -> String {
        let lanes = self.run(ListLanes { with_closed: true }).lanes;
        let tasks = self.run(super::commands::ListTasks);
        let files = self.sh("git for-each-ref; git worktree list; cat .git/sluice/config.toml");
        format!("{lanes:?} {tasks:?} {files}")
    }
}

/// Requests and replies pass through JSON, as they do between processes.
fn send(caller: &Caller, request: &Request) -> Result<Body> {
    let received: Request = serde_json::from_value(serde_json::json!(request)).unwrap();
    let reply = super::dispatch(caller, &received, &Silent)?;
    assert_eq!(reply.id, request.id);
    Ok(serde_json::from_value(serde_json::json!(reply.body)).unwrap())
}

#[track_caller]
fn asks(caller: &Caller, request: &Request) -> Confirmation {
    match send(caller, request) {
        Ok(Body::Confirm(confirmation)) => *confirmation,
        Ok(Body::Done(_)) => panic!("{} was done unasked", request.command.name()),
        Err(error) => panic!("{} failed: {error}", request.command.name()),
    }
}

#[track_caller]
fn is_done(caller: &Caller, request: &Request) {
    match send(caller, request) {
        Ok(Body::Done(_)) => {}
        Ok(Body::Confirm(asked)) => panic!("{} asked {asked:?}", request.command.name()),
        Err(error) => panic!("{} failed: {error}", request.command.name()),
    }
}

#[track_caller]
fn is_refused(caller: &Caller, request: &Request, cause: &str) {
    match send(caller, request) {
        Ok(_) => panic!("{} was not refused", request.command.name()),
        Err(error) => assert!(error.cause.contains(cause), "{error}"),
    }
}
