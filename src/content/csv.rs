//! Where CSV rows start. Only quotes decide that, so the scan jumps from one to the next.
//!
//! A quote opens a field only as the field's first byte: in `5" nail` it is plain text. Straight
//! after a closing quote it opens the field again, which is what a doubled quote amounts to.

use memchr::{memchr2, memchr3};

use super::CsvDialect;
use super::quotes::Quotes;
use super::scanner::Lines;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Before the first row, where a byte-order mark and blank lines count for nothing.
    Top {
        mark_seen: usize,
    },
    /// `may_open` says whether a quote as the very next byte would open a field.
    Unquoted {
        may_open: bool,
    },
    Quoted,
    Escaped,
}

#[derive(Clone)]
pub(super) struct Csv {
    dialect: CsvDialect,
    state: State,
    breaks: Lines,
    consumed: u64,
    opened_at: u64,
    /// Just after the last closing quote: one that opens there only continues the field.
    closed_at: Option<u64>,
}

impl Csv {
    pub(super) fn new(dialect: CsvDialect) -> Self {
        Self {
            dialect,
            state: State::Top { mark_seen: 0 },
            breaks: Lines::default(),
            consumed: 0,
            opened_at: 0,
            closed_at: None,
        }
    }

    pub(super) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let end = if self.breaks.is_after_cr() { self.breaks.find(bytes) } else { self.scan::<true>(bytes) };
        self.consumed += end.unwrap_or(bytes.len()) as u64;
        end
    }

    pub(super) fn skip(&mut self, bytes: &[u8]) {
        self.scan::<false>(bytes);
        self.consumed += bytes.len() as u64;
        match self.state {
            State::Unquoted { .. } => self.breaks.skip(bytes),
            _ => self.breaks = Lines::default(),
        }
    }

    pub(super) fn open_quote(&self) -> Option<u64> {
        matches!(self.state, State::Quoted | State::Escaped).then_some(self.opened_at)
    }

    fn scan<const STOP_AT_ROW: bool>(&mut self, bytes: &[u8]) -> Option<usize> {
        let CsvDialect { separator, quote, escape } = self.dialect;
        let ends_field = |byte: u8| byte == separator || byte == b'\n' || byte == b'\r';
        let (mut at, mut quotes) = (0, Quotes::new(quote, bytes));
        while let Some(rest) = bytes.get(at..).filter(|rest| !rest.is_empty()) {
            match self.state {
                State::Top { mark_seen } => at += self.leave_top(rest[0], self.consumed + at as u64, mark_seen),
                State::Escaped => (at, self.state) = (at + 1, State::Quoted),
                State::Quoted => {
                    let found =
                        escape.map_or_else(|| quotes.distance_from(at), |escape| memchr2(quote, escape, rest))?;
                    self.state = if rest[found] == quote { State::Unquoted { may_open: true } } else { State::Escaped };
                    at += found + 1;
                    self.closed_at = Some(self.consumed + at as u64);
                }
                // Where every field is quoted, this saves every other search.
                State::Unquoted { .. } if rest.starts_with(&[separator, quote]) => {
                    (self.opened_at, self.state) = (self.consumed + at as u64 + 1, State::Quoted);
                    at += 2;
                }
                State::Unquoted { may_open } => {
                    let Some(found) =
                        (if STOP_AT_ROW { memchr3(quote, b'\n', b'\r', rest) } else { quotes.distance_from(at) })
                    else {
                        self.state = State::Unquoted { may_open: ends_field(rest[rest.len() - 1]) };
                        return None;
                    };
                    if rest[found] != quote {
                        self.state = State::Unquoted { may_open: true };
                        return self.breaks.end_of_break(bytes, at + found);
                    }
                    at += found + 1;
                    self.state = State::Unquoted { may_open: false };
                    if found.checked_sub(1).map_or(may_open, |before| ends_field(rest[before])) {
                        self.state = State::Quoted;
                        if self.closed_at != Some(self.consumed + at as u64 - 1) {
                            self.opened_at = self.consumed + at as u64 - 1;
                        }
                    }
                }
            }
        }
        None
    }

    /// Returns how many bytes it consumed: 1, or 0 once the first row begins.
    fn leave_top(&mut self, byte: u8, offset: u64, mark_seen: usize) -> usize {
        let inside_mark = (1..BYTE_ORDER_MARK.len()).contains(&mark_seen);
        if offset == mark_seen as u64 && BYTE_ORDER_MARK.get(mark_seen) == Some(&byte) {
            self.state = State::Top { mark_seen: mark_seen + 1 };
        } else if inside_mark || !matches!(byte, b'\n' | b'\r') {
            self.state = State::Unquoted { may_open: !inside_mark };
            return 0;
        }
        1
    }
}
