//! tmux's control mode, as bytes in and out.

use std::fmt::Write;

/// One word of a command line. Anything that tmux might expand is written in octal.
pub fn quote(word: &str) -> String {
    let mut quoted = String::from('"');
    for byte in word.bytes() {
        if byte.is_ascii_alphanumeric() || b" /_.-".contains(&byte) {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "\\{byte:03o}");
        }
    }
    quoted + "\""
}

#[derive(Debug, PartialEq)]
pub enum Message {
    /// The answer to one of our commands.
    Reply {
        failed: bool,
        body: Vec<u8>,
    },
    Exit,
}

#[derive(Default)]
pub struct Parser {
    /// The guard of the open block, and its body so far.
    block: Option<(Vec<u8>, Vec<u8>)>,
}

impl Parser {
    /// Takes one line, without its line feed.
    pub fn line(&mut self, line: &[u8]) -> Option<Message> {
        let Some((guard, body)) = &mut self.block else {
            self.block = line.strip_prefix(b"%begin ").map(|guard| (guard.to_vec(), Vec::new()));
            return line.starts_with(b"%exit").then_some(Message::Exit);
        };
        // Bodies are not escaped, so only the exact guard of the opening line closes a block.
        let closes = |word: &[u8]| line.strip_prefix(word) == Some(guard);
        let failed = closes(b"%error ");
        if !failed && !closes(b"%end ") {
            body.extend(line);
            body.push(b'\n');
            return None;
        }
        let (guard, body) = self.block.take()?;
        guard.ends_with(b" 1").then_some(Message::Reply { failed, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_cannot_end_a_reply_or_the_connection() {
        let lines: [&[u8]; 10] = [
            b"%begin 7 1 0",
            b"%end 7 1 0",
            b"%window-add @1",
            b"%begin 7 2 1",
            b"%exit",
            b"%end 1 2 1 \xff",
            b"%end 7 2 1",
            b"%begin 7 3 1",
            b"%error 7 3 1",
            b"%exit",
        ];
        let mut parser = Parser::default();
        let messages: Vec<_> = lines.iter().filter_map(|line| parser.line(line)).collect();
        let capture = Message::Reply { failed: false, body: b"%exit\n%end 1 2 1 \xff\n".to_vec() };
        assert_eq!(messages, [capture, Message::Reply { failed: true, body: vec![] }, Message::Exit]);
    }

    #[test]
    fn quoting_leaves_nothing_to_expand() {
        assert_eq!(quote("a $b;\"~é"), r#""a \044b\073\042\176\303\251""#);
    }
}
