//! Decoded plans, kept so that a thousand workers fetching their splits cost one decoding.

use std::sync::Arc;

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use uuid::Uuid;

use super::store::{Kind, Store};
use crate::context::MemoryBudget;
use crate::model::{Code, Error, Plan, Result};
use crate::store::encoding;

/// The stored bytes and the plan decoded from them, at their peak.
const MEMORY_PER_STORED_BYTE: u64 = 4;

/// A plan, counted against a memory budget for as long as anyone holds it.
#[derive(Clone)]
pub(crate) struct HeldPlan {
    pub(crate) plan: Arc<Plan>,
    pub(crate) memory: Arc<dyn Send + Sync>,
}

pub(super) struct Plans {
    cache: Cache<Uuid, HeldPlan>,
    /// Also covers plans that have left the cache but are still being sent.
    memory: Arc<MemoryBudget>,
}

impl Plans {
    pub(super) fn new(max_bytes: u64) -> Self {
        let capacity_kib = (max_bytes >> 11).clamp(1, u32::MAX.into());
        // A plan above the capacity still gets in, alone.
        let weight =
            move |_: &Uuid, held: &HeldPlan| (held.plan.heap_bytes() as u64 / 1024 + 8).min(capacity_kib) as u32;
        let cache = Cache::builder().max_capacity(capacity_kib).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self {
            cache: cache.time_to_idle(std::time::Duration::from_mins(10)).build(),
            memory: MemoryBudget::new(max_bytes),
        }
    }

    pub(super) async fn get(&self, id: Uuid, store: &Store) -> Result<HeldPlan> {
        match self.cache.get(&id).await {
            Some(held) => Ok(held),
            None => Box::pin(self.cache.try_get_with(id, self.load(id, store))).await.map_err(Arc::unwrap_or_clone),
        }
    }

    pub(super) async fn forget(&self, id: Uuid) {
        self.cache.invalidate(&id).await;
    }

    pub(super) async fn drop_idle(&self) {
        self.cache.run_pending_tasks().await;
    }

    async fn load(&self, id: Uuid, store: &Store) -> Result<HeldPlan> {
        let size = store.size(id, Kind::Plan).await?;
        let memory = self.memory.reservation();
        if memory.grow(size * MEMORY_PER_STORED_BYTE).is_err() {
            self.cache.invalidate_all();
            self.cache.run_pending_tasks().await;
            memory.grow(size * MEMORY_PER_STORED_BYTE)?;
        }
        let bytes = store.bytes(id, Kind::Plan, size).await?;
        if bytes.is_empty() {
            return Err(super::not_found(id));
        }
        tokio::task::spawn_blocking(move || {
            let plan = encoding::decode(&bytes).map_err(|fault| {
                Error::new(Code::Internal, format!("The stored plan of job {id} cannot be read: {fault}. Restore the data folder from a backup, or submit the job again."))
            })?;
            plan.splits.build_indexes();
            metrics::counter!("splitplan_plans_decoded_total").increment(1);
            memory.shrink_to(plan.heap_bytes() as u64);
            Ok(HeldPlan { plan: Arc::new(plan), memory: Arc::new(memory) })
        })
        .await?
    }
}
