//! Shows the progress of a large object until it is counted as copied or failed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ledger::{Counter, Ledger};

/// Takes its bytes back when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Underway(Arc<Share>);

struct Share {
    ledger: Arc<Ledger>,
    size: u64,
    sent: AtomicU64,
}

impl Underway {
    pub fn new(ledger: &Arc<Ledger>, size: u64) -> Self {
        Self(Arc::new(Share { ledger: ledger.clone(), size, sent: AtomicU64::new(0) }))
    }

    /// Parts that are sent twice cannot take the total past the object's size.
    pub fn add(&self, bytes: u64) {
        let room = self.0.size.saturating_sub(self.0.sent.fetch_add(bytes, Relaxed));
        self.0.ledger.add_bytes(Counter::Underway, bytes.min(room));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.ledger.remove_bytes(Counter::Underway, self.size.min(*self.sent.get_mut()));
    }
}
