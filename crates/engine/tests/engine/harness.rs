//! A source, a sink and a state in memory, and short ways to disturb and question them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use sealift_core::{ErrorKind, Key, Metadata, ObjectAttributes, PartLimits, Store};
use sealift_engine::{
    CancellationToken, Counter, Manifest, Mode, Options, Resources, Stop, Summary, Transfer,
};
use sealift_testkit::{Digests, Fault, MemoryOptions, MemoryStore, Op, Origin, Request};

pub type Contents = BTreeMap<Key, Bytes>;

pub const LATENCY: Duration = Duration::from_millis(20);
pub const TINY_PARTS: PartLimits = PartLimits { min_size: 10, max_size: 40, max_count: 100 };
pub const LOST_REPLY: Fault = Fault::FailAfter(ErrorKind::Transient);
pub const DENIED: Fault = Fault::Fail(ErrorKind::AccessDenied);

pub struct Rig {
    pub source: Arc<MemoryStore>,
    pub sink: Arc<MemoryStore>,
    pub state: Arc<MemoryStore>,
    pub resources: Resources,
    pub cancel: CancellationToken,
}

impl Default for Rig {
    fn default() -> Self {
        Self::new(s3(), s3())
    }
}

impl Rig {
    pub fn new(source: MemoryOptions, sink: MemoryOptions) -> Self {
        Self::between(MemoryStore::new("source", source), MemoryStore::new("sink", sink))
    }

    /// Two prefixes of one bucket, which share their hook and their counts.
    pub fn in_one_bucket(options: MemoryOptions) -> Self {
        let bucket = MemoryStore::new("bucket", options);
        Self::between(bucket.under("from/"), bucket.under("to/"))
    }

    pub fn between(source: Arc<MemoryStore>, sink: Arc<MemoryStore>) -> Self {
        let state = MemoryStore::new("state", MemoryOptions::default());
        Self { source, sink, state, resources: resources(), cancel: CancellationToken::new() }
    }

    /// The stores' counts are those of the latest run.
    pub async fn run(&self, options: Options) -> Summary {
        [&self.source, &self.sink, &self.state].iter().for_each(|store| store.reset_counts());
        let options = Options { state: Some(self.state.clone()), ..options };
        let transfer =
            Transfer::new(self.source.clone(), self.sink.clone(), options, &self.resources, None);
        finish(transfer, &self.cancel).await
    }

    pub async fn succeed(&self, options: Options) -> Summary {
        let summary = self.run(options).await;
        assert!(summary.succeeded(), "{summary:?}");
        summary
    }

    #[track_caller]
    pub fn assert_in_step(&self) {
        assert_eq!(self.sink.contents(), self.source.contents());
        assert_eq!(self.sink.open_uploads(), []);
    }
}

/// On the paused clock, a deadlock runs into the timeout at once.
pub async fn finish(transfer: Transfer, cancel: &CancellationToken) -> Summary {
    let run = Box::pin(transfer.run(cancel));
    tokio::time::timeout(Duration::from_secs(6 * 3600), run).await.expect("the run never ended")
}

pub async fn transfer(source: Arc<dyn Store>, sink: Arc<dyn Store>, options: Options) -> Summary {
    finish(Transfer::new(source, sink, options, &resources(), None), &CancellationToken::new())
        .await
}

pub fn resources() -> Resources {
    Resources::new(Resources::DEFAULT_MEMORY, 1 << 16)
}

pub fn s3() -> MemoryOptions {
    MemoryOptions { latency: LATENCY, listing_latency: LATENCY, ..MemoryOptions::default() }
}

pub fn holding(digests: Digests) -> MemoryOptions {
    MemoryOptions { digests, ..s3() }
}

pub fn in_tiny_parts(digests: Digests) -> MemoryOptions {
    MemoryOptions { parts: TINY_PARTS, ..holding(digests) }
}

pub fn copy() -> Options {
    Options::default()
}

pub fn mirror() -> Options {
    Options { mode: Mode::Mirror, ..copy() }
}

pub fn moving() -> Options {
    Options { mode: Mode::Move, ..copy() }
}

pub fn manifest(csv: impl Into<Bytes>) -> Option<Manifest> {
    let lists = MemoryStore::new("lists", MemoryOptions::default());
    lists.insert("names.csv", csv);
    Some(Manifest(lists.under("names.csv")))
}

pub fn noise(len: usize, seed: u64) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

pub fn parts(sizes: &[u64]) -> Origin {
    Origin { part_sizes: sizes.to_vec(), ..Origin::default() }
}

pub fn having(object: ObjectAttributes) -> Origin {
    Origin { metadata: Metadata { object, ..Metadata::default() }, ..Origin::default() }
}

pub fn fill(store: &MemoryStore, prefix: &str, count: usize) {
    (0..count).for_each(|n| store.insert(format!("{prefix}{n:05}"), format!("body {n}")));
}

pub fn keys(store: &MemoryStore) -> Vec<String> {
    store.contents().keys().map(Key::to_string).collect()
}

pub fn always(store: &MemoryStore, op: Op, fault: Fault) {
    store.set_hook(move |request| (request.op == op).then_some(fault));
}

pub fn once(store: &MemoryStore, op: Op, fault: Fault) {
    at_first(store, op, move |_| Some(fault));
}

/// Acts just before the first request of this kind takes effect.
pub fn at_first(
    store: &MemoryStore,
    op: Op,
    act: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
) {
    let done = AtomicBool::new(false);
    store.set_hook(move |request| {
        (request.op == op && !done.swap(true, Relaxed)).then(|| act(request))?
    });
}

/// Another program writes `key` just before the first request of this kind.
pub fn intrude(store: &MemoryStore, op: Op, key: &'static str, body: impl Into<Bytes>) {
    let body = body.into();
    at_first(store, op, move |request| {
        request.store.insert(key, body.clone());
        None
    });
}

pub trait Verdicts {
    fn objects<const N: usize>(&self, counters: [Counter; N]) -> [u64; N];
    fn failure_kinds(&self) -> Vec<ErrorKind>;
    fn refusal(&self) -> &str;
}

impl Verdicts for Summary {
    fn objects<const N: usize>(&self, counters: [Counter; N]) -> [u64; N] {
        counters.map(|counter| self.counters[counter].objects)
    }

    fn failure_kinds(&self) -> Vec<ErrorKind> {
        self.failures.iter().map(|group| group.kind).collect()
    }

    #[track_caller]
    fn refusal(&self) -> &str {
        let Some(Stop::Refused(reason)) = &self.stop else { panic!("not refused: {self:?}") };
        reason
    }
}
