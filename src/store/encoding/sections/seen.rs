//! The files that a job saw and did not plan.

use crate::model::{Fingerprint, Plan};
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"SEEN", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    let fingerprints = plan.seen.fingerprints();
    if !fingerprints.is_empty() {
        out.list(fingerprints.iter().map(|fingerprint| fingerprint.0.to_be_bytes()));
    }
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let fingerprints: Vec<_> = input.list(|bytes| Some(Fingerprint(u128::from_be_bytes(bytes))))?;
    plan.seen = fingerprints.into_iter().collect();
    Some(())
}
