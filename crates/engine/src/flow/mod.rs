//! How fast work may go: memory, concurrency, bandwidth, and retries.

mod attempts;
mod bandwidth;
mod ceiling;
mod climber;
mod health;
mod lanes;
mod memory;
mod meter;
mod side;
mod slots;
mod tasks;
mod traffic;
mod watch;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use bandwidth::Bandwidth;
pub(crate) use ceiling::Gate;
pub use ceiling::{Ceiling, Ceilings};
use futures::future::BoxFuture;
pub(crate) use lanes::{Md5Lanes, Seat};
pub(crate) use memory::{Memory, Reservation};
pub(crate) use meter::{Meter, Pace};
use sealift_core::{Error, ErrorKind, Result};
pub(crate) use side::Side;
pub(crate) use slots::{Slot, Slots};
pub(crate) use tasks::Tasks;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
pub use traffic::{Load, Reading, Traffic};
pub(crate) use watch::Watch;

use crate::Options;

/// What a process has to share among its transfers.
#[derive(Clone)]
pub struct Resources {
    memory: Memory,
    md5: Md5Lanes,
    open_files: usize,
    lanes: usize,
}

impl Resources {
    pub const DEFAULT_MEMORY: u64 = 256 << 20;
    const LANES: usize = 128;
    const LEAST_LANES_OF_A_SHARD: usize = 32;

    pub fn new(memory: u64, open_files: usize) -> Self {
        Self {
            memory: Memory::new(memory),
            md5: Md5Lanes::default(),
            open_files,
            lanes: Self::LANES,
        }
    }

    /// For one of `transfers` that run at once. They draw on the same memory.
    pub fn divided(&self, transfers: usize) -> Self {
        Self { open_files: self.open_files / transfers.max(1), ..self.clone() }
    }

    /// For one of `shards` that run at once, on any hosts. They share the ranges that a transfer
    /// lists at once, since each leaves a gap in a checkpoint and in what a shard hands on.
    pub fn for_one_of(&self, shards: usize) -> Self {
        let lanes = (Self::LANES / shards.max(1)).max(Self::LEAST_LANES_OF_A_SHARD);
        Self { lanes, ..self.clone() }
    }
}

impl Default for Resources {
    fn default() -> Self {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        Self::new(Self::DEFAULT_MEMORY, limit.map_or(usize::MAX, |limit| limit as usize))
    }
}

/// The limits of one transfer.
///
/// They are taken in this order, so that no two holders wait for each other: a user's ceiling, an
/// object slot, a large-object permit, a stream slot, memory.
pub(crate) struct Flow {
    pub memory: Memory,
    pub md5: Md5Lanes,
    pub bandwidth: Bandwidth,
    pub traffic: Traffic,
    /// Small objects, which cost latency.
    pub objects: Arc<Slots>,
    /// Parts of large objects, which cost bandwidth.
    pub streams: Arc<Slots>,
    pub large_objects: Arc<Semaphore>,
    pub lookups: Semaphore,
    /// Key ranges that can be listed at once.
    pub lanes: usize,
    pub transfers: Gate,
    pub checkers: Gate,
    pub parts_per_object: Gate,
    pub stall_timeout: Duration,
    /// Awaited before every request but those of chores.
    pub turnstile: OnceLock<Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>>,
    /// Once cancelled, work that has not begun is left to other shards.
    pub yielding: CancellationToken,
}

impl Flow {
    pub fn new(resources: &Resources, options: &Options) -> Arc<Self> {
        // Each of these holds a descriptor or two on either side, also while pooled and idle.
        let share = |divisor: usize, most: usize| (resources.open_files / divisor).clamp(1, most);
        let Ceilings { transfers, checkers, parts_per_object } = options.ceilings;
        Arc::new(Self {
            memory: resources.memory.clone(),
            md5: resources.md5.clone(),
            bandwidth: options.bandwidth.clone(),
            traffic: options.traffic.clone(),
            objects: Slots::new(64, share(6, 2048), Duration::from_millis(30)),
            streams: Slots::new(8, share(32, 128), Duration::from_millis(300)),
            large_objects: Arc::new(Semaphore::new(share(32, 64))),
            lookups: Semaphore::new(share(32, 256)),
            lanes: share(24, resources.lanes),
            transfers: Gate::new(transfers),
            checkers: Gate::new(checkers),
            parts_per_object: Gate::new(parts_per_object),
            stall_timeout: options.stall_timeout,
            turnstile: OnceLock::new(),
            yielding: CancellationToken::new(),
        })
    }

    /// Whether objects wait for their turn, so that listing further ahead would gain nothing.
    pub fn is_busy(&self) -> bool {
        self.objects.are_all_taken() || self.large_objects.available_permits() == 0
    }

    pub fn note_throttling(&self) {
        self.objects.record_throttling();
        self.streams.record_throttling();
    }

    /// For a wait that can be given up at no loss.
    pub async fn unless_yielding<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            value = wait => Ok(value),
            () = self.yielding.cancelled() => Err(left_to_others()),
        }
    }

    /// Whether `error` only says that the work was left to other shards.
    pub fn has_yielded(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Cancelled && self.yielding.is_cancelled()
    }

    /// The user's ceilings that made work wait.
    pub fn ceilings_reached(&self) -> Vec<Ceiling> {
        let gates = [
            (Ceiling::Transfers, &self.transfers),
            (Ceiling::Checkers, &self.checkers),
            (Ceiling::PartsPerObject, &self.parts_per_object),
        ];
        gates.into_iter().filter(|(_, gate)| gate.was_reached()).map(|(name, _)| name).collect()
    }
}

pub(crate) fn left_to_others() -> Error {
    ErrorKind::Cancelled.because("it is left to another shard")
}
