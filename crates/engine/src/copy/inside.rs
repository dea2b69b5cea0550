//! A copy that the store makes by itself, in one request.

use futures::FutureExt;
use sealift_core::{Deletion, Error, ErrorKind, Metadata, Result, Version};

use super::expected::Verdict;
use super::{Copy, SLOW_REQUEST, Sent, head_of};
use crate::delete::delete_versions;

pub(super) async fn copy(copy: &Copy<'_>) -> Result<Sent> {
    let Copy { run, entry, .. } = *copy;
    let target = copy.target(Metadata::default());
    let request = |_| run.sink.store.copy_from(&*run.source.store, entry, &target);
    let written = run.sink.call_watched(SLOW_REQUEST.min(entry.size), request).await?;
    run.flow.objects.record_bytes(entry.size);
    let verdict = if entry.size == 0 || (entry.tag.is_some() && entry.tag == written.tag) {
        Verdict::Matches
    } else {
        match head_of(&run.source, entry)
            .await
            .map(|head| head.entry.checksums.agree_with(&written.checksums))
        {
            Ok(Some(true)) => Verdict::Matches,
            Ok(Some(false)) => return Err(withdraw(copy, written.version).await),
            // The copy is made, whatever has become of its source since.
            Ok(None) | Err(_) => Verdict::Unchecked,
        }
    };
    let digest = written.checksums.preferred();
    Ok(copy.sent(std::future::ready(Ok(written)).boxed(), verdict, digest))
}

/// The store commits before we can check, so a wrong copy has to be taken back.
async fn withdraw(copy: &Copy<'_>, version: Version) -> Error {
    let wrong = [Deletion { key: copy.entry.key.clone(), version }];
    let deleted = delete_versions(&copy.run.sink, &wrong).await.iter().all(Result::is_ok);
    let fate = if deleted { "was deleted again" } else { "could not be deleted" };
    ErrorKind::Corrupt
        .because(format!("the store's own copy had another checksum than its source, and {fate}"))
}
