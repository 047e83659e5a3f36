//! What listing and planning write down about their own choices.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something about the plan that is likely to hurt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Warning {
    /// A stable name, such as `unsplittable_file`.
    pub(crate) code: String,
    /// What was found, with its numbers, and the cure.
    pub(crate) message: String,
    /// A few of the paths concerned.
    pub(crate) examples: Vec<String>,
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), examples: Vec::new() }
    }

    pub(crate) fn with_examples(self, examples: Vec<String>) -> Self {
        Self { examples, ..self }
    }
}

/// A count of paths, with the first few of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Tally {
    pub(crate) count: u64,
    pub(crate) examples: Vec<String>,
}

impl Tally {
    const EXAMPLES: usize = 3;

    pub(crate) fn add(&mut self, path: impl std::fmt::Display) {
        self.count += 1;
        if self.examples.len() < Self::EXAMPLES {
            self.examples.push(path.to_string());
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.truncate(Self::EXAMPLES);
    }
}

/// Why a path is in no split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SkipReason {
    /// The engine hides its name.
    Hidden,
    /// It is a subdirectory, and the job does not descend.
    Subdirectory,
    /// It was deleted while its directory was being listed.
    Vanished,
    /// It is a pipe, a socket, a device or a broken link.
    NotAFile,
    /// It is empty, and this planner makes no task for that.
    Empty,
}

/// The paths that are in no split, by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skipped(pub(crate) BTreeMap<SkipReason, Tally>);

impl Skipped {
    pub(crate) fn add(&mut self, reason: SkipReason, path: impl std::fmt::Display) {
        self.0.entry(reason).or_default().add(path);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (reason, tally) in other.0 {
            self.0.entry(reason).or_default().merge(tally);
        }
    }
}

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
