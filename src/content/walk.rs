//! Moves cuts by one sequential pass from a known record start.

use super::scanner::Scanner;

/// How far before a cut, or a chunk's end, to start looking at single records again.
const APPROACH: usize = if cfg!(test) { 4 } else { 4096 };

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The record that starts here is over the limit.
    TooLarge {
        start: u64,
        open_quote: Option<u64>,
    },
    UnclosedQuote {
        offset: u64,
    },
}

pub(super) struct Walk {
    scanner: Scanner,
    position: u64,
    record_start: u64,
    max_record: u64,
    /// Ascending. The first `moved` of them are at record starts by now.
    cuts: Vec<u64>,
    moved: usize,
}

impl Walk {
    pub(super) fn new(scanner: Scanner, start: u64, cuts: Vec<u64>, max_record: u64) -> Self {
        Self { scanner, position: start, record_start: start, max_record, cuts, moved: 0 }
    }

    pub(super) fn has_cuts_left(&self) -> bool {
        self.moved < self.cuts.len()
    }

    pub(super) fn feed(&mut self, mut chunk: &[u8]) -> Result<(), Fault> {
        let mut no_jump_before = 0;
        while let Some(end) = self.scanner.find(chunk) {
            chunk = &chunk[end..];
            self.advance(end)?;
            self.start_record();
            // Between cuts single records do not matter, so land on one shortly before the next.
            let to_cut = self.cuts.get(self.moved).map_or(u64::MAX, |cut| cut - self.position);
            let span = to_cut.min(self.max_record).min(chunk.len() as u64) as usize;
            if span > 2 * APPROACH && self.position >= no_jump_before {
                let mut ahead = self.scanner.clone();
                ahead.skip(&chunk[..span - APPROACH]);
                no_jump_before = self.position + span as u64;
                if let Some(end) = ahead.find(&chunk[span - APPROACH..span]).map(|end| span - APPROACH + end) {
                    (self.scanner, chunk) = (ahead, &chunk[end..]);
                    self.position += end as u64;
                    self.record_start = self.position;
                }
            }
        }
        self.advance(chunk.len())
    }

    /// The moved cuts. Call it at the end of the file, or once no cuts are left.
    pub(super) fn finish(mut self) -> Result<Vec<u64>, Fault> {
        if let Some(offset) = self.scanner.open_quote() {
            return Err(Fault::UnclosedQuote { offset });
        }
        self.start_record();
        Ok(self.cuts)
    }

    fn advance(&mut self, bytes: usize) -> Result<(), Fault> {
        self.position += bytes as u64;
        if self.position - self.record_start > self.max_record {
            return Err(Fault::TooLarge { start: self.record_start, open_quote: self.scanner.open_quote() });
        }
        Ok(())
    }

    fn start_record(&mut self) {
        self.record_start = self.position;
        while let Some(cut) = self.cuts.get_mut(self.moved).filter(|cut| **cut < self.position) {
            *cut = self.position;
            self.moved += 1;
        }
    }
}
