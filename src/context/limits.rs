//! The most that one job may ask for.

use crate::model::{Code, Error, MIB, Result, parse_size};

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
