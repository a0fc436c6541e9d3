//! Puts a parameter's value into a shell script as data. The value goes into a variable, and the
//! script refers to that, so no quote or backtick in it is ever read as code.

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "mksh"];
/// Programs that take code in another language, and the options that give it.
const INTERPRETERS: [(&str, &[&str]); 10] = [
    ("python", &["-c"]),
    ("node", &["-e", "-p", "--eval", "--print"]),
    ("bun", &["-e", "-p", "--eval", "--print"]),
    ("ruby", &["-e"]),
    ("perl", &["-e", "-E"]),
    ("php", &["-r"]),
    ("Rscript", &["-e"]),
    ("fish", &["-c", "--command"]),
    ("pwsh", &["-c", "-Command"]),
    ("su", &["-c", "--command"]),
];
/// Programs that join their arguments into a line for a shell.
const JOINERS: [&str; 2] = ["ssh", "watch"];

/// A part of a string in a file.
pub enum Piece<'a> {
    Written(&'a str),
    Value(&'a str),
}

/// How a string will be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Data,
    Shell,
    /// Code in which Sluice cannot quote.
    Other,
}

impl Language {
    /// The language of the argument that follows these.
    pub fn of_argument(before: &[String]) -> Self {
        for (position, word) in before.iter().enumerate() {
            let program = program_name(word);
            let args = &before[position + 1..];
            if SHELLS.contains(&program) && awaits_script(args) {
                return Self::Shell;
            }
            let takes_code = |(name, options): &(&str, &[&str])| {
                *name == program
                    && args
                        .last()
                        .is_some_and(|last| options.contains(&last.as_str()))
            };
            if INTERPRETERS.iter().any(takes_code) || (position == 0 && JOINERS.contains(&program))
            {
                return Self::Other;
            }
        }
        Self::Data
    }

    /// The language of this command's standard input.
    pub fn of_input(argv: &[String]) -> Self {
        let Some(program) = argv.iter().rfind(|word| !word.starts_with('-')) else {
            return Self::Data;
        };
        match program_name(program) {
            name if SHELLS.contains(&name) => Self::Shell,
            name if INTERPRETERS.iter().any(|(known, _)| *known == name) => Self::Other,
            _ => Self::Data,
        }
    }

    /// `None` if a value cannot be kept from being read as code.
    pub fn join(self, pieces: &[Piece]) -> Option<String> {
        if self == Self::Shell {
            return shell_script(pieces);
        }
        let text = |piece: &Piece<'_>| match piece {
            Piece::Value(value) if self == Self::Other && !is_plain(value) => None,
            Piece::Written(text) | Piece::Value(text) => Some(text.to_string()),
        };
        pieces.iter().map(text).collect()
    }
}

/// `/usr/bin/python3.12` is `python`.
fn program_name(word: &str) -> &str {
    word.rsplit('/')
        .next()
        .unwrap_or(word)
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// Whether a shell with these arguments takes the next one for its script.
fn awaits_script(args: &[String]) -> bool {
    let mut has_c = false;
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if !arg.starts_with(['-', '+']) {
            return false;
        }
        if !arg.starts_with("--") {
            has_c |= arg.contains('c');
            if arg.ends_with(['o', 'O']) {
                args.next();
            }
        }
    }
    has_c
}

/// A word or a number, which means the same in quotes and out of them.
fn is_plain(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_alphanumeric() || "_-+.,/:".contains(c))
}

