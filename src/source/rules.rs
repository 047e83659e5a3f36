//! What a job asks of a listing, and what it gets back.

use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::location::StoreKind;
use super::prune::{Prune, Verdict};
use crate::model::{FileSet, Layout, MIB, RowGroups, Seen, Skipped, Table, Warning};

/// The files of a job. Each has a block size above 0.
#[derive(Debug, Default)]
pub(crate) struct Listed {
    pub(crate) files: FileSet,
    pub(crate) skipped: Skipped,
    pub(crate) warnings: Vec<Warning>,
    /// Present once the files' footers have been read.
    pub(crate) row_groups: Option<RowGroups>,
    pub(crate) table: Option<Table>,
    /// The files that the filter left out.
    pub(crate) seen: Seen,
    /// For each file of a saved listing, the span in which it was last changed. Filled only for a filter.
    pub(crate) modified: Vec<Option<RangeInclusive<DateTime<Utc>>>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ListRules {
    pub(crate) engine: Engine,
    pub(crate) subdirectories: Subdirectories,
    pub(crate) block_sizes: BlockSizes,
    /// Whether to ask HDFS where each file's blocks lie.
    pub(crate) locations: bool,
    /// Whether a saved listing fills [`Listed::modified`].
    pub(crate) keeps_times: bool,
    pub(crate) prune: Option<Arc<dyn Prune>>,
}

impl ListRules {
    /// Spark lists the whole tree even when it is not told to recurse, to look for `key=value` directories.
    pub(super) fn discovers_partitions(&self) -> bool {
        self.engine == Engine::Spark && self.subdirectories != Subdirectories::Recurse
    }

    pub(super) fn verdict(&self, directory: &str) -> Verdict {
        self.prune.as_ref().map_or(Verdict::Keep, |prune| prune.directory(directory))
    }

    pub(super) fn descends(&self) -> bool {
        self.engine == Engine::Spark || self.subdirectories == Subdirectories::Recurse
    }
}

/// Whose rules for hidden files and subdirectories apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Hadoop,
    Spark,
}

impl Engine {
    pub(super) fn hides(self, name: &str) -> bool {
        match self {
            Self::Hadoop => name.starts_with(['_', '.']),
            Self::Spark => {
                name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || name.ends_with("._COPYING_")
            }
        }
    }

    /// The start of a relative path up to its first hidden name, if it has one.
    pub(super) fn hidden_part(self, path: &str) -> Option<&str> {
        let mut start = 0;
        path.split('/').find_map(|name| {
            let end = start + name.len();
            start = end + 1;
            self.hides(name).then(|| &path[..end])
        })
    }
}

/// What becomes of a directory inside an input directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subdirectories {
    Recurse,
    /// Left out, as the job asked.
    Ignore,
    /// An error.
    Refuse,
    /// Left out with a warning, because the engine does so unasked.
    Vanish,
    /// Replaced by its `data` file, as `SequenceFileInputFormat` reads a `MapFile`.
    DataFile,
}

/// The block sizes that a job sets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockSizes {
    /// Replaces every store's own.
    pub(crate) forced: Option<u64>,
    /// For HDFS and CSV listings, which state none.
    pub(crate) hdfs: u64,
    pub(crate) local: Option<u64>,
    pub(crate) s3: Option<u64>,
    pub(crate) gcs: Option<u64>,
    pub(crate) azure: Option<u64>,
}

impl BlockSizes {
    /// The block size of a file in a store of `kind`; `own` is what the file states, or 0.
    pub(super) fn of(&self, kind: StoreKind, own: u64) -> u64 {
        const AZURE_MAX: u64 = 256 * MIB;
        self.forced.unwrap_or(match kind {
            _ if own > 0 => own,
            StoreKind::Local => self.local.unwrap_or(32 * MIB),
            StoreKind::S3 => self.s3.unwrap_or(32 * MIB),
            StoreKind::Gcs => self.gcs.unwrap_or(64 * MIB),
            StoreKind::Azure => self.azure.map_or(AZURE_MAX, |size| size.min(AZURE_MAX)),
            StoreKind::Hdfs | StoreKind::WebHdfs | StoreKind::SecureWebHdfs => self.hdfs,
        })
    }
}

/// The locations that Hadoop's connector reports for a file whose blocks were not asked for.
pub(super) fn layout_of(kind: StoreKind) -> Layout {
    match kind {
        StoreKind::Local | StoreKind::S3 | StoreKind::Gcs => Layout::Local,
        StoreKind::Azure => Layout::RegularLocal,
        StoreKind::Hdfs | StoreKind::WebHdfs | StoreKind::SecureWebHdfs => Layout::Regular,
    }
}

#[cfg(test)]
impl ListRules {
    /// The rules of a job that sets no block size.
    pub(super) fn of(engine: Engine, subdirectories: Subdirectories) -> Self {
        let block_sizes = BlockSizes { forced: None, hdfs: 128 * MIB, local: None, s3: None, gcs: None, azure: None };
        Self { engine, subdirectories, block_sizes, locations: true, keeps_times: false, prune: None }
    }
}
