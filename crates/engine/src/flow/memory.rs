//! The memory budget.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const UNIT: u64 = 1024;

#[derive(Clone)]
pub(crate) struct Memory {
    free: Arc<Semaphore>,
    /// Listing holds its share for long, so it gets at most half, and no other holder asks for
    /// more than the other half.
    half: u32,
    listing: Arc<Semaphore>,
    /// Parts fill whatever they are given, so they leave a quarter for the rest of the process.
    parts: Arc<Semaphore>,
}

/// Returns its share of the budget when dropped.
pub(crate) struct Reservation {
    _held: [Option<OwnedSemaphorePermit>; 2],
}

impl Memory {
    pub fn new(bytes: u64) -> Self {
        let half = (bytes / UNIT / 2).clamp(1, u64::from(u32::MAX / 2)) as u32;
        let semaphore = |units: u32| Arc::new(Semaphore::new(units as usize));
        Self {
            free: semaphore(2 * half),
            half,
            listing: semaphore(half),
            parts: semaphore(half + half / 2),
        }
    }

    /// The holder must not wait for a second reservation.
    pub async fn reserve(&self, bytes: u64) -> Reservation {
        let held = self.free.clone().acquire_many_owned(self.units(bytes)).await.ok();
        Reservation { _held: [held, None] }
    }

    pub async fn reserve_for_listing(&self, bytes: u64) -> Reservation {
        self.reserve_within(&self.listing, bytes).await
    }

    pub async fn reserve_for_part(&self, bytes: u64) -> Reservation {
        self.reserve_within(&self.parts, bytes).await
    }

    async fn reserve_within(&self, share: &Arc<Semaphore>, bytes: u64) -> Reservation {
        let share = share.clone().acquire_many_owned(self.units(bytes)).await.ok();
        let Reservation { _held: [held, _] } = self.reserve(bytes).await;
        Reservation { _held: [held, share] }
    }

    pub fn try_reserve_for_listing(&self, bytes: u64) -> Option<Reservation> {
        let take =
            |from: &Arc<Semaphore>| from.clone().try_acquire_many_owned(self.units(bytes)).ok();
        Some(Reservation { _held: [Some(take(&self.listing)?), Some(take(&self.free)?)] })
    }

    fn units(&self, bytes: u64) -> u32 {
        bytes.div_ceil(UNIT).min(u64::from(self.half)) as u32
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn parts_leave_a_quarter_to_others() {
        let memory = Memory::new(16 * UNIT);
        let parts = std::iter::from_fn(|| memory.reserve_for_part(UNIT).now_or_never());
        let parts: Vec<_> = parts.collect();
        assert_eq!(parts.len(), 12);
        assert!(memory.reserve(4 * UNIT).now_or_never().is_some());
    }
}
