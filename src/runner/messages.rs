//! Separates a worker's messages from the output that they arrive in the middle of.

/// A mark with no line break after this many bytes is no message.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Output(Vec<u8>),
    /// Its first word, and the rest.
    Message(String, String),
}

pub struct Splitter {
    /// The mark and a space.
    start: Vec<u8>,
    unread: Vec<u8>,
}

impl Splitter {
    pub fn new(mark: &str) -> Self {
        Self {
            start: format!("{mark} ").into_bytes(),
            unread: Vec::new(),
        }
    }

    pub fn take(&mut self, bytes: &[u8]) -> Vec<Piece> {
        self.unread.extend(bytes);
        let mut pieces = Vec::new();
        loop {
            let could_start = |at: &usize| {
                let rest = &self.unread[*at..];
                rest[0] == self.start[0]
                    && (rest.starts_with(&self.start) || self.start.starts_with(rest))
            };
            let output = (0..self.unread.len()).find(could_start);
            let output = output.unwrap_or(self.unread.len());
            if output > 0 {
                pieces.push(Piece::Output(self.unread.drain(..output).collect()));
            }
            match self.unread.iter().position(|byte| *byte == b'\n') {
                Some(end) => {
                    let line = String::from_utf8_lossy(&self.unread[self.start.len()..end]);
                    let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
                    pieces.push(Piece::Message(word.into(), rest.into()));
                    self.unread.drain(..=end);
                }
                None if self.unread.len() > MAX_MESSAGE_BYTES => {
                    pieces.push(Piece::Output(self.unread.drain(..1).collect()));
                }
                None => return pieces,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_leave_the_output_whole_however_it_is_cut_up() {
        let stream = b"a mmark beat\nma\0rk\nmark exited 0 no\nmark-up";
        for size in 1..=stream.len() {
            let mut splitter = Splitter::new("mark");
            let mut output = Vec::new();
            let mut messages = Vec::new();
            for piece in stream.chunks(size).flat_map(|chunk| splitter.take(chunk)) {
                match piece {
                    Piece::Output(bytes) => output.extend(bytes),
                    Piece::Message(word, rest) => messages.push(format!("{word}/{rest}")),
                }
            }
            assert_eq!(output, b"a mma\0rk\nmark-up");
            assert_eq!(messages, ["beat/", "exited/0 no"]);
        }
    }
}
