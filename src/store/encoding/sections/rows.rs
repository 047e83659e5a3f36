//! The row groups of a plan's files. The rows of its splits follow from them.

use serde::{Deserialize, Serialize};

use crate::model::{Plan, RowGroup, RowGroups, RowRule, Rows};
use crate::store::encoding::numbers::Numbered;
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"ROWS", write, read };

#[derive(Serialize, Deserialize)]
struct StoredGroup {
    start: u64,
    length: u64,
    deciding_byte: u64,
    rows: u64,
}

fn write(plan: &Plan, out: &mut Writer) {
    let Some(rows) = &plan.rows else { return };
    out.put(&rows.rule.number());
    for (_, groups) in rows.groups.by_file() {
        let store =
            |&RowGroup { start, length, deciding_byte, rows }| StoredGroup { start, length, deciding_byte, rows };
        out.list(groups.iter().map(store));
    }
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let rule = RowRule::from_number(input.take()?)?;
    let mut groups = RowGroups::default();
    for _ in 0..plan.files.len() {
        let of_file = input.list(|StoredGroup { start, length, deciding_byte, rows }| {
            start.checked_add(length).map(|_| RowGroup { start, length, deciding_byte, rows })
        })?;
        groups.push_file(of_file).ok()?;
    }
    plan.rows = Some(Rows::new(groups, rule, &plan.splits));
    Some(())
}
