//! Jobs that outlive a request: the queue, its workers, recovery after a crash, and retention.
//!
//! Each unfinished job is a task that waits for a turn in its lane. Finished jobs live in the store.

mod lanes;
mod live;
mod plans;
mod retention;
mod status;
mod store;
mod submit;
#[cfg(test)]
mod tests;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{Stream, stream};
use moka::future::Cache;
use tokio::sync::{Notify, RwLock};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;
use uuid::Uuid;

use self::lanes::Lanes;
use self::live::Live;
pub(crate) use self::plans::HeldPlan;
use self::plans::Plans;
pub(crate) use self::status::{State, Status};
use self::store::{Store, Unfinished, Write};
use crate::context::{JobContext, Limits, MemoryBudget};
use crate::model::{Code, Error, Plan, Result, parse_size};
use crate::source::Storage;
use crate::spec::Spec;

const PROGRESS_EVERY: Duration = Duration::from_millis(200);
const WAIT_FOR_KILL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Jobs")]
pub(crate) struct JobSettings {
    /// Where jobs and plans are kept
    #[arg(long, env = "SPLITPLAN_DATA_DIR", value_name = "DIR", default_value = "splitplan-data")]
    data_dir: PathBuf,
    /// Jobs planned at once, for each kind: small inline, large inline, local and remote
    #[arg(long, env = "SPLITPLAN_WORKERS", value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// Most unfinished jobs; more get 429
    #[arg(long, env = "SPLITPLAN_MAX_QUEUE", value_name = "N", default_value_t = 10_000)]
    max_queue: usize,
    /// How long finished jobs are kept
    #[arg(long, env = "SPLITPLAN_RETENTION", value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
    retention: Duration,
    /// A job fails once the server has died this often while running it
    #[arg(long, env = "SPLITPLAN_MAX_ATTEMPTS", value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    max_attempts: u32,
    /// Largest database; beyond it new jobs get 507 [default: the disk]
    #[arg(long, env = "SPLITPLAN_MAX_STORE_SIZE", value_name = "SIZE", value_parser = parse_size)]
    max_store_size: Option<u64>,
    /// Memory for requests and jobs together; stored plans in use get half as much again
    #[arg(long, env = "SPLITPLAN_MAX_MEMORY", value_name = "SIZE", default_value = "1g", value_parser = parse_size)]
    pub(crate) max_memory: u64,
}

/// [`crate::pipeline::run`], or a stand-in that injects a fault.
type Planning = for<'a> fn(Spec, &'a Storage, &'a Arc<JobContext>) -> BoxFuture<'a, Result<Plan>>;

pub(crate) struct Jobs {
    pub(crate) storage: Storage,
    pub(crate) memory: Arc<MemoryBudget>,
    pub(crate) stopping: CancellationToken,
    limits: Limits,
    settings: JobSettings,
    planning: Planning,
    store: Store,
    lanes: Lanes,
    tasks: TaskTracker,
    live: Mutex<HashMap<Uuid, Arc<Live>>>,
    finished: Cache<Uuid, Arc<Status>>,
    /// Held to read while filling `finished`, so that a deleted job cannot slip back in.
    filling: RwLock<()>,
    plans: Plans,
    deleted: Notify,
}

fn not_found(id: Uuid) -> Error {
    Error::new(
        Code::JobNotFound,
        format!("There is no job {id}. It may have been deleted, or outlived the retention time; submit it again."),
    )
}

impl Jobs {
    /// Opens the store, and takes up the jobs that an earlier server left unfinished.
    pub(crate) async fn open(settings: JobSettings, limits: Limits, storage: Storage) -> Result<Arc<Self>, String> {
        Self::open_with(settings, limits, storage, |spec, storage, context| {
            Box::pin(crate::pipeline::run(spec, storage, context))
        })
        .await
    }

    async fn open_with(
        settings: JobSettings,
        limits: Limits,
        storage: Storage,
        planning: Planning,
    ) -> Result<Arc<Self>, String> {
        let jobs = Arc::new(Self {
            store: Store::open(&settings.data_dir, settings.max_store_size).await?,
            memory: MemoryBudget::of_process(settings.max_memory),
            plans: Plans::new(settings.max_memory / 2),
            lanes: Lanes::new(settings.workers.into()),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            live: Mutex::default(),
            finished: Cache::new(10_000),
            filling: RwLock::default(),
            deleted: Notify::new(),
            storage,
            limits,
            settings,
            planning,
        });
        if let Err(error) = jobs.store.write(Write::Requeue { refund: false }).await {
            // On a full disk, old jobs are still to be served.
            tracing::warn!(%error, "interrupted jobs still show as running");
        }
        for job in jobs.store.unfinished().await.map_err(|error| error.detail)? {
            let live = Live::new(job.status.clone());
            jobs.live_jobs().insert(job.status.id, live.clone());
            jobs.start(job, live);
        }
        jobs.tasks.spawn(jobs.clone().sweep_until_stopped());
        Ok(jobs)
    }

    fn start(self: &Arc<Self>, job: Unfinished, live: Arc<Live>) {
        let span = tracing::info_span!(parent: None, "job", job_id = %job.status.id);
        self.tasks.spawn(self.clone().run(job, live).instrument(span));
    }

