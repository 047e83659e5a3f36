//! Separate queues for separate kinds of work, so that a quick job never waits behind a slow one.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::source::Input;
use crate::spec::{Spec, SpecInput};

/// These jobs mostly wait for the store, and the more of them at once, the more share a commit.
const TRIVIAL_PER_WORKER: usize = 32;
/// After this many deaths a job runs apart from others like it, so that a culprit takes none along.
const SUSPECT_AFTER: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Lane {
    Trivial,
    /// A small inline spec whose planner holds every range.
    Small,
    Large,
    Local,
    Remote,
}

impl Lane {
    pub(super) fn of(spec: &Spec) -> Self {
        let remote_output = spec.job.output.as_ref().is_some_and(|output| !output.is_local());
        match &spec.input {
            _ if remote_output => Self::Remote,
            _ if spec.is_trivial() => Self::Trivial,
            SpecInput::Described(listed) if listed.files.heap_bytes() < 1 << 20 => Self::Small,
            SpecInput::Described(_) => Self::Large,
            SpecInput::Stored(inputs) if inputs.iter().all(Input::is_local) => Self::Local,
            SpecInput::Stored(_) => Self::Remote,
        }
    }
}

/// Each lane is first come, first served.
pub(super) struct Lanes {
    lanes: [Semaphore; 5],
    suspects: Semaphore,
}

impl Lanes {
    pub(super) fn new(workers: usize) -> Self {
        let lanes = [workers * TRIVIAL_PER_WORKER, workers, workers, workers, workers].map(Semaphore::new);
        Self { lanes, suspects: Semaphore::new(1) }
    }

    pub(super) async fn turn(&self, lane: Lane, attempts: u32) -> SemaphorePermit<'_> {
        let lane = if attempts >= SUSPECT_AFTER { &self.suspects } else { &self.lanes[lane as usize] };
        lane.acquire().await.expect("lanes are never closed")
    }
}
