//! One job's life: wait for a turn, claim, plan, store.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use uuid::Uuid;

use super::Jobs;
use super::live::Live;
use super::status::{Outcome, State, now};
use super::store::{Kind, Unfinished, Write};
use crate::context::{Phase, compute};
use crate::model::{Code, Error, Result};
use crate::pipeline::{self, MEMORY_PER_SPEC_BYTE};
use crate::store::encoding;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long a finished plan waits for disk space before its job fails.
const WAIT_FOR_ROOM: Duration = Duration::from_mins(5);

impl Jobs {
    pub(super) async fn run(self: Arc<Self>, job: Unfinished, live: Arc<Live>) {
        let id = job.status.id;
        let failure = tokio::select! {
            biased;
            () = live.kill.cancelled() => Error::killed(),
            // A job that has not started stays queued for the next server.
            () = self.stopping.cancelled() => return,
            _turn = self.lanes.turn(job.lane, job.attempts) => match self.attempt(&job, &live).await {
                Ok(()) => return,
                Err(error) => error,
            },
        };
        live.follow(None);
        let outcome = Outcome::failed(failure, live.snapshot().counters);
        while self.finish(id, &live, outcome.clone(), None).await.is_err() {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn attempt(&self, job: &Unfinished, live: &Live) -> Result<()> {
        let id = job.status.id;
        if job.attempts >= self.settings.max_attempts {
            return Err(Error::new(
                Code::TooManyAttempts,
                format!(
                    "The server died {} times while planning this job, perhaps for lack of memory. Submit a smaller job, or give the server more memory.",
                    job.attempts
                ),
            ));
        }
        let at = now();
        with_retries(live, || self.store.write(Write::Claim { id, attempt: job.attempts + 1, at })).await?;
        live.status.send_modify(|status| (status.state, status.started_at) = (State::Running, Some(at)));

        let guarded = || async {
            let planned = AssertUnwindSafe(self.plan_and_encode(job, live)).catch_unwind();
            let planned = live.kill.run_until_cancelled(planned).await.ok_or_else(Error::killed)?;
            planned.unwrap_or_else(|_| Err(Error::internal("planning panicked"))).inspect_err(|_| live.follow(None))
        };
        let (outcome, plan) = with_retries(live, guarded).await?;
        with_retries(live, || self.finish(id, live, outcome.clone(), Some(plan.clone()))).await
    }

    async fn plan_and_encode(&self, job: &Unfinished, live: &Live) -> Result<(Outcome, Bytes)> {
        let context = self.context();
        context.reserve(job.spec_bytes * MEMORY_PER_SPEC_BYTE)?;
        live.follow(Some(context.clone()));
        let body = self.store.bytes(job.status.id, Kind::Spec, job.spec_bytes).await?;
        let spec = pipeline::parse(body.into(), &context).await?;
        let is_trivial = spec.is_trivial();
        let plan = (self.planning)(spec, &self.storage, &context).await?;
        context.enter(Phase::Storing);
        let outcome = Outcome {
            counters: context.counters(),
            summary: Some(plan.summary()),
            warnings: Some(plan.warnings.clone()),
            error: None,
        };
        let encoded = compute(is_trivial, &context, move |_| Ok(encoding::encode(&plan))).await?;
        Ok((outcome, encoded.into()))
    }

    /// Nobody learns of the end before it is on disk.
    async fn finish(&self, id: Uuid, live: &Live, outcome: Outcome, plan: Option<Bytes>) -> Result<()> {
        let at = now();
        self.store.write(Write::Finish { id, at, outcome: outcome.clone(), plan }).await?;
        let state = outcome.state().name();
        tracing::info!(state, error = outcome.error.as_ref().map(|problem| &problem.detail), "job ended");
        metrics::counter!("splitplan_jobs_ended_total", "state" => state).increment(1);
        live.follow(None);
        live.status.send_modify(|status| status.end(outcome, at));
        self.live_jobs().remove(&id);
        Ok(())
    }
}

/// Repeats `step` while the server lacks memory, or for a while disk space, unless the job is killed.
async fn with_retries<T, F: Future<Output = Result<T>>>(live: &Live, step: impl Fn() -> F) -> Result<T> {
    let started = Instant::now();
    loop {
        match step().await {
            Err(error)
                if error.code == Code::TooBusy || error.code == Code::DiskFull && started.elapsed() < WAIT_FOR_ROOM =>
            {
                // Longer and longer, since a try can mean listing again.
                let pause = (started.elapsed() / 4).clamp(RETRY_PAUSE, 20 * RETRY_PAUSE);
                live.kill.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or_else(Error::killed)?;
            }
            result => return result,
        }
    }
}
