//! Where the heads and tails of a standalone plan lie in its blob.

use serde::{Deserialize, Serialize};

use crate::model::{Extent, Plan, Wrapper};
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"WRAP", write, read };

/// An extent is its offset and its length.
#[derive(Serialize, Deserialize)]
struct StoredWrapper {
    file: u32,
    start: u64,
    head: (u64, u64),
    tail: (u64, u64),
}

fn write(plan: &Plan, out: &mut Writer) {
    let Some(wrappers) = plan.alignment.as_ref().and_then(|alignment| alignment.wrappers.as_ref()) else { return };
    let store = |&Wrapper { file, start, head, tail }| StoredWrapper {
        file,
        start,
        head: (head.offset, head.length),
        tail: (tail.offset, tail.length),
    };
    out.list(wrappers.iter().map(store));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let extent = |(offset, length): (u64, u64)| u32::try_from(length).is_ok().then_some(Extent { offset, length });
    let wrappers = input.list(|StoredWrapper { file, start, head, tail }| {
        Some(Wrapper { file, start, head: extent(head)?, tail: extent(tail)? })
    })?;
    let is_sound = wrappers.len() as u64 == plan.splits.range_count()
        && wrappers.is_sorted_by(|earlier, later| (earlier.file, earlier.start) < (later.file, later.start));
    plan.alignment.as_mut()?.wrappers = Some(wrappers);
    is_sound.then_some(())
}
