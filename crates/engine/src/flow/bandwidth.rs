//! A limit on bytes a second.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Unused time that may be made up for, so that timer ticks and short pauses cost no bandwidth.
const BURST: Duration = Duration::from_millis(100);

pub(crate) struct Bandwidth {
    bytes_per_second: f64,
    paid_until: Mutex<Instant>,
}

impl Bandwidth {
    pub fn new(bytes_per_second: u64) -> Self {
        let bytes_per_second = bytes_per_second.max(1) as f64;
        Self { bytes_per_second, paid_until: Mutex::new(Instant::now()) }
    }

    /// Books `bytes`, and returns when they may pass.
    pub fn book(&self, bytes: u64) -> Instant {
        let mut paid_until = self.paid_until.lock();
        let now = Instant::now();
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second);
        *paid_until = (*paid_until).max(now.checked_sub(BURST).unwrap_or(now)) + cost;
        *paid_until
    }
}
