//! Runs the grammar, jumping from one byte that matters to the next.

use std::sync::Arc;

use super::marks::Marks;
use super::states::{BYTE_ORDER_MARK, CsvDialect, Grammar, State};
use crate::content::text::lines::Breaks;
use crate::content::text::scanner::{Ending, Fault, Found, Scanner, Suspect};
use crate::model::{Code, WarningCode, human_size};

const QUOTE_FIX: &str = "Close it, check `dialect`, `quote` and `escape` (a file that Spark wrote needs the `spark` dialect), or use the `lines` format if quotes mean nothing in this file.";

const USUAL_SEPARATORS: &[u8] = b",;\t|";

/// The offset of a quote that another dialect would read otherwise.
#[derive(Clone, Copy)]
enum OddQuote {
    AfterBackslash(u64),
    AfterSpaces(u64),
    OtherSeparator(u64),
}

#[derive(Clone)]
pub(super) struct Rows {
    grammar: Arc<Grammar>,
    state: State,
    breaks: Breaks,
    position: u64,
    last_byte: u8,
    mark_seen: usize,
    /// Whether the line that ended last was a row.
    was_row: bool,
    opened_at: u64,
    /// The bytes of the current quoted field that only escape another.
    escapes: u64,
    /// In the last quoted field. It may just end in a backslash, so alone this proves nothing.
    backslash_quote: Option<u64>,
    odd_quote: Option<OddQuote>,
    long_field: Option<u64>,
}

impl Rows {
    pub(super) fn new(grammar: Arc<Grammar>, state: State, position: u64, last_byte: u8) -> Self {
        Self {
            grammar,
            state,
            breaks: Breaks { after_cr: state == State::LineStart && last_byte == b'\r' },
            position,
            last_byte,
            mark_seen: 0,
            was_row: false,
            opened_at: position,
            escapes: 0,
            backslash_quote: None,
            odd_quote: None,
            long_field: None,
        }
    }

    /// `needles` must have the quote and the escape, and with `STOP_AT_ROW` or comments, CR and LF.
    fn scan<const STOP_AT_ROW: bool, const N: usize>(&mut self, needles: [u8; N], bytes: &[u8]) -> Option<usize> {
        let mut at = self.leave_top(bytes);
        for mark in Marks::new(needles, bytes, at) {
            self.pass(&bytes[at..mark]);
            let before = self.state;
            self.state = self.grammar.next(before, bytes[mark]);
            at = mark + 1;
            if bytes[mark] == self.grammar.dialect.quote {
                let previous = mark.checked_sub(1).map_or(self.last_byte, |previous| bytes[previous]);
                self.note_quote(before, self.position + mark as u64, previous);
            } else if self.state == State::QuotedEscaped {
                self.escapes += 1;
            } else if STOP_AT_ROW && self.state == State::LineStart {
                self.was_row = before.is_in_row();
                return self.breaks.end_of_break(bytes, mark);
            }
        }
        self.pass(&bytes[at..]);
        None
    }

    /// How many bytes come before the first row.
    fn leave_top(&mut self, bytes: &[u8]) -> usize {
        if !matches!(self.state, State::Top | State::TopComment) {
            return 0;
        }
        for (at, &byte) in bytes.iter().enumerate() {
            if self.position + at as u64 == self.mark_seen as u64 && BYTE_ORDER_MARK.get(self.mark_seen) == Some(&byte)
            {
                self.mark_seen += 1;
                continue;
            }
            if (1..BYTE_ORDER_MARK.len()).contains(&self.mark_seen) {
                self.state = State::Plain;
            }
            match self.grammar.next(self.state, byte) {
                next @ (State::Top | State::TopComment) => self.state = next,
                _ => return at,
            }
        }
        bytes.len()
    }

    /// Between two marks, only the first byte and the last that is no space decide the state.
    #[inline]
    fn pass(&mut self, stretch: &[u8]) {
        let (Some((&first, rest)), false) = (stretch.split_first(), self.state == State::Quoted) else { return };
        let before = self.state;
        self.state = self.grammar.next(before, first);
        if before == State::Closed && self.state == State::Plain {
            self.note_misplaced_quote();
        }
        if rest.is_empty() || matches!(self.state, State::Quoted | State::Comment) {
            return;
        }
        if let Some(&last) = rest.iter().rfind(|&&byte| byte != b' ') {
            self.state = self.grammar.next(State::Plain, last);
        }
        if rest.ends_with(b" ") {
            self.state = self.grammar.next(self.state, b' ');
        }
    }

