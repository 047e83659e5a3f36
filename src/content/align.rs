//! Rewrites a plan so that every range holds whole records.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::Records;
use super::cuts::Reader;
use crate::content::Compression;
use crate::context::{JobContext, blocking};
use crate::model::{AlignedFile, Alignment, FileId, Order, Plan, Range, Result, Run, Splits, SplitsBuilder};
use crate::source::Storage;

pub(super) const FILES_AT_ONCE: usize = 8;

/// One file's cuts, before and after.
struct Moves {
    length: u64,
    file: AlignedFile,
    from: Vec<u64>,
    to: Vec<u64>,
}

impl Moves {
    fn start(&self, cut: u64) -> u64 {
        if cut == 0 { self.file.header_length } else { self.end(cut) }
    }

    fn end(&self, cut: u64) -> u64 {
        match self.from.binary_search(&cut) {
            // No record starts after the last byte, which `nline` leaves out of its splits.
            _ if cut + 1 >= self.length => self.length,
            Ok(index) if cut > 0 => self.to[index],
            _ => self.file.header_length,
        }
    }
}

/// Keeps the task order, drops the ranges and splits left empty, and renumbers without gaps.
pub(crate) async fn align(plan: Plan, records: &Records, storage: &Storage, context: &Arc<JobContext>) -> Result<Plan> {
    context.hold_ranges(plan.splits.range_count())?;
    let header = records.header;
    let (mut plan, cuts) = blocking(context, move |_| {
        let cuts = cuts_by_file(&plan, header);
        Ok((plan, cuts))
    })
    .await?;

    let files = &plan.files;
    let move_cuts = |(id, from): (FileId, Vec<u64>)| async move {
        let file = files.get(id);
        let compressed = Compression::of(files.path(file)).is_some();
        let to = if compressed {
            Vec::new()
        } else {
            Reader::new(files, file, storage, context).move_cuts(&records.format, from.clone()).await?
        };
        let header_length = to.first().copied().filter(|_| header).unwrap_or(0);
        Result::<_>::Ok(Moves { length: file.length, file: AlignedFile { header_length, compressed }, from, to })
    };
    let moves: Vec<Moves> = stream::iter((0..).zip(cuts)).map(move_cuts).buffered(FILES_AT_ONCE).try_collect().await?;

    blocking(context, move |context| {
        plan.splits = moved_splits(&plan.splits, &moves, context)?;
        plan.alignment = Some(Alignment { header, files: moves.iter().map(|moves| moves.file).collect() });
        Ok(plan)
    })
    .await
}

/// The header's end is found like any other boundary: it is where a cut at 0 moves to.
fn cuts_by_file(plan: &Plan, header: bool) -> Vec<Vec<u64>> {
    let mut cuts = vec![if header { vec![0] } else { Vec::new() }; plan.files.len()];
    for range in plan.splits.unnumbered_runs().flat_map(Run::splits).flat_map(|split| split.ranges()) {
        if range.start > 0 {
            cuts[range.file as usize].push(range.start);
        }
    }
    for cuts in &mut cuts {
        cuts.sort_unstable();
    }
    cuts
}

fn moved_splits(splits: &Splits, moves: &[Moves], context: &JobContext) -> Result<Splits> {
    let move_range = |range: Range| {
        let moves = &moves[range.file as usize];
        let (start, end) = (moves.start(range.start), moves.end(range.end()));
        (start < end).then(|| Range { file: range.file, start, length: end - start })
    };
    let (mut aligned, mut task_order) = (SplitsBuilder::default(), Vec::new());
    for run in splits.runs(Order::Planned, 0) {
        let (hosts, cached) = (aligned.hosts(run.hosts.iter().copied()), aligned.hosts(run.cached.iter().copied()));
        for split in run.splits() {
            context.check()?;
            let mut ranges = split.ranges().filter_map(move_range).peekable();
            if ranges.peek().is_some() {
                aligned.push(ranges, hosts, cached);
                task_order.push(split.index);
            }
        }
    }
    Ok(aligned.ordered_by(task_order))
}
