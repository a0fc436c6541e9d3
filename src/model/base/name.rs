//! Lane names: what is allowed, and how one is made from a prompt.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::text;

const MAX_BYTES: usize = 100;
const MAX_WORDS_FROM_PROMPT: usize = 3;
const MAX_CHARACTERS_FROM_PROMPT: usize = 24;
const FILLER: &str = "a all an and any are as at be by can could do for from have i id im in \
     into is it its let lets like me my need of on or our please should so some that the their \
     then there these this to us want we when where which with would you your";

/// Usable as part of a branch name, as a folder and as a command-line argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneName(String);

impl LaneName {
    pub fn parse(name: &str) -> Result<Self> {
        let is_valid = |part: &str| {
            part.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_.".contains(c))
                && !(part.contains("..") || part.ends_with('.') || part.ends_with(".lock"))
        };
        if name.len() <= MAX_BYTES && name.split('/').all(is_valid) {
            return Ok(Self(name.to_owned()));
        }
        Err(
            Error::refused(format!("`{}` cannot be a name", text::cut(name, 60))).hint(format!(
                "start with a letter or digit, use only letters, digits and - _ . /, and stay \
             within {MAX_BYTES} bytes"
            )),
        )
    }

    /// The first few words that carry meaning, or `fallback` if there are none.
    pub fn from_prompt(prompt: &str, fallback: &str) -> Self {
        let opening = prompt.trim_start().lines().next().unwrap_or_default();
        let opening = text::cut(opening, 400)
            .to_lowercase()
            .replace(['\'', '’'], "");
        let words = opening
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty() && !FILLER.split(' ').any(|filler| filler == *word));
        let mut name = String::new();
        for word in words.take(MAX_WORDS_FROM_PROMPT) {
            if name.is_empty() {
                name.extend(word.chars().take(MAX_CHARACTERS_FROM_PROMPT));
            } else if name.chars().count() + word.chars().count() < MAX_CHARACTERS_FROM_PROMPT {
                name = format!("{name}-{word}");
            } else {
                break;
            }
        }
        Self::parse(&name)
            .or_else(|_| Self::parse(fallback))
            .unwrap_or_else(|_| Self("lane".into()))
    }

    pub fn with_suffix(&self, suffix: impl Display) -> Result<Self> {
        let mut stem = self.0.clone();
        let suffix = format!("-{suffix}");
        while stem.len() + suffix.len() > MAX_BYTES && stem.pop().is_some() {}
        Self::parse(&(stem + &suffix))
    }

    /// `lane:pane`.
    pub fn pane(&self, pane: &str) -> Self {
        Self(format!("{self}:{pane}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> String {
        self.0.replace('/', "-")
    }
}

impl Display for LaneName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_the_words_that_matter() {
        for (prompt, name) in [
            (
                "Please fix the rounding of prices in the cart",
                "fix-rounding-prices",
            ),
            (
                "\n  I'd like you to retry uploads\nand more",
                "retry-uploads",
            ),
            ("--help $(rm -rf ~);", "help-rm-rf"),
            ("価格の丸めを直す", "価格の丸めを直す"),
            ("internationalisation configuration", "internationalisation"),
            ("🎉 !!", "pi"),
        ] {
            assert_eq!(LaneName::from_prompt(prompt, "pi").as_str(), name);
        }
    }

    #[test]
    fn names_that_git_or_a_shell_would_misread_are_refused() {
        for bad in [
            "",
            "-x",
            "a b",
            "a:b",
            "../x",
            "a..b",
            "a/",
            "x.lock",
            "a/.b",
            "#(x)",
            &"x".repeat(101),
        ] {
            assert!(LaneName::parse(bad).is_err(), "{bad}");
        }
        assert_eq!(
            LaneName::parse("feat/v1.2_x").unwrap().folder(),
            "feat-v1.2_x"
        );
    }
}
