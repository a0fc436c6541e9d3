//! How the cockpit looks at panes: with one short-lived client for each look.
//!
//! Control mode would be cheaper, but released versions of tmux crash when a notification falls due
//! while a control client is connecting, and every agent ends with the server.

use std::process::Stdio;

use tmux_interface::CapturePane;

use super::{Server, Size, quote, sequence, text, words};
use crate::model::base::error::{Context, Error, Result};

impl Server {
    /// What the pane shows, with its colour sequences.
    ///
    /// With a `size`, its window first gets the size that attaching would give it, unless someone
    /// is looking at it.
    pub async fn screen(&self, pane: &str, size: Option<Size>) -> Result<String> {
        let mut commands = Vec::new();
        if let Some(size) = size {
            commands.push(fit(pane, size));
        }
        commands.push(capture(pane));
        let (screen, failure) = self.ask(sequence(commands)).await?;
        failure.map_or(Ok(screen), Err)
    }

    /// Like `screen`, with up to that many of the lines that have scrolled off it.
    pub async fn scrollback(&self, pane: &str, lines: u32) -> Result<String> {
        let mut command = capture(pane);
        command.extend(["-S".into(), format!("-{lines}")]);
        let (screen, failure) = self.ask(sequence([command])).await?;
        failure.map_or(Ok(screen), Err)
    }

    /// The screens of these panes in order, as far as the first that has gone.
    pub async fn screens(&self, panes: &[&str]) -> Result<Vec<String>> {
        // A random separator, which no pane's content can contain.
        let end = uuid::Uuid::new_v4().simple().to_string();
        let commands = panes
            .iter()
            .flat_map(|pane| [capture(pane), text(&["display-message", "-p", &end])]);
        let (printed, _) = self.ask(sequence(commands)).await?;
        Ok(printed
            .split_terminator(&format!("{end}\n"))
            .map(String::from)
            .collect())
    }

    /// What tmux printed, and why it stopped if it failed.
    async fn ask(&self, commands: Vec<String>) -> Result<(String, Option<Error>)> {
        let mut command = tokio::process::Command::from(self.command());
        command
            .args(commands)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // On a busy machine starting a process takes longer than a key may wait.
        let client = tokio::task::spawn_blocking(move || command.spawn())
            .await
            .context("cannot run tmux")?;
        let output = client
            .context("cannot run tmux")?
            .wait_with_output()
            .await
            .context("cannot read tmux")?;
        let failure = || {
            Error::refused(format!(
                "tmux: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ))
        };
        Ok((
            String::from_utf8_lossy(&output.stdout).into_owned(),
            (!output.status.success()).then(failure),
        ))
    }
}

fn capture(pane: &str) -> Vec<String> {
    words(
        CapturePane::new()
            .stdout()
            .escape_sequences()
            .trailing_spaces()
            .target_pane(pane)
            .build(),
    )
}

fn fit(pane: &str, size: Size) -> Vec<String> {
    let (columns, rows) = size.of_pane();
    let target = quote(pane);
    let unseen = "#{==:#{window_linked_sessions},1}";
    let differs = format!("#{{!=:#{{window_width}}x#{{window_height}},{columns}x{rows}}}");
    // Resizing pins the size, and a terminal that attaches later should set its own.
    let resize = format!(
        "resize-window -t {target} -x {columns} -y {rows} ; set-option -wu -t {target} window-size"
    );
    text(&[
        "if-shell",
        "-F",
        "-t",
        pane,
        &format!("#{{&&:{unseen},{differs}}}"),
        &resize,
    ])
}
