//! The one table of actions. The key bar, the help and the palette all come from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    New,
    Attach,
    NextUrgent,
    Approvals,
    Rules,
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

pub struct Entry {
    pub action: Action,
    /// Its name under `[keys]` in the config.
    pub name: &'static str,
    /// Its default keys, with spaces between.
    pub keys: &'static str,
    /// A word or two for the key bar.
    pub label: &'static str,
    pub about: &'static str,
}

macro_rules! table {
    ($($action:ident, $name:literal, $keys:literal, $label:literal, $about:literal;)*) => {
        &[$(Entry { action: Action::$action, name: $name, keys: $keys, label: $label,
            about: $about }),*]
    };
}

pub const ACTIONS: &[Entry] = table! {
    New, "new", "n", "new", "Open a new lane";
    Rituals, "rituals", "u", "rituals", "Open a known set-up";
    Attach, "attach", "Enter", "attach", "Attach to the lane's pane";
    NextUrgent, "next_urgent", "Space", "next", "Next lane that needs you";
    Approvals, "approvals", "a", "approvals", "Open the approvals";
    Rules, "rules", "A", "rules", "See and withdraw rules";
    Message, "message", "i", "message", "Message the agent";
    Stop, "stop", "S", "stop", "Interrupt the agent";
    Check, "check", "c", "check", "Run the lane's checks";
    Land, "land", "L", "land", "Land the lane, or the marked";
    LandAnyway, "land_anyway", "", "land anyway", "Land anyway, with a reason";
    Mark, "mark", "+", "mark", "Mark the lane, for landing";
    MarkReady, "mark_ready", "*", "mark ready", "Mark all that are ready";
    Sync, "sync", "=", "sync", "Sync with the base";
    Undo, "undo", "U", "undo", "Undo the last landing";
    Pull, "pr", "P", "pull request", "Open or update pull request";
    Feedback, "feedback", "F", "send review", "Send CI and review to agent";
    Stack, "stack", "N", "stack", "New lane on top of this one";
    AddAgent, "add_agent", "", "add agent", "Add an agent to the lane";
    AddTerminal, "add_terminal", "!", "add terminal", "Add a terminal to the lane";
    Hide, "hide", "-", "hide", "Hide the pane, or show it";
    Pin, "pin", "p", "pin", "Pin the pane to the wall";
    Wall, "wall", "w", "wall", "Show the wall of live panes";
    Compare, "compare", "B", "compare", "Compare the task's attempts";
    NextProject, "next_project", "O", "project", "Go to the next project";
    EndLease, "end_lease", "", "end lease", "End the agent's lease";
    Rename, "rename", "", "rename", "Rename the lane";
    Collect, "gc", "", "gc", "Delete spent closed lanes";
    Menu, "menu", "m", "menu", "What this lane can do";
    Close, "close", "x", "close", "Close the lane";
    Resume, "resume", "r", "resume", "Resume, or restore";
    ResumeAll, "resume_all", "R", "resume all", "Resume all stopped lanes";
    Restart, "restart", "", "restart", "Restart agent with its brief";
    Replan, "replan", "", "replan", "Adopt the project's checks";
    ReplanAll, "replan_all", "E", "update checks", "Update every lane's checks";
    Terminal, "terminal", "t", "terminal", "Show the terminal";
    Changes, "changes", "d", "changes", "Show the changes";
    Evidence, "evidence", "e", "evidence", "Show the evidence";
    Files, "files", "f", "files", "Show the files";
    Graph, "graph", "g", "graph", "Show the workflow's graph";
    Goal, "goal", "G", "goal", "Plan a workflow for a goal";
    History, "history", "H", "history", "Show the history";
    Tasks, "tasks", "T", "tasks", "Show the backlog";
    SendBack, "send_back", "s", "send to agent", "Send failure or comments";
    Open, "open", "o", "open", "Open log, file, folder, turn";
    Comment, "comment", "C", "comment", "Comment on the line";
    Viewed, "viewed", "v", "viewed", "Mark the file as viewed";
    OnlyUnread, "only_unread", "V", "unread", "Only what is new to you";
    OtherForm, "other_form", "|", "split", "Side by side; code or diff";
    Copy, "copy", "y", "copy", "Copy the path, or the brief";
    Control, "control", "b", "on base", "Run the checks on the base";
    CancelChecks, "cancel_checks", "X", "cancel", "Cancel the running checks";
    Checkpoint, "checkpoint", "", "checkpoint", "Keep a checkpoint now";
    Rewind, "rewind", "W", "rewind", "Rewind to the checkpoint";
    Review, "review", "M", "second review", "Have a second agent review";
    Dismiss, "dismiss", "D", "dismiss", "Dismiss the agent's question";
    WithdrawApproval, "withdraw_approval", "", "withdraw", "Withdraw approval to land";
    NextTab, "next_tab", "Tab l Right", "tab", "Next tab";
    PreviousTab, "previous_tab", "BackTab h Left", "tab", "Previous tab";
    Down, "down", "j Down", "down", "Next lane";
    Up, "up", "k Up", "up", "Previous lane";
    ScrollDown, "scroll_down", "J", "scroll", "Scroll down";
    ScrollUp, "scroll_up", "K", "scroll", "Scroll up";
    PageDown, "page_down", "PageDown Ctrl-d", "page", "Page down";
    PageUp, "page_up", "PageUp Ctrl-u", "page", "Page up";
    PanLeft, "pan_left", "<", "pan", "Pan the graph left";
    PanRight, "pan_right", ">", "pan", "Pan the graph right";
    NextFile, "next_file", "]", "next file", "Next changed file";
    PreviousFile, "previous_file", "[", "previous file", "Previous changed file";
    Zoom, "zoom", "z", "zoom", "Zoom in on the tab";
    Filter, "filter", "/", "filter", "Filter the lanes";
    ShowClosed, "show_closed", ".", "closed", "Show closed and hidden lanes";
    Redraw, "redraw", "Ctrl-l", "redraw", "Draw the screen again";
    Palette, "palette", ":", "commands", "Find any command";
    Help, "help", "?", "help", "Show the keys";
    Quit, "quit", "q Ctrl-c", "quit", "Quit; the lanes go on";
};

/// The lane menu.
pub const ON_A_LANE: [Action; 25] = {
    use Action::*;
    [
        Attach,
        Message,
        Stop,
        Check,
        Sync,
        Land,
        LandAnyway,
        WithdrawApproval,
        Review,
        Dismiss,
        Pull,
        Feedback,
        Stack,
        AddAgent,
        AddTerminal,
        Hide,
        Pin,
        EndLease,
        Rename,
        Checkpoint,
        Control,
        Replan,
        Resume,
        Restart,
        Close,
    ]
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
