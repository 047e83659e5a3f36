//! How far a job has come, as its status shows it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a job is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    Queued,
    CheckingOutput,
    Listing,
    Splitting,
    Aligning,
    Storing,
    Done,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Counters {
    /// Files seen.
    pub(crate) files: u64,
    /// Directories seen.
    pub(crate) directories: u64,
    /// Bytes read to find lines or records.
    pub(crate) bytes_read: u64,
    /// Splits made.
    pub(crate) splits: u64,
}
