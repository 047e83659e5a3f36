//! A job's `filter`: `where` on partition columns, names, times, and what an earlier job saw.

mod condition;
mod folders;
mod parse;
mod pruner;
mod rules;
#[cfg(test)]
mod tests;
mod tokens;
mod value;
mod warnings;

pub(crate) use self::condition::Condition;
pub(super) use self::condition::{Cell, same_column};
pub(crate) use self::pruner::Pruner;
pub(super) use self::pruner::Ruling;
pub(crate) use self::rules::Filter;
pub(super) use self::value::{NANOS_PER_HOUR, Type, Value};
