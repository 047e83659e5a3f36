//! Finds the record around a cut from a small window, where the format allows it.

use std::ops::Range;

use memchr::memmem::Finder;

use super::Format;
use super::scanner::Scanner;

pub(super) struct Window<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) starts_file: bool,
    pub(super) ends_file: bool,
}

impl Window<'_> {
    /// The record that holds the byte at `cut`, or `None` if the window is too small to be sure.
    pub(super) fn record_at(&self, format: &Format, cut: usize) -> Option<Range<usize>> {
        let (mut position, mut start) = if self.starts_file { (0, Some(0)) } else { (self.safe_start(format)?, None) };
        let mut scanner = Scanner::new(format);
        while let Some(end) = scanner.find(&self.bytes[position..]) {
            position += end;
            if position > cut {
                return Some(start?..position);
            }
            start = Some(position);
        }
        start.filter(|_| self.ends_file).map(|start| start..self.bytes.len())
    }

    /// A position from which scanning agrees with a scan from the top of the file.
    fn safe_start(&self, format: &Format) -> Option<usize> {
        match format {
            Format::Lines => Some(0),
            // Whether a quote is open can depend on the file's very first byte.
            Format::Csv(_) => None,
            // In `+++`, which two are the delimiter `++` depends on where the run began. So start
            // where no occurrence lies across, including any that begins before the window.
            Format::Delimited(delimiter) => {
                let (finder, overlap) = (Finder::new(delimiter), delimiter.len() - 1);
                let (mut safe, mut from) = (overlap, 0);
                while let Some(found) = finder.find(self.bytes.get(from..safe + overlap)?) {
                    safe = from + found + delimiter.len();
                    from += found + 1;
                }
                Some(safe)
            }
        }
    }
}
