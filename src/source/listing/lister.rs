//! The calls that listing one input makes, counted against the job's limits.

use std::sync::{Arc, Mutex, MutexGuard};

use futures::{StreamExt, TryStreamExt, stream};

use super::shared::Shared;
use super::snapshot::Snapshots;
use crate::context::JobContext;
use crate::model::{Code, Error, Result, SkipReason, Skipped};
use crate::source::location::Origin;
use crate::source::rules::ListRules;
use crate::source::stores::backend::{Entry, Node, Pages, Source};
use crate::source::table_signs::Tables;

/// Its entry and its place in the tree, without its path.
const BYTES_PER_DIRECTORY: u64 = 300;

/// The listing of one input.
pub(crate) struct Lister<'a> {
    pub(super) source: Arc<dyn Source>,
    pub(super) origin: &'a Origin,
    pub(super) rules: &'a ListRules,
    pub(super) context: &'a Arc<JobContext>,
    pub(super) concurrency: usize,
    pub(super) shared: &'a Shared<'a>,
    pub(super) skipped: Mutex<Skipped>,
    tables: Mutex<Tables>,
    snapshots: Mutex<Snapshots>,
}

impl<'a> Lister<'a> {
    pub(crate) fn new(
        source: Arc<dyn Source>,
        origin: &'a Origin,
        rules: &'a ListRules,
        context: &'a Arc<JobContext>,
        shared: &'a Shared<'a>,
    ) -> Self {
        let (skipped, tables, snapshots) = Default::default();
        Self { source, origin, rules, context, concurrency: shared.concurrency, shared, skipped, tables, snapshots }
    }

    pub(super) fn skip(&self, reason: SkipReason, path: &str) {
        self.skipped.lock().expect("held only to count").add(reason, self.origin.qualify(path));
    }

    pub(super) fn has_skipped(&self, reason: SkipReason) -> bool {
        self.skipped.lock().expect("held only to count").0.contains_key(&reason)
    }

    pub(super) fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().expect("held only to add")
    }

    pub(super) fn snapshots(&self) -> MutexGuard<'_, Snapshots> {
        self.snapshots.lock().expect("held only to look up")
    }

    pub(super) async fn stat(&self, path: &str) -> Result<Option<Node>> {
        let _turn = self.shared.calls.acquire().await;
        let is_known = self.snapshots().covers(path);
        let node = if is_known { self.snapshots().stat(path) } else { self.source.stat(path).await? };
        self.count(node.iter())?;
        Ok(node)
    }

    /// The children of `directory` whose names start with `prefix`, and perhaps others.
    pub(super) fn children<'p>(&'p self, directory: &'p str, prefix: &'p str) -> Pages<'p> {
        let known = self.snapshots().children(directory);
        known.map_or_else(|| self.source.list(directory, prefix, &self.shared.calls), one_page)
    }

    /// Everything below `directory`, if the store can list that in one pass.
    pub(super) fn tree<'p>(&'p self, directory: &'p str) -> Option<Pages<'p>> {
        let known = self.snapshots().tree(directory);
        known.map(one_page).or_else(|| self.source.list_tree(directory, &self.shared.calls))
    }

    /// Hands each page to `take`. False if the directory is not there, or went while it was listed.
    pub(super) async fn each_page(
        &self,
        directory: &str,
        mut pages: Pages<'_>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<bool> {
        let _turn = self.shared.calls.acquire().await;
        loop {
            match pages.try_next().await {
                Ok(Some(page)) => {
                    self.tables().look_at(self.origin, directory, &page);
                    take(page)?;
                }
                Ok(None) => return Ok(true),
                Err(error) if error.code == Code::InputNotFound => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) fn count<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> Result<()> {
        let (mut files, mut directories) = (0, 0);
        for node in nodes {
            files += u64::from(matches!(node, Node::File(_)));
            directories += u64::from(node.is_directory());
        }
        self.count_directories(directories)?;
        self.context.saw_files(files)
    }

    pub(super) fn count_directories(&self, directories: u64) -> Result<()> {
        self.context.saw_directories(directories);
        // Links can make a small folder look like a tree with no end, and no file in it.
        let limit = self.context.limits.max_files.max(1_000_000);
        if self.context.counters().directories > limit {
            let detail =
                format!("The input has more than {limit} directories. Narrow the input, or raise --max-files.");
            return Err(Error::new(Code::TooManyFiles, detail));
        }
        self.context.reserve(directories * BYTES_PER_DIRECTORY)
    }
}

fn one_page<'p>(entries: Vec<Entry>) -> Pages<'p> {
    stream::iter([Ok(entries)]).boxed()
}
