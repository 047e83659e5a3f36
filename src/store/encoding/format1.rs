//! Format 1: the first nine sections in a fixed order, without tags or lengths.

use super::sections::{alignment, decisions, files, job, settings, skipped, splits, staging, warnings};
use super::values::Reader;
use crate::model::Plan;

pub(super) fn read(input: &mut Reader) -> Option<Plan> {
    let mut plan = Plan::default();
    for always in [job::SECTION, files::SECTION, splits::SECTION] {
        (always.read)(input, &mut plan)?;
    }
    for optional in [alignment::SECTION, staging::SECTION] {
        if input.take()? {
            (optional.read)(input, &mut plan)?;
        }
    }
    for always in [warnings::SECTION, decisions::SECTION, settings::SECTION, skipped::SECTION] {
        (always.read)(input, &mut plan)?;
    }
    input.is_done().then_some(plan)
}
