//! Record boundaries. The truth is always one sequential read of the file.
//!
//! ```text
//! planned   |a a ⏎ b|b b ⏎ c|⏎ d ⏎|      each cut moves to the first
//! aligned   |a a ⏎ b b b ⏎|c ⏎|d ⏎|      record that starts after it
//! ```
//!
//! Scanners, `walk` and `window` are pure; `cuts` and `groups` feed them from storage.

mod align;
mod csv;
mod cuts;
mod data;
mod groups;
mod quotes;
mod scanner;
mod suffix;
#[cfg(test)]
mod tests;
mod walk;
mod window;

pub(crate) use self::align::align;
pub(crate) use self::data::read_range;
pub(crate) use self::groups::{line_counts, line_groups};
pub(crate) use self::suffix::Compression;

#[derive(Clone, Debug)]
pub(crate) struct Records {
    pub(crate) format: Format,
    /// Whether each file's first record is kept out of every range.
    pub(crate) header: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Lines,
    /// Never empty.
    Delimited(Vec<u8>),
    Csv(CsvDialect),
}

/// Three different bytes, none of them CR or LF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CsvDialect {
    pub(crate) separator: u8,
    pub(crate) quote: u8,
    pub(crate) escape: Option<u8>,
}
