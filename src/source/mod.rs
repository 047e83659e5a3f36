//! Where files come from: local folders, HDFS, object stores and saved listings.
//!
//! Every store sits behind [`backend::Source`]. A listing then goes through four steps that are written once:
//! `matching` turns an input into the paths that it names, `walk` lists the directories among them, `select`
//! puts the files in order, and `gather` locates their blocks.

mod allow;
mod backend;
mod config;
mod gather;
mod glob;
mod input;
mod local;
mod location;
mod matching;
mod object;
mod rules;
mod saved;
mod select;
mod storage;
mod walk;
mod webhdfs;

pub(crate) use backend::ByteStream;
pub(crate) use config::StorageConfig;
pub(crate) use glob::escape_glob;
pub(crate) use input::Input;
pub(crate) use location::Location;
pub(crate) use rules::{BlockSizes, Engine, ListRules, Listed, Subdirectories};
pub(crate) use saved::{ListingFormat, read_listing};
pub(crate) use storage::Storage;
