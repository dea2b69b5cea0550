//! A copy that the store makes by itself, in one request.

use futures::FutureExt;
use sealift_core::{ErrorKind, Metadata, Result};

use super::expected::Verdict;
use super::{Copy, SLOW_REQUEST, Sent, head_of};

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
            Ok(Some(false)) => {
                return Err(ErrorKind::Corrupt
                    .because("the store's own copy has another checksum than its source"));
            }
            // The copy is made, whatever has become of its source since.
            Ok(None) | Err(_) => Verdict::Unchecked,
        }
    };
    let digest = written.checksums.preferred();
    Ok(copy.sent(std::future::ready(Ok(written)).boxed(), verdict, digest))
}
