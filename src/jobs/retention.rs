//! Removes old jobs, and gives their disk space back.

use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::try_join_all;

use super::Jobs;
use super::store::Write;
use crate::model::Result;

impl Jobs {
    pub(super) async fn sweep_until_stopped(self: Arc<Self>) {
        let pause = (self.settings.retention / 2).clamp(Duration::from_millis(500), Duration::from_mins(1));
        let sweeping = async {
            loop {
                if let Err(error) = self.sweep().await {
                    tracing::warn!(%error, "old jobs could not be removed");
                }
                let _ = tokio::time::timeout(pause, self.deleted.notified()).await;
            }
        };
        self.stopping.run_until_cancelled::<_>(sweeping).await;
    }

    async fn sweep(&self) -> Result<()> {
        let age = TimeDelta::from_std(self.settings.retention).ok();
        if let Some(cutoff) = age.and_then(|age| Utc::now().checked_sub_signed(age)) {
            while !try_join_all(self.store.ended_before(cutoff).await?.into_iter().map(|id| self.remove(id)))
                .await?
                .is_empty()
            {}
        }
        self.plans.drop_idle().await;
        // Running jobs free pages all the time, and reuse them: stop at the last small remainder.
        while self.store.write(Write::Shrink).await? > 0 {}
        Ok(())
    }
}
