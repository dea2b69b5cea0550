//! The order of a run: scan and copy, delete, finish folders, clean up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sealift_core::{Entry, Error, ErrorKind, Key, KeyRange, Kind, Result};

use crate::backlog::Batches;
use crate::dispatch::Dispatcher;
use crate::flow::Side;
use crate::run::Run;
use crate::scan::{Cursor, Scan, Shard, SinkScope};
use crate::source::{check_root_exists, find_all};
use crate::{Counter, Mode, Outcome, Stop, folders, uploads};

/// What of the source is transferred, before filters.
pub(crate) enum Scope {
    Ranges,
    Keys(Batches),
    Object(Box<Entry>),
}

/// Returns why the run ended early, if it did.
pub(crate) async fn run_all(run: &Arc<Run>, scope: Scope, listed: &AtomicBool) -> Option<Stop> {
    let halt_on = |outcome: Result<(), Stop>| outcome.unwrap_or_else(|stop| run.halt(stop));
    halt_on(transfer(run, scope, listed).await);
    if let Some(departures) = &run.departures {
        halt_on(departures.finish().await.map_err(Stop::from));
        if !run.cancel.is_cancelled() {
            halt_on(departures.prune_folders(run).await.map_err(Stop::from));
        }
    }
    let interrupted = run.cancel.is_cancelled();
    let (sink_closed, state_closed) = tokio::join!(close_sink(run), close_state(run));
    halt_on(sink_closed.and(state_closed).map_err(Stop::from));
    run.stop.get().cloned().or(interrupted.then_some(Stop::Interrupted))
}

async fn transfer(run: &Arc<Run>, scope: Scope, listed: &AtomicBool) -> Result<(), Stop> {
    if !run.options.dry_run {
        prepare_sink(run).await?;
    }
    let lists_root = matches!(scope, Scope::Ranges);
    if lists_root && run.source.is_tree() {
        run.ledger.add(Counter::FoldersFound, 0);
    }
    let sink_scope =
        if run.extras.is_some() { SinkScope::Everything } else { SinkScope::SourceKeys };
    let scan = Scan::new(&run.flow, sink_scope);
    copy(run, &scan, scope, listed).await?;
    if run.cancel.is_cancelled() {
        return Ok(());
    }
    let complete = scan.covers(run.selection.ranges());
    if lists_root && complete {
        check_source_exists(run).await?;
    }
    let mut deleted = Ok(());
    if let Some(extras) = &run.extras {
        if complete && run.ledger.failures().is_empty() {
            deleted = extras.delete(run).await;
        } else {
            tracing::warn!(
                "nothing was deleted from the sink, since not everything was listed and copied"
            );
        }
        run.may_defer.store(false, Relaxed);
        let blocked = Scope::Keys(run.blocked.drain().await?);
        copy(run, &Scan::new(&run.flow, SinkScope::SourceKeys), blocked, listed).await?;
    }
    folders::lock(run).await?;
    deleted
}

async fn prepare_sink(run: &Run) -> Result<()> {
    let sink = &run.sink;
    // Most stores prepare without a request, which must not pass for a sign that they are there.
    let unproven = Side::new(sink.store.clone(), run.flow.clone(), run.cancel.clone());
    let prepared = unproven.call(|| sink.store.prepare()).await;
    prepared
        .map_err(|error| error.context(format_args!("cannot write to {}", sink.store.name())))?;
    if let Some(state) = run.state.as_ref().filter(|_| !sink.is_local())
        && let Err(error) = uploads::abandon_dead(state, sink).await
    {
        tracing::debug!("cannot discard the uploads of killed runs: {error}");
    }
    Ok(())
}

/// Returns when every job has ended, whatever happened.
async fn copy(run: &Arc<Run>, scan: &Arc<Scan>, scope: Scope, listed: &AtomicBool) -> Result<()> {
    let started = start_shards(run, scan, scope).await;
    let scanned = scan.wait().await;
    listed.store(true, Relaxed);
    started.and(scanned).and(run.jobs.wait().await)
}

