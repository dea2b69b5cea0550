//! The one place where outcomes are counted, grouped and passed on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use sealift_core::{Error, ErrorKind, Key};

const EXAMPLES_PER_CAUSE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// To be copied: neither filtered out nor skipped.
    FoundFromSource,
    FoundOnlyFromSink,
    Skipped,
    Copied,
    DeletedFromSource,
    DeletedFromSink,
    SourceFailed,
    FailedToDeleteFromSink,
    FoldersFound,
    FoldersFailedToList,
    FoldersCreated,
    /// Copied, though the source held no checksum to check the bytes against.
    Unverified,
    /// Skipped without proof of equal content.
    Unproven,
    /// Left in the source by a move, since the options forbid replacing what the sink has.
    KeptInSource,
    /// Only in the sink, but written since the run began.
    Spared,
    IgnoredSymlinks,
    IgnoredSpecialFiles,
    /// Listed, but gone before it could be read.
    Vanished,
    /// Archived in the source. These count among the failed too.
    WaitingForRestore,
    /// Under a customer's key in the source, and under the sink's default encryption now.
    LostCustomerKey,
    /// Bytes sent of large objects that are not finished yet.
    Underway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

const COUNTERS: usize = Counter::Underway as usize + 1;

/// The counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters([Amount; COUNTERS]);

impl std::ops::Index<Counter> for Counters {
    type Output = Amount;

    fn index(&self, counter: Counter) -> &Amount {
        &self.0[counter as usize]
    }
}

/// What happened to one key.
#[derive(Clone, Copy, Debug)]
pub enum Outcome<'a> {
    Copied,
    Skipped,
    FolderCreated,
    DeletedFromSource,
    DeletedFromSink,
    WouldCopy,
    WouldDeleteFromSource,
    WouldDeleteFromSink,
    KeptInSource,
    Spared,
    IgnoredSymlink,
    IgnoredSpecialFile,
    Vanished,
    Failed(&'a Error),
    FailedToDeleteFromSink(&'a Error),
    FailedToList(&'a Error),
}

impl<'a> Outcome<'a> {
    pub fn error(self) -> Option<&'a Error> {
        match self {
            Self::Failed(error)
            | Self::FailedToDeleteFromSink(error)
            | Self::FailedToList(error) => Some(error),
            _ => None,
        }
    }

    fn counter(self) -> Option<Counter> {
        Some(match self {
            Self::Copied => Counter::Copied,
            Self::Skipped => Counter::Skipped,
            Self::FolderCreated => Counter::FoldersCreated,
            Self::DeletedFromSource => Counter::DeletedFromSource,
            Self::DeletedFromSink => Counter::DeletedFromSink,
            Self::KeptInSource => Counter::KeptInSource,
            Self::Spared => Counter::Spared,
            Self::IgnoredSymlink => Counter::IgnoredSymlinks,
            Self::IgnoredSpecialFile => Counter::IgnoredSpecialFiles,
            Self::Vanished => Counter::Vanished,
            Self::Failed(_) => Counter::SourceFailed,
            Self::FailedToDeleteFromSink(_) => Counter::FailedToDeleteFromSink,
            Self::FailedToList(_) => Counter::FoldersFailedToList,
            Self::WouldCopy | Self::WouldDeleteFromSource | Self::WouldDeleteFromSink => {
                return None;
            }
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub key: &'a Key,
    pub size: u64,
    pub outcome: Outcome<'a>,
}

/// Hears of every outcome, from many threads, in no fixed order.
pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailureGroup {
    pub kind: ErrorKind,
    pub count: u64,
    pub examples: Vec<(Key, String)>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    counters: [[AtomicU64; 2]; COUNTERS],
    failures: Mutex<BTreeMap<ErrorKind, FailureGroup>>,
    observer: Option<Observer>,
}

impl Ledger {
    pub fn new(observer: Option<Observer>) -> Self {
        Self { observer, ..Self::default() }
    }

    pub fn record(&self, key: &Key, size: u64, outcome: Outcome<'_>) {
        if let Some(counter) = outcome.counter() {
            self.add(counter, size);
        }
        if let Some(Error { kind, message }) = outcome.error() {
            let mut failures = self.failures.lock();
            let new_group = || FailureGroup { kind: *kind, count: 0, examples: Vec::new() };
            let group = failures.entry(*kind).or_insert_with(new_group);
            group.count += 1;
            if group.examples.len() < EXAMPLES_PER_CAUSE {
                group.examples.push((key.clone(), message.clone()));
            }
        }
        if let Some(observer) = &self.observer {
            observer(Event { key, size, outcome });
        }
    }

    pub fn add(&self, counter: Counter, size: u64) {
        self.counters[counter as usize][0].fetch_add(1, Relaxed);
        self.add_bytes(counter, size);
    }

    pub fn remove(&self, counter: Counter, size: u64) {
        self.counters[counter as usize][0].fetch_sub(1, Relaxed);
        self.remove_bytes(counter, size);
    }

    pub fn add_bytes(&self, counter: Counter, bytes: u64) {
        self.counters[counter as usize][1].fetch_add(bytes, Relaxed);
    }

    pub fn remove_bytes(&self, counter: Counter, bytes: u64) {
        self.counters[counter as usize][1].fetch_sub(bytes, Relaxed);
    }

    pub fn counters(&self) -> Counters {
        Counters(self.counters.each_ref().map(|[objects, bytes]| Amount {
            objects: objects.load(Relaxed),
            bytes: bytes.load(Relaxed),
        }))
    }

    /// The most frequent cause first.
    pub fn failures(&self) -> Vec<FailureGroup> {
        let mut groups: Vec<_> = self.failures.lock().values().cloned().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}
