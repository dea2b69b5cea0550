//! What only the sink of a mirror has: collected during the scan, and deleted last.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use sealift_core::{Deletion, Entry, ErrorKind, Key, Kind, Result, Version};

use super::batch::{delete_versions, prune};
use super::guard::{Census, objection};
use crate::backlog::{Backlog, Order};
use crate::receipts::Receipt;
use crate::run::Run;
use crate::{Counter, Outcome, Stop};

const BATCHES_AT_ONCE: usize = 32;
const EXAMPLES: usize = 3;

pub(crate) struct Extras {
    began: Timestamp,
    /// Each value is the object's size, then its version.
    objects: Backlog,
    folders: Backlog,
    source_objects: AtomicU64,
    shared_objects: AtomicU64,
    without_receipt: AtomicU64,
    examples: Mutex<Vec<Key>>,
}

impl Extras {
    pub fn new(began: Timestamp) -> Self {
        let (source_objects, shared_objects, without_receipt, examples) = Default::default();
        let (objects, folders) = (Backlog::new(Order::ByKey), Backlog::new(Order::LongestFirst));
        Self { began, objects, folders, source_objects, shared_objects, without_receipt, examples }
    }

    pub fn count_source_object(&self, also_in_sink: bool) {
        self.source_objects.fetch_add(1, Relaxed);
        self.shared_objects.fetch_add(also_in_sink.into(), Relaxed);
    }

    pub fn add(&self, run: &Run, sink: &Entry, has_receipt: bool) -> Result<()> {
        let began = self.began.checked_add(run.sink.store.clock_skew()).unwrap_or(self.began);
        let fresh = sink.changed >= began;
        match sink.kind {
            // A folder's time also moves when we write or delete in it, but then it is not empty.
            Kind::EmptyFolder if fresh => return Ok(()),
            Kind::EmptyFolder if run.options.dry_run => {
                run.ledger.record(&sink.key, 0, Outcome::WouldDeleteFromSink)
            }
            Kind::Folder | Kind::EmptyFolder => self.folders.push(&sink.key, &[])?,
            _ if fresh => run.ledger.record(&sink.key, sink.size, Outcome::Spared),
            _ => {
                run.ledger.add(Counter::FoundOnlyFromSink, sink.size);
                self.without_receipt.fetch_add((!has_receipt).into(), Relaxed);
                self.objects.push(
                    &sink.key,
                    &[&sink.size.to_le_bytes(), sink.version.as_bytes()].concat(),
                )?;
                let mut examples = self.examples.lock();
                if examples.len() < EXAMPLES {
                    examples.push(sink.key.clone());
                }
            }
        }
        Ok(())
    }

    /// To be called only when both sides were listed completely and every copy succeeded.
    pub async fn delete(&self, run: &Run) -> Result<(), Stop> {
        let verdict = self.ask_guard(run);
        if !run.options.dry_run {
            verdict.clone()?;
        }
        let mut objects = self.objects.drain().await?;
        let decode = |key, value: &[u8]| {
            let (size, version) = value.split_first_chunk().unwrap_or((&[0; 8], &[]));
            (Deletion { key, version: Version::new(version) }, u64::from_le_bytes(*size))
        };
        let batches = std::iter::from_fn(|| objects.next(decode).transpose());
        let delete = |batch: Result<_>| async { delete_batch(run, batch?).await };
        stream::iter(batches)
            .map(delete)
            .buffer_unordered(BATCHES_AT_ONCE)
            .try_collect::<()>()
            .await?;
        // An empty source may be an unmounted one, whose sink must keep even its empty folders.
        let source_is_known =
            run.source_entries.load(Relaxed) > 0 || run.options.max_delete.is_some();
        if !run.options.dry_run && source_is_known {
            let report = |key: &Key, outcome: Result<()>| {
                outcome.unwrap_or_else(|error| {
                    run.fail(key, 0, Outcome::FailedToDeleteFromSink, &error)
                });
            };
            prune(&run.sink, &self.folders, report).await?;
        }
        verdict
    }

    fn ask_guard(&self, run: &Run) -> Result<(), Stop> {
        let counters = run.ledger.counters();
        let doomed = counters[Counter::FoundOnlyFromSink].objects;
        let sink_objects =
            doomed + counters[Counter::Spared].objects + self.shared_objects.load(Relaxed);
        let source_objects = self.source_objects.load(Relaxed);
        let doomed_without_receipt = self.without_receipt.load(Relaxed);
        let census = Census { source_objects, sink_objects, doomed, doomed_without_receipt };
        let Some(reason) = objection(census, run.options.max_delete) else { return Ok(()) };
        let examples: Vec<_> =
            self.examples.lock().iter().map(|key| format!("\"{key}\"")).collect();
        Err(Stop::Refused(format!(
            "nothing was deleted: the mirror would delete {doomed} of the sink's {sink_objects} objects, \
             such as {}, and {reason}. See them all with --dry-run, or allow it with --max-delete {doomed}",
            examples.join(", ")
        )))
    }
}

async fn delete_batch(run: &Run, batch: Vec<(Deletion, u64)>) -> Result<()> {
    if run.options.dry_run {
        batch
            .iter()
            .for_each(|(it, size)| run.ledger.record(&it.key, *size, Outcome::WouldDeleteFromSink));
        return Ok(());
    }
    run.sink.unless_stopped(run.alias_probe.before_change(run)).await??;
    let (deletions, sizes): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let outcomes = delete_versions(&run.sink, &deletions).await;
    for ((Deletion { key, .. }, size), outcome) in deletions.into_iter().zip(sizes).zip(outcomes) {
        match outcome {
            Ok(()) => {
                run.ledger.record(&key, size, Outcome::DeletedFromSink);
                if let Some(receipts) = run.receipts.as_ref().filter(|receipts| receipts.exist()) {
                    receipts.record(Receipt::removal(key)).await;
                }
            }
            Err(error) if error.kind == ErrorKind::Changed => {
                run.ledger.remove(Counter::FoundOnlyFromSink, size);
                run.ledger.record(&key, size, Outcome::Spared);
            }
            Err(error) => run.fail(&key, size, Outcome::FailedToDeleteFromSink, &error),
        }
    }
    Ok(())
}
