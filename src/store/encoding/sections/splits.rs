//! The splits, as runs, and their task order.

use serde::{Deserialize, Serialize};

use crate::model::{Plan, Range, RunEntry, Splits};
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"SPLT", write, read };

/// Each pair is a start and a length.
#[derive(Serialize, Deserialize)]
struct StoredRun {
    count: u64,
    length: u64,
    ranges: (u32, u32),
    hosts: (u32, u32),
    cached: (u32, u32),
}

#[derive(Serialize, Deserialize)]
struct StoredRange {
    file: u32,
    start: u64,
    length: u64,
}

fn write(plan: &Plan, out: &mut Writer) {
    let (runs, ranges, hosts, by_task) = plan.splits.parts();
    out.list(runs.iter().map(|run| StoredRun {
        count: run.count,
        length: run.length,
        ranges: run.ranges.into(),
        hosts: run.hosts.into(),
        cached: run.cached.into(),
    }));
    out.list(ranges.iter().map(|range| StoredRange { file: range.file, start: range.start, length: range.length }));
    out.list(hosts.iter().copied().map(u32::from));
    out.put(by_task);
    out.put(&plan.splits.count());
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let runs = input.list(|StoredRun { count, length, ranges, hosts, cached }| {
        Some(RunEntry { count, length, ranges: ranges.into(), hosts: hosts.into(), cached: cached.into() })
    })?;
    let ranges = input.list(|StoredRange { file, start, length }| Some(Range { file, start, length }))?;
    let hosts = input.list(|id: u32| Some(id.into()))?;
    let by_task = input.list(Some::<u32>)?;
    plan.splits = Splits::from_parts(runs, ranges, hosts, by_task, input.take()?, &plan.files)?;
    Some(())
}
