//! A semaphore whose size follows the [`Climber`].

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::climber::{Climber, Sample};

/// This many bytes count as much work as one request.
const BYTES_PER_REQUEST: f64 = (256 << 10) as f64;

pub(crate) struct Slots {
    free: Semaphore,
    shortest_epoch: Duration,
    state: Mutex<State>,
}

struct State {
    climber: Climber,
    /// Slots in use beyond a lowered limit. They vanish as they come back.
    excess: usize,
    epoch: Epoch,
}

struct Epoch {
    began: Instant,
    work: f64,
    throttles: f64,
    saturated: bool,
    slots_returned: u32,
    /// For how long those were held, in all.
    held: Duration,
}

impl Epoch {
    fn new(began: Instant) -> Self {
        let (work, throttles, saturated, slots_returned, held) = Default::default();
        Self { began, work, throttles, saturated, slots_returned, held }
    }

    /// `None` where objects are large, since their sizes then decide it.
    fn latency(&self) -> Option<Duration> {
        let mean = self.held.checked_div(self.slots_returned);
        mean.filter(|_| self.work < 1.5 * f64::from(self.slots_returned))
    }
}

pub(crate) struct Slot {
    slots: Arc<Slots>,
    taken: Instant,
}

impl Slots {
    pub fn new(start: usize, most: usize, shortest_epoch: Duration) -> Arc<Self> {
        let climber = Climber::new(start, most);
        let free = Semaphore::new(climber.limit());
        let state = Mutex::new(State { climber, excess: 0, epoch: Epoch::new(Instant::now()) });
        Arc::new(Self { free, shortest_epoch, state })
    }

    pub async fn acquire(self: &Arc<Self>) -> Slot {
        if let Ok(permit) = self.free.acquire().await {
            permit.forget();
        }
        Slot { slots: self.clone(), taken: Instant::now() }
    }

    pub fn are_all_taken(&self) -> bool {
        self.free.available_permits() == 0
    }

    pub fn record_bytes(&self, bytes: u64) {
        self.record(&mut self.state.lock(), bytes as f64 / BYTES_PER_REQUEST, 0.0);
    }

    pub fn record_throttling(&self) {
        self.record(&mut self.state.lock(), 0.0, 1.0);
    }

    fn record(&self, state: &mut State, work: f64, throttles: f64) {
        let (epoch, before) = (&mut state.epoch, state.climber.limit());
        epoch.work += work;
        epoch.throttles += throttles;
        epoch.saturated |= self.are_all_taken();
        let events = epoch.work + epoch.throttles;
        if events < before as f64 || epoch.began.elapsed() < self.shortest_epoch {
            return;
        }
        let now = Instant::now();
        state.climber.observe(Sample {
            rate: epoch.work / (now - epoch.began).as_secs_f64(),
            throttled_share: epoch.throttles / events,
            saturated: epoch.saturated,
            latency: epoch.latency(),
        });
        *epoch = Epoch::new(now);
        let after = state.climber.limit();
        if after > before {
            self.release(state, after - before);
        } else {
            state.excess += before - after - self.free.forget_permits(before - after);
        }
    }

    fn release(&self, state: &mut State, slots: usize) {
        let absorbed = slots.min(state.excess);
        state.excess -= absorbed;
        self.free.add_permits(slots - absorbed);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let (held, mut state) = (self.taken.elapsed(), self.slots.state.lock());
        state.epoch.slots_returned += 1;
        state.epoch.held += held;
        self.slots.record(&mut state, 1.0, 0.0);
        self.slots.release(&mut state, 1);
    }
}
