//! A store as the engine calls it: with retries, a watch for stalls, and cancellation.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use sealift_core::{
    Assurance, Checksums, Chunk, Condition, Entry, Error, ErrorKind, Head, Key, Layout, Locality,
    Metadata, Result, Store, Target, Version,
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Flow, Meter, Pace, Watch};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a store that has worked may be away, throttling or without fresh credentials.
const LONGEST_OUTAGE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub(crate) struct Side {
    pub store: Arc<dyn Store>,
    pub flow: Arc<Flow>,
    cancel: CancellationToken,
    /// A store that has never answered is more likely mistyped than down. `None` is never patient.
    has_answered: Option<Arc<AtomicBool>>,
}

impl Side {
    pub fn new(store: Arc<dyn Store>, flow: Arc<Flow>, cancel: CancellationToken) -> Self {
        Self { store, flow, cancel, has_answered: Some(Arc::default()) }
    }

    /// For chores that must go on after a stop, and must not hold the run up for long.
    pub fn for_chores(store: Arc<dyn Store>, flow: Arc<Flow>) -> Self {
        Self { store, flow, cancel: CancellationToken::new(), has_answered: None }
    }

    pub fn with_store(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    pub fn is_local(&self) -> bool {
        self.store.capabilities().locality == Locality::Local
    }

    pub fn is_tree(&self) -> bool {
        self.store.capabilities().layout == Layout::Tree
    }

    /// Whether a match with the store's digests proves what it holds.
    pub fn digests_prove(&self) -> bool {
        self.store.capabilities().digests == Assurance::Computed
    }

    pub async fn stat(&self, key: &Key) -> Result<Option<Head>> {
        self.call(|| self.store.stat(key)).await
    }

    /// Writes a small object of our own, durably. Its name must be unique: one that is already
    /// there is taken to be this one, from an attempt whose reply was lost.
    pub async fn create(&self, key: &Key, content: Bytes) -> Result<Version> {
        let checksums = Checksums::from_iter([self.store.capabilities().crcs[0].digest(&content)]);
        let target = Target {
            key: key.clone(),
            condition: Condition::Absent,
            metadata: Metadata::default(),
        };
        let body = [Chunk::Data(content)];
        let put = |_| async { self.store.put(&target, &body, &checksums).await?.await };
        match self.call_watched(body[0].size(), put).await {
            Err(error) if error.kind == ErrorKind::Conflict => {
                self.stat(key).await?.map(|head| head.entry.version).ok_or(error)
            }
            written => Ok(written?.version),
        }
    }

    /// Reads `range` of a file that is not part of the transfer.
    pub async fn fetch(&self, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>> {
        let read = |watch| async {
            let (_, meter) =
                Meter::open(self, entry, Some(range.clone()), Pace::Free, watch).await?;
            let pieces: Vec<_> =
                meter.collect().await?.into_iter().flat_map(Chunk::into_bytes).collect();
            Ok(pieces.concat())
        };
        self.call_watched(0, read).await
    }

    pub async fn call<T, F>(&self, mut request: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.call_watched(0, |_| request()).await
    }

    /// For a request that moves bytes: it reports them to its watch, or declares them as `unseen`.
    pub async fn call_watched<T, F>(
        &self,
        unseen: u64,
        mut request: impl FnMut(Watch) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut attempts = self.attempts();
        loop {
            let watch = attempts.watch(unseen);
            if let Some(result) = attempts.make(&watch, request(watch.clone())).await {
                return result;
            }
        }
    }

    pub fn attempts(&self) -> Attempts<'_> {
        Attempts { side: self, failures: 0, setbacks: 0, adjustments: 0, stalls: 0, since: None }
    }

    /// Runs `work` unless the run is stopped first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let stopped = || ErrorKind::Cancelled.because("the run was stopped");
        self.cancel.run_until_cancelled(work).await.ok_or_else(stopped)
    }
}

/// The attempts at one request.
pub(crate) struct Attempts<'a> {
    side: &'a Side,
    failures: u32,
    /// Failures that waiting for the store to come back would not cure.
    setbacks: u32,
    adjustments: u32,
    stalls: u32,
    since: Option<Instant>,
}

impl Attempts<'_> {
    /// A stall lengthens the next timeout, in case the store is only slow.
    pub fn watch(&self, unseen: u64) -> Watch {
        Watch::new(self.side.flow.stall_timeout * (1 + self.stalls), unseen)
    }

    /// Makes one attempt. `None` asks for another, after the pause that it has already waited.
    pub async fn make<T>(
        &mut self,
        watch: &Watch,
        request: impl Future<Output = Result<T>>,
    ) -> Option<Result<T>> {
        let side = self.side;
        let watched = async {
            tokio::select! {
                biased;
                result = request => result,
                // A file system's call cannot be taken back, so a second would only queue behind it.
                () = watch.stalled(), if !side.is_local() => {
                    self.stalls += 1;
                    Err(ErrorKind::Transient.because("the request stalled"))
                }
            }
        };
        let error = match side.unless_stopped(watched).await.and_then(|result| result) {
            Ok(value) => {
                if let Some(answered) = side.has_answered.as_ref().filter(|it| !it.load(Relaxed)) {
                    answered.store(true, Relaxed);
                }
                return Some(Ok(value));
            }
            Err(error) => error,
        };
        let Some(pause) = self.pause_after(&error) else { return Some(Err(error)) };
        tracing::debug!("{}: {error}; trying again in {pause:.1?}", side.store.name());
        side.unless_stopped(sleep(pause)).await.err().map(Err)
    }

    fn pause_after(&mut self, error: &Error) -> Option<Duration> {
        let patient = self.side.has_answered.as_ref().is_some_and(|it| it.load(Relaxed));
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        let again = match error.kind {
            ErrorKind::Adjusted => {
                self.adjustments += 1;
                return (self.adjustments <= 12).then_some(Duration::ZERO);
            }
            ErrorKind::Throttled => {
                self.side.flow.objects.record_throttling();
                self.side.flow.streams.record_throttling();
                if patient { waited < LONGEST_OUTAGE } else { self.failures < 8 }
            }
            ErrorKind::Unreachable | ErrorKind::CredentialsExpired if patient => {
                waited < LONGEST_OUTAGE
            }
            ErrorKind::Unreachable | ErrorKind::CredentialsExpired => self.failures < 3,
            ErrorKind::Transient => {
                self.setbacks += 1;
                let (most_setbacks, most_stalls) = if patient { (10, 4) } else { (6, 2) };
                self.setbacks < most_setbacks && self.stalls < most_stalls
            }
            ErrorKind::Corrupt => {
                self.setbacks += 2;
                self.setbacks < 10
            }
            _ => false,
        };
        let ceiling = (FIRST_PAUSE * (1 << self.failures.min(10))).min(LONGEST_PAUSE);
        self.failures += 1;
        // The jitter keeps requests that failed together from coming back together.
        again.then(|| ceiling.mul_f64(0.25 + 0.75 * fastrand::f64()))
    }
}
