//! The one table of actions. The key bar, the help, the palette and the menu all come from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    New,
    Attach,
    FullScreen,
    Approve,
    Autopilot,
    Init,
    NextUrgent,
    Approvals,
    Rules,
    Serve,
    Message,
    Stop,
    ResumeAll,
    Check,
    Land,
    LandAnyway,
    Mark,
    MarkReady,
    Sync,
    Undo,
    Pull,
    Feedback,
    Stack,
    Rituals,
    AddAgent,
    AddTerminal,
    Hide,
    Pin,
    Wall,
    Compare,
    NextProject,
    EndLease,
    Rename,
    Collect,
    Menu,
    Close,
    Resume,
    Restart,
    Replan,
    ReplanAll,
    Terminal,
    Changes,
    Evidence,
    Files,
    Graph,
    Goal,
    PanLeft,
    PanRight,
    History,
    Tasks,
    SendBack,
    Open,
    Comment,
    Viewed,
    OnlyUnread,
    OtherForm,
    Copy,
    Control,
    CancelChecks,
    Checkpoint,
    Rewind,
    Review,
    Dismiss,
    WithdrawApproval,
    NextTab,
    PreviousTab,
    Down,
    Up,
    ScrollDown,
    ScrollUp,
    PageDown,
    PageUp,
    NextFile,
    PreviousFile,
    Zoom,
    Filter,
    ShowClosed,
    Redraw,
    Palette,
    Help,
    Quit,
}

/// What an action is about. The help has a section for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Daily,
    Agent,
    Review,
    Landing,
    Project,
    Moving,
}

impl Section {
    pub const ALL: [(Self, &str); 6] = [
        (Self::Daily, "A day's work"),
        (Self::Agent, "Agents and panes"),
        (Self::Review, "Reviewing"),
        (Self::Landing, "Checking and landing"),
        (Self::Project, "The project"),
        (Self::Moving, "Moving around"),
    ];
}

/// Where an action has its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Anywhere,
    /// On the selected lane, or the marked ones. The lane's menu lists these.
    Lane,
    /// On what the panel shows of the selected lane.
    Panel,
}

pub struct Entry {
    pub action: Action,
    pub section: Section,
    pub context: Context,
    /// Its name under `[keys]` in the config.
    pub name: &'static str,
    /// Its default keys, with spaces between.
    pub keys: &'static str,
    /// A word or two for the key bar.
    pub label: &'static str,
    pub about: &'static str,
}

macro_rules! table {
    ($($section:ident {
        $($action:ident, $context:ident, $name:literal, $keys:literal, $label:literal,
            $about:literal;)*
    })*) => {
        &[$($(Entry {
            action: Action::$action,
            section: Section::$section,
            context: Context::$context,
            name: $name,
            keys: $keys,
            label: $label,
            about: $about,
        }),*),*]
    };
}