    /// Gives running jobs `grace` to finish. The rest stay queued for the next server.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.stopping.cancel();
        self.tasks.close();
        if tokio::time::timeout(grace, self.tasks.wait()).await.is_err() {
            let _ = self.store.write(Write::Requeue { refund: true }).await;
        }
    }

    pub(crate) async fn close(&self) {
        self.store.close().await;
    }

    /// A context for one request's work, under this server's limits and memory budget.
    pub(crate) fn context(&self) -> Arc<JobContext> {
        Arc::new(JobContext::new(self.limits, Some(self.memory.reservation())))
    }

    fn live_jobs(&self) -> MutexGuard<'_, HashMap<Uuid, Arc<Live>>> {
        self.live.lock().expect("held only to look up")
    }

    fn live(&self, id: Uuid) -> Option<Arc<Live>> {
        self.live_jobs().get(&id).cloned()
    }

    pub(crate) async fn status(&self, id: Uuid) -> Result<Arc<Status>> {
        if let Some(live) = self.live(id) {
            return Ok(Arc::new(live.snapshot()));
        }
        if let Some(status) = self.finished.get(&id).await {
            return Ok(status);
        }
        Box::pin(async {
            let _filling = self.filling.read().await;
            let status = Arc::new(self.store.status(id).await?.ok_or_else(|| not_found(id))?);
            if status.complete {
                self.finished.insert(id, status.clone()).await;
            }
            Ok(status)
        })
        .await
    }

    /// The status, as soon as the job ends, `patience` runs out or the server stops.
    pub(crate) async fn wait(&self, id: Uuid, patience: Duration) -> Result<Arc<Status>> {
        let Some(live) = self.live(id).filter(|_| !patience.is_zero()) else { return self.status(id).await };
        self.stopping.run_until_cancelled(tokio::time::timeout(patience, live.ended())).await;
        Ok(Arc::new(live.snapshot()))
    }

    /// The status now and after each change, ending on the final one or when the server stops.
    pub(crate) async fn changes(&self, id: Uuid) -> Result<impl Stream<Item = Arc<Status>> + use<>> {
        let live = self.live(id);
        let first = self.status(id).await?;
        let stopping = self.stopping.clone();
        let after = move |last: Arc<Status>| {
            let (live, stopping) = (live.clone().filter(|_| !last.complete), stopping.clone());
            async move {
                let live = live?;
                let mut states = live.status.subscribe();
                loop {
                    let now = Arc::new(live.snapshot());
                    if (now.state, now.phase, now.counters) != (last.state, last.phase, last.counters) {
                        return Some((now.clone(), now));
                    }
                    let _ =
                        stopping.run_until_cancelled(tokio::time::timeout(PROGRESS_EVERY, states.changed())).await?;
                }
            }
        };
        Ok(futures::StreamExt::chain(stream::iter([first.clone()]), stream::unfold(first, after)))
    }

    /// Newest first, with live progress.
    pub(crate) async fn list(&self, state: Option<State>, offset: u64, limit: u64) -> Result<Vec<Status>> {
        let freshen = |stored: Status| {
            self.live(stored.id).map(|live| live.snapshot()).filter(|live| live.state == stored.state).unwrap_or(stored)
        };
        Ok(self.store.list(state, offset, limit).await?.into_iter().map(freshen).collect())
    }

    /// A job that has already ended stays as it is.
    pub(crate) async fn kill(&self, id: Uuid) -> Result<Arc<Status>> {
        if let Some(live) = self.live(id) {
            live.kill.cancel();
        }
        self.wait(id, WAIT_FOR_KILL).await
    }

    pub(crate) async fn delete(self: &Arc<Self>, id: Uuid) -> Result<()> {
        if !self.status(id).await?.complete {
            return Err(Error::new(
                Code::JobNotFinished,
                format!("Job {id} has not ended. Wait for it, or kill it first with POST /v1/jobs/{id}/kill."),
            ));
        }
        // On its own task, so that a client who hangs up cannot leave the job in the caches.
        let jobs = self.clone();
        self.tasks.spawn(async move { jobs.remove(id).await }).await??;
        self.deleted.notify_one();
        Ok(())
    }

    async fn remove(&self, id: Uuid) -> Result<()> {
        self.store.write(Write::Delete(id)).await?;
        let _no_filling = self.filling.write().await;
        self.finished.invalidate(&id).await;
        self.plans.forget(id).await;
        Ok(())
    }

    pub(crate) async fn plan(&self, id: Uuid) -> Result<HeldPlan> {
        let status = self.status(id).await?;
        if status.successful {
            return self.plans.get(id, &self.store).await;
        }
        let fix = status
            .error
            .as_ref()
            .map_or_else(|| format!("Wait for it with GET /v1/jobs/{id}?wait=30."), |problem| problem.detail.clone());
        Err(Error::new(Code::JobNotSucceeded, format!("Job {id} is {}, so it has no plan. {fix}", status.state.name())))
    }

    /// Whether a job could be accepted now.
    pub(crate) async fn check_ready(&self) -> Result<()> {
        if self.stopping.is_cancelled() {
            return Err(Error::new(Code::NotReady, "The server is stopping. Try again once it is back."));
        }
        self.store.ping().await?;
        self.store.check_room()
    }

    /// The number of jobs in each state.
    pub(crate) async fn counts(&self) -> Result<[(State, u64); 5]> {
        let counts = self.store.counts().await?;
        Ok(State::ALL.map(|state| (state, counts.iter().find(|count| count.0 == state).map_or(0, |count| count.1))))
    }
}
