//! `org.apache.hadoop.mapreduce.lib.input.FileInputFormat.getSplits`.

use super::slop::{self, SizeRule};
use super::{Entry, Input, Planned, Planner, Settings, exact};
use crate::conf::keys;
use crate::model::{Blocks, Decision, MAX_SIZE, Range, Result, SplitClass, SplitsBuilder, Warning, WarningCode};

pub(super) static ENTRY: Entry = Entry {
    name: "mapreduce",
    doc: "Hadoop's new API. Each file is cut at max(min size, min(max size, block size)).",
    keys: &[keys::MIN_SIZE, keys::MAX_SIZE],
    split_class: Some(SplitClass::File),
    build: |settings| {
        Ok(Box::new(Mapreduce { min: MinSize::read(settings)?, max: settings.conf.number(keys::MAX_SIZE)? }))
    },
};

/// The larger of the job's minimum and the input format's own.
#[derive(Clone, Copy, Debug)]
pub(super) struct MinSize {
    pub(super) size: u64,
    pub(super) set_by: &'static str,
}

impl MinSize {
    pub(super) fn read(settings: &Settings) -> Result<Self> {
        let configured = settings.conf.number_or_default(keys::MIN_SIZE)?.max(0) as u64;
        Ok(if configured >= settings.format_min {
            Self { size: configured, set_by: keys::MIN_SIZE.name }
        } else {
            Self { size: settings.format_min, set_by: "input format" }
        })
    }
}

#[derive(Debug)]
struct Mapreduce {
    min: MinSize,
    max: Option<i64>,
}

impl Mapreduce {
    fn max_size(&self) -> u64 {
        self.max.map_or(MAX_SIZE, |max| max.max(0) as u64)
    }
}

impl Planner for Mapreduce {
    fn plan(&self, input: Input) -> Result<Planned> {
        let mut planned = slop::plan(self, input)?;
        if let Some(max) = self.max.filter(|&max| max <= 0) {
            let (key, size) = (keys::MAX_SIZE.name, exact(self.min.size));
            let message = format!(
                "{key} is {max}. To Hadoop that is not \"no limit\": it makes splits of the minimum size, {size}. Leave the key out, or give it a real size."
            );
            planned.warnings.push(Warning::new(WarningCode::MaxSizeNotPositive, message));
        }
        Ok(planned)
    }

    fn count(&self, input: Input) -> Result<u64> {
        Ok(slop::count(self, input.files))
    }
}

impl SizeRule for Mapreduce {
    fn compute_split_size(&self, block_size: u64) -> u64 {
        self.min.size.max(self.max_size().min(block_size))
    }

    fn decision(&self, block_size: u64, files: u64) -> Decision {
        let size = self.compute_split_size(block_size);
        let decided_by = match size {
            _ if size == block_size => "block_size",
            _ if size == self.max_size() => keys::MAX_SIZE.name,
            _ => self.min.set_by,
        };
        let max = self.max.map_or("unset".into(), |max| u64::try_from(max).map_or(max.to_string(), exact));
        let (min, block, result) = (exact(self.min.size), exact(block_size), exact(size));
        Decision {
            formula: format!(
                "split size = max(min size, min(max size, block size)) = max({min}, min({max}, {block})) = {result}"
            ),
            split_size: Some(size),
            decided_by: decided_by.into(),
            files,
        }
    }

    /// A split goes to the hosts of the block that holds its first byte.
    fn place(&self, blocks: Blocks, first: Range, count: u64, splits: &mut SplitsBuilder) -> u64 {
        let block = blocks.stretch_at(first.start);
        let starting_here = if count == 1 { 1 } else { (block.end() - first.start).div_ceil(first.length).min(count) };
        splits.push_run(first, starting_here, &block);
        starting_here
    }
}
