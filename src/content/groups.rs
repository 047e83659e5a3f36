//! Counts lines for `NLineInputFormat`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};

use super::align::FILES_AT_ONCE;
use super::cuts::Reader;
use super::scanner::Lines;
use crate::context::JobContext;
use crate::model::{FileId, FileSet, Result};
use crate::source::Storage;

/// For each file, the offsets at which its groups of `lines` lines end; the last may be shorter.
pub(crate) async fn line_groups(
    files: &FileSet,
    lines: u64,
    storage: &Storage,
    context: &Arc<JobContext>,
) -> Result<Vec<Vec<u64>>> {
    count_each(files, lines, storage, context, |counter, _| counter.ends).await
}

/// The number of lines in each file. One that may not be cut counts as one line.
pub(crate) async fn line_counts(files: &FileSet, storage: &Storage, context: &Arc<JobContext>) -> Result<Vec<u64>> {
    let lines = |counter: Counter, length| counter.in_group + u64::from(counter.last_line_end < length);
    count_each(files, u64::MAX, storage, context, lines).await
}

/// `keep` sees each file's finished counter, and its length.
async fn count_each<T>(
    files: &FileSet,
    lines: u64,
    storage: &Storage,
    context: &Arc<JobContext>,
    keep: fn(Counter, u64) -> T,
) -> Result<Vec<T>> {
    let total = Arc::new(AtomicU64::new(0));
    let of_file = |id: FileId| {
        let (file, total) = (files.get(id), total.clone());
        async move {
            let mut counter = Counter {
                lines,
                scanner: Lines::default(),
                position: 0,
                last_line_end: 0,
                in_group: 0,
                ends: Vec::new(),
                total,
                context: context.clone(),
            };
            if file.whole.is_none() {
                let step = |(mut counter, _): (Counter, _), chunk: &[u8]| {
                    let fed = counter.feed(chunk);
                    let go_on = fed.is_ok();
                    ((counter, fed), go_on)
                };
                let fed;
                (counter, fed) = Reader::new(files, file, storage, context).fold(0, (counter, Ok(())), step).await?;
                fed?;
            }
            if counter.ends.last().copied().unwrap_or(0) < file.length {
                counter.ends.push(file.length);
                counter.count_groups(1)?;
            }
            Ok(keep(counter, file.length))
        }
    };
    stream::iter(0..files.len() as FileId).map(of_file).buffered(FILES_AT_ONCE).try_collect().await
}

struct Counter {
    lines: u64,
    scanner: Lines,
    position: u64,
    last_line_end: u64,
    in_group: u64,
    ends: Vec<u64>,
    /// The groups of all files so far.
    total: Arc<AtomicU64>,
    context: Arc<JobContext>,
}

impl Counter {
    fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        let (mut at, before) = (0, self.ends.len());
        while let Some(end) = self.scanner.find(&chunk[at..]) {
            at += end;
            self.last_line_end = self.position + at as u64;
            self.in_group += 1;
            if self.in_group == self.lines {
                self.in_group = 0;
                self.ends.push(self.last_line_end);
            }
        }
        self.position += chunk.len() as u64;
        self.count_groups((self.ends.len() - before) as u64)
    }

    fn count_groups(&self, groups: u64) -> Result<()> {
        self.context.hold_ranges(self.total.fetch_add(groups, Relaxed) + groups)
    }
}
