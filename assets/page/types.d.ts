// The shapes that `src/page/views` sends, and those that the scripts share.

type Tone = "Plain" | "Strong" | "Faint" | "Good" | "Bad" | "Doubt" | "Active";
type Right = "watch" | "answer" | "land";
type Group = "blocked" | "failed" | "review" | "working" | "done";

interface Phrase {
  tone: Tone;
  text: string;
}

interface Sentence {
  indent: number;
  phrases: Phrase[];
}

interface Project {
  key: string;
  name: string;
  is_loaded: boolean;
  faults: string[];
}

interface Row {
  key: string;
  project: string;
  id: number;
  parent: number | null;
  group: Group;
  rank: number;
  name: string;
  title: string;
  mark: Phrase;
  worker: Phrase;
  status: Phrase;
  age: Phrase;
  evidence: Phrase;
  size: Phrase;
  pull: Phrase;
  headline: Phrase | null;
}

interface Card {
  digest: string;
  project: string;
  lane: number | null;
  lane_name: string;
  heading: string;
  body: Sentence[];
  kind: "confirm" | "select" | "input" | "terminal" | "hold";
  options: string[];
  start: string;
  refusal: string | null;
  right: Right | null;
}

interface Greeting {
  instance: string;
  device: { name: string; right: Right };
}

interface OverviewMessage {
  greeting?: Greeting;
  projects?: Project[];
  cards?: Card[];
  changed?: Row[];
  removed?: string[];
}

interface Change {
  path: string;
  title: string;
  kind: "added" | "deleted" | "modified" | "renamed";
  size: string;
  starts_folded: boolean;
  version: string;
}

interface Spot {
  path: string;
  line: number;
  removed: boolean;
  code: string;
}

interface LineComment {
  spot: Spot;
  text: string;
  reviewer?: string;
}

interface CheckLog {
  name: string;
  version: string;
  is_running: boolean;
}

interface LaneDetails {
  base: string;
  tree: string | null;
  changes: Change[];
  more_changes: number;
  comments: LineComment[];
  evidence: Sentence[];
  logs: CheckLog[];
  notices: Sentence[];
  no_terminal: string | null;
  graph_version: string | null;
  offers: {
    message: boolean;
    stop: boolean;
    resume: boolean;
    check: boolean;
    send_failure: boolean;
    accept: boolean;
    land: boolean;
    withdraw_approval: boolean;
  };
}

interface CodeLine {
  old: number | null;
  new: number | null;
  pieces: [text: string, colour: number | null][];
}

interface Code {
  hunks: CodeLine[][];
  remarks: string[];
}

interface Paths {
  paths: [path: string, title: string][];
  more: number;
}

type TerminalColour = number | [red: number, green: number, blue: number];

interface TerminalPiece {
  text: string;
  foreground?: TerminalColour;
  background?: TerminalColour;
  bold?: boolean;
  dim?: boolean;
  inverse?: boolean;
}

interface Area {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface GraphNode {
  id: string;
  area: Area;
  kind: string;
  mark: string;
  tone: Tone;
  label: string;
  needs: string[];
}

interface Wire {
  x: number;
  y: number;
  ways: number;
  mark: string | null;
  state: "taken" | "to_come" | "skipped";
}

interface Picture {
  summary: string;
  width: number;
  height: number;
  nodes: GraphNode[];
  loops: { area: Area; caption: string }[];
  wires: Wire[];
}

interface NodeDetails {
  sentences: Sentence[];
  lane: number | null;
}

interface HistoryEntry {
  at: number;
  words: Phrase;
}

interface Task {
  id: number;
  title: string;
  status: Phrase;
  remark: Phrase;
  can_start: boolean;
}

interface Choices {
  agents: string[];
  hosts: string[];
}

type CardAnswer = "allow" | { deny: string } | { text: string };

type LaneActionKind =
  | "stop"
  | "resume"
  | "check"
  | "send_comments"
  | "send_failure"
  | "accept"
  | "approve"
  | "withdraw_approval"
  | "land"
  | "pull_request"
  | "close";

type Action =
  | { kind: LaneActionKind; lane: number; reviewed?: string }
  | { kind: "answer"; card: string; answer: CardAnswer }
  | { kind: "message"; lane: number; text: string }
  | { kind: "comment"; lane: number; spot: Spot; text: string }
  | { kind: "new_lane"; prompt: string; agent: string | null; host: string | null }
  | { kind: "add_task"; prompt: string }
  | { kind: "start_task"; task: number };

interface Confirmation {
  title: string;
  body: Sentence[];
  label: string;
  digest: string;
}

interface Done {
  state: "done";
  words: Phrase;
  opened: number | null;
}

type Outcome =
  | Done
  | { state: "confirm"; confirmation: Confirmation }
  | { state: "failed"; error: string; hint: string | null };

type JobStatus = Outcome | { state: "running"; step: string | null };

type Child = Node | string | null | false | undefined;
type Attributes = Record<string, string | number | boolean | null | undefined>;

/** The lane that a screen is about. Its signal is aborted when the screen is left. */
interface Place {
  project: string;
  lane: number;
  path: string;
  signal: AbortSignal;
  /** Has the lane's stream bring its terminal too, or with `null` no longer. */
  watchTerminal(mode: "live" | "earlier" | null): void;
}

interface LaneMessage {
  lane?: LaneDetails | null;
  screen?: TerminalPiece[][];
  fault?: string;
}

interface LaneTab {
  element: HTMLElement;
  update(details: LaneDetails): void;
  hear?(message: LaneMessage): void;
}
