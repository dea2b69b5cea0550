//! Credentials, fetched by one request at a time and renewed before they lapse.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::RwLock;
use sealift_core::{Error, Result};

const RENEW_AHEAD_SECONDS: i64 = 300;
/// How long one failure answers for everyone, so that waiting requests do not each try in turn.
const KEEP_FAILURE: Duration = Duration::from_secs(1);

/// Where credentials come from.
pub(crate) trait Issuer: Sync {
    type Credential: Send + Sync;

    /// The time by the clock that decides when a credential lapses.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn issue(
        &self,
        occasion: Occasion,
    ) -> impl Future<Output = Result<Issued<Self::Credential>>> + Send;
}

/// A first failure means that the setup is wrong. A later one may pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Occasion {
    #[default]
    First,
    Renewal,
}

pub(crate) struct Issued<T> {
    pub credential: T,
    /// Seconds since the epoch. `None` for a credential that never lapses.
    pub expires_at: Option<i64>,
}

/// Holds the current credential.
pub(crate) struct Lease<T> {
    current: RwLock<Option<Term<T>>>,
    fetching: tokio::sync::Mutex<History>,
}

struct Term<T> {
    credential: Arc<T>,
    renew_at: i64,
    expires_at: i64,
}

#[derive(Default)]
struct History {
    occasion: Occasion,
    failure: Option<(Instant, Error)>,
}

impl<T> Default for Lease<T> {
    fn default() -> Self {
        Self { current: RwLock::new(None), fetching: Default::default() }
    }
}

impl<T: Send + Sync> Lease<T> {
    pub async fn get(&self, issuer: &impl Issuer<Credential = T>) -> Result<Arc<T>> {
        let now = issuer.now().as_second();
        match self.valid_at(now) {
            Some((credential, renew_at)) if now < renew_at => Ok(credential),
            // One request renews, while the others go on with what still works.
            Some((credential, _)) => match self.fetching.try_lock() {
                Ok(mut history) => Ok(self.renew(&mut history, issuer).await.unwrap_or(credential)),
                Err(_) => Ok(credential),
            },
            None => self.renew(&mut *self.fetching.lock().await, issuer).await,
        }
    }

    /// Drops a credential that the store calls expired, unless a newer one has replaced it.
    pub fn discard(&self, expired: &Arc<T>) {
        self.current.write().take_if(|term| Arc::ptr_eq(&term.credential, expired));
    }

    /// The credential, and when to renew it.
    fn valid_at(&self, now: i64) -> Option<(Arc<T>, i64)> {
        let current = self.current.read();
        let term = current.as_ref().filter(|term| now < term.expires_at)?;
        Some((term.credential.clone(), term.renew_at))
    }

    async fn renew(
        &self,
        history: &mut History,
        issuer: &impl Issuer<Credential = T>,
    ) -> Result<Arc<T>> {
        let now = issuer.now().as_second();
        if let Some((credential, renew_at)) = self.valid_at(now)
            && now < renew_at
        {
            return Ok(credential);
        }
        if let Some((when, error)) = &history.failure
            && when.elapsed() < KEEP_FAILURE
        {
            return Err(error.clone());
        }
        let issued = Box::pin(issuer.issue(history.occasion)).await;
        let issued =
            issued.inspect_err(|error| history.failure = Some((Instant::now(), error.clone())))?;
        history.occasion = Occasion::Renewal;
        // What looks lapsed on arrival gets a moment's use: our clock may be wrong.
        let now = issuer.now().as_second();
        let expires_at = issued.expires_at.map_or(i64::MAX, |at| at.max(now + 2));
        let renew_at = expires_at - RENEW_AHEAD_SECONDS.min((expires_at - now) / 2);
        let credential = Arc::new(issued.credential);
        *self.current.write() = Some(Term { credential: credential.clone(), renew_at, expires_at });
        Ok(credential)
    }
}
