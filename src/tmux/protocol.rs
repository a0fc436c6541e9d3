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

    #[test]
    fn fuzzed_lines_give_a_reply_that_is_ours_and_whole_or_nothing() {
        let sample = b"%begin 1 2 1\nscreen\n%end 1 3 1\n%end 1 2 1\n%window-add @1\n%begin 1 4 0\n%end 1 4 0\n%begin 1 5 1\nno such pane\n%error 1 5 1\n%exit\n";
        crate::model::mutants::fuzz(&[sample], |bytes| {
            let lines = || bytes.split(|byte| *byte == b'\n');
            let mut parser = Parser::default();
            for (line, message) in lines().filter_map(|line| Some((line, parser.line(line)?))) {
                assert!(message == Message::Exit || line.ends_with(b" 1"));
            }
            // Whatever a pane shows, it cannot end the block that it is in.
            let mut parser = Parser::default();
            assert!(
                [&b"%begin 7654321 1234567 1"[..]]
                    .into_iter()
                    .chain(lines())
                    .all(|line| parser.line(line).is_none())
            );
            assert_eq!(
                parser.line(b"%end 7654321 1234567 1"),
                Some(Message::Reply { failed: false, body: [bytes, b"\n"].concat() })
            );
        });
    }
}
