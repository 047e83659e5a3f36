//! What a planner writes down about its own choices.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How the planner chose a split size. Files with different block sizes can have one each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Decision {
    /// The planner's formula with this job's numbers in it.
    pub(crate) formula: String,
    /// The size aimed at, in bytes, if there is one.
    pub(crate) split_size: Option<u64>,
    /// The setting that decided it: a key, `block_size`, `tasks`, or `input format`.
    pub(crate) decided_by: String,
    /// How many files it applies to.
    pub(crate) files: u64,
}

/// A setting that bears on planning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Setting {
    pub(crate) key: String,
    /// Null if it is unset and has no default.
    pub(crate) value: Option<String>,
    /// Where the value came from: `default`, `conf`, a field, a flag or a site file.
    pub(crate) origin: String,
    /// Whether it was given but has no effect on this job.
    pub(crate) ignored: bool,
}
