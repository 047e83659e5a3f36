//! Records of several lines, such as stack traces: one starts at each line that a pattern matches.

use std::sync::Arc;

use memchr::{memchr2, memrchr2};
use regex::bytes::{Regex, RegexBuilder};

use super::scanner::{Access, Ending, Fault, Found, Scanner, TextFormat, Traits};

/// How much of a line the pattern sees.
const MAX_LINE: usize = if cfg!(test) { 6 } else { 64 << 10 };
const MAX_COMPILED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct StartsWith(Arc<Regex>);

impl StartsWith {
    pub(crate) fn new(pattern: &str) -> Result<Self, regex::Error> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
        // Alone first, or `a)|(b` would pass, and an error would quote text that the user never wrote.
        compile(pattern)?;
        Ok(Self(Arc::new(compile(&format!(r"\A(?:{pattern})"))?)))
    }
}

impl TextFormat for StartsWith {
    fn traits(&self) -> Traits {
        Traits {
            access: Access::Window { sure_reach: None },
            lookahead: MAX_LINE as u64,
            ends_in_break: true,
            ..Traits::default()
        }
    }

    fn scanner(&self, _offset: u64) -> Box<dyn Scanner> {
        Box::new(FirstLines { pattern: self.0.clone(), line: Vec::new(), is_judged: true, after_cr: false })
    }

    fn settle(&self, _window: &[u8], offset: u64) -> Option<(usize, Box<dyn Scanner>)> {
        Some((0, self.scanner(offset)))
    }
}

#[derive(Clone)]
struct FirstLines {
    pattern: Arc<Regex>,
    /// The current line so far, until it is judged.
    line: Vec<u8>,
    is_judged: bool,
    after_cr: bool,
}

impl FirstLines {
    /// The length of the line that was seen, if it starts a record.
    fn judge(&mut self) -> Option<usize> {
        let length = self.pattern.is_match(&self.line).then_some(self.line.len());
        self.line.clear();
        self.is_judged = true;
        length
    }

    fn start_line(&mut self, line_break: u8) {
        self.line.clear();
        (self.is_judged, self.after_cr) = (false, line_break == b'\r');
    }
}

impl Scanner for FirstLines {
    fn find(&mut self, bytes: &[u8]) -> Option<Found> {
        let mut at = 0;
        loop {
            let next = *bytes.get(at)?;
            if std::mem::take(&mut self.after_cr) && next == b'\n' {
                at += 1;
                continue;
            }
            let rest = &bytes[at..];
            let line_break = memchr2(b'\n', b'\r', rest);
            if !self.is_judged {
                let taken = line_break.unwrap_or(rest.len()).min(MAX_LINE - self.line.len());
                self.line.extend_from_slice(&rest[..taken]);
                if (line_break.is_some() || self.line.len() == MAX_LINE)
                    && let Some(behind) = self.judge()
                {
                    return Some(Found { consumed: at + taken, behind, was_record: true });
                }
            }
            let line_break = line_break?;
            self.start_line(rest[line_break]);
            at += line_break + 1;
        }
    }

    fn skip(&mut self, mut bytes: &[u8]) {
        if let Some(line_break) = memrchr2(b'\n', b'\r', bytes) {
            self.start_line(bytes[line_break]);
            bytes = &bytes[line_break + 1..];
        }
        self.find(bytes);
    }

    fn fork(&self) -> Box<dyn Scanner> {
        Box::new(self.clone())
    }

    fn finish(&mut self) -> Result<Ending, Fault> {
        let last_start_behind = if self.line.is_empty() { None } else { self.judge() };
        Ok(Ending { last_start_behind, is_blank: false })
    }
}
