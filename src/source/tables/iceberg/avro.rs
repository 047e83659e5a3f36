//! Reads the rows of an Avro container file, one bounded block at a time.
//!
//! `serde_avro_fast` decodes the values. Its own container reader refuses the spare bytes that Python's writers leave
//! after a deflate stream, and sets no limit on a block.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_avro_fast::Schema;
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeError, DeserializerConfig, DeserializerState};
use serde_avro_fast::schema::{RegularType, SchemaKey, SchemaMut};

use crate::context::JobContext;
use crate::model::{MIB, Result, human_size, quoted};
use crate::source::location::Location;
use crate::source::tables::snapshot::damaged;

const MAGIC: &[u8] = b"Obj\x01";
const MAX_SCHEMA_BYTES: usize = 1 << 20;
/// Java writes blocks of 64 KB, and `pyiceberg` puts all that one commit adds in one.
const MAX_BLOCK_BYTES: u64 = 256 * MIB;
/// A block below this size is not worth charging to the budget.
const FREE_BLOCK_BYTES: usize = 1 << 20;

static HEADER: LazyLock<Schema> =
    LazyLock::new(|| framing(r#"{"name": "meta", "type": {"type": "map", "values": "bytes"}}"#));
static BLOCK: LazyLock<Schema> =
    LazyLock::new(|| framing(r#"{"name": "rows", "type": "long"}, {"name": "data", "type": "bytes"}"#));

/// A record of `fields` and a sync marker.
fn framing(fields: &str) -> Schema {
    let sync = r#"{"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}"#;
    format!(r#"{{"type": "record", "name": "Frame", "fields": [{fields}, {sync}]}}"#).parse().expect("it is fixed")
}

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow)]
    meta: BTreeMap<&'a str, &'a [u8]>,
    sync: &'a [u8],
}

#[derive(Deserialize)]
struct Block<'a> {
    rows: u64,
    data: &'a [u8],
    sync: &'a [u8],
}

/// Takes one value off the front of `rest`.
fn take<'a, T: Deserialize<'a>>(rest: &mut &'a [u8], schema: &Schema) -> Result<T, DeError> {
    let mut config = DeserializerConfig::new(schema);
    config.max_seq_size = rest.len();
    let mut state = DeserializerState::with_config(SliceRead::new(rest), config);
    let value = T::deserialize(state.deserializer())?;
    let left = state.fill_buf().map_or(0, <[u8]>::len);
    *rest = &rest[rest.len() - left..];
    Ok(value)
}

/// Hands each row to `take_row`, with the partition spec that the file's header names.
pub(super) fn each_row<Row: DeserializeOwned>(
    file: &Location,
    bytes: &[u8],
    context: &JobContext,
    mut take_row: impl FnMut(Row, Option<i64>) -> Result<()>,
) -> Result<()> {
    let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(|| damaged(file, "it is not an Avro file"))?;
    let header: Header = take(&mut rest, &HEADER).map_err(|fault| damaged(file, fault))?;
    let meta = |key: &str| header.meta.get(key).map(|value| String::from_utf8_lossy(value));
    let schema = row_schema(&meta("avro.schema").unwrap_or_default()).map_err(|fault| damaged(file, fault))?;
    let codec = meta("avro.codec").unwrap_or("null".into());
    let spec_id = meta("partition-spec-id").and_then(|digits| digits.parse().ok());

    let (mut plain, mut charged) = (Vec::new(), FREE_BLOCK_BYTES);
    while !rest.is_empty() {
        context.check()?;
        let block: Block = take(&mut rest, &BLOCK).map_err(|fault| damaged(file, fault))?;
        if block.sync != header.sync {
            return Err(damaged(file, "a block does not end in the file's sync marker"));
        }
        decompress(&codec, block.data, &mut plain).map_err(|fault| damaged(file, fault))?;
        context.reserve(plain.len().saturating_sub(charged) as u64)?;
        charged = charged.max(plain.len());
        let mut rows = &plain[..];
        for _ in 0..block.rows {
            context.check()?;
            take_row(take(&mut rows, &schema).map_err(|fault| damaged(file, fault))?, spec_id)?;
        }
        if !rows.is_empty() {
            return Err(damaged(file, "a block holds more than the rows that it states"));
        }
    }
    Ok(())
}

/// Refuses a schema under which a few bytes could stand for any number of values.
fn row_schema(json: &str) -> Result<Schema, String> {
    if json.len() > MAX_SCHEMA_BYTES {
        return Err("its schema is longer than 1 MiB".into());
    }
    let schema = json.parse::<SchemaMut>().map_err(|fault| fault.to_string())?;
    let takes_no_bytes = |key: SchemaKey| match &schema[key].type_ {
        RegularType::Null => true,
        RegularType::Fixed(fixed) => fixed.size == 0,
        RegularType::Record(record) => record.fields.is_empty(),
        _ => false,
    };
    let is_bounded = schema.nodes().iter().all(|node| match &node.type_ {
        RegularType::Array(array) => !takes_no_bytes(array.items),
        // The partition of an unpartitioned table is such a field.
        RegularType::Record(record) => {
            2 * record.fields.iter().filter(|field| takes_no_bytes(field.type_)).count() <= record.fields.len()
        }
        _ => true,
    });
    if is_bounded {
        schema.freeze().map_err(|fault| fault.to_string())
    } else {
        Err("its schema is not a manifest's".into())
    }
}

fn decompress(codec: &str, data: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    let too_large = || io::Error::other(format!("a block holds more than {}", human_size(MAX_BLOCK_BYTES)));
    let decoder: Box<dyn Read> = match codec {
        "null" => Box::new(data),
        "deflate" => Box::new(flate2::bufread::DeflateDecoder::new(data)),
        "zstandard" => Box::new(zstd::Decoder::with_buffer(data)?),
        "bzip2" => Box::new(bzip2::bufread::BzDecoder::new(data)),
        "snappy" => {
            let (data, checksum) = data.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
            if snap::raw::decompress_len(data)? as u64 > MAX_BLOCK_BYTES {
                return Err(too_large());
            }
            *plain = snap::raw::Decoder::new().decompress_vec(data)?;
            let is_sound = crc32fast::hash(plain).to_be_bytes() == *checksum;
            return if is_sound { Ok(()) } else { Err(io::Error::other("a block's checksum is wrong")) };
        }
        _ => return Err(io::Error::other(format!("its codec {} is not supported", quoted(codec)))),
    };
    plain.clear();
    if decoder.take(MAX_BLOCK_BYTES + 1).read_to_end(plain)? as u64 > MAX_BLOCK_BYTES {
        Err(too_large())
    } else {
        Ok(())
    }
}
