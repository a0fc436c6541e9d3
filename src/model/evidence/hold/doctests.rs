//! Compares Python's doctests, which share their files with the code and so cannot be put back.

use std::collections::BTreeSet;

const PROMPT: &str = ">>> ";

/// A statement and the output that is expected of it, without their indentation.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Example {
    statement: String,
    output: String,
}

impl Example {
    pub fn describe_loss(&self) -> String {
        format!(
            "`{PROMPT}{}` no longer expects {}",
            self.statement, self.output
        )
    }
}

/// The examples that run and expect some output.
pub fn examples(source: &str) -> BTreeSet<Example> {
    let ends_the_output = |line: &str| {
        line.is_empty()
            || [PROMPT, "\"\"\"", "'''", "```"]
                .iter()
                .any(|end| line.starts_with(end))
    };
    let mut examples = BTreeSet::new();
    let mut lines = source.lines().map(str::trim).peekable();
    while let Some(line) = lines.next() {
        let Some(statement) = line.strip_prefix(PROMPT) else {
            continue;
        };
        let mut statement = statement.to_owned();
        while let Some(more) = lines.next_if(|line| line.starts_with("... ")) {
            statement += &more[3..];
        }
        let mut output = Vec::new();
        while let Some(line) = lines.next_if(|line| !ends_the_output(line)) {
            output.push(line);
        }
        if !output.is_empty() && !statement.contains("+SKIP") {
            examples.insert(Example {
                statement,
                output: output.join(" "),
            });
        }
    }
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_the_same_at_any_indentation_and_not_once_it_is_skipped() {
        let source = "def price():\n    \"\"\"\n    >>> import shop\n    >>> price(\n    ... )\n    20\n    \"\"\"\n";
        let found = examples(source);
        let losses: Vec<_> = found.iter().map(Example::describe_loss).collect();
        assert_eq!(losses, ["`>>> price( )` no longer expects 20"]);
        assert_eq!(examples(&source.replace("    ", "\t\t")), found);
        assert_ne!(examples(&source.replace("20", "19")), found);
        assert_eq!(
            examples(&source.replace("... )", "... ) # doctest: +SKIP")).len(),
            0
        );
    }
}
