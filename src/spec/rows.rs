//! The `rows` field.

use super::job::Job;
use crate::model::{Code, Error, FileFormat, Result};

/// Refuses `rows` beside settings that say that the files have no row groups.
pub(super) fn check(job: &Job) -> Result<()> {
    let conflict = match job.file_format {
        _ if !job.rows => return Ok(()),
        Some(FileFormat::Text | FileFormat::Avro) => "`file_format` names another format",
        _ if job.records.as_ref().is_some_and(|records| !records.has_row_groups()) => "`records` names another format",
        _ if job.planner()?.lines_per_split().is_some() => "this planner counts lines of text",
        _ => return Ok(()),
    };
    let detail = format!("`rows` reads the footers of Parquet and ORC files, but {conflict}. Remove one of the two.");
    Err(Error::new(Code::ConflictingSettings, detail).at("rows"))
}
