//! One control-mode connection, through which the cockpit looks at panes without starting processes.

use std::process::Stdio;

use tmux_interface::{CapturePane, ResizeWindow, SetOption};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::protocol::{Message, Parser, quote};
use super::{Server, Size, words};
use crate::model::error::{Context, Error, Result};

pub struct Control {
    _client: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    parser: Parser,
    line: Vec<u8>,
}

impl Server {
    /// The client takes no output and changes no window's size.
    pub fn control(&self, session: &str) -> Result<Control> {
        let mut command = self.command();
        command.args([
            "-N",
            "-C",
            "attach-session",
            "-f",
            "no-output,ignore-size",
            "-t",
            &format!("={session}"),
        ]);
        // A client that outlived a killed cockpit would keep a dying server from ending.
        crate::process::detach(crate::process::tie_to_thread(&mut command))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut client =
            tokio::process::Command::from(command).kill_on_drop(true).spawn().context("cannot run tmux")?;
        let (input, output) = client.stdin.take().zip(client.stdout.take()).ok_or_else(gone)?;
        Ok(Control {
            _client: client,
            input,
            output: BufReader::new(output),
            parser: Parser::default(),
            line: Vec::new(),
        })
    }
}

fn gone() -> Error {
    Error::inconclusive("the connection to tmux has ended")
}

impl Control {
    /// What the pane shows, with its colour sequences.
    pub async fn capture(&mut self, pane: &str) -> Result<String> {
        let capture =
            CapturePane::new().stdout().escape_sequences().trailing_spaces().target_pane(pane).build();
        self.run(words(capture)).await
    }

    /// Gives the pane's window the size that attaching would, unless someone is looking at it.
    pub async fn fit(&mut self, pane: &str, size: Size) -> Result<()> {
        let (columns, rows) = size.of_pane();
        let asked = [
            "display-message",
            "-p",
            "-t",
            pane,
            "#{window_width} #{window_height} #{window_linked_sessions}",
        ];
        let found = self.run(asked.map(String::from).into()).await?;
        if found.ends_with(" 1\n") && found != format!("{columns} {rows} 1\n") {
            self.run(words(ResizeWindow::new().target_window(pane).width(columns).height(rows).build()))
                .await?;
            // Resizing pins the size, and a terminal that attaches later should set its own.
            self.run(words(
                SetOption::new().window().unset().target_pane(pane).option("window-size").build(),
            ))
            .await?;
        }
        Ok(())
    }

    /// Reads past notifications until the connection ends. The future can be dropped at any point.
    pub async fn ended(&mut self) {
        while self.reply().await.is_ok() {}
    }

    async fn run(&mut self, command: Vec<String>) -> Result<String> {
        let line = command.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ") + "\n";
        self.input.write_all(line.as_bytes()).await.map_err(|_| gone())?;
        let (failed, body) = self.reply().await?;
        let body = String::from_utf8_lossy(&body).into_owned();
        if failed { Err(Error::refused(format!("tmux: {}", body.trim()))) } else { Ok(body) }
    }

    async fn reply(&mut self) -> Result<(bool, Vec<u8>)> {
        loop {
            self.output.read_until(b'\n', &mut self.line).await.map_err(|_| gone())?;
            let line = std::mem::take(&mut self.line);
            match self.parser.line(line.strip_suffix(b"\n").ok_or_else(gone)?) {
                Some(Message::Reply { failed, body }) => return Ok((failed, body)),
                Some(Message::Exit) => return Err(gone()),
                None => {}
            }
        }
    }
}
