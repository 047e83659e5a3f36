//! Claims jobs as the lanes have room, and queues again those whose server has died.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::lanes;
use super::service::Jobs;
use super::worker::RETRY_PAUSE;
use crate::store::{Lane, Write};

/// How often an idle lane looks for a job that it was not told of.
const POLL: Duration = Duration::from_secs(5);

impl Jobs {
    pub(super) async fn dispatch_until_stopped(self: Arc<Self>) {
        if self.stopping.run_until_cancelled(self.requeue_interrupted()).await.is_some() {
            let lanes = join_all(Lane::ALL.map(|lane| self.dispatch(lane)));
            tokio::join!(lanes, self.stopping.run_until_cancelled(self.requeue_expired()));
        }
    }

    /// With a store to itself, a server need not wait for its predecessor's leases to end.
    async fn requeue_interrupted(&self) {
        while !self.store.is_shared() && self.store.write(Write::Requeue { all: true }).await.is_err() {
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn requeue_expired(&self) {
        while self.store.is_shared() {
            if self.store.write(Write::Requeue { all: false }).await.is_ok_and(|applied| applied.changed) {
                tracing::warn!("the jobs of a silent replica were queued again");
            }
            sleep(self.settings.heartbeat()).await;
        }
    }

    /// Ends when the server stops, but never between a claim and the start of its jobs.
    async fn dispatch(self: &Arc<Self>, lane: Lane) -> Option<()> {
        let room = Arc::new(Semaphore::new(lanes::width(lane, self.settings.workers.into())));
        loop {
            drop(self.stopping.run_until_cancelled(room.acquire()).await?);
            let most = room.available_permits();
            let claimed = self.store.write(Write::Claim { lane, most: most as u64, lease: self.settings.lease }).await;
            let Ok(claimed) = claimed.map(|applied| applied.claimed) else {
                self.stopping.run_until_cancelled(sleep(RETRY_PAUSE)).await?;
                continue;
            };
            let is_drained = claimed.len() < most;
            for job in claimed {
                let turn = room.clone().try_acquire_owned().expect("only this loop takes turns");
                let span = tracing::info_span!(parent: None, "job", job_id = %job.claim.id, owner = job.status.owner);
                let running = self.running.add(job.claim);
                self.tasks.spawn(self.clone().run(job, running, turn).instrument(span));
            }
            if is_drained {
                let _ = self.stopping.run_until_cancelled(timeout(POLL, self.store.queued(lane))).await?;
            }
        }
    }
}