pub const ACTIONS: &[Entry] = table! {
    Daily {
        New, Anywhere, "new", "n", "new", "Open a new lane";
        NextUrgent, Anywhere, "next_urgent", "Space", "next", "Next lane that needs you";
        Approvals, Anywhere, "approvals", "a", "inbox", "Open the inbox";
        Attach, Lane, "attach", "Enter", "type to it", "Type in the lane's terminal";
        Message, Lane, "message", "i", "message", "Message the agent";
        Filter, Anywhere, "filter", "/", "filter", "Filter the lanes";
        Changes, Panel, "changes", "d", "changes", "Review the changes";
        Comment, Panel, "comment", "C", "comment", "Comment on the line";
        SendBack, Lane, "send_back", "s", "send to agent", "Send failure or comments";
        Approve, Lane, "approve", "Y", "approve", "Approve: land and close it";
        Land, Lane, "land", "L", "land", "Land the lane, or the marked";
        Close, Lane, "close", "x", "close", "Close the lane";
    }
    Agent {
        FullScreen, Lane, "full_screen", "Z", "full screen", "Give it the whole terminal";
        Stop, Lane, "stop", "S", "stop", "Interrupt the agent";
        Dismiss, Lane, "dismiss", "D", "dismiss", "Dismiss the agent's question";
        Resume, Lane, "resume", "r", "resume", "Resume, or restore";
        ResumeAll, Anywhere, "resume_all", "R", "resume all", "Resume all stopped lanes";
        Restart, Lane, "restart", "", "restart", "Restart agent with its brief";
        AddAgent, Lane, "add_agent", "", "add agent", "Add an agent to the lane";
        AddTerminal, Lane, "add_terminal", "!", "add terminal", "Add a terminal to the lane";
        Hide, Lane, "hide", "-", "hide", "Hide the pane, or show it";
        Pin, Lane, "pin", "p", "pin", "Pin the pane to the wall";
        EndLease, Lane, "end_lease", "", "end lease", "End the agent's lease";
        Rename, Lane, "rename", "", "rename", "Rename the lane";
        Menu, Panel, "menu", "m", "menu", "What this lane can do";
    }
    Review {
        Evidence, Panel, "evidence", "e", "evidence", "Show the evidence";
        Files, Panel, "files", "f", "files", "Show the files";
        History, Panel, "history", "H", "history", "Show the history";
        Open, Panel, "open", "o", "open", "Open log, file, folder, turn";
        NextFile, Panel, "next_file", "]", "next file", "Next changed file";
        PreviousFile, Panel, "previous_file", "[", "previous file", "Previous changed file";
        Viewed, Panel, "viewed", "v", "viewed", "Mark the file as viewed";
        OnlyUnread, Panel, "only_unread", "V", "unread", "Only what is new to you";
        OtherForm, Panel, "other_form", "|", "split", "Side by side; code or diff";
        Copy, Panel, "copy", "y", "copy", "Copy the path, or the brief";
        Review, Lane, "review", "M", "second review", "Have a second agent review";
        Compare, Lane, "compare", "B", "compare", "Compare the task's attempts";
        Checkpoint, Lane, "checkpoint", "", "checkpoint", "Keep a checkpoint now";
        Rewind, Panel, "rewind", "W", "rewind", "Rewind to the checkpoint";
    }
    Landing {
        Check, Lane, "check", "c", "check", "Run the lane's checks";
        Control, Lane, "control", "b", "on base", "Run the checks on the base";
        CancelChecks, Lane, "cancel_checks", "X", "cancel", "Cancel the running checks";
        Replan, Lane, "replan", "", "replan", "Adopt the project's checks";
        ReplanAll, Anywhere, "replan_all", "E", "update checks", "Update every lane's checks";
        Mark, Lane, "mark", "+", "mark", "Mark the lane, for any key";
        MarkReady, Anywhere, "mark_ready", "*", "mark ready", "Mark all that are ready";
        LandAnyway, Lane, "land_anyway", "", "land anyway", "Land anyway, with a reason";
        WithdrawApproval, Lane, "withdraw_approval", "", "withdraw", "Withdraw approval to land";
        Sync, Lane, "sync", "=", "sync", "Sync with the base";
        Undo, Anywhere, "undo", "U", "undo", "Undo the last landing";
        Stack, Lane, "stack", "N", "stack", "New lane on top of this one";
        Pull, Lane, "pr", "P", "pull request", "Open or update pull request";
        Feedback, Lane, "feedback", "F", "send review", "Send CI and review to agent";
    }
    Project {
        Autopilot, Anywhere, "autopilot", "@", "autopilot", "See or pause the autopilot";
        Tasks, Anywhere, "tasks", "T", "tasks", "Show the backlog";
        Rituals, Anywhere, "rituals", "u", "rituals", "Start a ritual or workflow";
        Goal, Anywhere, "goal", "G", "goal", "Plan a workflow for a goal";
        Graph, Panel, "graph", "g", "graph", "Show the workflow's graph";
        Rules, Anywhere, "rules", "A", "rules", "See and withdraw rules";
        Serve, Anywhere, "serve", "", "pair", "Pair a phone or a browser";
        NextProject, Anywhere, "next_project", "O", "project", "Go to the next project";
        Init, Anywhere, "init", "I", "set up", "Find the project's checks";
        Collect, Anywhere, "gc", "", "gc", "Delete spent closed lanes";
        Quit, Anywhere, "quit", "q Ctrl-c", "quit", "Quit; the lanes go on";
    }
    Moving {
        Down, Anywhere, "down", "j Down", "down", "Down, where the focus is";
        Up, Anywhere, "up", "k Up", "up", "Up, where the focus is";
        NextTab, Anywhere, "next_tab", "Tab l Right", "tab", "Next tab";
        PreviousTab, Anywhere, "previous_tab", "BackTab h Left", "tab", "Previous tab";
        Terminal, Panel, "terminal", "t", "agent", "Show the agent";
        ScrollDown, Panel, "scroll_down", "J", "scroll", "Scroll the panel down";
        ScrollUp, Panel, "scroll_up", "K", "scroll", "Scroll the panel up";
        PageDown, Panel, "page_down", "PageDown Ctrl-d", "page", "Page down";
        PageUp, Panel, "page_up", "PageUp Ctrl-u", "page", "Page up";
        PanLeft, Panel, "pan_left", "<", "pan", "Pan the graph left";
        PanRight, Panel, "pan_right", ">", "pan", "Pan the graph right";
        Zoom, Anywhere, "zoom", "z", "zoom", "Hide the list, or show it";
        Wall, Anywhere, "wall", "w", "wall", "Show the wall of live panes";
        ShowClosed, Anywhere, "show_closed", ".", "closed", "Show all lanes, closed too";
        Redraw, Anywhere, "redraw", "Ctrl-l", "redraw", "Draw the screen again";
        Palette, Anywhere, "palette", ":", "commands", "Find any command";
        Help, Anywhere, "help", "?", "help", "Show the keys";
    }
};

/// What actions are called in the Graph tab, where they are about the run and its nodes.
pub const IN_THE_GRAPH: [(Action, &str); 10] = [
    (Action::Attach, "details"),
    (Action::Open, "attach"),
    (Action::NextUrgent, "next active"),
    (Action::OtherForm, "density"),
    (Action::PreviousFile, "earlier"),
    (Action::NextFile, "later"),
    (Action::Stop, "pause"),
    (Action::CancelChecks, "cancel run"),
    (Action::Sync, "resolve"),
    (Action::Copy, "Mermaid"),
];
