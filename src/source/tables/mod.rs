//! Delta and Iceberg tables: a snapshot's live files, from the table's metadata alone.

pub(crate) mod delta;
pub(crate) mod iceberg;
mod input;
mod reader;
mod snapshot;
#[cfg(test)]
mod tests;

pub(crate) use self::input::TableInput;
