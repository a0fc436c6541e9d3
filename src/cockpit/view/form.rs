//! Draws the new-lane dialog.

use super::{frame, prose, put};
use crate::cockpit::form::{Focus, NewLaneForm};
use crate::cockpit::state::State;
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::{naming, text};
use crate::present::tone::Tone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

const LABEL_WIDTH: usize = 9;

pub fn draw(state: &State, buffer: &mut Buffer) {
    let form = &state.form;
    let width = frame::inner_width(state);
    let room = usize::from(width).saturating_sub(LABEL_WIDTH + 1);
    let row = |focus, label: &str, spans: Vec<Span<'static>>| {
        let label = text::fit(&format!(" {label}"), LABEL_WIDTH);
        Line::from_iter(
            [if focus == Some(form.focus) {
                label.cyan().bold()
            } else {
                label.dim()
            }]
            .into_iter()
            .chain(spans),
        )
    };
    let field = |focus, label, value: &str, default: &str| {
        let default = value.is_empty().then(|| text::line(default).dim());
        row(
            Some(focus),
            label,
            prose::field(value, room, focus == form.focus)
                .into_iter()
                .chain(default)
                .collect(),
        )
    };
    let lines = form.prompt.lines().iter().map(String::as_str);
    let lines = lines.skip_while(|line| line.trim().is_empty());
    let opening = Vec::from_iter(lines.take(naming::MAX_LINES)).join("\n");
    let name = LaneName::from_prompt(&opening, form.chosen().map_or("lane", |agent| &agent.name));
    let checks = match form
        .choices
        .as_ref()
        .map(|choices| choices.checks.as_slice())
    {
        None => Span::default(),
        Some([]) => "none in the project's config yet".yellow(),
        Some(names) => text::line(&text::list(names)).into(),
    };
    let mut fields = vec![Line::from("─".repeat(width.into())).dim()];
    for (at, spans) in prose::wrap(&agents(form), room).into_iter().enumerate() {
        fields.push(row(
            Some(Focus::Agent),
            if at == 0 { "Agent" } else { "" },
            spans,
        ));
    }
    let about = match (
        form.chosen(),
        form.role().and_then(|(_, role)| role.agent.as_ref()),
    ) {
        (None, Some(missing)) if form.agent_query.is_empty() => {
            text::line(&format!("{missing} is not installed; choose another")).yellow()
        }
        (chosen, _) => text::line(
            chosen
                .and_then(|agent| agent.about.as_deref())
                .unwrap_or_default(),
        )
        .dim(),
    };
    fields.extend([
        row(None, "", vec![about]),
        row(Some(Focus::Role), "Role", roles(form)),
        field(Focus::Name, "Name", &form.name, name.as_str()),
        match &form.upon {
            Some((_, words)) => row(Some(Focus::Base), "Base", vec![text::line(words).into()]),
            None => field(
                Focus::Base,
                "Base",
                &form.base,
                state.here.base.as_ref().map_or("", |(branch, _)| branch),
            ),
        },
        field(
            Focus::Plan,
            "Plan",
            &form.plan,
            "(optional: a file of checks and criteria)",
        ),
        row(Some(Focus::Sandbox), "Sandbox", sandboxes(form)),
        row(None, "Checks", vec![checks]),
        row(
            Some(Focus::DoneWhen),
            "Done if",
            vec!["(optional: a criterion a line, and under it `$ command` to check it)".dim()],
        ),
    ]);
    let done_when_top = u16::try_from(fields.len()).unwrap_or(u16::MAX);
    let done_when_rows = if form.focus == Focus::DoneWhen || !form.done_when.is_empty() {
        3
    } else {
        0
    };
    fields.extend(vec![Line::default(); done_when_rows.into()]);
    let outcome = if form.sent.is_some() {
        Tone::Active.lines(0, "Opening…")
    } else {
        form.error.iter().flat_map(prose::explain).collect()
    };
    fields.extend(prose::lines(&outcome, width).into_iter().take(7));

    let hints = [
        ("Enter", "start"),
        ("Ctrl-j", "new line"),
        ("Tab", "field"),
        ("Ctrl-t", "backlog"),
        ("Ctrl-r", "prepare"),
    ];
    let area = frame::draw(
        state,
        &(state.prefix(state.here.number)
            + &form
                .task
                .map_or("New lane: what should the agent do?".into(), |task| {
                    format!("New lane for task {task}")
                })),
        fields.len() + 8,
        &hints,
        buffer,
    );
    let below = Constraint::Length(u16::try_from(fields.len()).unwrap_or(u16::MAX));
    let [prompt, below] = Layout::vertical([Constraint::Min(2), below]).areas(area);
    let prompt = prompt.inner(Margin::new(1, 0));
    if !prompt.is_empty() {
        form.prompt.render(prompt, buffer);
    }
    if form.focus != Focus::Prompt {
        buffer.set_style(prompt, Style::new().remove_modifier(Modifier::REVERSED));
    }
    put(&fields, below, buffer);
    let editor = Rect::new(
        below.x + LABEL_WIDTH as u16,
        below.y + done_when_top,
        room as u16,
        done_when_rows,
    )
    .intersection(below);
    if !editor.is_empty() {
        form.done_when.render(editor, buffer);
    }
    if form.focus != Focus::DoneWhen {
        buffer.set_style(editor, Style::new().remove_modifier(Modifier::REVERSED));
    }
}

fn agents(form: &NewLaneForm) -> Vec<Span<'static>> {
    let chosen = form.chosen().map(|agent| &agent.name);
    let mut spans = Vec::new();
    if !form.agent_query.is_empty() {
        spans.push(format!("{}: ", text::line(&form.agent_query)).cyan());
    }
    for agent in form.agents() {
        spans.push(if Some(&agent.name) == chosen {
            format!("[{}]", agent.name).bold()
        } else {
            agent.name.clone().into()
        });
        spans.push("  ".into());
    }
    if form.focus == Focus::Agent {
        spans.push("(arrows, or type a name)".dim());
    }
    spans
}

fn roles(form: &NewLaneForm) -> Vec<Span<'static>> {
    let roles = form
        .choices
        .iter()
        .flat_map(|choices| &choices.roles)
        .enumerate();
    let name = |(at, (name, _)): (usize, &(String, _))| {
        if at == form.role {
            format!("[{}]  ", text::line(name)).bold()
        } else {
            format!("{}  ", text::line(name)).into()
        }
    };
    let extras = form.role().into_iter().flat_map(|(_, role)| {
        let model = role.model.clone().filter(|_| {
            role.agent.is_none() || role.agent.as_ref() == form.chosen().map(|agent| &agent.name)
        });
        model
            .into_iter()
            .chain(role.is_read_only().then(|| "read-only".into()))
    });
    roles
        .map(name)
        .chain(extras.map(|extra| format!("{} ", text::line(&extra)).dim()))
        .collect()
}

fn sandboxes(form: &NewLaneForm) -> Vec<Span<'static>> {
    let name = |(at, name): (usize, &str)| {
        if at == form.sandbox {
            format!("[{name}]  ").bold()
        } else {
            format!("{name}  ").into()
        }
    };
    ["as configured"]
        .into_iter()
        .chain(Sandbox::ALL.map(|(name, _)| name))
        .enumerate()
        .map(name)
        .collect()
}
