//! The rituals dialog: choosing one, and filling in its parameters.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialog;
use crate::api::commands::{Offer, RitualRef, RunRitual, Values};

#[derive(Default)]
pub struct RitualPicker {
    /// Absent until they are loaded.
    pub offers: Option<Vec<Offer>>,
    pub query: String,
    pub at: usize,
    /// Once one is chosen: a value for each of its parameters, and which has the focus.
    pub values: Option<(Vec<String>, usize)>,
    /// Enter came before the list did.
    eager: bool,
}

impl RitualPicker {
    pub fn matches(&self) -> Vec<&Offer> {
        dialog::ranked(
            self.offers.as_deref().unwrap_or_default(),
            &self.query,
            |offer| [&offer.found.name, &offer.about],
        )
    }

    pub fn chosen(&self) -> Option<&Offer> {
        self.matches().get(self.at).copied()
    }

    pub fn loaded(&mut self, offers: Vec<Offer>) -> Option<RunRitual> {
        self.offers = Some(offers);
        std::mem::take(&mut self.eager).then(|| self.enter())?
    }

    pub fn field(&mut self) -> &mut String {
        self.values
            .as_mut()
            .and_then(|(values, focus)| values.get_mut(*focus))
            .unwrap_or(&mut self.query)
    }

    /// The command, if the key launches the ritual.
    pub fn key(&mut self, key: KeyEvent) -> Option<RunRitual> {
        let by = match key.code {
            KeyCode::Enter => return self.enter(),
            KeyCode::Down | KeyCode::Tab => 1,
            KeyCode::Up | KeyCode::BackTab => -1,
            _ => 0,
        };
        match (by, self.matches().len(), &mut self.values) {
            (0, _, values) => {
                self.at = if values.is_some() { self.at } else { 0 };
                dialog::type_into(self.field(), key);
            }
            (_, _, Some((values, focus))) => *focus = dialog::step(*focus, by, values.len()),
            (_, count, None) => self.at = dialog::step(self.at, by, count),
        }
        None
    }

    fn enter(&mut self) -> Option<RunRitual> {
        self.eager = self.offers.is_none();
        let Offer { found, params, .. } = self.chosen()?.clone();
        if self.values.is_none() && !params.is_empty() {
            self.values = Some((
                params
                    .iter()
                    .map(|param| param.default.clone().unwrap_or_default())
                    .collect(),
                0,
            ));
            return None;
        }
        let (values, focus) = self.values.get_or_insert_default();
        if let Some(empty) = params
            .iter()
            .zip(&*values)
            .position(|(param, value)| param.default.is_none() && value.trim().is_empty())
        {
            *focus = empty;
            return None;
        }
        let names = params.into_iter().map(|param| param.name);
        Some(RunRitual {
            ritual: RitualRef::Named(found.name),
            values: Values {
                first: None,
                named: names.zip(values.clone()).collect(),
            },
        })
    }
}
