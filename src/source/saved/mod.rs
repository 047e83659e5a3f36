//! Listings that people saved from their own tools. A row that cannot be read is an error, never a lost file.

mod csv;
mod hdfs_fsck;
mod hdfs_ls;
mod lines;
mod row;
mod s3_ls;
mod table;
#[cfg(test)]
mod tests;
mod times;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::table::Table;
use super::rules::{ListRules, Listed};
use crate::context::Limits;
use crate::model::Result;

/// The tool that wrote a saved listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ListingFormat {
    /// The output of `hdfs dfs -ls -R`
    HdfsLs,
    /// The output of `hdfs fsck -files -blocks -locations -racks`
    HdfsFsck,
    /// The output of `aws s3 ls --recursive`
    S3Ls,
    /// A table with a header, a column of paths and a column of sizes
    Csv,
}

/// The files of a saved listing, in its order, without what is hidden below its root.
pub(crate) fn read_listing(format: ListingFormat, text: &str, rules: &ListRules, limits: &Limits) -> Result<Listed> {
    let text = text.trim_start_matches('\u{feff}');
    let mut table = Table::new(limits);
    let read = match format {
        ListingFormat::HdfsLs => hdfs_ls::read(text, &mut table),
        ListingFormat::HdfsFsck => hdfs_fsck::read(text, &mut table, rules.block_sizes.hdfs),
        ListingFormat::S3Ls => s3_ls::read(text, &mut table),
        ListingFormat::Csv => csv::read(text, &mut table),
    };
    read.and_then(|()| table.into_listed(rules)).map_err(|error| error.at("listing.text"))
}
