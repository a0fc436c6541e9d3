//! The new-lane dialog. Its form is among the state's drafts, so that a prompt is never lost.

mod form;

use crossterm::event::KeyEvent;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Span;

pub use self::form::NewLaneForm;
use self::form::{Focus, Submission};
use super::{Dialog, Next, is_control, is_plain_enter};
use crate::api::commands::{ListChoices, Upon};
use crate::cockpit::state::State;
use crate::cockpit::update::{attach, begin};
use crate::cockpit::widgets::{Canvas, Field, Target, frame, prose};
use crate::model::base::ids::TaskId;
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::{naming, text};
use crate::present::tone::Tone;

const LABEL_WIDTH: usize = 9;
const PROMPT_HEIGHT: usize = 7;
const DONE_WHEN_HEIGHT: usize = 3;
const MAX_ERROR_LINES: usize = 6;

pub struct NewLaneDialog;

impl NewLaneDialog {
    /// `upon` is what the new lane starts from instead of a base, with a description to show.
    pub fn open(state: &mut State, upon: Option<(Upon, String)>) {
        let form = &mut state.drafts.form;
        if form.sent.is_none() {
            form.leave_task();
            form.upon = upon;
        }
        Self::show(state);
    }

    /// While a lane is being opened, the dialog shows that instead.
    pub fn open_for_task(state: &mut State, task: TaskId, prompt: &str) {
        let form = &mut state.drafts.form;
        if form.sent.is_none() {
            form.take_task(task, prompt);
        }
        Self::show(state);
    }

    fn show(state: &mut State) {
        state.drafts.form.focus = Focus::Prompt;
        state.dialogs.open(Self);
        state.send(ListChoices);
    }
}

impl Dialog for NewLaneDialog {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let form = &mut state.drafts.form;
        let submission = match key {
            _ if form.sent.is_some() => {
                // The reply will close the dialog, and the rest of the typing is no command.
                attach::ignore_stray_keys(state);
                return Next::Stay;
            }
            _ if is_plain_enter(key) => Submission::Start,
            _ if is_control(key, 'r') => Submission::Prepare,
            _ if is_control(key, 't') => Submission::Backlog,
            _ if is_control(key, 'q') => Submission::Queue,
            _ => {
                form.key(key);
                return Next::Stay;
            }
        };
        match form.request(submission) {
            Ok(request) => begin(state, request),
            Err(error) => form.error = Some(error),
        }
        Next::Stay
    }

    fn paste(&mut self, state: &mut State, pasted: &str) {
        if state.drafts.form.sent.is_none() {
            state.drafts.form.paste(pasted);
        }
    }

    fn click(&mut self, state: &mut State, target: Target) -> Next {
        let form = &mut state.drafts.form;
        match target {
            _ if form.sent.is_some() => {}
            Target::Item(field) => form.focus = Focus::ALL[field],
            Target::Choice { field, choice } => {
                form.focus = Focus::ALL[field];
                form.choose(choice);
            }
            _ => {}
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let form = &state.drafts.form;
        let width = frame::dialog_width(state);
        let rows = FormRows::of(state, form, width);
        let outcome = match &form.error {
            _ if form.sent.is_some() => Tone::Active.lines(0, "Opening…"),
            Some(error) => prose::explain(error),
            None => Vec::new(),
        };
        let mut outcome = prose::lines(&outcome, width);
        outcome.truncate(MAX_ERROR_LINES);
        let hints = [
            ("Enter", "start"),
            ("Ctrl-j", "new line"),
            ("Tab", "field"),
            ("Ctrl-q", "queue"),
            ("Ctrl-t", "backlog"),
            ("Ctrl-r", "prepare"),
        ];
        let title = state.prefix(state.here.number)
            + &match form.task {
                Some(task) => format!("New lane for task {task}"),
                None => "New lane: what should the agent do?".into(),
            };
        let shows_criteria = form.focus == Focus::DoneWhen || !form.done_when.is_empty();
        let criteria_height = if shows_criteria { DONE_WHEN_HEIGHT } else { 0 };
        let height = PROMPT_HEIGHT + rows.len() + criteria_height + outcome.len();
        let area = frame::dialog(state, &title, height, &hints, canvas);
        let [prompt, fields, criteria, below] = area.layout(&Layout::vertical([
            Constraint::Min(2),
            Constraint::Length(rows.len() as u16),
            Constraint::Length(criteria_height as u16),
            Constraint::Length(outcome.len() as u16),
        ]));
        let indent = criteria.width.min(LABEL_WIDTH as u16 - 1);
        let criteria = Rect::new(
            criteria.x + indent,
            criteria.y,
            criteria.width - indent,
            criteria.height,
        );
        for (editor, focus, place) in [
            (&form.prompt, Focus::Prompt, prompt),
            (&form.done_when, Focus::DoneWhen, criteria),
        ] {
            editor.draw(place, form.focus == focus, canvas);
            canvas.add_target(place, Target::Item(focus as usize));
        }
        for (row, mut place) in rows.into_iter().zip(fields.rows()) {
            if let Some(focus) = row.focus {
                canvas.add_target(place, Target::Item(focus as usize));
            }
            for (span, choice) in row.pieces {
                let used = canvas.put_next(&mut place, span);
                if let Some((focus, choice)) = row.focus.zip(choice) {
                    let field = focus as usize;
                    canvas.add_target(used, Target::Choice { field, choice });
                }
            }
        }
        canvas.put(&outcome, below);
    }
}

