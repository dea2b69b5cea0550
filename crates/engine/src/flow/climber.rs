//! Finds the concurrency at which throughput stops growing.
//!
//! It climbs on throughput rather than latency, since objects of mixed sizes have no one latency.
//! Latency only sets the pace of the first ramp, whose epochs are too short to tell gain from noise.

use std::time::Duration;

/// Below this, a store that still throttles is not helped by fewer requests from us.
const THROTTLED_FLOOR: usize = 4;
const RAMP_PATIENCE: u32 = 3;
const EPOCHS_BETWEEN_PROBES: u32 = 6;
/// About the time that a doubling takes with a store that is near.
const NEAR: Duration = Duration::from_millis(30);
/// The most that one epoch multiplies the limit by.
const LONGEST_STRIDE: usize = 8;
/// A full link looks like distance, and a stride then multiplies the latency. This much does no harm.
const HARMLESS_LATENCY: Duration = Duration::from_secs(3);
/// Requests that take this many times as long as at best are waiting for each other.
const QUEUEING: f64 = 1.5;

/// What one epoch, about a round trip of every slot, achieved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub rate: f64,
    pub throttled_share: f64,
    /// Whether work had to wait for a slot. If not, the rate says nothing about the limit.
    pub saturated: bool,
    /// How long a slot was held on average, unless objects were large.
    pub latency: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Ramp {
        best: f64,
        best_limit: usize,
        misses: u32,
    },
    Hold {
        epochs: u32,
        next: Direction,
    },
    /// The first epoch after a change still shows the old limit.
    Probe {
        direction: Direction,
        base_rate: f64,
        base_limit: usize,
        settled: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Up,
    Down,
}

pub(super) struct Climber {
    limit: usize,
    start: usize,
    most: usize,
    least_latency: Duration,
    phase: Phase,
}

