//! The settings that bear on the plan: key, value, origin, and whether it was ignored.

use crate::model::{Plan, Setting};
use crate::store::encoding::values::{Reader, Section, Writer, name_of, named};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"SETT", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    out.list(plan.settings.iter().map(|each| (&each.key, &each.value, name_of(&each.origin), each.ignored)));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    plan.settings = input.list(|(key, value, origin, ignored): (String, Option<String>, &str, bool)| {
        Some(Setting { key, value, origin: named(origin)?, ignored })
    })?;
    Some(())
}