struct FormRow {
    focus: Option<Focus>,
    /// Each with the number of the choice that it shows, if it is one.
    pieces: Vec<(Span<'static>, Option<usize>)>,
}

struct FormRows<'a> {
    form: &'a NewLaneForm,
    /// The width beside the labels.
    room: usize,
    rows: Vec<FormRow>,
}

impl<'a> FormRows<'a> {
    fn of(state: &State, form: &'a NewLaneForm, width: u16) -> Vec<FormRow> {
        let mut rows = Self {
            form,
            room: usize::from(width).saturating_sub(LABEL_WIDTH + 1),
            rows: vec![FormRow {
                focus: None,
                pieces: vec![("─".repeat(width.into()).dim(), None)],
            }],
        };
        rows.agents();
        let roles = form.choices.iter().flat_map(|choices| &choices.roles);
        rows.start(Some(Focus::Role), "Role");
        rows.choices(roles.map(|(name, _)| name.as_str()), Some(form.role));
        if form.role().is_some_and(|(_, role)| role.is_read_only()) {
            rows.push("read-only".dim());
        }
        rows.field(Focus::Name, "Name", &form.name, default_name(form).as_str());
        if let Some((_, words)) = &form.upon {
            rows.start(Some(Focus::Base), "Base");
            rows.push(text::line(words).into());
        } else {
            let base = state.here.base.as_ref().map_or("", |(branch, _)| branch);
            rows.field(Focus::Base, "Base", &form.base, base);
        }
        rows.field(Focus::Model, "Model", &form.model, default_model(form));
        rows.field(Focus::Issue, "Issue", &form.issue, "(optional: its number)");
        rows.field(
            Focus::Plan,
            "Plan",
            &form.plan,
            "(optional: a file of checks and criteria)",
        );
        rows.start(Some(Focus::Sandbox), "Sandbox");
        let sandboxes = ["as configured"]
            .into_iter()
            .chain(Sandbox::ALL.map(|(name, _)| name));
        rows.choices(sandboxes, Some(form.sandbox));
        if !form.hosts().is_empty() {
            rows.start(Some(Focus::Host), "Host");
            rows.choices(form.hosts().into_iter(), Some(form.host));
        }
        rows.start(None, "Checks");
        match form.choices.as_ref().map(|choices| &choices.checks[..]) {
            None => {}
            Some([]) => rows.push("none in the project's config yet".yellow()),
            Some(names) => rows.push(text::line(&text::list(names)).into()),
        }
        rows.start(Some(Focus::DoneWhen), "Done if");
        rows.push("(optional: a criterion a line, and under it `$ command`)".dim());
        rows.rows
    }

