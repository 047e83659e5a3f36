//! Planners turn files into splits. They are pure: no I/O, no tokio, no HTTP.
//!
//! To add one, write a file with an [`Entry`] and a [`Planner`], and list it in [`PlannerKind`].

mod balanced;
mod combine;
mod hash_order;
mod hosts;
mod mapred;
mod mapreduce;
mod nline;
mod slop;
mod spark;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::hosts::HostBytes;
use crate::conf::{Conf, Key, keys};
use crate::context::JobContext;
use crate::model::{Decision, FileSet, Result, Skipped, SplitClass, Splits, Warning, human_size};

/// Whose rule cuts the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PlannerKind {
    #[default]
    Mapreduce,
    Mapred,
    Combine,
    Spark,
    Nline,
    Balanced,
}

/// What is known of a planner before there is a job.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) doc: &'static str,
    /// The keys that shape its splits.
    pub(crate) keys: &'static [&'static Key],
    /// `None` if Hadoop cannot run its splits.
    pub(crate) split_class: Option<SplitClass>,
    build: fn(&Settings) -> Result<Box<dyn Planner>>,
}

static HADOOP_KEYS: &[&Key] =
    &[keys::RECURSIVE, keys::IGNORE_SUBDIRS, keys::MAX_MAPS, keys::MAX_LOCATIONS, keys::METAINFO_MAX_SIZE];
static FORMAT_KEYS: &[&Key] = &[keys::INPUT_FORMAT, keys::OLD_INPUT_FORMAT];
static SPARK_KEYS: &[&Key] = &[keys::RECURSIVE_LOOKUP, keys::MULTI_LINE, keys::WHOLE_TEXT];
/// Every planner reads these, but each matters only for one kind of input.
pub(crate) static STORAGE_KEYS: &[&Key] = &[
    keys::INPUT_DIR,
    keys::DEFAULT_FS,
    keys::HDFS_BLOCK_SIZE,
    keys::LOCAL_BLOCK_SIZE,
    keys::S3_BLOCK_SIZE,
    keys::GCS_BLOCK_SIZE,
    keys::AZURE_BLOCK_SIZE,
    keys::BLOCK_LOCATIONS,
];

impl PlannerKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Mapreduce, Self::Mapred, Self::Combine, Self::Spark, Self::Nline, Self::Balanced];

    pub(crate) fn entry(self) -> &'static Entry {
        match self {
            Self::Mapreduce => &mapreduce::ENTRY,
            Self::Mapred => &mapred::ENTRY,
            Self::Combine => &combine::ENTRY,
            Self::Spark => &spark::ENTRY,
            Self::Nline => &nline::ENTRY,
            Self::Balanced => &balanced::ENTRY,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.entry().name
    }

    /// Every key that a job with this planner reads, the planner's own first.
    pub(crate) fn keys(self) -> impl Iterator<Item = &'static Key> {
        let (engine, format) = match self {
            Self::Spark => (SPARK_KEYS, &[][..]),
            Self::Balanced => (HADOOP_KEYS, &[][..]),
            _ => (HADOOP_KEYS, FORMAT_KEYS),
        };
        [self.entry().keys, format, engine, STORAGE_KEYS].into_iter().flatten().copied()
    }

    pub(crate) fn reads(self, key: &Key) -> bool {
        self.keys().any(|read| read.name == key.name)
    }

    /// Reads the planner's settings, and refuses those that its engine refuses.
    pub(crate) fn build(self, settings: &Settings) -> Result<Box<dyn Planner>> {
        (self.entry().build)(settings)
    }
}

pub(crate) struct Settings<'a> {
    pub(crate) conf: &'a Conf,
    /// The input format's own smallest split.
    pub(crate) format_min: u64,
    pub(crate) tasks: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) files: &'a FileSet,
    /// For each file, the offsets at which its groups of [`Planner::lines_per_split`] lines end.
    pub(crate) line_groups: &'a [Vec<u64>],
    pub(crate) context: &'a JobContext,
}

pub(crate) struct Planned {
    pub(crate) splits: Splits,
    pub(crate) decisions: Vec<Decision>,
    /// Traps that only the planner can see.
    pub(crate) warnings: Vec<Warning>,
    pub(crate) skipped: Skipped,
}

impl Planned {
    fn new(splits: Splits, decisions: Vec<Decision>) -> Self {
        Self { splits, decisions, warnings: Vec::new(), skipped: Skipped::default() }
    }
}

pub(crate) trait Planner: Send + Sync + std::fmt::Debug {
    fn plan(&self, input: Input) -> Result<Planned>;

    /// How many splits [`Self::plan`] makes. Tuning asks this many times over.
    fn count(&self, input: Input) -> Result<u64> {
        Ok(self.plan(input)?.splits.count())
    }

    /// Set if the files' lines must be counted before planning.
    fn lines_per_split(&self) -> Option<u64> {
        None
    }
}

/// A size for a formula: in a unit where that is exact, else in bytes.
fn exact(size: u64) -> String {
    let unit = 1024_u64.pow(size.checked_ilog(1024).unwrap_or(0));
    if size.is_multiple_of(unit.div_ceil(4)) { human_size(size) } else { format!("{size} B") }
}
