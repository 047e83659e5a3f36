//! The calls that listing one input makes, counted against the job's limits.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use tokio::sync::Semaphore;

use crate::context::JobContext;
use crate::model::{Code, Error, Result, SkipReason, Skipped};
use crate::source::location::Origin;
use crate::source::rules::ListRules;
use crate::source::stores::backend::{Entry, Node, Pages, Source};

/// The listing of one input.
pub(crate) struct Lister<'a> {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) origin: &'a Origin,
    pub(crate) rules: &'a ListRules,
    pub(crate) context: &'a JobContext,
    pub(crate) concurrency: usize,
    /// Shared by the job's inputs, so that calls in flight stay within `concurrency` however the work nests.
    pub(crate) calls: &'a Semaphore,
    pub(crate) skipped: Mutex<Skipped>,
}

impl Lister<'_> {
    pub(super) fn skip(&self, reason: SkipReason, path: &str) {
        self.skipped.lock().expect("held only to count").add(reason, self.origin.qualify(path));
    }

    pub(super) fn has_skipped(&self, reason: SkipReason) -> bool {
        self.skipped.lock().expect("held only to count").0.contains_key(&reason)
    }

    pub(super) async fn stat(&self, path: &str) -> Result<Option<Node>> {
        let _turn = self.calls.acquire().await;
        let node = self.source.stat(path).await?;
        self.count(node.iter())?;
        Ok(node)
    }

    /// Hands each page to `take`. False if the directory is not there, or went while it was listed.
    pub(super) async fn each_page(
        &self,
        mut pages: Pages<'_>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<bool> {
        let _turn = self.calls.acquire().await;
        loop {
            match pages.try_next().await {
                Ok(Some(page)) => take(page)?,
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
        self.context.saw_directories(directories);
        // Links can make a small folder look like a tree with no end, and no file in it.
        let limit = self.context.limits.max_files.max(1_000_000);
        if self.context.counters().directories > limit {
            let detail =
                format!("The input has more than {limit} directories. Narrow the input, or raise --max-files.");
            return Err(Error::new(Code::TooManyFiles, detail));
        }
        self.context.saw_files(files)
    }
}
