//! Keeps the pane's usage up to date.

use super::context::PaneContext;
use crate::model::agent::pane::Usage;
use crate::model::agent::tally::{Start, TallyUpdate};

const NO_PRICE: &str = "the agent reports no cost for its model, so the budget in dollars cannot \
    stop it: give the model a price in the agent's settings, or set a budget in tokens";

/// Takes the conversation's totals.
pub fn record(context: &PaneContext, usage: Usage) {
    let before = context.recorder.pane().usage;
    if usage == before {
        return;
    }
    context.recorder.usage(usage, false);
    if usage.spent() != before.spent() {
        context.note_progress();
    }
}

/// As `record`, for an agent that gives the cost together with the tokens.
pub fn record_with_cost(context: &PaneContext, usage: Usage) {
    record(context, usage);
    if context.launch.has_cost_budget {
        let spent = usage.spent();
        context.recorder.change(|pane| {
            pane.notices.retain(|notice| notice != NO_PRICE);
            if spent.tokens > 0 && spent.usd == 0.0 {
                pane.notices.push(NO_PRICE.into());
            }
        });
    }
}

pub fn tallied(context: &PaneContext, update: TallyUpdate) {
    if let Some(start) = update.start {
        // If a loaded conversation has no saved cost, the first status line gives its cost so far.
        let mut usage = update.tally.usage();
        if start == Start::Empty && context.launch.program.manifest.reports_cost() {
            usage.cost_usd = Some(0.0);
        }
        context.tally.replace(Some(Box::new(update.tally)));
        return context.recorder.usage(usage, true);
    }
    let counted = match context.tally.borrow_mut().as_mut() {
        Some(tally) if tally.session == update.tally.session => {
            tally.update(update.tally.files);
            tally.usage()
        }
        _ => return,
    };
    // Reports may overtake each other, and a total never falls.
    let known = context.recorder.pane().usage;
    let costs = update.cost_usd.into_iter().chain(known.cost_usd);
    let usage = Usage {
        input_tokens: counted.input_tokens.max(known.input_tokens),
        output_tokens: counted.output_tokens.max(known.output_tokens),
        cost_usd: costs.reduce(f64::max),
        context_tokens: counted.context_tokens,
        context_window: (update.context_window)
            .or(counted.context_window)
            .or(known.context_window),
    };
    record(context, usage);
}
