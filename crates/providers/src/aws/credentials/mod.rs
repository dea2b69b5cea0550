//! Credentials, fetched by one request at a time and renewed before they lapse.

mod source;

use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use reqsign_core::Context;
use sealift_core::{Error, ErrorKind, Result};

use super::Config;
use super::clock::Clock;
use super::fault::printable;
use super::profiles::Profiles;
use super::sign::Signer;
use crate::http::Client;
use crate::signing::Requests;
use source::Source;

const RENEW_AHEAD: Duration = Duration::from_secs(300);
/// How long one failure answers for everyone, so that waiting requests do not each try in turn.
const KEEP_FAILURE: Duration = Duration::from_secs(1);
/// Off EC2 the address is silent, and the user is waiting to hear that there are no credentials.
const INSTANCE_TIMEOUT: Duration = Duration::from_secs(2);
const SERVICE_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Credentials {
    source: Source,
    context: Context,
    region: String,
    current: RwLock<Option<Lease>>,
    fetching: tokio::sync::Mutex<History>,
}

#[derive(Clone)]
struct Lease {
    signer: Arc<Signer>,
    /// Seconds since the epoch, by the store's clock.
    renew_at: i64,
    expires_at: i64,
}

#[derive(Default)]
struct History {
    has_worked: bool,
    failure: Option<(Instant, Error)>,
}

impl Credentials {
    /// `None` for anonymous access. Makes no request.
    pub async fn locate(
        config: &Config,
        profiles: &Profiles,
        client: Arc<Client>,
        region: &str,
    ) -> Result<Option<Self>> {
        Ok(Source::choose(config, profiles).await?.map(|source| {
            let timeout =
                if source == Source::Instance { INSTANCE_TIMEOUT } else { SERVICE_TIMEOUT };
            Self {
                source,
                context: profiles.context.clone().with_http_send(Requests { client, timeout }),
                region: region.to_owned(),
                current: RwLock::default(),
                fetching: Default::default(),
            }
        }))
    }

    pub fn is_same_identity(&self, other: &Self) -> bool {
        self.source == other.source
    }

    pub async fn signer(&self, clock: &Clock) -> Result<Arc<Signer>> {
        let now = clock.now().as_second();
        match self.valid_at(now) {
            Some(lease) if now < lease.renew_at => Ok(lease.signer),
            // One request renews, while the others go on with what still works.
            Some(lease) => match self.fetching.try_lock() {
                Ok(mut history) => {
                    Ok(self.renew(&mut history, clock).await.unwrap_or(lease.signer))
                }
                Err(_) => Ok(lease.signer),
            },
            None => self.renew(&mut *self.fetching.lock().await, clock).await,
        }
    }

    /// Drops credentials that the store calls expired, unless newer ones have replaced them.
    pub fn discard(&self, expired: &Arc<Signer>) {
        self.current.write().take_if(|lease| Arc::ptr_eq(&lease.signer, expired));
    }

    fn valid_at(&self, now: i64) -> Option<Lease> {
        self.current.read().clone().filter(|lease| now < lease.expires_at)
    }

    async fn renew(&self, history: &mut History, clock: &Clock) -> Result<Arc<Signer>> {
        let now = clock.now().as_second();
        if let Some(lease) = self.valid_at(now).filter(|lease| now < lease.renew_at) {
            return Ok(lease.signer);
        }
        if let Some((when, error)) = &history.failure
            && when.elapsed() < KEEP_FAILURE
        {
            return Err(error.clone());
        }
        let fetched = Box::pin(self.source.fetch(&self.context, &self.region)).await;
        let credential = fetched.map_err(|error| {
            let error = self.explain(&error, history.has_worked);
            history.failure = Some((Instant::now(), error.clone()));
            error
        })?;
        history.has_worked = true;
        let signer = Arc::new(Signer::new(&credential)?);
        // What looks lapsed on arrival gets a moment's use: our clock may be wrong.
        let now = clock.now().as_second();
        let expires_at = credential.expires_in.map_or(i64::MAX, |at| at.as_second().max(now + 2));
        let ahead = (RENEW_AHEAD.as_secs() as i64).min((expires_at - now) / 2);
        let lease = Lease { signer: signer.clone(), renew_at: expires_at - ahead, expires_at };
        *self.current.write() = Some(lease);
        Ok(signer)
    }

    fn explain(&self, error: &reqsign_core::Error, has_worked: bool) -> Error {
        // Other causes are left out: a parser's complaint can quote a secret.
        let inner = error.source().and_then(|cause| cause.downcast_ref::<reqsign_core::Error>());
        let cause =
            printable(&inner.map_or(error.to_string(), |inner| format!("{error}: {inner}")));
        let source = &self.source;
        if has_worked {
            let message = format!("cannot renew the AWS credentials from {source}: {cause}");
            ErrorKind::CredentialsExpired.because(message)
        } else if *source == Source::Instance {
            ErrorKind::Unauthenticated.because(format!(
                "no AWS credentials in AWS_ACCESS_KEY_ID, AWS_WEB_IDENTITY_TOKEN_FILE, \
                 ~/.aws/credentials, ~/.aws/config, a container role or an instance role \
                 ({cause}); set one up, or pass --anonymous for a public bucket"
            ))
        } else {
            let kind = if error.is_retryable() {
                ErrorKind::Unreachable
            } else {
                ErrorKind::Unauthenticated
            };
            kind.because(format!("cannot get AWS credentials from {source}: {cause}"))
        }
    }
}
