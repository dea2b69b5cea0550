//! Which hosts are down. One of them must fail its own objects quickly, and stop nothing else.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sealift_core::{Error, ErrorKind, Result};

use crate::http::Origin;

/// How long requests are repeated for a host that has never answered, and for one that has.
const GRACE_UNKNOWN: Duration = Duration::from_secs(1);
const GRACE_KNOWN: Duration = Duration::from_secs(60);
/// After that, it is tried again only this long after its last failure.
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Health(Mutex<HashMap<Origin, Record>>);

#[derive(Default)]
struct Record {
    has_answered: bool,
    outage: Option<Outage>,
}

struct Outage {
    began: Instant,
    last_failure: Instant,
    cause: String,
}

impl Health {
    pub async fn watch<T>(
        &self,
        origin: &Origin,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(error) = self.0.lock().get(origin).and_then(Record::given_up) {
            return Err(error);
        }
        let began = Instant::now();
        let outcome = request.await;
        let mut records = self.0.lock();
        let record = records.entry(origin.clone()).or_default();
        match outcome {
            Ok(_) => *record = Record { has_answered: true, outage: None },
            // Either kind would stop the whole run.
            Err(Error { kind: ErrorKind::Unreachable | ErrorKind::Unauthenticated, message }) => {
                let began = record.outage.as_ref().map_or(began, |outage| outage.began);
                let (last_failure, cause) = (Instant::now(), message.clone());
                record.outage = Some(Outage { began, last_failure, cause });
                return Err(record.given_up().unwrap_or(ErrorKind::Transient.because(message)));
            }
            Err(_) => {}
        }
        outcome
    }
}

impl Record {
    fn given_up(&self) -> Option<Error> {
        let Outage { began, last_failure, cause } = self.outage.as_ref()?;
        let grace = if self.has_answered { GRACE_KNOWN } else { GRACE_UNKNOWN };
        let is_down = *last_failure - *began > grace && last_failure.elapsed() < REST;
        is_down.then(|| ErrorKind::Other.because(cause))
    }
}
