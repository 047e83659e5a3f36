//! One job's limits, live progress and cancellation.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Code, Error, MIB, Reservation, Result, parse_size};

/// The most that one job may ask for.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits for one job")]
#[expect(clippy::struct_field_names, reason = "each name is also a flag")]
pub(crate) struct Limits {
    /// Most files
    #[arg(long, env = "SPLITPLAN_MAX_FILES", value_name = "N", default_value_t = Self::DEFAULT.max_files)]
    pub(crate) max_files: u64,
    /// Most splits
    #[arg(long, env = "SPLITPLAN_MAX_SPLITS", value_name = "N", default_value_t = Self::DEFAULT.max_splits)]
    pub(crate) max_splits: u64,
    /// Most ranges in a plan that holds each one: combine, spark, nline, balanced, or aligned
    #[arg(long, env = "SPLITPLAN_MAX_RANGES", value_name = "N", default_value_t = Self::DEFAULT.max_ranges,
          value_parser = clap::value_parser!(u64).range(..=1_000_000_000))]
    pub(crate) max_ranges: u64,
    /// Most patterns that the braces of a job's globs may expand to
    #[arg(long, env = "SPLITPLAN_MAX_GLOB_EXPANSIONS", value_name = "N", default_value_t = Self::DEFAULT.max_glob_expansions)]
    pub(crate) max_glob_expansions: u64,
    /// Longest record when aligning
    #[arg(long, env = "SPLITPLAN_MAX_RECORD_SIZE", value_name = "SIZE", default_value_t = Self::DEFAULT.max_record_size, value_parser = parse_size)]
    pub(crate) max_record_size: u64,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        max_files: 10_000_000,
        max_splits: 1_000_000_000,
        max_ranges: 20_000_000,
        max_glob_expansions: 10_000,
        max_record_size: 256 * MIB,
    };

    pub(crate) fn check_files(&self, files: u64) -> Result<()> {
        if files <= self.max_files {
            return Ok(());
        }
        Err(Error::new(
            Code::TooManyFiles,
            format!(
                "The input has more than {} files, the limit for one job. Narrow the input, or raise --max-files.",
                self.max_files
            ),
        ))
    }

    pub(crate) fn check_splits(&self, splits: u64) -> Result<()> {
        if splits <= self.max_splits {
            return Ok(());
        }
        Err(Error::new(
            Code::TooManySplits,
            format!(
                "The plan would have {splits} splits, and the limit is {}. Use a larger split size, or raise --max-splits.",
                self.max_splits
            ),
        ))
    }
}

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

/// Shared between a job's work and whoever waits for it.
///
/// Async work is stopped by dropping it. Blocking work must call [`Watch::check`] as it goes.
#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) limits: Limits,
    memory: Option<Reservation>,
    cancelled: AtomicBool,
    phase: Mutex<Phase>,
    files: AtomicU64,
    directories: AtomicU64,
    bytes_read: AtomicU64,
    splits: AtomicU64,
    most_ranges: AtomicU64,
}

impl Default for Watch {
    fn default() -> Self {
        Self::new(Limits::DEFAULT, None)
    }
}

impl Watch {
    /// About what a listed file costs on its way into a plan.
    const BYTES_PER_FILE: u64 = 400;
    /// About what a range costs in a planner that holds each one.
    const BYTES_PER_RANGE: u64 = 100;

    pub(crate) fn new(limits: Limits, memory: Option<Reservation>) -> Self {
        Self {
            limits,
            memory,
            cancelled: AtomicBool::default(),
            phase: Mutex::default(),
            files: AtomicU64::default(),
            directories: AtomicU64::default(),
            bytes_read: AtomicU64::default(),
            splits: AtomicU64::default(),
            most_ranges: AtomicU64::default(),
        }
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::killed());
        }
        Ok(())
    }

    /// Takes `bytes` more of the server's memory budget, until the watch is dropped.
    pub(crate) fn reserve(&self, bytes: u64) -> Result<()> {
        self.memory.as_ref().map_or(Ok(()), |memory| memory.grow(bytes))
    }

    /// Gives back all reserved memory but `bytes`.
    pub(crate) fn release_all_but(&self, bytes: u64) {
        if let Some(memory) = &self.memory {
            memory.shrink_to(bytes);
        }
    }

    /// Call before allocating a place for each of `ranges`. Only the highest count is reserved.
    pub(crate) fn hold_ranges(&self, ranges: u64) -> Result<()> {
        let limit = self.limits.max_ranges;
        if ranges > limit {
            return Err(Error::new(
                Code::TooManyRanges,
                format!(
                    "The plan would hold {ranges} ranges or more, and the limit is {limit}. Use a larger split size or fewer tasks, or raise --max-ranges."
                ),
            ));
        }
        self.reserve(ranges.saturating_sub(self.most_ranges.fetch_max(ranges, Relaxed)) * Self::BYTES_PER_RANGE)
    }

    /// Counts files as a listing finds them, and fails once they pass a limit.
    pub(crate) fn saw_files(&self, files: u64) -> Result<()> {
        self.check()?;
        self.limits.check_files(self.files.fetch_add(files, Relaxed) + files)?;
        self.reserve(files * Self::BYTES_PER_FILE)
    }

    pub(crate) fn saw_directories(&self, directories: u64) {
        self.directories.fetch_add(directories, Relaxed);
    }

    pub(crate) fn read_bytes(&self, bytes: u64) {
        self.bytes_read.fetch_add(bytes, Relaxed);
    }

    /// Replaces the running count with the number of files in the plan.
    pub(crate) fn set_files(&self, files: u64) {
        self.files.store(files, Relaxed);
    }

    pub(crate) fn set_splits(&self, splits: u64) {
        self.splits.store(splits, Relaxed);
    }

    pub(crate) fn enter(&self, phase: Phase) {
        *self.phase.lock().expect("held only to copy") = phase;
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.phase.lock().expect("held only to copy")
    }

    pub(crate) fn counters(&self) -> Counters {
        Counters {
            files: self.files.load(Relaxed),
            directories: self.directories.load(Relaxed),
            bytes_read: self.bytes_read.load(Relaxed),
            splits: self.splits.load(Relaxed),
        }
    }
}
