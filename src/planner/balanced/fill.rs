//! Levels splits with the files that may be cut.

use std::collections::BTreeSet;

use super::Bin;
use crate::context::JobContext;
use crate::model::{FileId, Range, Result};

/// Fills `bins`, which come heaviest first, with all of `files`.
pub(super) fn level(bins: &mut [Bin], files: &[Range], max_files: usize, context: &JobContext) -> Result<()> {
    let dealt: Vec<_> = bins.iter().map(|bin| (bin.ranges.len(), bin.size)).collect();
    in_order(bins, files, context)?;
    if bins.iter().all(|bin| bin.ranges.len() <= max_files) {
        return Ok(());
    }
    for (bin, (ranges, size)) in bins.iter_mut().zip(dealt) {
        bin.ranges.truncate(ranges);
        bin.size = size;
    }
    by_size(bins, files, max_files, context)
}

/// The bytes still to share out, and among how many splits.
struct Level {
    bytes: u64,
    bins: u64,
}

impl Level {
    fn new(bins: &[Bin], files: &[Range]) -> Self {
        let bytes = bins.iter().map(|bin| bin.size).chain(files.iter().map(|file| file.length)).sum();
        Self { bytes, bins: bins.len() as u64 }
    }

    fn room_in(&self, bin: &Bin) -> u64 {
        self.bytes.div_ceil(self.bins).saturating_sub(bin.size)
    }

    fn close(&mut self, bin: &Bin) {
        self.bytes -= bin.size;
        self.bins -= 1;
    }
}

/// Splits off up to `bytes` from the front of `file`.
fn cut(file: &mut Range, bytes: u64) -> Range {
    let front = Range { length: file.length.min(bytes), ..*file };
    file.start += front.length;
    file.length -= front.length;
    front
}

/// Keeps the listing's order, so that neighbouring files stay together.
fn in_order(bins: &mut [Bin], files: &[Range], context: &JobContext) -> Result<()> {
    let mut level = Level::new(bins, files);
    let mut files = files.iter().copied().peekable();
    for bin in bins {
        context.check()?;
        while let (room @ 1.., Some(file)) = (level.room_in(bin), files.peek_mut()) {
            bin.add(cut(file, room));
            files.next_if(|file| file.length == 0);
        }
        level.close(bin);
    }
    Ok(())
}

/// Under a cap on files: each place in a split takes the smallest file that still lets the
/// largest ones fill the rest, so small files are spread out and large ones are cut.
fn by_size(bins: &mut [Bin], files: &[Range], max_files: usize, context: &JobContext) -> Result<()> {
    let mut level = Level::new(bins, files);
    let mut left: BTreeSet<(u64, FileId, u64)> =
        files.iter().map(|file| (file.length, file.file, file.start)).collect();
    let mut later_places: usize = bins.iter().map(|bin| max_files - bin.ranges.len()).sum();
    for bin in bins {
        context.check()?;
        later_places -= max_files - bin.ranges.len();
        while let (places @ 1.., Some(&largest)) = (max_files - bin.ranges.len(), left.last()) {
            let room = level.room_in(bin);
            // Otherwise the later splits would have too few places for the files that are left.
            let must_finish_one = left.len() > later_places;
            if room == 0 && !must_finish_one {
                break;
            }
            let enough = room.saturating_sub(largest.0.saturating_mul(places as u64 - 1));
            let fitting = left.range(..(room + 1, 0, 0)).next_back().filter(|_| must_finish_one);
            let chosen = match left.range((enough, 0, 0)..).next() {
                Some(file) if file.0 > room => *fitting.or(left.first().filter(|_| must_finish_one)).unwrap_or(file),
                file => *file.unwrap_or(&largest),
            };
            left.remove(&chosen);
            let mut file = Range { length: chosen.0, file: chosen.1, start: chosen.2 };
            bin.add(cut(&mut file, if must_finish_one { u64::MAX } else { room }));
            if file.length > 0 {
                left.insert((file.length, file.file, file.start));
            }
        }
        level.close(bin);
    }
    Ok(())
}
