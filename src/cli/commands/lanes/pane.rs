use super::show;
use crate::api::commands::{ArrangePane, ClosePane, NewLane, OpenLanes, Relation};
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Error, Result};
use crate::model::base::tiling::Tiling;
use crate::model::lane::Showing;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open an extra pane in a lane's worktree and window. Refer to it as LANE:NAME
    Add {
        lane: String,
        /// What its agent is to do
        prompt: Option<String>,
        /// The pane's name [default: its agent's]
        #[arg(long)]
        name: Option<String>,
        /// The agent. `shell` is a plain terminal [default: the role's]
        #[arg(long)]
        agent: Option<String>,
        /// Take the agent and model from this role of the config
        #[arg(long)]
        role: Option<String>,
        /// Deny the agent every tool that could change something
        #[arg(long)]
        read_only: bool,
        /// A terminal that runs this line with sh
        #[arg(long, conflicts_with_all = ["prompt", "agent", "role", "read_only"])]
        command: Option<String>,
        /// main, columns, rows or tiled
        #[arg(long, default_value = "main", value_parser = |word: &str| one_of(&Tiling::ALL, word))]
        layout: Tiling,
    },
    /// Hide a pane from its lane's window, the table and the wall. It keeps running
    Hide { pane: String },
    /// Put a pane first on the wall
    Pin { pane: String },
    /// Undo `hide` or `pin`
    Show { pane: String },
    /// End a pane. Its lane's files stay
    Close { pane: String },
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let arrange = |name: String, showing| {
        let pane = name.into();
        session.run(ArrangePane { pane, showing })
    };
    let (pane, state) = match command {
        Command::Add {
            lane,
            prompt,
            name,
            agent,
            role,
            read_only,
            command,
            layout,
        } => {
            let agent = if command.is_some() {
                Some("shell".into())
            } else {
                agent
            };
            let request = NewLane {
                prompt: prompt.unwrap_or_default(),
                name,
                agents: Vec::from_iter(agent),
                role,
                read_only,
                command,
                ..NewLane::default()
            };
            let mut opened = session.run(OpenLanes {
                request,
                relation: Some(Relation::PaneOf(lane.into(), layout)),
                ..OpenLanes::default()
            })?;
            let pane = opened
                .pop()
                .ok_or_else(|| Error::refused("no pane was opened"))?;
            (pane, "open")
        }
        Command::Hide { pane } => (arrange(pane, Showing::Hidden)?, "hidden"),
        Command::Pin { pane } => (arrange(pane, Showing::Pinned)?, "pinned"),
        Command::Show { pane } => (arrange(pane, Showing::Usual)?, "shown"),
        Command::Close { pane } => (session.run(ClosePane { pane: pane.into() })?, "closed"),
    };
    show::briefly(session, pane.id, &format!("{} is {state}", pane.name()))
}
