//! Where files come from: local folders, HDFS, object stores and saved listings.
//!
//! `stores` puts every store behind one trait, `listing` applies the engines' rules on top of that, and `saved`
//! reads the listings that people made with their own tools. [`Storage`] is the way in.

mod allow;
mod blocks;
mod config;
mod filter;
mod listing;
mod location;
mod prune;
mod rules;
mod saved;
mod storage;
mod stores;
pub(crate) mod tables;

pub(crate) use config::{StorageConfig, read_config};
pub(crate) use filter::{Condition, Filter, Pruner};
pub(crate) use listing::{Input, NameGlob, escape_glob};
pub(crate) use location::Location;
pub(crate) use rules::{BlockSizes, Engine, ListRules, Listed, Subdirectories};
pub(crate) use saved::{ListingFormat, read_listing};
pub(crate) use storage::Storage;
pub(crate) use stores::backend::ByteStream;
pub(crate) use tables::TableInput;
