//! Deletes exactly the versions that were seen, whether or not the store can insist on them.

use sealift_core::{Deletion, Entry, Error, ErrorKind, Key, Result, Version};

use crate::backlog::Backlog;
use crate::flow::Side;
use crate::scan::Cursor;
use crate::source::find_all;

/// What keeps a deletion from hitting a version that was not seen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Safeguard {
    Store,
    /// We have just looked, and must look again after any pause.
    OurLook,
}

/// One outcome for each of up to a page of deletions, sorted by key. `Changed` means spared.
pub(crate) async fn delete_versions(side: &Side, deletions: &[Deletion]) -> Vec<Result<()>> {
    if side.store.capabilities().conditional_delete {
        return delete(side, deletions, Safeguard::Store).await;
    }
    let keys: Vec<_> = deletions.iter().map(|deletion| deletion.key.clone()).collect();
    let mut cursor = Cursor::around(side, &keys);
    let mut outcomes = Vec::with_capacity(keys.len());
    while outcomes.len() < keys.len() {
        let done = outcomes.len();
        let entries = match cursor.find(&keys[done..]).await {
            Ok(entries) => entries,
            Err(error) => {
                outcomes.resize(keys.len(), Err(error));
                break;
            }
        };
        let looks = || {
            let pairs = entries.iter().zip(&deletions[done..]);
            pairs.map(|(now, seen)| (seen, outcome_without_deleting(seen, now.as_ref())))
        };
        let unchanged = looks().filter(|(_, outcome)| outcome.is_none());
        let unchanged: Vec<_> = unchanged.map(|(seen, _)| seen.clone()).collect();
        let mut deleted = delete(side, &unchanged, Safeguard::OurLook).await.into_iter();
        outcomes.extend(looks().filter_map(|(_, outcome)| outcome.or_else(|| deleted.next())));
    }
    outcomes
}

/// `None` if the version that was seen is still there.
fn outcome_without_deleting(seen: &Deletion, now: Option<&Entry>) -> Option<Result<()>> {
    match now {
        None => Some(Ok(())),
        Some(now) if now.version == seen.version => None,
        Some(_) => Some(Err(ErrorKind::Changed.because("it changed after it was listed"))),
    }
}

/// Repeats the request for those keys that failed in a way that may pass.
async fn delete(side: &Side, deletions: &[Deletion], safeguard: Safeguard) -> Vec<Result<()>> {
    let mut outcomes = vec![Err(no_answer()); deletions.len()];
    let mut open: Vec<_> = (0..deletions.len()).collect();
    let mut attempts = side.attempts();
    while !open.is_empty() {
        let attempt = async {
            let batch: Vec<_> = open.iter().map(|&index| deletions[index].clone()).collect();
            for (&index, outcome) in open.iter().zip(side.store.delete(&batch).await?) {
                outcomes[index] = outcome;
            }
            let may_pass = |error: &Error| {
                matches!(
                    error.kind,
                    ErrorKind::Transient | ErrorKind::Throttled | ErrorKind::Adjusted
                )
            };
            open.retain(|&index| outcomes[index].as_ref().is_err_and(may_pass));
            open.first().map_or(Ok(()), |&index| outcomes[index].clone())
        };
        if let Some(Err(error)) = attempts.make(&attempts.watch(0), attempt).await {
            open.drain(..).for_each(|index| outcomes[index] = Err(error.clone()));
        }
        if safeguard == Safeguard::OurLook {
            let keys: Vec<_> = open.iter().map(|&index| deletions[index].key.clone()).collect();
            let found = find_all(side, &keys).await;
            for (index, now) in std::mem::take(&mut open).into_iter().zip(found) {
                match now.map(|now| outcome_without_deleting(&deletions[index], now.as_ref())) {
                    Ok(None) => open.push(index),
                    Ok(Some(outcome)) => outcomes[index] = outcome,
                    Err(error) => outcomes[index] = Err(error),
                }
            }
        }
    }
    outcomes
}

fn no_answer() -> Error {
    ErrorKind::Transient.because("the store did not say whether it deleted it")
}

/// Removes those of `folders` that are empty, and reports each one that is gone or failed.
pub(super) async fn prune(
    side: &Side,
    folders: &Backlog,
    report: impl Fn(&Key, Result<()>),
) -> Result<()> {
    let mut folders = folders.drain().await?;
    while let Some(batch) = folders.next(|key, _| Deletion { key, version: Version::default() })? {
        for (folder, outcome) in batch.iter().zip(delete(side, &batch, Safeguard::Store).await) {
            if !outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Changed) {
                report(&folder.key, outcome);
            }
        }
    }
    Ok(())
}
