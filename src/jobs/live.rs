//! An unfinished job. Its progress stays in memory; only its start and its end are stored.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::status::Status;
use crate::context::JobContext;

pub(super) struct Live {
    pub(super) status: watch::Sender<Status>,
    pub(super) kill: CancellationToken,
    progress: Mutex<Option<Arc<JobContext>>>,
}

impl Live {
    pub(super) fn new(status: Status) -> Arc<Self> {
        Arc::new(Self {
            status: watch::Sender::new(status),
            kill: CancellationToken::new(),
            progress: Mutex::default(),
        })
    }

    /// Shows `context`'s progress from now on; `None` freezes the last, and lets go of its memory.
    pub(super) fn follow(&self, context: Option<Arc<JobContext>>) {
        let last = std::mem::replace(&mut *self.progress.lock().expect("held only to copy"), context);
        if let Some(last) = last {
            last.cancel();
            self.status.send_modify(|status| (status.phase, status.counters) = (last.phase(), last.counters()));
        }
    }

    pub(super) fn snapshot(&self) -> Status {
        let mut status = self.status.borrow().clone();
        if let Some(context) = self.progress.lock().expect("held only to copy").as_ref().filter(|_| !status.complete) {
            (status.phase, status.counters) = (context.phase(), context.counters());
        }
        status
    }

    pub(super) async fn ended(&self) {
        let _ = self.status.subscribe().wait_for(|status| status.complete).await;
    }
}
