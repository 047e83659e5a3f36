//! Whether a standalone plan's records end in line breaks.

use crate::model::Plan;
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"LINE", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    if plan.alignment.as_ref().is_some_and(|alignment| alignment.is_line_based) {
        out.put(&true);
    }
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    plan.alignment.as_mut()?.is_line_based = input.take()?;
    Some(())
}
