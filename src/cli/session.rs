//! What every command starts from: who gave it, where, and how to ask them.

use std::cell::{Cell, OnceCell};
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::Path;

use super::agent::{self, AgentRequests};
use super::output::console::Console;
use super::output::progress::{OnSignal, ProgressPrinter};
use crate::api::{self, Action, Caller, Confirmation, Role, Weight};
use crate::config;
use crate::model::agent::brief::PROMPT_LIMIT;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::present::tone::Sentence;
use crate::process::local::LocalEnv;
use crate::tmux::Size;

/// For a new window, when there is no terminal to take the size from.
const DEFAULT_SIZE: Size = Size {
    columns: 120,
    rows: 40,
};

/// For clap: the value that goes with a word.
pub fn one_of<T: Copy>(options: &[(&str, T)], word: &str) -> Result<T, String> {
    let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
    options
        .iter()
        .find(|(name, _)| *name == word)
        .map(|(_, value)| *value)
        .ok_or_else(|| text::suggest(word, &names))
}

/// The command line as it was typed.
pub struct Invocation {
    /// The command's name.
    pub verb: String,
    pub words: Vec<String>,
    pub options: api::Options,
}

pub struct Session {
    pub caller: Caller,
    pub console: Console,
    invocation: Invocation,
    /// Present when a supervisor runs the command for its agent.
    agent: Option<AgentRequests>,
    /// The standard input, if the command has read it.
    input: OnceCell<String>,
    /// Whether one of its commands so far has done more than read.
    has_acted: Cell<bool>,
}

/// Whoever started this process, as seen from `dir`.
pub fn caller_in(dir: &Path) -> Result<Caller> {
    let found = dir
        .canonicalize()
        .context(format_args!("cannot use the folder {}", dir.display()));
    let dir = found.map_err(|error| error.hint("name a folder that exists with -C"))?;
    let size = match rustix::termios::tcgetwinsize(stderr()) {
        Ok(size) if size.ws_col > 0 => Size {
            columns: size.ws_col,
            rows: size.ws_row,
        },
        _ => DEFAULT_SIZE,
    };
    Ok(Caller::of_process(
        LocalEnv::current()?,
        dir,
        size,
        can_ask(),
    ))
}

fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

impl Session {
    pub fn new(
        dir: Option<&Path>,
        console: Console,
        invocation: Invocation,
        agent: Option<AgentRequests>,
    ) -> Result<Self> {
        if dir.is_some() && agent.as_ref().is_some_and(AgentRequests::is_sandboxed) {
            return Err(Error::refused("-C would lead out of the sandbox").hint("leave it out"));
        }
        let mut caller = caller_in(dir.unwrap_or(Path::new(".")))?;
        if let Some(agent) = &agent {
            caller.role = agent.role();
        }
        Ok(Self {
            caller,
            console,
            invocation,
            agent,
            input: OnceCell::new(),
            has_acted: Cell::new(false),
        })
    }

    /// Runs a command of the API. Ctrl-C stops its work in good order.
    pub fn run<A: Action>(&self, action: A) -> Result<A::Output> {
        self.run_with(action, OnSignal::Stop)
    }

    /// In an agent's pane, the first command that does more than read hands the whole command line
    /// to the pane's supervisor, and ends this process with the result.
    pub fn run_with<A: Action>(&self, action: A, on_signal: OnSignal) -> Result<A::Output> {
        let command = action.clone().into();
        if !api::only_reads(&command) {
            self.has_acted.set(true);
        }
        // An agent reads with its own rights, unless Sluice's sandbox hides the project from it.
        if self.agent.is_some() && !self.caller.is_confined() && !self.has_acted.get() {
            return Err(Error::refused("that command is no request"));
        }
        if let Role::InPane { supervisor } = &self.caller.role
            && api::needs_supervisor(&self.caller, &command)
        {
            let input = self.input.get().cloned();
            let outcome = agent::forward(supervisor, &self.invocation.words, input)?;
            std::process::exit(outcome as i32);
        }
        let printer = ProgressPrinter::new(self.console, on_signal);
        let ask = |confirmation: &Confirmation| self.confirm(confirmation);
        api::run(
            &self.caller,
            action,
            self.invocation.options.clone(),
            &printer,
            ask,
        )
    }

    fn confirm(&self, confirmation: &Confirmation) -> Result<()> {
        if let Some(agent) = &self.agent {
            return agent.submit(&self.invocation.verb, confirmation.lines());
        }
        let asked = self.ask(&confirmation.body, &confirmation.question());
        match asked {
            Err(error) if !can_ask() && confirmation.weight != Weight::Unexpected => {
                Err(error.hint("pass --yes to go ahead"))
            }
            asked => asked,
        }
    }

    /// Returns only if the answer is yes.
    pub fn ask(&self, what: &[Sentence], question: &str) -> Result<()> {
        self.console.aside(what);
        if !can_ask() {
            return Err(Error::refused(format!(
                "there is no terminal to ask on: {question}"
            )));
        }
        let answer = self.answer(&format!("{question} [y/N]"))?;
        if matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            Ok(())
        } else {
            Err(Error::refused("declined; nothing was done"))
        }
    }

    pub fn answer(&self, question: &str) -> Result<String> {
        self.console.prompt(question);
        let mut answer = String::new();
        stdin()
            .read_line(&mut answer)
            .context("cannot read the answer")?;
        Ok(answer.trim().to_owned())
    }

    pub fn names_a_host(&self) -> bool {
        self.invocation.options.host.is_some()
    }

    /// Whether the caller is the operator, at a terminal.
    pub fn can_ask(&self) -> bool {
        self.caller.role == Role::Operator { can_be_asked: true }
    }

    /// Gives `text`, or the standard input if `text` is `-`.
    pub fn text_or_input(&self, text: &str, name: &str) -> Result<String> {
        if text != "-" {
            return Ok(text.into());
        }
        let input = match &self.agent {
            Some(agent) => agent.input(),
            None => config::read_text(stdin().lock(), name, PROMPT_LIMIT)?,
        };
        Ok(self.input.get_or_init(|| input).clone())
    }

    pub fn require_terminal(&self, what: &str) -> Result<()> {
        if self.has_terminal() {
            return Ok(());
        }
        Err(Error::refused(format!("{what} needs a terminal"))
            .hint("for scripts there are commands: see `sluice --help`"))
    }

    pub fn has_terminal(&self) -> bool {
        stdin().is_terminal() && stdout().is_terminal() && !self.console.wants_json
    }
}
