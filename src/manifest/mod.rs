//! A plan as bytes: JSON, NDJSON, CSV, and Hadoop's staging files.
//!
//! Each is an iterator of chunks that picks up where it left off, so a manifest of any size
//! streams in constant memory, and a stalled reader holds no thread.

mod csv;
mod job_xml;
mod json;
mod schema;
mod staging;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::json::one_split;
pub(crate) use self::schema::{Manifest, SplitEntry};
pub(crate) use self::staging::{StagingFile, metainfo_size};
use crate::model::{Order, Plan, Run};

pub(crate) type Chunks = Box<dyn Iterator<Item = Vec<u8>> + Send>;

/// A chunk ends at the first split or range past this size, so only the last chunk is shorter.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// `json`: one object with the summary and warnings. `ndjson`: one split a line. `csv`: one range a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ManifestFormat)]
pub(crate) enum Format {
    #[default]
    Json,
    Ndjson,
    Csv,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Page {
    pub(crate) order: Order,
    pub(crate) offset: u64,
    pub(crate) limit: Option<u64>,
}

impl Page {
    fn end(self, plan: &Plan) -> u64 {
        self.limit.map_or(u64::MAX, |limit| self.offset.saturating_add(limit)).min(plan.splits.count())
    }

    /// Where the next page starts, if there is one.
    pub(crate) fn next_offset(self, plan: &Plan) -> Option<u64> {
        Some(self.end(plan)).filter(|&end| end < plan.splits.count())
    }
}

pub(crate) fn chunks(plan: Arc<Plan>, format: Format, page: Page) -> Chunks {
    match format {
        Format::Json | Format::Ndjson => write(json::JsonWriter::new(&plan, format == Format::Json, page), plan, page),
        Format::Csv => write(csv::CsvWriter::default(), plan, page),
    }
}

trait Writer: Send + 'static {
    fn head(&mut self, _plan: &Plan, _out: &mut Vec<u8>) {}

    /// Writes the first `count` splits of `run`, or fewer if `out` fills up, and returns how many
    /// it completed. A writer that stops inside a split remembers where.
    fn splits(&mut self, plan: &Plan, run: &Run, count: u64, out: &mut Vec<u8>) -> u64;

    fn tail(&mut self, _plan: &Plan, _out: &mut Vec<u8>) {}
}

fn write(mut writer: impl Writer, plan: Arc<Plan>, page: Page) -> Chunks {
    let end = page.end(&plan);
    let (mut position, mut started, mut finished) = (page.offset, false, false);
    Box::new(std::iter::from_fn(move || {
        if finished {
            return None;
        }
        let expected = end.saturating_sub(position).saturating_mul(256).saturating_add(512);
        let mut out = Vec::with_capacity(expected.min(CHUNK_BYTES as u64 + 4096) as usize);
        if !std::mem::replace(&mut started, true) {
            writer.head(&plan, &mut out);
        }
        let mut runs = plan.splits.runs(page.order, position);
        while position < end {
            if out.len() >= CHUNK_BYTES {
                return Some(out);
            }
            let run = runs.next()?;
            position += writer.splits(&plan, &run, run.count.min(end - position), &mut out);
        }
        writer.tail(&plan, &mut out);
        finished = true;
        Some(out)
    }))
}
