//! A command's output on disk: all of it up to a limit, and past that its head and its tail.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::model::base::error::{Context, Result};
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::process;

const LIMIT: u64 = 64 << 20;
const TAIL: usize = 1 << 20;

pub struct Log {
    file: File,
    path: PathBuf,
    head_limit: u64,
    total: u64,
    tail: VecDeque<u8>,
    fault: Option<io::Error>,
}

impl Log {
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            process::make_dir(folder)?;
        }
        let file = File::create(path).context(format_args!("cannot write {}", path.display()))?;
        let head_limit = LIMIT - TAIL as u64;
        Ok(Self {
            file,
            path: path.into(),
            head_limit,
            total: 0,
            tail: VecDeque::new(),
            fault: None,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room =
            usize::try_from(self.head_limit.saturating_sub(self.total)).unwrap_or(usize::MAX);
        if let Err(error) = self.file.write_all(&bytes[..room.min(bytes.len())]) {
            self.fault = Some(error);
        }
        self.total += bytes.len() as u64;
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// The file's size, and the last lines as they would be left on a screen.
    pub fn finish(mut self, secrets: &Secrets) -> Result<(u64, Vec<String>)> {
        let tail = &*self.tail.make_contiguous();
        let unwritten = self.total.saturating_sub(self.head_limit);
        let kept = unwritten.min(tail.len() as u64);
        let close = || {
            if let Some(error) = self.fault {
                return Err(error);
            }
            if unwritten > kept {
                write!(self.file, "\n[{} bytes left out]\n", unwritten - kept)?;
            }
            self.file.write_all(&tail[tail.len() - kept as usize..])?;
            Ok::<_, io::Error>(self.file.metadata()?.len())
        };
        let size = close().context(format_args!("cannot write {}", self.path.display()))?;
        let end = secrets.mask(&String::from_utf8_lossy(tail));
        let shown = end
            .lines()
            .map(|line| text::line(line.rsplit('\r').next().unwrap_or(line)));
        let lines: Vec<_> = shown
            .filter(|line| !line.trim().is_empty())
            .map(|line| text::cut(&line, 240))
            .collect();
        Ok((size, lines))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_head_and_the_tail_are_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        let mut log = Log {
            head_limit: 5,
            ..Log::create(&path).unwrap()
        };
        log.push(b"head\n");
        log.push(&vec![b'x'; TAIL + 100]);
        log.push(b"\n10%\r\x1b[1mend\x1b[0m\n");
        let (size, last) = log.finish(&Secrets::among([])).unwrap();
        let kept = std::fs::read_to_string(&path).unwrap();
        assert!(
            kept.starts_with("head\n\n[117 bytes left out]\nxxx") && kept.ends_with("end\x1b[0m\n")
        );
        assert_eq!(
            (size, last.last().map(String::as_str)),
            (kept.len() as u64, Some("end"))
        );
    }
}
