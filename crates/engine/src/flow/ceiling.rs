//! Upper bounds on concurrency that the user set.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, Debug, Default)]
pub struct Ceilings {
    /// Objects being copied at once.
    pub transfers: Option<NonZeroUsize>,
    /// Key ranges being listed at once, and objects being compared at once.
    pub checkers: Option<NonZeroUsize>,
    pub parts_per_object: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ceiling {
    Transfers,
    Checkers,
    PartsPerObject,
}

/// Enforces one ceiling, if it is set, and remembers whether it made work wait.
pub(crate) struct Gate {
    places: Option<(usize, Arc<Semaphore>)>,
    reached: AtomicBool,
}

impl Gate {
    pub fn new(ceiling: Option<NonZeroUsize>) -> Self {
        let ceiling = ceiling.map(|ceiling| ceiling.get().min(Semaphore::MAX_PERMITS));
        let places = ceiling.map(|ceiling| (ceiling, Arc::new(Semaphore::new(ceiling))));
        Self { places, reached: AtomicBool::new(false) }
    }

    pub async fn enter(&self) -> Option<OwnedSemaphorePermit> {
        let (_, places) = self.places.as_ref()?;
        if places.available_permits() == 0 {
            self.note_reached();
        }
        places.clone().acquire_owned().await.ok()
    }

    /// For work that counts its own holders: whether one more may join `running`.
    pub fn has_room(&self, running: usize) -> bool {
        let full = self.ceiling().is_some_and(|ceiling| running >= ceiling);
        if full {
            self.note_reached();
        }
        !full
    }

    pub fn ceiling(&self) -> Option<usize> {
        self.places.as_ref().map(|(ceiling, _)| *ceiling)
    }

    pub fn note_reached(&self) {
        self.reached.store(true, Relaxed);
    }

    pub fn was_reached(&self) -> bool {
        self.reached.load(Relaxed)
    }
}
