//! One memory budget for everything that a server is reading, planning or sending.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::model::{Code, Error, Result};

/// Work this small is never refused, so that large jobs cannot lock small ones out.
const ALWAYS_GRANTED: u64 = 256 << 10;

#[derive(Debug)]
pub(crate) struct MemoryBudget {
    capacity: u64,
    used: AtomicU64,
}

impl MemoryBudget {
    pub(crate) fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self { capacity, used: AtomicU64::new(0) })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// An empty share, which grows with the work and goes back when dropped.
    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), held: std::sync::Mutex::default() }
    }
}

#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<MemoryBudget>,
    held: std::sync::Mutex<u64>,
}

fn charged(held: u64) -> u64 {
    held.saturating_sub(ALWAYS_GRANTED)
}

impl Reservation {
    /// Takes `bytes` more. Work that runs alone always gets them: only the limits refuse for good.
    pub(crate) fn grow(&self, bytes: u64) -> Result<()> {
        self.resize(|held| held.saturating_add(bytes))
    }

    /// Gives back all but `bytes`.
    pub(crate) fn shrink_to(&self, bytes: u64) {
        self.resize(|held| held.min(bytes)).expect("shrinking always fits");
    }

    fn resize(&self, size: impl FnOnce(u64) -> u64) -> Result<()> {
        let mut held = self.held.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let wanted = size(*held);
        let (before, after) = (charged(*held), charged(wanted));
        let fit = |used: u64| {
            let total = (used - before).saturating_add(after);
            (after <= before || used == before || total <= self.budget.capacity).then_some(total)
        };
        self.budget.used.fetch_update(Relaxed, Relaxed, fit).map_err(|_| {
            Error::new(
                Code::TooBusy,
                "Other large jobs hold the server's memory budget. Try again in a moment, or raise --max-memory.",
            )
        })?;
        *held = wanted;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MIB;

    #[test]
    fn large_work_waits_its_turn_and_small_work_never_does() {
        let budget = MemoryBudget::new(10 * MIB);
        let (first, second) = (budget.reservation(), budget.reservation());
        first.grow(20 * MIB).expect("it runs alone");
        second.grow(1000).expect("it is small");
        assert_eq!(second.grow(MIB).unwrap_err().code, Code::TooBusy);
        drop(first);
        second.grow(MIB).expect("the budget is free again");
        drop(second);
        assert_eq!(budget.used(), 0);
    }
}
