//! What Hadoop's staging files need beyond the splits.

use crate::model::{Plan, SplitClass, Staging};
use crate::store::encoding::numbers::Numbered;
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"STAG", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    if let Some(staging) = &plan.staging {
        out.put(&(staging.split_class.number(), staging.max_locations, &staging.conf));
    }
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let (class, max_locations, conf): (u8, u64, Vec<(String, String)>) = input.take()?;
    plan.staging = Some(Staging { split_class: SplitClass::from_number(class)?, max_locations, conf });
    Some(())
}
