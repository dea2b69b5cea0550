//! Whether a task is still this agent's, as far as Temporal's answers to its heartbeats prove it.
//!
//! The SDK's worker sends heartbeats in the background and hides their answers, so it can neither
//! tell that a checkpoint is stored nor that a task is still ours. These calls are made directly.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use sealift_core::{ErrorKind, Result};
use sealift_engine::shards::Fence;
use sealift_engine::{CancellationToken, Checkpoint};
use temporalio_client::tonic::Code;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::RETRY_PAUSE;
use super::activity::{Activity, too_large};
use crate::task::{Beat, HEARTBEAT_TIMEOUT, Outcome, Trail};

/// A little over the time between two checkpoints, each of which is a heartbeat too.
const INTERVAL: Duration = Duration::from_millis(1200);
/// Leaves a request that has passed the fence some seconds to arrive.
const TRUSTED_FOR: Duration = HEARTBEAT_TIMEOUT.saturating_sub(Duration::from_secs(3));

pub(super) struct Lease {
    /// The task is to end soon, and in good order.
    pub recalled: CancellationToken,
    /// The task is lost, or took too long to end. Nothing more may be changed or waited for.
    pub given_up: CancellationToken,
    /// The latest, with its number.
    trail: watch::Sender<(u64, Trail)>,
    confirmed: watch::Sender<Option<Confirmation>>,
}

#[derive(Clone, Copy)]
struct Confirmation {
    /// When the heartbeat was sent. The steady clock stands still while a host sleeps.
    sent: (Instant, SystemTime),
    trail: u64,
}

impl Confirmation {
    fn is_fresh(&self) -> bool {
        self.sent.0.elapsed().max(self.sent.1.elapsed().unwrap_or_default()) < TRUSTED_FOR
    }
}

impl Lease {
    pub fn new(recalled: CancellationToken, checkpoint: Option<Checkpoint>) -> Arc<Self> {
        Arc::new(Self {
            recalled,
            given_up: CancellationToken::new(),
            trail: watch::Sender::new((0, Trail { outcomes: Vec::new(), checkpoint })),
            confirmed: watch::Sender::new(None),
        })
    }

    /// Returns when the task is no longer ours.
    pub async fn keep(&self, activity: &Activity, live: impl Fn() -> Beat) {
        let mut trails = self.trail.subscribe();
        loop {
            let (number, trail) = trails.borrow_and_update().clone();
            let sent = (Instant::now(), SystemTime::now());
            match activity.heartbeat(Beat { trail, ..live() }).await {
                Ok(answer) => {
                    self.confirmed.send_replace(Some(Confirmation { sent, trail: number }));
                    if answer.cancel_requested {
                        self.recalled.cancel();
                    }
                    timeout(INTERVAL, trails.changed()).await.ok();
                }
                Err(status) if status.code() == Code::NotFound => break,
                Err(status) if status.code() == Code::OutOfRange => {
                    self.give_up();
                    break activity.complete(vec![too_large()]).await;
                }
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
        self.give_up();
    }

    pub fn give_up(&self) {
        self.given_up.cancel();
        self.recalled.cancel();
    }

    /// Waits while that is not known.
    pub async fn holds(&self) -> bool {
        let is_fresh = self.confirmed.borrow().is_some_and(|it| it.is_fresh());
        (is_fresh && !self.given_up.is_cancelled()) || self.until(Confirmation::is_fresh).await
    }

    pub fn fence(self: Arc<Self>) -> Fence {
        Arc::new(move || {
            let lease = self.clone();
            Box::pin(async move { lease.holds().await })
        })
    }

    /// Returns when Temporal has it.
    pub async fn save(&self, checkpoint: Checkpoint) -> Result<()> {
        self.store(|trail| trail.checkpoint = Some(checkpoint)).await
    }

    /// Returns when Temporal has it, since the next task may make it impossible to repeat this one.
    pub async fn end_task(&self, outcome: Outcome) -> Result<()> {
        let end = |trail: &mut Trail| {
            trail.outcomes.push(outcome);
            trail.checkpoint = None;
        };
        self.store(end).await
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.trail.borrow().1.outcomes.clone()
    }

    /// The outcome of a task that is to go on from its latest checkpoint.
    pub fn interruption(&self) -> Outcome {
        Outcome::Interrupted(self.trail.borrow().1.checkpoint.clone().map(Box::new))
    }

    async fn store(&self, change: impl FnOnce(&mut Trail)) -> Result<()> {
        let mut number = 0;
        self.trail.send_modify(|(latest, trail)| {
            change(trail);
            *latest += 1;
            number = *latest;
        });
        let is_stored = self.until(|confirmation| confirmation.trail >= number).await;
        is_stored
            .then_some(())
            .ok_or_else(|| ErrorKind::Cancelled.because("the shard was given up"))
    }

    async fn until(&self, holds: impl Fn(&Confirmation) -> bool) -> bool {
        let mut confirmations = self.confirmed.subscribe();
        let waiting =
            async { confirmations.wait_for(|it| it.as_ref().is_some_and(&holds)).await.is_ok() };
        self.given_up.run_until_cancelled(waiting).await == Some(true)
            && !self.given_up.is_cancelled()
    }
}