    fn start(&mut self, focus: Option<Focus>, label: &str) {
        let label = text::fit(&format!(" {label}"), LABEL_WIDTH);
        let label = if focus == Some(self.form.focus) {
            label.cyan().bold()
        } else {
            label.dim()
        };
        let pieces = vec![(label, None)];
        self.rows.push(FormRow { focus, pieces });
    }

    fn push(&mut self, span: Span<'static>) {
        self.push_choice(span, None);
    }

    /// What does not fit goes on a further row of the same field.
    fn push_choice(&mut self, span: Span<'static>, choice: Option<usize>) {
        if let Some(last) = self.rows.last()
            && choice.is_some()
            && last
                .pieces
                .iter()
                .skip(1)
                .map(|(span, _)| span.width())
                .sum::<usize>()
                + span.width()
                > self.room
        {
            self.start(last.focus, "");
        }
        if let Some(last) = self.rows.last_mut() {
            last.pieces.push((span, choice));
        }
    }

    fn field(&mut self, focus: Focus, label: &str, field: &Field, default: &str) {
        self.start(Some(focus), label);
        for span in field.spans(self.room, focus == self.form.focus) {
            self.push(span);
        }
        if field.is_empty() {
            self.push(text::line(default).dim());
        }
    }

    fn choices<'b>(&mut self, names: impl Iterator<Item = &'b str>, chosen: Option<usize>) {
        for (at, name) in names.map(text::line).enumerate() {
            let span = if Some(at) == chosen {
                format!("[{name}]  ").bold()
            } else {
                format!("{name}  ").into()
            };
            self.push_choice(span, Some(at));
        }
    }

    fn agents(&mut self) {
        let form = self.form;
        self.start(Some(Focus::Agent), "Agent");
        if let Some(query) = form.agent_query.given() {
            self.push(format!("{}: ", text::line(&query)).cyan());
        }
        let agents = form.agents();
        let chosen = form.chosen();
        let at = (agents.iter()).position(|agent| Some(&agent.name) == chosen.map(|it| &it.name));
        self.choices(agents.iter().map(|agent| agent.name.as_str()), at);
        self.start(None, "");
        match (
            chosen,
            form.role().and_then(|(_, role)| role.agent.as_ref()),
        ) {
            (None, Some(missing)) if form.agent_query.is_empty() => {
                self.push(
                    text::line(&format!("{missing} is not installed; choose another")).yellow(),
                );
            }
            _ => {
                let about = chosen.and_then(|agent| agent.about.as_deref());
                let hint =
                    (form.focus == Focus::Agent).then_some("Use the arrows, or type a name.");
                self.push(
                    text::cut(&text::line(about.or(hint).unwrap_or_default()), self.room).dim(),
                );
            }
        }
    }
}

fn default_name(form: &NewLaneForm) -> LaneName {
    let lines = form.prompt.lines().iter().map(String::as_str);
    let lines = lines.skip_while(|line| line.trim().is_empty());
    let opening = Vec::from_iter(lines.take(naming::MAX_LINES)).join("\n");
    LaneName::from_prompt(&opening, form.chosen().map_or("lane", |agent| &agent.name))
}

/// A role's model is for the role's own agent.
fn default_model(form: &NewLaneForm) -> &str {
    let role = form.role().map(|(_, role)| role);
    let chosen = form.chosen().map(|agent| &agent.name);
    role.filter(|role| role.agent.is_none() || role.agent.as_ref() == chosen)
        .and_then(|role| role.model.as_deref())
        .unwrap_or("(the agent's own choice)")
}
