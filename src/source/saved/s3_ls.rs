//! `aws s3 ls --recursive`:
//!
//! ```text
//! 2026-03-01 09:30:00  314572800 logs/a b.txt
//! ```

use std::sync::LazyLock;

use regex::Regex;

use super::lines::{Layout, numbered, pattern};
use super::row::{Row, RowKind, Size};
use super::table::Table;
use crate::model::Result;
use crate::source::location::StoreKind;
use crate::source::stores::FOLDER_SUFFIX;

/// The tool aligns sizes to the right of a column this wide.
const SIZE_COLUMN: usize = 10;

static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*\d{4}-\d\d-\d\d[ \t]\d\d:\d\d:\d\d[ \t]"));
static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*Total Objects: (\d+)\s*$"));
static NEXT_ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d ([ \d]{9}\d+| *[\d.]+ (Bytes?|[KMGTPE]iB)) "));
static RESEMBLES_ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\W*[\d/.-]+\s+\d+:\d\d|\d\d:\d\d:\d\d\s+[\d.,]+\s+\S"));

const LAYOUT: Layout = Layout { command: "aws s3 ls --recursive", resembles_row: &RESEMBLES_ROW };

pub(super) fn read<'a>(text: &'a str, table: &mut Table<'a>) -> Result<()> {
    for (number, line) in numbered(text) {
        if let Some(row) = parse_row(line) {
            Layout::check_alone(&row, &NEXT_ROW, number, line)?;
            table.push(row)?;
        } else if let Some(total) = TOTAL.captures(line) {
            table.expect_rows(&total[1]);
        } else if let Some(prefix) = line.trim().strip_prefix("PRE ").filter(|prefix| prefix.ends_with('/')) {
            table.one_level = true;
            table.push(Row::new(prefix, RowKind::Directory, StoreKind::S3, Size::default()))?;
        } else {
            LAYOUT.skip_line(number, line, !table.rows.is_empty())?;
        }
    }
    if table.rows.is_empty() { Err(LAYOUT.no_rows(text)) } else { Ok(()) }
}

fn parse_row(line: &str) -> Option<Row<'_>> {
    let (time, columns) = line.split_at(TIME.find(line)?.end());
    let (number, rest) = columns.trim_start().split_once([' ', '\t'])?;
    // A key may itself start with `Bytes `; then the number alone fills the column.
    let fills_column = columns.len() - rest.len() - 1 == SIZE_COLUMN && !number.contains('.');
    let (size, key) = match rest.split_once([' ', '\t']) {
        Some((unit @ ("Byte" | "Bytes" | "KiB" | "MiB" | "GiB" | "TiB" | "PiB" | "EiB"), key)) if !fills_column => {
            (Size::with_unit(number, unit)?, key)
        }
        _ => (Size::exact(number)?, rest),
    };
    // Without --recursive, the marker of the listed directory has an empty name.
    let kind = match key.trim_end() {
        "" if size.bytes > 0 => return None,
        name if name.is_empty() || name.ends_with('/') => RowKind::Root,
        name if name.ends_with(FOLDER_SUFFIX) => RowKind::Directory,
        _ => RowKind::File,
    };
    Some(Row { modified: time.into(), ..Row::new(key, kind, StoreKind::S3, size) })
}
