//! Runs a program beside the agent. If it fails, the pane gets a notice and carries on.

use std::process::Command;
use std::rc::Rc;

use tokio::process::Child;

use super::context::PaneContext;
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::process;

pub async fn watch(context: Rc<PaneContext>, what: String, command: Command) {
    if let Some(child) = start(&context, &what, command) {
        wait(&context, &what, child).await;
    }
}

pub fn start(context: &PaneContext, what: &str, command: Command) -> Option<Child> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut command = tokio::process::Command::from(command);
    let started = command.kill_on_drop(true).spawn();
    let exit = |error| Exit::NotStarted(format!("{program}: {error}")).to_string();
    note(context, what, started.as_ref().err().map(exit));
    started.ok()
}

/// The notice quotes the program's stderr if that is piped, as it is only for Sluice's own.
pub async fn wait(context: &PaneContext, what: &str, child: Child) {
    let Ok(output) = child.wait_with_output().await else {
        return;
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    let failure = match (process::exit_of(output.status), stderr.lines().next()) {
        (Exit::Code(0), _) => None,
        (_, Some(line)) => Some(text::cut(
            &text::line(line.trim_start_matches("error: ")),
            200,
        )),
        (exit, None) => Some(exit.to_string()),
    };
    note(context, what, failure);
}

fn note(context: &PaneContext, what: &str, failure: Option<String>) {
    let start = format!("{what} failed");
    context.recorder.change(|pane| {
        pane.notices.retain(|notice| !notice.starts_with(&start));
        (pane.notices).extend(failure.map(|failure| format!("{start}: {failure}")));
    });
}
