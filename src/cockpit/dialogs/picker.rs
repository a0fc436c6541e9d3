//! Chooses a ritual or a workflow, and fills in its parameters.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Dialog, Next, ranked, step_by};
use crate::api::Command;
use crate::api::commands::{
    ListRituals, Offer, RitualRef, RunRitual, StartRun, Values, WorkflowFile,
};
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, Field, Target, cursor, frame, prose, step};
use crate::model::base::text;

const MAX_LISTED: u16 = 7;
const MIN_HEIGHT: usize = 19;

#[derive(Default)]
pub struct Picker {
    /// Absent until they are loaded.
    offers: Option<Vec<Offer>>,
    query: Field,
    at: usize,
    /// Once one is chosen, a field for each of its parameters.
    values: Vec<Field>,
    focus: usize,
    /// Enter came before the list did.
    is_eager: bool,
}

impl Picker {
    pub fn open(state: &mut State) {
        state.dialogs.open(Self::default());
        state.send(ListRituals {
            with_workflows: true,
        });
    }

    pub fn load(state: &mut State, offers: Vec<Offer>) {
        let Some(picker) = state.dialogs.find::<Self>() else {
            return;
        };
        picker.offers = Some(offers);
        if let Some(command) = picker.is_eager.then(|| picker.enter()).flatten() {
            state.dialogs.close::<Self>();
            begin(state, command);
        }
    }

    fn matches(&self) -> Vec<&Offer> {
        let offers = self.offers.as_deref().unwrap_or_default();
        ranked(offers, self.query.text(), |offer| {
            [&offer.found.name, &offer.about]
        })
    }

    fn chosen(&self) -> Option<&Offer> {
        self.matches().get(self.at).copied()
    }

    fn field(&mut self) -> &mut Field {
        if self.values.is_empty() {
            self.at = 0;
        }
        self.values.get_mut(self.focus).unwrap_or(&mut self.query)
    }

    /// The command, once all that it needs is filled in.
    fn enter(&mut self) -> Option<Command> {
        self.is_eager = self.offers.is_none();
        let Offer {
            found,
            params,
            is_workflow,
            ..
        } = self.chosen()?.clone();
        if self.values.len() < params.len() {
            let defaults = params
                .iter()
                .map(|param| param.default.as_deref().unwrap_or_default());
            self.values = defaults.map(Field::new).collect();
            return None;
        }
        let mut named = Vec::new();
        for (at, (param, value)) in params.into_iter().zip(&self.values).enumerate() {
            if param.default.is_none() && value.given().is_none() {
                self.focus = at;
                return None;
            }
            named.push((param.name, value.text().into()));
        }
        let values = Values { first: None, named };
        Some(if is_workflow {
            Command::StartRun(StartRun {
                file: WorkflowFile {
                    name: found.name,
                    values,
                    is_by_name: true,
                },
                base: None,
                sandbox: None,
                detach: true,
            })
        } else {
            let ritual = RitualRef::Named(found.name);
            RunRitual { ritual, values }.into()
        })
    }

    fn draw_list(&self, area: Rect, canvas: &mut Canvas) {
        let heights = [Constraint::Length(1), Constraint::Fill(1)];
        let [mut top, list] = area.layout(&Layout::vertical(heights));
        canvas.put_next(&mut top, " : ".cyan());
        let query = self.query.spans(top.width.into(), true);
        canvas.put_next(&mut top, query);
        let matches = self.matches();
        if matches.is_empty() && self.offers.is_some() {
            canvas.put([&Line::from("  Nothing matches.").dim()], list);
        }
        canvas.put_list(matches.len(), self.at, list, |at| {
            let offer = matches[at];
            let name = format!(" {} ", text::fit(&text::line(&offer.found.name), 18));
            let kind = if offer.is_workflow {
                "workflow  "
            } else {
                "ritual    "
            };
            let room = usize::from(list.width).saturating_sub(32);
            Line::from(vec![
                cursor(at == self.at),
                if at == self.at {
                    name.bold()
                } else {
                    name.into()
                },
                kind.dim(),
                text::cut(&text::line(&offer.about), room).into(),
            ])
        });
    }

    fn draw_values(&self, offer: &Offer, area: Rect, canvas: &mut Canvas) {
        let mut rows = area.rows();
        for (at, (param, value)) in offer.params.iter().zip(&self.values).enumerate() {
            let label = text::line(&format!(" {}: {}", param.name, param.about));
            let label = if at == self.focus {
                label.cyan().bold()
            } else {
                label.dim()
            };
            let mut field =
                value.spans(usize::from(area.width).saturating_sub(4), at == self.focus);
            field.insert(0, "   ".into());
            for (line, row) in [Line::from(label), field.into()].iter().zip(&mut rows) {
                canvas.put([line], row);
                canvas.add_target(row, Target::Item(at));
            }
        }
    }
}

impl Dialog for Picker {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        match step_by(key.code) {
            Some(by) if self.values.is_empty() => self.at = step(self.at, by, self.matches().len()),
            Some(by) => self.focus = step(self.focus, by, self.values.len()),
            None if key.code != KeyCode::Enter => self.field().key(key),
            None => {
                if let Some(command) = self.enter() {
                    begin(state, command);
                    return Next::Close;
                }
            }
        }
        Next::Stay
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        self.field().paste(pasted);
    }

    /// A second click on a row opens it.
    fn click(&mut self, state: &mut State, target: Target) -> Next {
        match target {
            Target::Item(at) if !self.values.is_empty() => self.focus = at,
            Target::Item(at) if at == self.at => return self.key(state, KeyCode::Enter.into()),
            Target::Item(at) => self.at = at,
            _ => {}
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let width = frame::dialog_width(state);
        let chosen = self.chosen();
        let filling = chosen.filter(|_| !self.values.is_empty());
        let top_height = filling.map_or(MAX_LISTED + 1, |_| self.values.len() as u16 * 2);
        let mut preview = vec![Line::from("─".repeat(width.into())).dim()];
        preview.extend(
            chosen
                .iter()
                .flat_map(|offer| prose::lines(&offer.preview, width)),
        );

        let title = filling.map_or("Rituals and workflows", |offer| &offer.found.name);
        let height = (usize::from(top_height) + preview.len()).max(MIN_HEIGHT);
        let hints = [("Enter", "open"), ("Tab", "next"), ("Esc", "cancel")];
        let area = frame::dialog(state, title, height, &hints, canvas);
        let heights = [Constraint::Length(top_height), Constraint::Fill(1)];
        let [top, below] = area.layout(&Layout::vertical(heights));
        match filling {
            Some(offer) => self.draw_values(offer, top, canvas),
            None => self.draw_list(top, canvas),
        }
        canvas.put(&preview, below);
    }
}
