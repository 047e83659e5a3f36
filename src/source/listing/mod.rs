//! From inputs to files, by the engines' rules.
//!
//! `matching` turns an input into the paths that it names, `walk` lists the directories among them, `select` puts
//! the files in order, and `gather` locates their blocks.

mod gather;
mod input;
mod lister;
mod matching;
mod prefetch;
mod select;
mod shared;
mod snapshot;
mod table_search;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

pub(super) use gather::gather;
pub(crate) use input::Input;
pub(super) use lister::Lister;
pub(super) use shared::Shared;
pub(super) use walk::Found;
