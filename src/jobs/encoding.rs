//! A plan as stored bytes.
//!
//! ```text
//! "SPLN"  format (1 byte)  CRC-32 of the rest (4 bytes, big-endian)  the plan, in postcard
//! ```
//!
//! Postcard has no field names. To change a type that [`Plan`] holds, raise [`FORMAT`] and keep a
//! copy of the old types here to convert from; `tests/data` holds a folder of each format.

use crate::model::{Error, Plan, Result};

const MAGIC: &[u8; 4] = b"SPLN";
const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 9;

pub(crate) fn encode(plan: &Plan) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(plan.heap_bytes() / 2 + 1024);
    bytes.resize(HEADER_BYTES, 0);
    postcard::to_extend(plan, bytes).map(seal).map_err(Error::internal)
}

/// Fills in the header, for which `bytes` starts with room.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((header, body)) = bytes.split_at_mut_checked(HEADER_BYTES) {
        header.copy_from_slice(&[&MAGIC[..], &[FORMAT], &crc32fast::hash(body).to_be_bytes()].concat());
    }
    bytes
}

/// The error says what is wrong with the bytes.
pub(crate) fn decode(bytes: &[u8]) -> Result<Plan, &'static str> {
    let (header, body) = bytes
        .split_at_checked(HEADER_BYTES)
        .filter(|(header, _)| header.starts_with(MAGIC))
        .ok_or("it is not a plan")?;
    if header[4] != FORMAT {
        return Err("it was written by a newer splitplan");
    }
    if header[5..] != crc32fast::hash(body).to_be_bytes() {
        return Err("its checksum does not match");
    }
    postcard::from_bytes(body).ok().filter(Plan::is_sound).ok_or("its contents are inconsistent")
}
