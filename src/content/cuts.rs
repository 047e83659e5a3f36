//! Moves one file's cuts to record starts, reading as little as the format allows.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::Format;
use super::scanner::Scanner;
use super::walk::{Fault, Walk};
use super::window::Window;
use crate::context::JobContext;
use crate::model::{Code, Error, File, FileSet, Result, human_size, quoted};
use crate::source::Storage;

/// How far to read on each side of a cut; the next is tried when a record is longer.
const REACHES: [u64; 3] = [8 << 10, 128 << 10, 2 << 20];
const CUTS_AT_ONCE: usize = 8;

pub(super) struct Reader<'a> {
    path: &'a str,
    version: &'a str,
    length: u64,
    storage: &'a Storage,
    context: &'a Arc<JobContext>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(files: &'a FileSet, file: &File, storage: &'a Storage, context: &'a Arc<JobContext>) -> Self {
        Self {
            path: files.path(file),
            version: files.version(file).unwrap_or_default(),
            length: file.length,
            storage,
            context,
        }
    }

    /// For each of the ascending `cuts`, the first record start after it, or the file's length.
    pub(super) async fn move_cuts(&self, format: &Format, cuts: Vec<u64>) -> Result<Vec<u64>> {
        let is_csv = matches!(format, Format::Csv(_));
        if self.length == 0 || cuts.is_empty() && !is_csv {
            return Ok(cuts);
        }
        if !matches!(format, Format::Delimited(_)) {
            self.refuse_utf16().await?;
        }
        if is_csv || self.length / (cuts.len() as u64) < 4 * REACHES[0] {
            return self.walk(format, 0, cuts).await;
        }
        let mut ends = Vec::with_capacity(cuts.len());
        while ends.len() < cuts.len() {
            // Windows stop at the first record that is too long for them, which may be over the limit.
            let mut by_window = stream::iter(cuts[ends.len()..].iter().copied())
                .map(|cut| self.by_window(format, cut))
                .buffered(CUTS_AT_ONCE);
            while let Some(Some(end)) = by_window.try_next().await? {
                ends.push(end);
            }
            drop(by_window);
            if let Some(&cut) = cuts.get(ends.len()) {
                let known = ends.last().copied().unwrap_or(0);
                let end = if cut < known { known } else { self.walk(format, known, vec![cut]).await?[0] };
                ends.resize(cuts.partition_point(|&cut| cut < end).max(ends.len() + 1), end);
            }
        }
        Ok(ends)
    }

    async fn by_window(&self, format: &Format, cut: u64) -> Result<Option<u64>> {
        for reach in REACHES {
            let (start, end) = (cut.saturating_sub(reach), self.length.min(cut + reach));
            let bytes = self.read(start..end).await?;
            let window = Window { bytes: &bytes, starts_file: start == 0, ends_file: end == self.length };
            if let Some(record) = window.record_at(format, (cut - start) as usize) {
                if record.len() as u64 > self.context.limits.max_record_size {
                    return Err(self.explain(&Fault::TooLarge { start: start + record.start as u64, open_quote: None }));
                }
                return Ok(Some(start + record.end as u64));
            }
        }
        Ok(None)
    }

    async fn walk(&self, format: &Format, start: u64, cuts: Vec<u64>) -> Result<Vec<u64>> {
        // CSV is read to its end, so that an unclosed quote is found wherever it is.
        let to_the_end = matches!(format, Format::Csv(_));
        let walk = Walk::new(Scanner::new(format), start, cuts, self.context.limits.max_record_size);
        let feed = move |(mut walk, _): (Walk, _), chunk: &[u8]| {
            let fed = walk.feed(chunk);
            let go_on = fed.is_ok() && (to_the_end || walk.has_cuts_left());
            ((walk, fed), go_on)
        };
        let (walk, outcome) = self.fold(start, (walk, Ok(())), feed).await?;
        outcome.and_then(|()| walk.finish()).map_err(|fault| self.explain(&fault))
    }

    /// Shows `step` each chunk from `start` on, while it says to go on. It runs off the async
    /// threads, beside the read of the next chunk.
    pub(super) async fn fold<T: Send + 'static>(
        &self,
        start: u64,
        mut state: T,
        step: impl Fn(T, &[u8]) -> (T, bool) + Copy + Send + 'static,
    ) -> Result<T> {
        let mut chunks = self.storage.read(self.path, self.version, start..self.length).await?;
        let mut next = chunks.try_next().await?;
        while let Some(chunk) = next {
            self.context.check()?;
            self.context.read_bytes(chunk.len() as u64);
            let stepped = tokio::task::spawn_blocking(move || step(state, &chunk));
            next = chunks.try_next().await?;
            let go_on;
            (state, go_on) = stepped.await?;
            if !go_on {
                break;
            }
        }
        Ok(state)
    }

    async fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.context.check()?;
        self.context.read_bytes(range.end - range.start);
        self.storage.read(self.path, self.version, range).await?.map_ok(Vec::from).try_concat().await
    }

    async fn refuse_utf16(&self) -> Result<()> {
        match self.read(0..self.length.min(2)).await?[..] {
            [0xff, 0xfe] | [0xfe, 0xff] => Err(Error::new(
                Code::UnsupportedEncoding,
                format!("{} starts with a UTF-16 byte-order mark, and cutting at a line break's byte would split a character. Convert it to UTF-8.", quoted(self.path)),
            )
            .at("records")),
            _ => Ok(()),
        }
    }

    fn explain(&self, fault: &Fault) -> Error {
        const QUOTE_FIX: &str =
            "Close it, check `quote` and `escape`, or use the `lines` format if quotes mean nothing in this file.";
        let (path, limit) = (quoted(self.path), human_size(self.context.limits.max_record_size));
        let (code, detail) = match fault {
            Fault::TooLarge { start, open_quote: None } => (
                Code::RecordTooLarge,
                format!(
                    "The record at byte {start} of {path} is longer than {limit}, the limit. Check that `records` fits the file, or raise --max-record-size."
                ),
            ),
            Fault::TooLarge { open_quote: Some(offset), .. } => (
                Code::RecordTooLarge,
                format!(
                    "The quote at byte {offset} of {path} is still open after {limit}, the limit for a record (--max-record-size). {QUOTE_FIX}"
                ),
            ),
            Fault::UnclosedQuote { offset } => {
                (Code::UnclosedQuote, format!("The quote at byte {offset} of {path} is never closed. {QUOTE_FIX}"))
            }
        };
        Error::new(code, detail).at("records")
    }
}
