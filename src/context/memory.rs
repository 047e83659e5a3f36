//! One memory budget for everything that a server is reading, planning or sending.
//!
//! ```text
//! tiny work    always granted
//! small work   a pool of its own, a quarter of the budget, so large work cannot lock it out
//! large work   shares the budget; the oldest may pass it, so some work always finishes
//! ```

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::resident::resident_bytes;
use crate::model::{Code, Error, MIB, Meter, Result};

const TINY_WORK: u64 = 256 << 10;
/// Work up to this fraction of the budget is small.
const SMALL_WORK_DIVISOR: u64 = 32;
const SMALL_POOL_DIVISOR: u64 = 4;
/// About what a server holds before it has any work.
const IDLE_PROCESS: u64 = 48 * MIB;

#[derive(Debug)]
pub(crate) struct MemoryBudget {
    capacity: u64,
    /// Past this resident size the charges have proved too low, and only the oldest large work grows.
    resident_ceiling: Option<u64>,
    pools: Mutex<Pools>,
}

#[derive(Debug, Default)]
struct Pools {
    small: u64,
    large: u64,
    /// The tickets of large work, oldest first.
    tickets: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Share {
    #[default]
    Tiny,
    Small,
    Large {
        ticket: u64,
    },
}

#[derive(Clone, Copy, Debug, Default)]
struct Held {
    bytes: u64,
    share: Share,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn too_busy() -> Error {
    Error::new(
        Code::TooBusy,
        "Other large jobs hold the server's memory budget. Try again in a moment, or raise --max-memory.",
    )
}

impl Pools {
    fn add(&mut self, Held { bytes, share }: Held) {
        match share {
            Share::Tiny => {}
            Share::Small => self.small += bytes,
            Share::Large { ticket } => {
                self.large = self.large.saturating_add(bytes);
                self.tickets.insert(ticket);
            }
        }
    }

    fn remove(&mut self, Held { bytes, share }: Held) {
        match share {
            Share::Tiny => {}
            Share::Small => self.small -= bytes,
            Share::Large { ticket } => {
                self.large = self.large.saturating_sub(bytes);
                self.tickets.remove(&ticket);
            }
        }
    }
}

impl MemoryBudget {
    /// A budget that trusts its charges.
    pub(crate) fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self { capacity, resident_ceiling: None, pools: Mutex::default() })
    }

    /// The budget of a whole server, which also checks its charges against the process's real memory.
    pub(crate) fn of_process(capacity: u64) -> Arc<Self> {
        let with_stored_plans = capacity.saturating_add(capacity / 2);
        let resident_ceiling = Some(with_stored_plans.saturating_add(IDLE_PROCESS));
        Arc::new(Self { capacity, resident_ceiling, pools: Mutex::default() })
    }

    pub(crate) fn used(&self) -> u64 {
        let pools = locked(&self.pools);
        pools.small.saturating_add(pools.large)
    }

    /// An empty share, which grows with the work and goes back when dropped.
    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), held: Mutex::default(), refused: AtomicBool::default() }
    }

    /// Where work that had `share` can hold `bytes`, beside `others`.
    fn place(&self, bytes: u64, share: Share, others: &Pools) -> Option<Share> {
        let is_small = bytes <= self.capacity / SMALL_WORK_DIVISOR;
        let ticket = match share {
            Share::Large { ticket } => ticket,
            _ if is_small && others.small + bytes <= self.capacity / SMALL_POOL_DIVISOR => return Some(Share::Small),
            _ => others.tickets.last().map_or(0, |newest| newest + 1),
        };
        let is_oldest = others.tickets.first().is_none_or(|&oldest| ticket < oldest);
        let fits = others.large.saturating_add(bytes) <= self.capacity;
        (is_oldest || fits && !self.is_over_ceiling()).then_some(Share::Large { ticket })
    }

    fn is_over_ceiling(&self) -> bool {
        self.resident_ceiling.is_some_and(|ceiling| resident_bytes().is_some_and(|resident| resident > ceiling))
    }
}

#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<MemoryBudget>,
    held: Mutex<Held>,
    /// Whether a collection has grown past what the budget gave it.
    refused: AtomicBool,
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

    /// Fails once a collection has been refused, for those that cannot fail as they grow.
    pub(super) fn check(&self) -> Result<()> {
        if self.refused.load(Relaxed) { Err(too_busy()) } else { Ok(()) }
    }

    fn resize(&self, size: impl FnOnce(u64) -> u64) -> Result<()> {
        let mut held = locked(&self.held);
        let bytes = size(held.bytes);
        if held.bytes.max(bytes) <= TINY_WORK {
            held.bytes = bytes;
            return Ok(());
        }
        let mut pools = locked(&self.budget.pools);
        pools.remove(*held);
        let share = match bytes {
            ..=TINY_WORK => Some(Share::Tiny),
            _ if bytes <= held.bytes => Some(held.share),
            _ => self.budget.place(bytes, held.share, &pools),
        };
        if let Some(share) = share {
            *held = Held { bytes, share };
        }
        pools.add(*held);
        share.map(drop).ok_or_else(too_busy)
    }
}

impl Meter for Reservation {
    fn take(&self, bytes: u64) -> Result<()> {
        self.grow(bytes).inspect_err(|_| self.refused.store(true, Relaxed))
    }

    fn give_back(&self, bytes: u64) {
        self.resize(|held| held.saturating_sub(bytes)).expect("shrinking always fits");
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

    #[test]
    fn large_work_waits_its_turn_and_small_work_does_not() {
        let budget = MemoryBudget::new(64 * MIB);
        let [first, second, third] = [(); 3].map(|()| budget.reservation());
        first.grow(100 * MIB).expect("it runs alone");
        second.grow(2 * MIB).expect("it is small");
        assert_eq!(third.grow(3 * MIB).unwrap_err().code, Code::TooBusy);
        assert_eq!(budget.used(), 102 * MIB);
        drop(first);
        third.grow(3 * MIB).expect("the budget is free again");
        drop((second, third));
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn the_oldest_work_finishes_and_the_younger_gives_way() {
        let budget = MemoryBudget::new(64 * MIB);
        let [older, younger] = [(); 2].map(|()| budget.reservation());
        older.grow(30 * MIB).unwrap();
        younger.grow(30 * MIB).unwrap();
        older.grow(30 * MIB).expect("it came first");
        assert_eq!(younger.grow(1).unwrap_err().code, Code::TooBusy);
    }

    #[test]
    fn real_memory_overrules_charges_that_are_too_low() {
        let budget = MemoryBudget::of_process(16 * MIB);
        let uncharged = std::hint::black_box(vec![1_u8; 100 * MIB as usize]);
        let [older, younger] = [(); 2].map(|()| budget.reservation());
        older.grow(MIB).expect("it came first");
        assert_eq!(younger.grow(MIB).unwrap_err().code, Code::TooBusy);
        drop(uncharged);
    }
}
