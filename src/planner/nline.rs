//! `NLineInputFormat`: a split for every N lines.
//!
//! Each cut sits one byte before a line, because Hadoop's reader skips the first line it meets:
//!
//! ```text
//! N = 1   a a ⏎ b b ⏎ c c ⏎
//!         |-0-|--1--|--2--|     the last byte is in no split
//! ```

use super::{Entry, Input, Planned, Planner};
use crate::conf::keys;
use crate::model::{Decision, Range, Result, SkipReason, Skipped, Span, SplitClass, SplitsBuilder};

pub(super) static ENTRY: Entry = Entry {
    name: "nline",
    doc: "Hadoop's NLineInputFormat: a split for every N lines. It reads the files, so it needs `inputs`.",
    keys: &[keys::LINES_PER_MAP],
    split_class: Some(SplitClass::File),
    build: |settings| Ok(Box::new(NLine { lines: settings.conf.number_or_default(keys::LINES_PER_MAP)? })),
};

#[derive(Debug)]
struct NLine {
    lines: i64,
}

impl Planner for NLine {
    /// Hadoop's count never reaches an N below 1, so each file is one group.
    fn lines_per_split(&self) -> Option<u64> {
        Some(if self.lines > 0 { self.lines as u64 } else { u64::MAX })
    }

    fn plan(&self, Input { files, line_groups, context }: Input) -> Result<Planned> {
        let mut splits = SplitsBuilder::default();
        let mut skipped = Skipped::default();
        for ((id, file), ends) in files.iter().zip(line_groups) {
            context.check()?;
            if ends.is_empty() {
                skipped.add(SkipReason::Empty, files.path(file));
            }
            let mut start = 0;
            for cut in ends.iter().map(|end| end - 1) {
                splits.push([Range { file: id, start, length: cut - start }], Span::default(), Span::default());
                start = cut;
            }
        }
        let formula = match self.lines {
            ..1 => format!("lines per split = {}, which Hadoop never reaches, so each file is one split", self.lines),
            lines => format!("lines per split = {lines}"),
        };
        let decided_by = keys::LINES_PER_MAP.name.into();
        let decision = Decision { formula, split_size: None, decided_by, files: files.len() as u64 };
        Ok(Planned { skipped, ..Planned::new(splits.longest_first(), vec![decision]) })
    }
}
