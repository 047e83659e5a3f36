//! The footers of Parquet and ORC files, which say where the row groups lie.
//!
//! The decoders are our own: they need a dozen fields, must place row groups exactly as the
//! engines do even where a footer is wrong, and trust no length that a footer states.

mod decode;
mod fault;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod orc;
mod parquet;
mod read;
mod remake;
#[cfg(test)]
mod tests;
mod thrift;

pub(super) use self::decode::Ending;
pub(super) use self::fault::Fault;
pub(super) use self::parquet::{Footer as ParquetFooter, Group as ParquetGroup, MAGIC as PARQUET_MAGIC};
pub(super) use self::read::TAIL_BYTES;
pub(crate) use self::read::row_groups;
