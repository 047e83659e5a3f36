//! The warnings: code, message and examples.

use crate::model::{Plan, Warning};
use crate::store::encoding::values::{Reader, Section, Writer, name_of, named};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"WARN", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    out.list(plan.warnings.iter().map(|warning| (name_of(&warning.code), &warning.message, &warning.examples)));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    plan.warnings = input.list(|(code, message, examples): (&str, String, Vec<String>)| {
        Some(Warning::new(named(code)?, message).with_examples(examples))
    })?;
    Some(())
}
