//! Objects that are listed, but cannot be read until they are restored.

use sealift_core::{Entry, Error, ErrorKind};

use crate::Counter;
use crate::run::Run;

/// After a job has met an archived object: finds out on which side, has the source's restored if
/// the run asks for that, and returns the failure to report.
pub(crate) async fn handle(run: &Run, entry: &Entry) -> Error {
    let source = &run.source;
    let first_byte = || source.store.read(entry, (entry.size > 0).then_some(0..1));
    match source.call(first_byte).await.map(drop) {
        Err(error) if error.kind == ErrorKind::Archived => {}
        Err(error) => return error,
        Ok(()) => {
            return ErrorKind::Archived.because(
                "the sink's object is archived, and could not be compared or replaced; \
                 restore or delete it there, or accept it with --size-only",
            );
        }
    }
    let state = match run.options.restore_days.filter(|_| !run.options.dry_run) {
        None => "it is archived, and not restored",
        Some(days) => match source.call(|| source.store.restore(entry, days)).await {
            Ok(()) => "it is archived, and its restore has been requested",
            Err(error) => return error.context("it is archived, and cannot be restored"),
        },
    };
    run.ledger.add(Counter::WaitingForRestore, entry.size);
    ErrorKind::Archived.because(state)
}
