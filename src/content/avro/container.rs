//! Avro's container file. Blocks are stepped over by their stated sizes, and never decompressed.
//!
//! ```text
//! Obj1 metadata SYNC | rows size data SYNC | rows size data SYNC |
//! '----- header -----'------- block -------'
//! ```

use crate::content::varint;

const MAGIC: &[u8] = b"Obj\x01";
pub(super) const SYNC_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    NotAvro,
    /// The header does not end within the bytes given.
    OpenHeader,
    /// The block at this offset is not followed by the sync marker, or has a negative size.
    Damaged(u64),
    /// The file ends inside the block at this offset.
    Truncated(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) length: u64,
    pub(super) sync: [u8; SYNC_BYTES],
}

impl Header {
    /// `start` holds a file's first bytes.
    pub(super) fn parse(start: &[u8]) -> Result<Self, Fault> {
        let mut rest = start.strip_prefix(MAGIC).ok_or(Fault::NotAvro)?;
        let mut has_schema = false;
        // The metadata is a map, written in batches. A negative count is followed by the batch's size.
        while let count @ (..=-1 | 1..) = long(&mut rest)? {
            if count < 0 {
                long(&mut rest)?;
            }
            for _ in 0..count.unsigned_abs() {
                has_schema |= bytes(&mut rest)? == b"avro.schema";
                bytes(&mut rest)?;
            }
        }
        let (&sync, blocks) = rest.split_first_chunk().ok_or(Fault::OpenHeader)?;
        if has_schema { Ok(Self { length: (start.len() - blocks.len()) as u64, sync }) } else { Err(Fault::NotAvro) }
    }
}

fn long(rest: &mut &[u8]) -> Result<i64, Fault> {
    varint::take_signed(rest).ok_or(Fault::OpenHeader)
}

fn bytes<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let length = usize::try_from(long(rest)?).map_err(|_| Fault::NotAvro)?;
    rest.split_off(..length).ok_or(Fault::OpenHeader)
}

/// Follows the chain of blocks through a file's bytes, which may come in chunks of any size.
pub(super) struct BlockWalk {
    sync: [u8; SYNC_BYTES],
    file_length: u64,
    /// The offset of the next byte to be fed.
    position: u64,
    /// Where the last block started, and where the marker after it must be.
    block: u64,
    marker: u64,
    /// What was fed of that marker, and of the two numbers after it.
    seen: Vec<u8>,
}

impl BlockWalk {
    /// A walk to be fed from the sync marker before `block`.
    pub(super) fn new(header: &Header, block: u64, file_length: u64) -> Self {
        let marker = block - SYNC_BYTES as u64;
        Self { sync: header.sync, file_length, position: marker, block, marker, seen: Vec::new() }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Shows `found` the start of each block that has rows. Feeding the file's last byte checks its end.
    pub(super) fn feed(&mut self, mut chunk: &[u8], mut found: impl FnMut(u64)) -> Result<(), Fault> {
        while !chunk.is_empty() {
            let data_left = self.marker.saturating_sub(self.position);
            let wanted =
                if data_left > 0 { data_left as usize } else { SYNC_BYTES.saturating_sub(self.seen.len()).max(1) };
            let taken;
            (taken, chunk) = chunk.split_at(wanted.min(chunk.len()));
            self.position += taken.len() as u64;
            if data_left == 0 {
                self.seen.extend_from_slice(taken);
                self.step(&mut found)?;
            }
        }
        let ends_after_marker = self.seen.len() == SYNC_BYTES;
        if self.position == self.file_length && !ends_after_marker {
            return Err(Fault::Truncated(self.marker + SYNC_BYTES as u64));
        }
        Ok(())
    }

    /// Moves on to the next marker, once this one and the block's two numbers are in.
    fn step(&mut self, found: &mut impl FnMut(u64)) -> Result<(), Fault> {
        let Some((marker, mut numbers)) = self.seen.split_first_chunk::<SYNC_BYTES>() else { return Ok(()) };
        if *marker != self.sync {
            return Err(Fault::Damaged(self.block));
        }
        let block = self.marker + SYNC_BYTES as u64;
        let could_go_on = numbers.len() < 2 * varint::MAX_BYTES;
        let (rows, size) = match varint::take_signed(&mut numbers).map(|rows| (rows, varint::take_signed(&mut numbers)))
        {
            Some((rows @ 0.., Some(size @ 0..))) => (rows, size as u64),
            None | Some((_, None)) if could_go_on => return Ok(()),
            _ => return Err(Fault::Damaged(block)),
        };
        let next_marker = self.position.saturating_add(size);
        if next_marker.saturating_add(SYNC_BYTES as u64) > self.file_length {
            return Err(Fault::Truncated(block));
        }
        if rows > 0 {
            found(block);
        }
        (self.block, self.marker) = (block, next_marker);
        self.seen.clear();
        Ok(())
    }
}

/// The blocks with rows that start in `window`, which lies at `offset` in its file.
///
/// A marker's bytes could also stand in a record, so none is reported unless the chain of blocks
/// from the first marker holds to the window's end.
pub(super) fn blocks_in_window(header: &Header, window: &[u8], offset: u64, file_length: u64) -> Vec<u64> {
    let Some(marker) = memchr::memmem::find(window, &header.sync) else { return Vec::new() };
    let mut walk = BlockWalk::new(header, offset + (marker + SYNC_BYTES) as u64, file_length);
    let mut blocks = Vec::new();
    let holds = walk.feed(&window[marker..], |block| blocks.push(block)).is_ok();
    if holds { blocks } else { Vec::new() }
}
