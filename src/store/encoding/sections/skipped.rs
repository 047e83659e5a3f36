//! The paths that are in no split: reason, count and examples.

use crate::model::{Plan, SkipReason, Skipped, Tally};
use crate::store::encoding::numbers::Numbered;
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"SKIP", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    out.list(plan.skipped.0.iter().map(|(reason, tally)| (reason.number(), tally.count, &tally.examples)));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let tallies = input.list(|(reason, count, examples): (u8, u64, Vec<String>)| {
        Some((SkipReason::from_number(reason)?, Tally { count, examples }))
    })?;
    plan.skipped = Skipped(tallies.into_iter().collect());
    Some(())
}
