//! Claude Code's `AskUserQuestion`, whose questions the operator answers in the inbox.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::agent::approval::{Answer, Call, Form, Subject};

const TOOL: &str = "AskUserQuestion";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    question: String,
    options: Vec<Choice>,
    #[serde(default)]
    multi_select: bool,
}

#[derive(Debug, Deserialize)]
struct Choice {
    label: String,
    #[serde(default)]
    description: String,
}

/// `None` for another tool, and for input in a form that only the agent's own dialog can show.
pub fn of(call: &Call) -> Option<Vec<Question>> {
    let mut arguments = call.arguments.iter().filter(|_| call.tool == TOOL);
    let (_, questions) = arguments.find(|(name, _)| name == "questions")?;
    let questions: Vec<Question> = serde_json::from_str(questions).ok()?;
    let has_options = |question: &Question| !question.options.is_empty();
    (!questions.is_empty() && questions.iter().all(has_options)).then_some(questions)
}

impl Question {
    pub fn subject(&self) -> Subject {
        let mut message = String::new();
        for (number, Choice { label, description }) in (1..).zip(&self.options) {
            if self.multi_select {
                message += &format!("{number}. {label}: {description}\n");
            } else if !description.is_empty() {
                message += &format!("{label}: {description}\n");
            }
        }
        let form = if self.multi_select {
            message += "Type the numbers of all that apply, or an answer of your own.";
            Form::Input(String::new())
        } else {
            let labels = self.options.iter().map(|choice| choice.label.clone());
            Form::Select(labels.collect())
        };
        Subject::Dialog {
            title: self.question.clone(),
            message,
            form,
        }
    }

    /// Turns a list of numbers into their labels, and leaves any other text as it is.
    fn spell_out(&self, typed: &str) -> String {
        let label = |number: &str| {
            let at = number.parse::<usize>().ok()?.checked_sub(1)?;
            Some(self.options.get(at)?.label.as_str())
        };
        let numbers = typed.split([' ', ',']).filter(|word| !word.is_empty());
        match numbers.map(label).collect::<Option<Vec<_>>>() {
            Some(labels) if self.multi_select => labels.join(", "),
            _ => typed.into(),
        }
    }
}

/// The answers as one JSON object, which `answered_input` puts into the tool's input.
pub fn answer(answers: &[(Question, String)]) -> Answer {
    let mut by_question = Map::new();
    for (question, typed) in answers {
        by_question.insert(question.question.clone(), question.spell_out(typed).into());
    }
    Answer::Text {
        text: Value::Object(by_question).to_string(),
    }
}

pub fn answered_input(input: &Value, answers: &str) -> Option<Value> {
    let mut input = input.as_object()?.clone();
    input.insert("answers".into(), serde_json::from_str(answers).ok()?);
    Some(input.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::agent::approval::Act;

    fn call(questions: &Value) -> Call {
        Call {
            tool: TOOL.into(),
            act: Act::Question,
            arguments: vec![("questions".into(), questions.to_string())],
            links_out: Vec::new(),
        }
    }

    #[test]
    fn numbers_choose_options_only_where_several_may_be_chosen() {
        let options = json!([{"label": "2"}, {"label": "Docs"}, {"label": "Tests"}]);
        let questions = json!([
            {"question": "How many?", "options": options},
            {"question": "Which?", "options": options, "multiSelect": true},
            {"question": "And?", "options": options, "multiSelect": true},
        ]);
        let typed = ["2", "2, 3", "4 at most"].map(String::from);
        let answers: Vec<_> = of(&call(&questions))
            .unwrap()
            .into_iter()
            .zip(typed)
            .collect();
        let Answer::Text { text } = answer(&answers) else {
            panic!("the answer has no text");
        };
        assert_eq!(
            answered_input(&json!({"questions": 0}), &text).unwrap()["answers"],
            json!({"How many?": "2", "Which?": "Docs, Tests", "And?": "4 at most"})
        );
    }

    #[test]
    fn an_unknown_form_is_left_to_the_agent() {
        for questions in [
            json!([]),
            json!("x"),
            json!([{"question": "?", "options": []}]),
        ] {
            assert!(of(&call(&questions)).is_none());
        }
    }
}
