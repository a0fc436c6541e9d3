//! Lane names: what is allowed, and how one is made from a prompt.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::{naming, text};

const MAX_BYTES: usize = 100;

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

    /// The few words that say what the task is, or `fallback` if there are none.
    pub fn from_prompt(prompt: &str, fallback: &str) -> Self {
        Self::parse(&naming::summarise(prompt))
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
    fn a_prompt_with_no_words_gives_the_fallback() {
        assert_eq!(
            LaneName::from_prompt("Retry uploads", "pi").as_str(),
            "retry-uploads"
        );
        assert_eq!(LaneName::from_prompt("🎉 !!", "pi").as_str(), "pi");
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
