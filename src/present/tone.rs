//! Pieces of text with a tone, which the command line and the cockpit each colour in their own way.

use serde::{Deserialize, Serialize};

use crate::model::base::text;

/// What a piece of text means, for whoever colours it. The words carry the meaning without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Doubt,
    Active,
}

/// Text that is safe to put on a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phrase {
    pub tone: Tone,
    pub text: String,
}

/// One line, which wraps under its own indent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence {
    pub indent: usize,
    pub phrases: Vec<Phrase>,
}

impl Tone {
    pub fn of_diff_line(line: &str) -> Self {
        match line.as_bytes().first() {
            Some(b'+') => Self::Good,
            Some(b'-') => Self::Bad,
            Some(b'@') => Self::Active,
            Some(b' ') => Self::Plain,
            _ => Self::Strong,
        }
    }

    pub fn say(self, words: impl AsRef<str>) -> Phrase {
        Phrase {
            tone: self,
            text: text::line(words.as_ref()),
        }
    }

    /// A sentence for each line of `words`.
    pub fn lines(self, indent: usize, words: &str) -> Vec<Sentence> {
        words
            .lines()
            .map(|line| Sentence::new(indent, [self.say(line)]))
            .collect()
    }
}

impl Phrase {
    /// With the escape sequences for its tone.
    pub fn painted(&self) -> String {
        let code = match self.tone {
            Tone::Plain => return self.text.clone(),
            Tone::Strong => 1,
            Tone::Faint => 2,
            Tone::Bad => 31,
            Tone::Good => 32,
            Tone::Doubt => 33,
            Tone::Active => 36,
        };
        format!("\x1b[{code}m{}\x1b[0m", self.text)
    }
}

impl Sentence {
    pub fn plain(&self) -> String {
        self.phrases
            .iter()
            .fold(" ".repeat(self.indent), |line, phrase| line + &phrase.text)
    }
    pub fn new(indent: usize, phrases: impl Into<Vec<Phrase>>) -> Self {
        Self {
            indent,
            phrases: phrases.into(),
        }
    }
}
