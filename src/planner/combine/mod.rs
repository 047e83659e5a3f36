//! `CombineFileInputFormat.getSplits`: blocks are cut into chunks, and the chunks grouped by
//! host, then by rack, then in any way.

mod chunks;
mod passes;

use self::chunks::Chunks;
use super::hash_order::{Hashed, spread_hashes};
use super::{Entry, Input, Planned, Planner, Settings, exact};
use crate::conf::keys;
use crate::model::{Code, Decision, Error, Result, SplitClass};

pub(super) static ENTRY: Entry = Entry {
    name: "combine",
    doc: "Hadoop's CombineFileInputFormat. Blocks of many files are grouped by host, then by rack, until a split reaches the max size.",
    keys: &[keys::MAX_SIZE, keys::MIN_PER_NODE, keys::MIN_PER_RACK],
    split_class: Some(SplitClass::Combine),
    build,
};

/// 0 means unset.
#[derive(Debug)]
struct Combine {
    max: u64,
    min_per_node: i64,
    min_per_rack: i64,
}

fn build(Settings { conf, .. }: &Settings) -> Result<Box<dyn Planner>> {
    let max = conf.at_least(keys::MAX_SIZE, 0)?.unwrap_or(0);
    let min_per_node = conf.number_or_default(keys::MIN_PER_NODE)?;
    let min_per_rack = conf.number_or_default(keys::MIN_PER_RACK)?;
    let node = (keys::MIN_PER_NODE, min_per_node);
    let rack = (keys::MIN_PER_RACK, min_per_rack);
    let most = (keys::MAX_SIZE, max as i64);
    // Hadoop's three checks, in its order.
    for ((lower_key, lower), (upper_key, upper)) in [(node, most), (rack, most), (node, rack)] {
        if upper != 0 && lower > upper {
            let detail = format!(
                "{} ({lower}) is above {} ({upper}), which CombineFileInputFormat refuses. Lower the first or raise the second.",
                lower_key.name, upper_key.name
            );
            return Err(Error::new(Code::ConflictingSettings, detail).at(conf.field(lower_key)));
        }
    }
    Ok(Box::new(Combine { max, min_per_node, min_per_rack }))
}

impl Planner for Combine {
    fn plan(&self, Input { files, context, .. }: Input) -> Result<Planned> {
        let hashes = spread_hashes(files.names());
        let chunks = Chunks::cut(files, self.max, Hashed { names: files.names(), hashes: &hashes }, context)?;
        let chunk_count = chunks.all.len();
        let (splits, [by_node, by_rack, overflow]) = passes::group(self, chunks, context)?;
        let rule = match self.max {
            0 => "max size is unset, so no split is ever full".into(),
            max => format!("a split is full once it reaches max size = {}", exact(max)),
        };
        let decision = Decision {
            formula: format!(
                "{rule}; {chunk_count} chunks made {by_node} splits on one host, {by_rack} on one rack and {overflow} from what was left"
            ),
            split_size: (self.max > 0).then_some(self.max),
            decided_by: keys::MAX_SIZE.name.into(),
            files: files.len() as u64,
        };
        Ok(Planned::new(splits.longest_first(), vec![decision]))
    }
}