impl Climber {
    pub fn new(start: usize, most: usize) -> Self {
        let start = start.min(most);
        Self {
            limit: start,
            start,
            most,
            least_latency: Duration::MAX,
            phase: Phase::Ramp { best: 0.0, best_limit: start, misses: 0 },
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn observe(&mut self, sample: Sample) {
        let Sample { rate, throttled_share, saturated, latency } = sample;
        if throttled_share > 0.03 {
            self.limit = (self.limit * 7 / 10).max(THROTTLED_FLOOR.min(self.limit));
            self.phase = Self::hold(Direction::Up);
            return;
        }
        if !saturated {
            return;
        }
        self.least_latency = self.least_latency.min(latency.unwrap_or(Duration::MAX));
        let delay = latency.map_or(1.0, |it| it.div_duration_f64(self.least_latency).max(1.0));
        if let Phase::Ramp { best, best_limit, .. } = &mut self.phase
            && rate > *best * 1.1
        {
            // Twice the requests that are being served keep the store just as busy.
            let enough = (2.0 * self.limit as f64 / delay) as usize;
            *best_limit = enough.max(*best_limit).min(self.limit);
        }
        self.phase = match self.phase {
            Phase::Ramp { best, best_limit, .. } if rate > best * 1.1 && delay < QUEUEING => {
                self.limit = (best_limit * latency.map_or(2, stride)).min(self.most);
                Phase::Ramp { best: rate, best_limit, misses: 0 }
            }
            Phase::Ramp { best, best_limit, misses } if misses < RAMP_PATIENCE => {
                Phase::Ramp { best, best_limit, misses: misses + 1 }
            }
            // More at once only makes requests queue, and crowds the caches.
            Phase::Ramp { best_limit, .. } => {
                self.limit = best_limit;
                Self::hold(Direction::Up)
            }
            Phase::Hold { epochs: 0, next } => self.probe(next, rate),
            Phase::Hold { epochs, next } => Phase::Hold { epochs: epochs - 1, next },
            Phase::Probe { direction, base_rate, base_limit, settled: false } => {
                Phase::Probe { direction, base_rate, base_limit, settled: true }
            }
            Phase::Probe { direction, base_rate, base_limit, settled: true } => match direction {
                Direction::Up if rate > base_rate * 1.1 => self.probe(direction, rate),
                Direction::Down if rate > base_rate * 0.97 && self.limit < base_limit => {
                    self.probe(direction, base_rate.max(rate))
                }
                _ => {
                    self.limit = base_limit;
                    Self::hold(if direction == Direction::Up {
                        Direction::Down
                    } else {
                        Direction::Up
                    })
                }
            },
        };
    }

    fn hold(next: Direction) -> Phase {
        Phase::Hold { epochs: EPOCHS_BETWEEN_PROBES, next }
    }

    fn probe(&mut self, direction: Direction, base_rate: f64) -> Phase {
        let base_limit = self.limit;
        self.limit = match direction {
            Direction::Up => (base_limit * 3).div_ceil(2).min(self.most),
            Direction::Down => (base_limit * 4 / 5).max((self.start / 2).clamp(1, base_limit)),
        };
        Phase::Probe { direction, base_rate, base_limit, settled: false }
    }
}

/// A distant store gets the doublings that a near one would have had in the time.
fn stride(latency: Duration) -> usize {
    let doubled = 2usize.saturating_pow(latency.div_duration_f64(NEAR) as u32);
    doubled.min(HARMLESS_LATENCY.div_duration_f64(latency) as usize).clamp(2, LONGEST_STRIDE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits chosen against a store that serves `capacity` requests at once, and queues or
    /// throttles the rest.
    fn limits(
        climber: &mut Climber,
        capacity: usize,
        throttles: bool,
        epochs: usize,
    ) -> Vec<usize> {
        let mut random = fastrand::Rng::with_seed(7);
        let mut epoch = || {
            let limit = climber.limit();
            let served = limit.min(capacity) as f64;
            let throttled_share = if throttles { 1.0 - served / limit as f64 } else { 0.0 };
            let rate = served * (0.98 + 0.04 * random.f64());
            climber.observe(Sample { rate, throttled_share, saturated: true, latency: None });
            climber.limit()
        };
        (0..epochs).map(|_| epoch()).collect()
    }

    #[test]
    fn it_reaches_a_thousand_within_four_round_trips() {
        assert_eq!(limits(&mut Climber::new(64, 2048), 5000, false, 4), [128, 256, 512, 1024]);
    }

    /// The limits chosen against a store whose queue shows in its latency.
    fn ramp(least_millis: u64, capacity: usize) -> [usize; 7] {
        let mut climber = Climber::new(64, 2048);
        std::array::from_fn(|epoch| {
            let (limit, served) = (climber.limit() as f64, climber.limit().min(capacity) as f64);
            // By chance, each epoch looks better than the last.
            let rate = served * 1.2f64.powi(epoch as i32);
            let latency = Some(Duration::from_millis(least_millis).mul_f64(limit / served));
            climber.observe(Sample { rate, throttled_share: 0.0, saturated: true, latency });
            climber.limit()
        })
    }

    #[test]
    fn a_distant_store_gets_long_strides() {
        assert_eq!(ramp(100, 5000)[..2], [512, 2048]);
        assert_eq!(ramp(100, 100), [512, 512, 512, 512, 200, 200, 200]);
    }

    #[test]
    fn a_slow_link_gets_no_long_stride() {
        assert_eq!(ramp(5000, 64), [128; 7]);
    }

    #[test]
    fn the_ramp_ends_where_requests_queue() {
        assert_eq!(ramp(20, 300), [128, 256, 512, 512, 512, 512, 512]);
    }

    #[test]
    fn a_doubling_that_brings_nothing_is_taken_back() {
        assert_eq!(limits(&mut Climber::new(4, 128), 8, false, 6), [8, 16, 16, 16, 16, 8]);
    }

    #[test]
    fn it_gives_back_concurrency_that_only_adds_latency_and_regains_it() {
        let mut climber = Climber::new(64, 2048);
        limits(&mut climber, 1500, false, 50);
        let slowed = limits(&mut climber, 100, false, 200);
        assert!(slowed[150..].iter().all(|limit| (70..=300).contains(limit)), "{slowed:?}");
        assert!(limits(&mut climber, 1000, false, 60)[59] >= 800);
    }

    #[test]
    fn it_stays_near_the_rate_that_a_throttling_store_allows() {
        let chosen = limits(&mut Climber::new(64, 2048), 70, true, 300);
        let mean = chosen[20..].iter().sum::<usize>() / 280;
        assert!((50..=80).contains(&mean), "{chosen:?}");
    }
}
