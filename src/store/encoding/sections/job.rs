//! The job's name and planner.

use crate::model::Plan;
use crate::store::encoding::values::{Reader, Section, Writer, name_of, named};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"JOB ", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    out.put(&plan.name);
    out.put(&name_of(&plan.planner));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    plan.name = input.take()?;
    plan.planner = named(input.take()?)?;
    Some(())
}