async fn start_shards(run: &Arc<Run>, scan: &Arc<Scan>, scope: Scope) -> Result<()> {
    let lane = || run.source.unless_stopped(scan.lane());
    match scope {
        Scope::Ranges => {
            for range in run.selection.ranges() {
                let [source, sink] =
                    [&run.source, &run.sink].map(|side| Cursor::new(side, range.clone()));
                let shard = Shard { range: range.clone(), source, sink };
                scan.start(lane().await?, async { Some(shard) }, Dispatcher::new(run));
            }
        }
        Scope::Object(entry) => {
            let entries = Some(*entry).filter(|entry| run.selection.in_ranges(&entry.key));
            let shard = shard_of(run, entries.into_iter().collect());
            scan.start(lane().await?, async { shard }, Dispatcher::new(run));
        }
        Scope::Keys(mut batches) => {
            while let Some(mut keys) = batches.next_keys()? {
                keys.retain(|key| run.selection.in_ranges(key) && run.selection.admits_name(key));
                let finder = run.clone();
                let shard = async move { shard_of(&finder, find_in_source(&finder, &keys).await) };
                scan.start(lane().await?, shard, Dispatcher::new(run));
            }
        }
    }
    Ok(())
}

fn shard_of(run: &Run, entries: Vec<Entry>) -> Option<Shard> {
    let keys: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    let range = KeyRange { start: keys.first()?.clone(), end: Some(keys.last()?.successor()) };
    Some(Shard {
        range,
        source: Cursor::over(&run.source, entries),
        sink: Cursor::around(&run.sink, &keys),
    })
}

/// A named object that is not there is a failure, unless a move has taken it to the sink before.
async fn find_in_source(run: &Run, keys: &[Key]) -> Vec<Entry> {
    let fail = |key: &Key, error: &Error| {
        if error.kind != ErrorKind::Cancelled {
            run.ledger.add(Counter::FoundFromSource, 0);
        }
        run.fail(key, 0, Outcome::Failed, error);
    };
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for (key, entry) in keys.iter().zip(find_all(&run.source, keys).await) {
        match entry {
            Ok(Some(entry)) if entry.kind == Kind::Folder && run.options.manifest.is_some() => {
                let problem = "it is a folder, and a manifest must name each file";
                fail(key, &ErrorKind::NotFound.because(problem));
            }
            Ok(Some(entry)) => found.push(entry),
            Ok(None) => missing.push(key.clone()),
            Err(error) => fail(key, &error),
        }
    }
    let moved = match run.options.mode {
        Mode::Move => find_all(&run.sink, &missing).await,
        Mode::Copy | Mode::Mirror => vec![Ok(None); missing.len()],
    };
    for (key, moved) in missing.iter().zip(moved) {
        match moved {
            Ok(Some(Entry { size, .. })) => {
                run.ledger.record(key, size, Outcome::Skipped);
                run.ledger.add(Counter::Unproven, size);
            }
            Ok(None) => fail(key, &ErrorKind::NotFound.because("the source has no such object")),
            Err(error) => fail(key, &error),
        }
    }
    found
}

/// A prefix that has receipts has been emptied, not mistyped.
async fn check_source_exists(run: &Run) -> Result<()> {
    let is_known = run.receipts.as_ref().is_some_and(|receipts| receipts.exist());
    if run.source_entries.load(Relaxed) > 0 || is_known {
        return Ok(());
    }
    check_root_exists(&run.source, run.selection.ranges()).await
}

async fn close_sink(run: &Run) -> Result<()> {
    if run.options.dry_run {
        return Ok(());
    }
    let sink = Side::for_chores(run.sink.store.clone(), run.flow.clone());
    sink.call(|| sink.store.close()).await
}

async fn close_state(run: &Run) -> Result<()> {
    let Some((state, receipts)) = run.state.as_ref().zip(run.receipts.as_ref()) else {
        return Ok(());
    };
    let closed = receipts.close().await;
    run.cancel.run_until_cancelled(receipts.compact()).await;
    state.close().await;
    closed
}
