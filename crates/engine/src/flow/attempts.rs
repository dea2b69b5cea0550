//! When a request is made again, and when it has failed.

use std::sync::Arc;
use std::time::Duration;

use sealift_core::{Error, ErrorKind, Key, Result};
use tokio::time::{Instant, sleep, timeout};

use super::health::{Health, Struggle};
use super::{Side, Watch};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a store that has worked may be away, throttling or without fresh credentials.
const LONGEST_OUTAGE: Duration = Duration::from_secs(15 * 60);
/// An outage is reported once it has lasted this long.
const NOTICEABLE_OUTAGE: Duration = Duration::from_secs(20);
const MOST_SETBACKS: u32 = 10;
const MOST_STALLS: u32 = 4;

/// The attempts at one request.
pub(crate) struct Attempts<'a> {
    side: &'a Side,
    failures: u32,
    /// Failures that waiting for the store to come back would not cure.
    setbacks: u32,
    adjustments: u32,
    stalls: u32,
    since: Option<Instant>,
    struggle: Option<Struggle>,
    has_met_outage: bool,
}

impl<'a> Attempts<'a> {
    pub fn new(side: &'a Side) -> Self {
        let (failures, setbacks, adjustments, stalls) = Default::default();
        let (since, struggle, has_met_outage) = Default::default();
        Self { side, failures, setbacks, adjustments, stalls, since, struggle, has_met_outage }
    }

    /// A stall lengthens the next timeout, in case the store is only slow.
    pub fn watch(&self, unseen: u64) -> Watch {
        Watch::new(self.side.flow.stall_timeout * (1 + self.stalls.min(MOST_STALLS)), unseen)
    }

    /// Makes one attempt. `None` asks for another, after the pause that it has already waited.
    pub async fn make<T>(
        &mut self,
        watch: &Watch,
        request: impl Future<Output = Result<T>>,
    ) -> Option<Result<T>> {
        let side = self.side;
        let watched = async {
            if let Some(turnstile) = side.flow.turnstile.get().filter(|_| side.health.is_some()) {
                Box::pin(watch.excuse(turnstile())).await;
            }
            tokio::select! {
                biased;
                result = request => result,
                // A file system's call cannot be taken back, so a second would only queue behind it.
                () = watch.stalled(), if !side.is_local() => {
                    self.stalls += 1;
                    // On a full link, fewer requests at once would each get enough of it.
                    side.flow.note_throttling();
                    Err(ErrorKind::Transient.because("the request stalled"))
                }
            }
        };
        let mut wait = side.flow.traffic.request(side);
        let error = match side.unless_stopped(watched).await.and_then(|result| result) {
            Ok(value) => {
                side.note_answer();
                return Some(Ok(value));
            }
            Err(error) => error,
        };
        let pause = match Box::pin(self.pause_after(&error)).await {
            Ok(pause) => pause,
            Err(error) => return Some(Err(error)),
        };
        wait.note_retry(&error);
        tracing::debug!("{}: {error}; trying again in {pause:.1?}", side.store.name());
        side.unless_stopped(sleep(pause)).await.err().map(Err)
    }

    /// Fails if there is to be no other attempt.
    async fn pause_after(&mut self, error: &Error) -> Result<Duration> {
        let health = self.side.health.as_ref().filter(|health| health.has_answered());
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        let cause = match (error.kind, health) {
            (ErrorKind::Adjusted, _) => {
                self.adjustments += 1;
                return (self.adjustments <= 12).then_some(Duration::ZERO).ok_or(error.clone());
            }
            (ErrorKind::Throttled, _) => {
                self.side.flow.note_throttling();
                match health.map(|health| self.struggle(health).others_succeed()) {
                    Some(true) => Cause::passing_if(waited < LONGEST_OUTAGE),
                    Some(false) => Cause::Outage,
                    None => Cause::passing_if(self.failures < 8),
                }
            }
            (ErrorKind::Unreachable | ErrorKind::CredentialsExpired, Some(_)) => Cause::Outage,
            (ErrorKind::Unreachable | ErrorKind::CredentialsExpired, None) => {
                Cause::passing_if(self.failures < 3)
            }
            (ErrorKind::Transient, Some(health)) => self.cause_of_setback(health).await,
            (ErrorKind::Transient, None) => {
                self.setbacks += 1;
                Cause::passing_if(self.setbacks < 6 && self.stalls < 2)
            }
            (ErrorKind::Corrupt, _) => {
                self.setbacks += 2;
                Cause::passing_if(self.setbacks < MOST_SETBACKS)
            }
            _ => Cause::Lasting,
        };
        let name = self.side.store.name();
        match cause {
            Cause::Lasting => return Err(error.clone()),
            Cause::Outage if waited >= LONGEST_OUTAGE => {
                let kind = if matches!(error.kind, ErrorKind::Transient | ErrorKind::Throttled) {
                    ErrorKind::Unreachable
                } else {
                    error.kind
                };
                return Err(
                    kind.because(format!("{name} has been failing for 15 minutes: {error}"))
                );
            }
            Cause::Outage
                if waited >= NOTICEABLE_OUTAGE && health.is_some_and(|it| it.note_outage()) =>
            {
                tracing::warn!("{name} is failing: {error}. Waiting for it, up to 15 minutes");
            }
            Cause::Outage | Cause::Passing => {}
        }
        let ceiling = (FIRST_PAUSE * (1 << self.failures.min(10))).min(LONGEST_PAUSE);
        self.failures += 1;
        // The jitter keeps requests that failed together from coming back together.
        Ok(ceiling.mul_f64(0.25 + 0.75 * fastrand::f64()))
    }

    fn struggle(&mut self, health: &Arc<Health>) -> &mut Struggle {
        self.struggle.get_or_insert_with(|| Struggle::begin(health))
    }

    /// A request that has used its attempts up fails only if the store works for others.
    async fn cause_of_setback(&mut self, health: &Arc<Health>) -> Cause {
        let struggle = self.struggle(health);
        let (others_succeed, is_widespread) = (struggle.others_succeed(), struggle.is_widespread());
        self.setbacks += 1;
        if self.setbacks < MOST_SETBACKS && self.stalls < MOST_STALLS {
            return Cause::Passing;
        }
        if !others_succeed && (is_widespread || !answers_a_lookup(self.side).await) {
            self.has_met_outage = true;
            return Cause::Outage;
        }
        // A store that is coming back answers some requests before it answers all.
        let has_met_outage = std::mem::take(&mut self.has_met_outage);
        if has_met_outage {
            (self.setbacks, self.stalls) = (0, 0);
        }
        Cause::passing_if(has_met_outage)
    }
}

#[derive(Clone, Copy)]
enum Cause {
    Passing,
    /// Every request would fail like this one.
    Outage,
    Lasting,
}

impl Cause {
    fn passing_if(has_attempts_left: bool) -> Self {
        if has_attempts_left { Self::Passing } else { Self::Lasting }
    }
}

/// Asks for a name that nobody has. A refusal is an answer too.
async fn answers_a_lookup(side: &Side) -> bool {
    let key = Key::from(".sealift-probe");
    let lookup = side.unless_stopped(timeout(side.flow.stall_timeout, side.store.stat(&key)));
    match lookup.await {
        Ok(Ok(Err(error))) => !matches!(
            error.kind,
            ErrorKind::Transient | ErrorKind::Unreachable | ErrorKind::Throttled
        ),
        Ok(Err(_stalled)) => false,
        _ => true,
    }
}