    #[inline]
    fn note_quote(&mut self, before: State, offset: u64, previous: u8) {
        let CsvDialect { escape, max_field_size, .. } = self.grammar.dialect;
        match (before, self.state) {
            (State::Quoted, _) => {
                if previous == b'\\' && escape.is_none() {
                    self.backslash_quote.get_or_insert(offset);
                }
                if max_field_size.is_some_and(|size| (offset - self.opened_at).saturating_sub(self.escapes + 1) > size)
                {
                    self.long_field.get_or_insert(self.opened_at);
                }
            }
            (State::Closed, _) => self.escapes += 1,
            (State::QuotedEscaped | State::PlainEscaped, _) => {}
            (_, State::Quoted) => (self.opened_at, self.escapes, self.backslash_quote) = (offset, 0, None),
            (State::Spaces, _) => self.odd_quote = self.odd_quote.or(Some(OddQuote::AfterSpaces(offset))),
            (State::Plain, _) => {
                self.note_misplaced_quote();
                if USUAL_SEPARATORS.contains(&previous) {
                    self.odd_quote.get_or_insert(OddQuote::OtherSeparator(offset));
                }
            }
            _ => {}
        }
    }

    fn note_misplaced_quote(&mut self) {
        self.odd_quote = self.odd_quote.or(self.backslash_quote.map(OddQuote::AfterBackslash));
    }

    fn advance(&mut self, consumed: &[u8]) {
        self.position += consumed.len() as u64;
        self.last_byte = consumed.last().copied().unwrap_or(self.last_byte);
    }

    fn quote_and_escape(&self) -> (u8, u8) {
        let CsvDialect { quote, escape, .. } = self.grammar.dialect;
        (quote, escape.unwrap_or(quote))
    }
}

impl Scanner for Rows {
    fn find(&mut self, bytes: &[u8]) -> Option<Found> {
        let (quote, escape) = self.quote_and_escape();
        let end = if self.breaks.after_cr {
            self.breaks.find(bytes).map(|found| found.consumed)
        } else {
            self.scan::<true, 4>([quote, escape, b'\n', b'\r'], bytes)
        };
        self.advance(&bytes[..end.unwrap_or(bytes.len())]);
        end.map(|consumed| Found { consumed, behind: 0, was_record: self.was_row })
    }

    fn skip(&mut self, bytes: &[u8]) {
        let (quote, escape) = self.quote_and_escape();
        match self.grammar.dialect.comment {
            Some(_) => self.scan::<false, 4>([quote, escape, b'\n', b'\r'], bytes),
            None => self.scan::<false, 2>([quote, escape], bytes),
        };
        self.advance(bytes);
        self.breaks.skip(bytes);
        self.breaks.after_cr &= self.state == State::LineStart;
    }

    fn fork(&self) -> Box<dyn Scanner> {
        Box::new(self.clone())
    }

    fn check(&self) -> Result<(), Fault> {
        let (Some(offset), Some(size)) = (self.long_field, self.grammar.dialect.max_field_size) else { return Ok(()) };
        let predicate = format!(
            "is longer than {}, which `max_field_size` promises that none is. Raise it, or check `dialect`, `quote` and `escape`.",
            human_size(size)
        );
        Err(Fault::new(Code::RecordTooLarge, "The quoted field", offset, predicate))
    }

    fn finish(&mut self) -> Result<Ending, Fault> {
        self.check()?;
        if self.state.is_in_quotes() {
            let predicate = format!("is never closed. {QUOTE_FIX}");
            return Err(Fault::new(Code::UnclosedQuote, "The quote", self.opened_at, predicate));
        }
        let is_row = if self.breaks.after_cr { self.was_row } else { self.state.is_in_row() };
        Ok(Ending { last_start_behind: None, is_blank: !is_row })
    }

    fn why_too_large(&self, limit: u64) -> Option<Fault> {
        let predicate = format!(
            "is still open after {}, the limit for a record (--max-record-size). {QUOTE_FIX}",
            human_size(limit)
        );
        self.state.is_in_quotes().then(|| Fault::new(Code::RecordTooLarge, "The quote", self.opened_at, predicate))
    }

    fn suspect(&self) -> Option<Suspect> {
        let (offset, predicate) = match self.odd_quote? {
            OddQuote::AfterBackslash(offset) => (
                offset,
                "follows a backslash and seems not to end its field, so rows may be cut in two. If the backslash escapes it, as Spark writes by default, set `dialect` to `spark` (or `escape` to `\\`).",
            ),
            OddQuote::AfterSpaces(offset) => (
                offset,
                "follows a space at the start of a field, so it was taken as plain text, and rows may be cut in two. If it opens the field, set `skip_initial_space`.",
            ),
            OddQuote::OtherSeparator(offset) => (
                offset,
                "follows a comma, semicolon, tab or bar that is not the job's separator, so it was taken as plain text, and rows may be cut in two. If that character separates the fields, set `separator` to it.",
            ),
        };
        Some(Suspect::new(WarningCode::CsvDialectSuspect, "The quote", offset, predicate))
    }
}