fn shell_script(pieces: &[Piece]) -> Option<String> {
    let mut values: Vec<&str> = Vec::new();
    let mut script = String::new();
    let mut reader = Reader::default();
    for piece in pieces {
        let text = match *piece {
            Piece::Value(value) if !is_plain(value) => {
                if !values.contains(&value) {
                    values.push(value);
                }
                let number = values.iter().position(|known| *known == value)? + 1;
                reader.reference(&format!("${{sluice_value_{number}}}"))?
            }
            Piece::Written(text) | Piece::Value(text) => text.into(),
        };
        reader.read(&text);
        script.push_str(&text);
    }
    let assign = |(index, value): (usize, &&str)| {
        format!(
            "sluice_value_{}='{}'; ",
            index + 1,
            value.replace('\'', r"'\''")
        )
    };
    Some(
        values
            .iter()
            .enumerate()
            .map(assign)
            .chain([script])
            .collect(),
    )
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Quoting {
    #[default]
    None,
    Single,
    Double,
    Comment,
}

/// The script itself, or a part of it between parentheses or backticks.
#[derive(Default)]
struct Level {
    quoting: Quoting,
    closed_by: Option<char>,
    /// In `$(( ))` a shell reads a variable's value as code.
    is_arithmetic: bool,
    /// The finished words of the present command.
    words: Vec<String>,
    word: String,
}

/// Follows a script far enough to know the quoting and the command at its end.
#[derive(Default)]
struct Reader {
    level: Level,
    outer: Vec<Level>,
    previous: char,
    is_escaped: bool,
    /// Quotes mean nothing in a here-document, and the reader does not look for its end.
    has_here_document: bool,
}

impl Reader {
    /// What stands for the variable's whole value at this point.
    fn reference(&self, variable: &str) -> Option<String> {
        let is_run_again = |level: &Level| {
            level.is_arithmetic || Language::of_argument(&level.words) != Language::Data
        };
        if self.has_here_document
            || self.is_escaped
            || self.outer.iter().chain([&self.level]).any(is_run_again)
        {
            return None;
        }
        Some(match self.level.quoting {
            Quoting::None | Quoting::Comment => format!("\"{variable}\""),
            Quoting::Single => format!("'\"{variable}\"'"),
            Quoting::Double => variable.into(),
        })
    }

    fn read(&mut self, text: &str) {
        for c in text.chars() {
            if std::mem::take(&mut self.is_escaped) {
                self.previous = ' ';
                continue;
            }
            self.take(c);
            self.previous = c;
        }
    }

    fn take(&mut self, c: char) {
        let level = &mut self.level;
        match (level.quoting, c) {
            (Quoting::Single, '\'') | (Quoting::Double, '"') => level.quoting = Quoting::None,
            (Quoting::Comment, '\n') => {
                *level = Level {
                    closed_by: level.closed_by,
                    ..Level::default()
                }
            }
            (Quoting::Comment, _) => {}
            (Quoting::Single, _) => level.word.push(c),
            (_, '\\') => self.is_escaped = true,
            (Quoting::None, _) if level.closed_by == Some(c) => {
                self.level = self.outer.pop().unwrap_or_default()
            }
            (_, '`') => self.open('`'),
            (Quoting::Double, '(') if self.previous == '$' => self.open(')'),
            (Quoting::Double, _) => level.word.push(c),
            (Quoting::None, '<') if self.previous == '<' => self.has_here_document = true,
            (Quoting::None, '(') => self.open(')'),
            (Quoting::None, '\'') => level.quoting = Quoting::Single,
            (Quoting::None, '"') => level.quoting = Quoting::Double,
            (Quoting::None, '#') if level.word.is_empty() => level.quoting = Quoting::Comment,
            (Quoting::None, ';' | '&' | '|' | '\n') => {
                level.words.clear();
                level.word.clear();
            }
            (Quoting::None, ' ' | '\t') if level.word.is_empty() => {}
            (Quoting::None, ' ' | '\t') => level.words.push(std::mem::take(&mut level.word)),
            (Quoting::None, _) => level.word.push(c),
        }
    }

    fn open(&mut self, closed_by: char) {
        let is_arithmetic = closed_by == ')' && self.previous == '(';
        let inner = Level {
            closed_by: Some(closed_by),
            is_arithmetic,
            ..Level::default()
        };
        self.outer.push(std::mem::replace(&mut self.level, inner));
    }
}
