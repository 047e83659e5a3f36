//! What every step of one job shares.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::limits::Limits;
use super::memory::Reservation;
use super::progress::{Counters, Phase};
use crate::model::{Code, Error, METER, Result};

/// Shared between a job's work and whoever waits for it.
///
/// Async work is stopped by dropping it. Blocking work must call [`JobContext::check`] as it goes.
#[derive(Debug)]
pub(crate) struct JobContext {
    pub(crate) limits: Limits,
    memory: Option<Arc<Reservation>>,
    pub(super) cancellation: CancellationToken,
    progress: Arc<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    phase: Mutex<Phase>,
    files: AtomicU64,
    directories: AtomicU64,
    bytes_read: AtomicU64,
    splits: AtomicU64,
    most_ranges: AtomicU64,
}

impl Default for JobContext {
    fn default() -> Self {
        Self::new(Limits::DEFAULT, None)
    }
}

impl JobContext {
    /// About what a listed file costs before it is in a `FileSet`, which charges for itself.
    const BYTES_PER_FILE: u64 = 300;
    /// About what a range costs in a planner before it is in a `SplitsBuilder`, which does too.
    const BYTES_PER_RANGE: u64 = 64;

    pub(crate) fn new(limits: Limits, memory: Option<Reservation>) -> Self {
        Self { limits, memory: memory.map(Arc::new), cancellation: CancellationToken::new(), progress: Arc::default() }
    }

    /// The same job, for one step that can be abandoned without stopping the others.
    pub(super) fn for_one_step(&self) -> Self {
        Self {
            limits: self.limits,
            memory: self.memory.clone(),
            cancellation: self.cancellation.child_token(),
            progress: self.progress.clone(),
        }
    }

    pub(crate) fn cancel(&self) {
        self.cancellation.cancel();
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            return Err(Error::killed());
        }
        self.memory.as_ref().map_or(Ok(()), |memory| memory.check())
    }

    /// Runs `work` so that the files and splits that it collects are charged to this job.
    pub(crate) fn charging<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.memory {
            Some(memory) => METER.sync_scope(memory.clone(), work),
            None => work(),
        }
    }

    /// [`Self::charging`], for async work.
    pub(crate) async fn charged<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        std::future::poll_fn(|task| self.charging(|| work.as_mut().poll(task))).await
    }

    /// Takes `bytes` more of the server's memory budget, until the context is dropped.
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
        self.reserve(
            ranges.saturating_sub(self.progress.most_ranges.fetch_max(ranges, Relaxed)) * Self::BYTES_PER_RANGE,
        )
    }

    /// Counts files as a listing finds them, and fails once they pass a limit.
    pub(crate) fn saw_files(&self, files: u64) -> Result<()> {
        self.check()?;
        self.limits.check_files(self.progress.files.fetch_add(files, Relaxed) + files)?;
        self.reserve(files * Self::BYTES_PER_FILE)
    }

    pub(crate) fn saw_directories(&self, directories: u64) {
        self.progress.directories.fetch_add(directories, Relaxed);
    }

    pub(crate) fn read_bytes(&self, bytes: u64) {
        self.progress.bytes_read.fetch_add(bytes, Relaxed);
    }

    /// Replaces the running count with the number of files in the plan.
    pub(crate) fn set_files(&self, files: u64) {
        self.progress.files.store(files, Relaxed);
    }

    pub(crate) fn set_splits(&self, splits: u64) {
        self.progress.splits.store(splits, Relaxed);
    }

    pub(crate) fn enter(&self, phase: Phase) {
        *self.progress.phase.lock().expect("held only to copy") = phase;
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.progress.phase.lock().expect("held only to copy")
    }

    pub(crate) fn counters(&self) -> Counters {
        Counters {
            files: self.progress.files.load(Relaxed),
            directories: self.progress.directories.load(Relaxed),
            bytes_read: self.progress.bytes_read.load(Relaxed),
            splits: self.progress.splits.load(Relaxed),
        }
    }
}
