//! Wakes whoever waits for a job or for work: directly in this server, and through LISTEN and
//! NOTIFY in the others. An event is only a hint to read the store again, so a lost one costs time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use uuid::Uuid;

use super::database::{Session, sql};
use super::queue::Lane;

const CHANNEL: &str = "splitplan";
/// A notification holds under 8,000 bytes.
const EVENTS_PER_NOTIFICATION: usize = 128;
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// A connection that was cut without a word looks like a quiet one, so a quiet one is replaced.
const MAX_QUIET: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Event {
    Queued(Lane),
    /// The job's state has changed.
    Changed(Uuid),
}

pub(super) struct Events {
    /// Tells this server from the other replicas.
    pub(super) server: Uuid,
    queued: [Notify; Lane::ALL.len()],
    watched: Mutex<HashMap<Uuid, watch::Sender<()>>>,
}

/// Learns of the changes to one job from the moment that it was made.
pub(crate) struct JobWatch {
    id: Uuid,
    changes: watch::Receiver<()>,
    events: Arc<Events>,
}

impl JobWatch {
    pub(crate) async fn changed(&mut self) {
        self.changes.changed().await.expect("the sender lives as long as a watch");
    }
}

impl Drop for JobWatch {
    fn drop(&mut self) {
        let mut watched = self.events.watched();
        // Let go under the lock, so that two last watches cannot each count on the other.
        self.changes = watch::channel(()).1;
        if watched.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.id);
        }
    }
}

impl Events {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { server: Uuid::new_v4(), queued: Default::default(), watched: Mutex::default() })
    }

    fn watched(&self) -> MutexGuard<'_, HashMap<Uuid, watch::Sender<()>>> {
        self.watched.lock().expect("held only to look up")
    }

    pub(super) fn watch(self: &Arc<Self>, id: Uuid) -> JobWatch {
        JobWatch { id, changes: self.watched().entry(id).or_default().subscribe(), events: self.clone() }
    }

    pub(super) async fn queued(&self, lane: Lane) {
        self.queued[lane as usize].notified().await;
    }

    pub(super) fn wake(&self, event: Event) {
        match event {
            Event::Queued(lane) => self.queued[lane as usize].notify_one(),
            Event::Changed(id) => {
                if let Some(watchers) = self.watched().get(&id) {
                    watchers.send_replace(());
                }
            }
        }
    }

    /// The other replicas get `events` when the transaction commits.
    pub(super) async fn publish(&self, session: &mut Session<'_>, events: &[Event]) -> sqlx::Result<()> {
        for events in events.chunks(EVENTS_PER_NOTIFICATION) {
            let payload = serde_json::json!([self.server, events]).to_string();
            session.execute(sql("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(&*payload)).await?;
        }
        Ok(())
    }

    /// Passes on the other replicas' events, for ever.
    pub(super) async fn listen(self: Arc<Self>, pool: PgPool) {
        loop {
            if let Err(cause) = self.listen_once(&pool).await {
                tracing::debug!(%cause, "not listening to the other replicas");
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
        }
    }

    async fn listen_once(&self, pool: &PgPool) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        // Anything may have happened while nobody listened.
        self.queued.iter().for_each(Notify::notify_one);
        for watchers in self.watched().values() {
            watchers.send_replace(());
        }
        while let Some(notification) = timeout(MAX_QUIET, listener.try_recv()).await.unwrap_or(Ok(None))? {
            match serde_json::from_str::<(Uuid, Vec<Event>)>(notification.payload()) {
                Ok((server, events)) if server != self.server => events.into_iter().for_each(|event| self.wake(event)),
                _ => {}
            }
        }
        Ok(())
    }
}
