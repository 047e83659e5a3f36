//! Combine's first step: each block becomes chunks, indexed by host and by rack.
//!
//! ```text
//! max 100, block of 251   |-- 100 --|- 75 -|- 76 -|     no tiny last chunk
//! ```

use std::collections::HashMap;

use crate::context::JobContext;
use crate::model::{File, FileSet, Layout, NameId, Range, Replica, Result};
use crate::planner::hash_order::{Hashed, JavaSet};

pub(super) struct Chunk<'a> {
    pub(super) range: Range,
    pub(super) replicas: &'a [Replica],
}

/// For each host or rack, positions in [`Chunks::all`].
pub(super) struct Places<'a> {
    order: JavaSet<'a>,
    chunks: Vec<Vec<u32>>,
}

impl<'a> Places<'a> {
    fn new(hashed: Hashed<'a>) -> Self {
        Self { order: JavaSet::new(hashed), chunks: vec![Vec::new(); hashed.names.len()] }
    }

    fn add(&mut self, place: NameId, chunk: u32) {
        let chunks = &mut self.chunks[place.index()];
        if chunks.is_empty() {
            self.order.insert(place);
        }
        if chunks.last() != Some(&chunk) {
            chunks.push(chunk);
        }
    }

    /// Each place with its chunks, in the order that Hadoop visits them.
    pub(super) fn in_hash_order(&self) -> Vec<(NameId, &[u32])> {
        self.order.iter().map(|place| (place, &*self.chunks[place.index()])).collect()
    }
}

pub(super) struct Chunks<'a> {
    pub(super) all: Vec<Chunk<'a>>,
    pub(super) nodes: Places<'a>,
    pub(super) racks: Places<'a>,
    /// Every host seen on each rack, except the default rack.
    pub(super) rack_hosts: HashMap<NameId, JavaSet<'a>, foldhash::fast::RandomState>,
    pub(super) hashed: Hashed<'a>,
}

impl<'a> Chunks<'a> {
    pub(super) fn cut(files: &'a FileSet, max: u64, hashed: Hashed<'a>, context: &JobContext) -> Result<Self> {
        let count = files.iter().map(|(_, file)| chunk_count(files, file, max)).sum();
        context.hold_ranges(count)?;
        let mut chunks = Self {
            all: Vec::with_capacity(count as usize),
            nodes: Places::new(hashed),
            racks: Places::new(hashed),
            rack_hosts: HashMap::default(),
            hashed,
        };
        for (id, file) in files.iter() {
            let blocks = files.blocks(file);
            if is_one_chunk(file) {
                let replicas = blocks.iter().next().map_or(&[][..], |block| block.replicas);
                chunks.add(Range { file: id, start: 0, length: file.length }, replicas, context)?;
                continue;
            }
            for block in blocks.iter() {
                let mut start = block.offset;
                while start < block.end() {
                    let length = chunk_length(block.end() - start, max);
                    chunks.add(Range { file: id, start, length }, block.replicas, context)?;
                    start += length;
                }
            }
        }
        Ok(chunks)
    }

    fn add(&mut self, range: Range, replicas: &'a [Replica], context: &JobContext) -> Result<()> {
        let chunk = self.all.len() as u32;
        self.all.push(Chunk { range, replicas });
        // Each replica adds to two indexes, which the count of ranges does not foresee.
        if replicas.len() > 8 {
            context.reserve(8 * replicas.len() as u64)?;
        }
        if replicas.is_empty() {
            self.racks.add(NameId::DEFAULT_RACK, chunk);
        }
        for &Replica { host, rack, .. } in replicas {
            self.nodes.add(host, chunk);
            self.racks.add(rack, chunk);
            if rack != NameId::DEFAULT_RACK {
                self.rack_hosts.entry(rack).or_insert_with(|| JavaSet::new(self.hashed)).insert(host);
            }
        }
        context.check()
    }
}

fn is_one_chunk(file: &File) -> bool {
    file.whole.is_some() || file.length == 0
}

fn chunk_length(left: u64, max: u64) -> u64 {
    match max {
        0 => left,
        _ if max < left && left < 2 * max => left / 2,
        _ => max.min(left),
    }
}

/// Counts without walking regular blocks, of which there can be 2^63.
fn chunk_count(files: &FileSet, file: &File, max: u64) -> u64 {
    let in_block = |length: u64| length.div_ceil(if max == 0 { u64::MAX } else { max });
    match file.layout {
        _ if is_one_chunk(file) => 1,
        Layout::Regular | Layout::RegularLocal => {
            file.length / file.block_size * in_block(file.block_size) + in_block(file.length % file.block_size)
        }
        Layout::Local | Layout::Listed(_) => files.blocks(file).iter().map(|block| in_block(block.length)).sum(),
    }
}
