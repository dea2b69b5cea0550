//! Runs the parts of one large object side by side.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sealift_core::{Algorithm, Checksums, ErrorKind, Result, Upload};
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;

use super::layout::Layout;
use crate::flow::{Side, left_to_others};

/// How long a shard that splits waits for the parts on the wire, which would have to go again.
const LAST_PARTS: Duration = Duration::from_secs(1);

/// The checksums of the parts that need no more work, by number.
#[derive(Clone, Debug, Default)]
pub(crate) struct DoneParts(Arc<Mutex<BTreeMap<u32, Checksums>>>);

impl DoneParts {
    pub fn all(&self) -> BTreeMap<u32, Checksums> {
        self.0.lock().clone()
    }

    pub(super) fn insert(&self, number: u32, checksums: Checksums) {
        self.0.lock().insert(number, checksums);
    }

    fn has(&self, number: u32) -> bool {
        self.0.lock().contains_key(&number)
    }
}

/// Starts the parts that are not `done` in order, each once it has a stream slot and the memory
/// that it names, and returns the checksums of all in order. The first error ends the others.
pub(super) async fn run_parts<F>(
    side: &Side,
    done: &DoneParts,
    upload: Option<&dyn Upload>,
    parts: impl Iterator<Item = (u64, F)>,
) -> Result<Vec<Checksums>>
where
    F: Future<Output = Result<Checksums>> + Send + 'static,
{
    let flow = &side.flow;
    let (mut running, count) = (JoinSet::new(), parts.size_hint().0);
    let collect = |ended: Result<(u32, Result<Checksums>), JoinError>| {
        let (number, checksums) =
            ended.map_err(|error| ErrorKind::Other.because(error.to_string()))?;
        checksums.map(|checksums| done.insert(number, checksums))
    };
    let has_room = |running: usize| {
        flow.parts_per_object.has_room(running)
            && upload.is_none_or(|upload| running < upload.parts_wanted())
    };
    let all = async {
        for (number, (memory, part)) in (1..).zip(parts) {
            if done.has(number) {
                continue;
            }
            if flow.yielding.is_cancelled() {
                return Err(left_to_others());
            }
            while !has_room(running.len())
                && let Some(ended) = running.join_next().await
            {
                collect(ended)?;
            }
            let room = async {
                (flow.streams.acquire().await, flow.memory.reserve_for_part(memory).await)
            };
            let mut room = std::pin::pin!(side.unless_stopped(room));
            let room = loop {
                tokio::select! {
                    biased;
                    Some(ended) = running.join_next() => collect(ended)?,
                    room = &mut room => break room?,
                }
            };
            running.spawn(async move {
                let _room = room;
                (number, part.await)
            });
        }
        while let Some(ended) = running.join_next().await {
            collect(ended)?;
        }
        Result::<()>::Ok(())
    };
    let outcome = flow.unless_yielding(all).await.and_then(|outcome| outcome);
    if outcome.as_ref().is_err_and(|error| flow.has_yielded(error)) {
        let last_parts = async {
            while let Some(ended) = running.join_next().await {
                collect(ended).ok();
            }
        };
        timeout(LAST_PARTS, last_parts).await.ok();
    }
    // No part may still be on its way when the upload is aborted.
    running.shutdown().await;
    let done = done.all();
    // An object whose last parts have just arrived is not worth handing over.
    outcome.or_else(|error| match flow.has_yielded(&error) && done.len() == count {
        true => Ok(()),
        false => Err(error),
    })?;
    Ok(done.into_values().collect())
}

/// The whole object's CRCs, in every algorithm that all parts have one in.
pub(super) fn combine(layout: &Layout, parts: &[Checksums]) -> Checksums {
    let combined = |algorithm: Algorithm| {
        let first = parts.first()?.get(algorithm)?;
        parts.iter().zip(&layout.parts).skip(1).try_fold(first, |crc, (part, range)| {
            crc.followed_by(&part.get(algorithm)?, range.end - range.start)
        })
    };
    Algorithm::ALL.into_iter().filter_map(combined).collect()
}
