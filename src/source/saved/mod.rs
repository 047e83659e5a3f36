//! Listings that people saved from their own tools. A row that cannot be read is an error, never a lost file.

mod csv;
mod hdfs_fsck;
mod hdfs_ls;
mod lines;
mod s3_ls;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::backend::BlockLocation;
use super::gather::{corrupt_warning, push_located};
use super::location::StoreKind;
use super::rules::{ListRules, Listed, layout_of};
use crate::context::Limits;
use crate::model::{Code, Error, FileInfo, Result, SkipReason, Tally, Warning, WarningCode, quoted};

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
    let mut table =
        Table { rows: Vec::new(), files: 0, stated_rows: 0, limits, one_level: false, warnings: Vec::new() };
    let read = match format {
        ListingFormat::HdfsLs => hdfs_ls::read(text, &mut table),
        ListingFormat::HdfsFsck => hdfs_fsck::read(text, &mut table, rules.block_sizes.hdfs),
        ListingFormat::S3Ls => s3_ls::read(text, &mut table),
        ListingFormat::Csv => csv::read(text, &mut table),
    };
    read.and_then(|()| table.into_listed(rules)).map_err(|error| error.at("listing.text"))
}

struct Row<'a> {
    path: Cow<'a, str>,
    kind: RowKind,
    /// Decides the block size and layout that the listing does not state.
    store: StoreKind,
    size: Size,
    /// 0 unless the listing shows it.
    block_size: u64,
    blocks: Vec<BlockLocation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RowKind {
    File,
    Directory,
    /// The directory that the tool was asked about.
    Root,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: u64,
    rounded: bool,
}

impl<'a> Row<'a> {
    fn new(path: impl Into<Cow<'a, str>>, kind: RowKind, store: StoreKind, size: Size) -> Self {
        Self { path: path.into(), kind, store, size, block_size: 0, blocks: Vec::new() }
    }

    /// The directory that holds this row, with its last `/`.
    fn holder(&self) -> Cow<'_, str> {
        let path = self.path.trim_end_matches('/');
        match self.kind {
            RowKind::Root => format!("{path}/").into(),
            _ => path[..path.rfind('/').map_or(0, |slash| slash + 1)].into(),
        }
    }
}

struct Table<'a> {
    rows: Vec<Row<'a>>,
    files: u64,
    /// How many rows the tool says that it printed.
    stated_rows: u64,
    limits: &'a Limits,
    /// Whether the tool ran without its recursive flag.
    one_level: bool,
    warnings: Vec<Warning>,
}

impl<'a> Table<'a> {
    fn push(&mut self, row: Row<'a>) -> Result<()> {
        self.files += u64::from(row.kind == RowKind::File);
        self.rows.push(row);
        self.limits.check_files(self.files)
    }

    fn expect_rows(&mut self, count: &str) {
        self.stated_rows = self.stated_rows.saturating_add(count.parse().unwrap_or(u64::MAX));
    }

    fn into_listed(mut self, rules: &ListRules) -> Result<Listed> {
        self.settle_trailing_spaces();
        let (stated, found) = (self.stated_rows, self.rows.len() as u64);
        if stated > found {
            let message = format!(
                "The listing says that it has {stated} rows, but it has {found}, so files may be missing. Save it again, or remove that count if rows were left out on purpose."
            );
            self.warnings.push(Warning::new(WarningCode::RowsMissing, message));
        }
        let root = self.root_length();
        let mut listed = Listed { warnings: self.warnings, ..Listed::default() };
        let [mut rounded, mut unlisted, mut corrupt] = <[Tally; 3]>::default();
        for row in &self.rows {
            let below_root = row.path.get(root..).unwrap_or_default();
            let hidden = below_root.split('/').any(|name| !matches!(name, "." | "..") && rules.engine.hides(name));
            match row.kind {
                RowKind::File if hidden => listed.skipped.add(SkipReason::Hidden, &row.path),
                RowKind::File => {
                    if row.size.rounded {
                        rounded.add(&row.path);
                    }
                    if row.blocks.iter().any(|block| block.corrupt) {
                        corrupt.add(&row.path);
                    }
                    add_file(&mut listed, row, rules)?;
                }
                RowKind::Directory if self.one_level && !hidden => {
                    unlisted.add(&row.path);
                    listed.skipped.add(SkipReason::Subdirectory, &row.path);
                }
                RowKind::Directory | RowKind::Root => {}
            }
        }
        let warnings = [
            Warning::about(
                WarningCode::RoundedSizes,
                &rounded,
                "The listing's sizes are rounded, so ranges will stop short of the files' ends or run past them",
                "Save it again with sizes in bytes, without -h or --human-readable",
            ),
            Warning::about(
                WarningCode::SubdirectoriesSkipped,
                &unlisted,
                "The listing names directories but not what they hold",
                "Save it again with -R or --recursive to plan their files",
            ),
            corrupt_warning(&corrupt),
        ];
        listed.warnings.extend(warnings.into_iter().flatten());
        Ok(listed)
    }

    /// Spaces after every row are a terminal's padding. After only some, they may be part of the names.
    fn settle_trailing_spaces(&mut self) {
        let mut spaced = Tally::default();
        self.rows.iter().filter(|row| row.path.ends_with([' ', '\t'])).for_each(|row| spaced.add(&row.path));
        if spaced.count == self.rows.len() as u64 {
            for row in &mut self.rows {
                row.path = row.path.trim_end_matches([' ', '\t']).to_owned().into();
            }
            return;
        }
        let found = "Paths end in spaces, which were kept as part of their names";
        self.warnings.extend(Warning::about(
            WarningCode::TrailingSpaces,
            &spaced,
            found,
            "If they are padding, remove them",
        ));
    }

    /// The length of the deepest directory that holds every row, with its last `/`.
    fn root_length(&self) -> usize {
        let Some(first) = self.rows.first().map(Row::holder) else { return 0 };
        let shared = |row: &Row| first.bytes().zip(row.holder().bytes()).take_while(|(a, b)| a == b).count();
        let shared = self.rows.iter().map(shared).min().unwrap_or(0);
        memchr::memrchr(b'/', &first.as_bytes()[..shared]).map_or(0, |slash| slash + 1)
    }
}

fn add_file(listed: &mut Listed, row: &Row, rules: &ListRules) -> Result<()> {
    let info = FileInfo {
        path: &row.path,
        length: row.size.bytes,
        block_size: rules.block_sizes.of(row.store, row.block_size),
        layout: layout_of(row.store),
        ..FileInfo::default()
    };
    if row.blocks.is_empty() { listed.files.push(info) } else { push_located(&mut listed.files, info, &row.blocks) }
}

/// `fault` names the cause and the fix.
fn unreadable(number: usize, line: &str, fault: &str) -> Error {
    Error::new(Code::InvalidListing, format!("The listing cannot be read at line {number}, {}: {fault}.", quoted(line)))
}

#[cfg(test)]
mod tests;
