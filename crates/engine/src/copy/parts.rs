//! Runs the parts of one large object side by side.

use sealift_core::{Algorithm, Checksums, ErrorKind, Result};
use tokio::task::{JoinError, JoinSet};

use super::layout::Layout;
use crate::flow::Side;

/// Starts the parts in order, each once it has a stream slot and the memory that it names, and
/// returns their checksums in order. The first error ends the others.
pub(super) async fn run_parts<F>(
    side: &Side,
    parts: impl Iterator<Item = (u64, F)>,
) -> Result<Vec<Checksums>>
where
    F: Future<Output = Result<Checksums>> + Send + 'static,
{
    let flow = &side.flow;
    let mut running = JoinSet::new();
    let mut finished = Vec::new();
    let mut collect = |ended: Result<(usize, Result<Checksums>), JoinError>| {
        let (index, checksums) =
            ended.map_err(|error| ErrorKind::Other.because(error.to_string()))?;
        checksums.map(|checksums| finished.push((index, checksums)))
    };
    let all = async {
        for (index, (memory, part)) in parts.enumerate() {
            while !flow.parts_per_object.has_room(running.len())
                && let Some(ended) = running.join_next().await
            {
                collect(ended)?;
            }
            let room = async { (flow.streams.acquire().await, flow.memory.reserve(memory).await) };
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
                (index, part.await)
            });
        }
        while let Some(ended) = running.join_next().await {
            collect(ended)?;
        }
        Result::<()>::Ok(())
    };
    let outcome = all.await;
    // No part may still be on its way when the upload is aborted.
    running.shutdown().await;
    outcome?;
    finished.sort_unstable_by_key(|(index, _)| *index);
    Ok(finished.into_iter().map(|(_, checksums)| checksums).collect())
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
