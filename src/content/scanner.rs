//! Finds where records start in a stream of chunks, in constant memory.

use memchr::memmem::Finder;

use super::Format;
use super::csv::Csv;

/// Starts at a record's first byte, and must be shown every later byte once.
#[derive(Clone)]
pub(super) enum Scanner {
    Lines(Lines),
    Delimited(Box<Delimited>),
    Csv(Csv),
}

impl Scanner {
    /// A CSV scanner must start at the top of its file.
    pub(super) fn new(format: &Format) -> Self {
        match format {
            Format::Lines => Self::Lines(Lines::default()),
            Format::Delimited(delimiter) => {
                Self::Delimited(Box::new(Delimited { finder: Finder::new(delimiter).into_owned(), tail: Vec::new() }))
            }
            Format::Csv(dialect) => Self::Csv(Csv::new(*dialect)),
        }
    }

    /// Consumes `bytes` up to the next record's start and returns that position, or consumes all.
    pub(super) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Lines(lines) => lines.find(bytes),
            Self::Delimited(delimited) => delimited.find(bytes),
            Self::Csv(csv) => csv.find(bytes),
        }
    }

    /// Consumes all of `bytes`, as fast as the format allows.
    pub(super) fn skip(&mut self, mut bytes: &[u8]) {
        match self {
            Self::Lines(lines) => lines.skip(bytes),
            Self::Delimited(delimited) => {
                while let Some(end) = delimited.find(bytes) {
                    bytes = &bytes[end..];
                }
            }
            Self::Csv(csv) => csv.skip(bytes),
        }
    }

    /// The offset of a quote that is still open.
    pub(super) fn open_quote(&self) -> Option<u64> {
        match self {
            Self::Csv(csv) => csv.open_quote(),
            _ => None,
        }
    }
}

/// LF, CRLF and CR each end a line.
#[derive(Clone, Default)]
pub(super) struct Lines {
    /// The last chunk ended in CR, so the next byte decides where the next line starts.
    after_cr: bool,
}

impl Lines {
    pub(super) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.is_after_cr() {
            let next = *bytes.first()?;
            self.after_cr = false;
            return Some(usize::from(next == b'\n'));
        }
        self.end_of_break(bytes, memchr::memchr2(b'\n', b'\r', bytes)?)
    }

    /// Where the next line starts, given a CR or LF at `at`.
    pub(super) fn end_of_break(&mut self, bytes: &[u8], at: usize) -> Option<usize> {
        match (bytes[at], bytes.get(at + 1)) {
            (b'\r', Some(b'\n')) => Some(at + 2),
            (b'\r', None) => {
                self.after_cr = true;
                None
            }
            _ => Some(at + 1),
        }
    }

    pub(super) fn is_after_cr(&self) -> bool {
        self.after_cr
    }

    pub(super) fn skip(&mut self, bytes: &[u8]) {
        self.after_cr = bytes.last().map_or(self.after_cr, |&last| last == b'\r');
    }
}

/// Matches are taken from left to right and never overlap.
#[derive(Clone)]
pub(super) struct Delimited {
    finder: Finder<'static>,
    /// The unmatched end of earlier chunks, in which a delimiter may have begun.
    tail: Vec<u8>,
}

impl Delimited {
    fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let length = self.finder.needle().len();
        let carried = self.tail.len();
        let mut end = None;
        if carried > 0 {
            self.tail.extend_from_slice(&bytes[..bytes.len().min(length - 1)]);
            end = self.finder.find(&self.tail).map(|start| start + length - carried);
            self.tail.truncate(carried);
        }
        let end = end.or_else(|| self.finder.find(bytes).map(|start| start + length));
        if end.is_some() {
            self.tail.clear();
        } else {
            self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(length - 1)..]);
            self.tail.drain(..self.tail.len().saturating_sub(length - 1));
        }
        end
    }
}
