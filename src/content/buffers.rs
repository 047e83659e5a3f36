//! Charges the buffers that come and go while files are read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::context::JobContext;
use crate::model::Result;

/// Reserves the most that its leases ever held at once.
pub(super) struct Buffers {
    context: Arc<JobContext>,
    held: AtomicU64,
    most: AtomicU64,
}

impl Buffers {
    pub(super) fn new(context: &Arc<JobContext>) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), held: AtomicU64::new(0), most: AtomicU64::new(0) })
    }

    pub(super) fn lease(self: &Arc<Self>, bytes: u64) -> Result<Lease> {
        let mut lease = Lease { buffers: self.clone(), bytes: 0 };
        lease.grow_to(bytes)?;
        Ok(lease)
    }
}

pub(super) struct Lease {
    buffers: Arc<Buffers>,
    bytes: u64,
}

impl Lease {
    pub(super) fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let more = bytes.saturating_sub(self.bytes);
        self.bytes += more;
        let held = self.buffers.held.fetch_add(more, Relaxed) + more;
        let most_before = self.buffers.most.fetch_max(held, Relaxed);
        if held > most_before { self.buffers.context.reserve(held - most_before) } else { Ok(()) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.buffers.held.fetch_sub(self.bytes, Relaxed);
    }
}
