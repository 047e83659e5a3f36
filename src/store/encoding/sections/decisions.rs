//! How the split sizes were chosen: formula, size, deciding setting and number of files.

use crate::model::{Decision, Plan};
use crate::store::encoding::values::{Reader, Section, Writer, name_of, named};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"DECI", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    let decisions = plan.decisions.iter();
    out.list(decisions.map(|each| (&each.formula, each.split_size, name_of(&each.decided_by), each.files)));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    plan.decisions = input.list(|(formula, split_size, decided_by, files): (String, Option<u64>, &str, u64)| {
        Some(Decision { formula, split_size, decided_by: named(decided_by)?, files })
    })?;
    Some(())
}
