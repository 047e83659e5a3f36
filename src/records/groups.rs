//! Counts lines for `NLineInputFormat`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};

use super::align::FILES_AT_ONCE;
use super::cuts::Reader;
use super::scanner::Lines;
use crate::model::{FileId, FileSet, Result, Watch};
use crate::source::Storage;

/// For each file, the offsets at which its groups of `lines` lines end; the last may be shorter.
pub(crate) async fn line_groups(
    files: &FileSet,
    lines: u64,
    storage: &Storage,
    watch: &Arc<Watch>,
) -> Result<Vec<Vec<u64>>> {
    let total = Arc::new(AtomicU64::new(0));
    let of_file = |id: FileId| {
        let (file, total) = (files.get(id), total.clone());
        async move {
            let mut counter = Counter {
                lines,
                scanner: Lines::default(),
                position: 0,
                in_group: 0,
                ends: Vec::new(),
                total,
                watch: watch.clone(),
            };
            if file.whole.is_none() {
                let step = |(mut counter, _): (Counter, _), chunk: &[u8]| {
                    let fed = counter.feed(chunk);
                    let go_on = fed.is_ok();
                    ((counter, fed), go_on)
                };
                let fed;
                (counter, fed) = Reader::new(files, file, storage, watch).fold(0, (counter, Ok(())), step).await?;
                fed?;
            }
            if counter.ends.last().copied().unwrap_or(0) < file.length {
                counter.ends.push(file.length);
                counter.count_groups(1)?;
            }
            Ok(counter.ends)
        }
    };
    stream::iter(0..files.len() as FileId).map(of_file).buffered(FILES_AT_ONCE).try_collect().await
}

struct Counter {
    lines: u64,
    scanner: Lines,
    position: u64,
    in_group: u64,
    ends: Vec<u64>,
    /// The groups of all files so far.
    total: Arc<AtomicU64>,
    watch: Arc<Watch>,
}

impl Counter {
    fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        let (mut at, before) = (0, self.ends.len());
        while let Some(end) = self.scanner.find(&chunk[at..]) {
            at += end;
            self.in_group += 1;
            if self.in_group == self.lines {
                self.in_group = 0;
                self.ends.push(self.position + at as u64);
            }
        }
        self.position += chunk.len() as u64;
        self.count_groups((self.ends.len() - before) as u64)
    }

    fn count_groups(&self, groups: u64) -> Result<()> {
        self.watch.hold_ranges(self.total.fetch_add(groups, Relaxed) + groups)
    }
}
