//! The collections that grow with a job's input charge their own growth, so no caller can forget to.

use std::sync::Arc;

use super::error::Result;

/// Small collections never reach the meter, and large ones only now and then.
const STEP: u64 = 128 << 10;
/// A vector that doubles holds its old and its new buffer at once.
const PEAK_PER_BYTE: u64 = 2;

/// Whoever pays for memory.
pub(crate) trait Meter: Send + Sync + std::fmt::Debug {
    fn take(&self, bytes: u64) -> Result<()>;
    fn give_back(&self, bytes: u64);
}

tokio::task_local! {
    /// Pays for the work of the current task or thread.
    pub(crate) static METER: Arc<dyn Meter>;
}

/// What one collection has been charged. It goes back when the collection is dropped.
#[derive(Debug, Default)]
pub(crate) struct Charge {
    meter: Option<Arc<dyn Meter>>,
    covered: u64,
}

impl Charge {
    /// Pays for a collection that now holds `bytes`.
    pub(crate) fn cover(&mut self, bytes: usize) -> Result<()> {
        let growth = (bytes as u64).saturating_sub(self.covered);
        if growth < STEP { Ok(()) } else { self.pay(growth) }
    }

    #[cold]
    fn pay(&mut self, growth: u64) -> Result<()> {
        if self.covered == 0 {
            self.meter = METER.try_get().ok();
        }
        if let Some(meter) = &self.meter {
            meter.take(growth * PEAK_PER_BYTE)?;
        }
        self.covered += growth;
        Ok(())
    }
}

/// A copy pays for itself once it grows.
impl Clone for Charge {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(meter) = &self.meter {
            meter.give_back(self.covered * PEAK_PER_BYTE);
        }
    }
}
