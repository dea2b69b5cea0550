//! Looks closer at two objects of one size, as cheaply as their stores allow.

use sealift_core::{Algorithm, ContentTag, Digest, Entry, ErrorKind, Head, Kind, Result};

use crate::copy::{self, Expected, Verdict, attributes, measure};
use crate::flow::Side;
use crate::run::Run;

/// Up to this size, an MD5 that may prove nothing costs less than a request.
const CHEAP_TO_HASH: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Comparison {
    /// With a digest of the content, where one came up.
    Equal(Option<Digest>),
    Different,
}

pub(crate) async fn compare(run: &Run, source: &Entry, sink: &Entry) -> Result<Comparison> {
    let preserve = run.options.preserve;
    if sink.kind == Kind::Symlink && !preserve.symlink {
        return Ok(Comparison::Different);
    }
    let mut sides = [(&run.source, source), (&run.sink, sink)];
    // From here on, the first side is the one that is cheaper to read.
    let swapped = run.sink.is_local() && !run.source.is_local();
    if swapped {
        sides.reverse();
    }
    let [(near, near_entry), (_, far_entry)] = sides;
    if near.is_local()
        && !preserve.anything()
        && source.size <= CHEAP_TO_HASH
        && let Some(ContentTag { md5, parts: 0 }) = far_entry.tag
        && let Some(md5) = Digest::new(Algorithm::Md5, &md5)
        && let (checksums, Verdict::Matches) =
            measure(near, near_entry, &Expected::Whole(md5)).await?
    {
        return Ok(Comparison::Equal(checksums.preferred()));
    }

    let (source_head, sink_head) =
        tokio::try_join!(head(run, &run.source, source), head(run, &run.sink, sink))?;
    let wanted = attributes::for_sink(run, source, source_head.metadata.clone()).file;
    let stray_link = sink.kind == Kind::Symlink && !wanted.is_symlink;
    if stray_link || !attributes::are_in_place(wanted, sink_head.metadata.file) {
        return Ok(Comparison::Different);
    }
    let mut heads = [(&run.source, &source_head), (&run.sink, &sink_head)];
    if swapped {
        heads.reverse();
    }
    compare_content(heads).await
}

async fn head(run: &Run, side: &Side, entry: &Entry) -> Result<Head> {
    if side.is_local() && !run.options.preserve.anything() {
        return Ok(Head { entry: entry.clone(), ..Head::default() });
    }
    copy::head_of(side, entry).await
}

async fn compare_content([near, far]: [(&Side, &Head); 2]) -> Result<Comparison> {
    let judged =
        |equal: bool, digest| if equal { Comparison::Equal(digest) } else { Comparison::Different };
    let (ours, theirs) = (&near.1.entry, &far.1.entry);
    if let Some(equal) = ours.checksums.agree_with(&theirs.checksums) {
        return Ok(judged(equal, ours.checksums.preferred()));
    }
    let same_tag = ours.tag.is_some() && ours.tag == theirs.tag;
    let same_parts = near.1.parts_digest.is_some() && near.1.parts_digest == far.1.parts_digest;
    if ours.size == 0 || same_tag || same_parts {
        return Ok(Comparison::Equal(None));
    }
    for ((reader, read), (holder, held)) in [(near, far), (far, near)] {
        let expected = Expected::of(holder, held).await?;
        if !matches!(expected, Expected::Nothing) {
            let (checksums, verdict) = measure(reader, &read.entry, &expected).await?;
            return Ok(judged(verdict == Verdict::Matches, checksums.preferred()));
        }
    }
    let read = |side, entry| measure(side, entry, &Expected::Nothing);
    let ((ours, _), (theirs, _)) = tokio::try_join!(read(near.0, ours), read(far.0, theirs))?;
    let equal =
        ours.agree_with(&theirs).ok_or_else(|| ErrorKind::Other.because("nothing was hashed"))?;
    Ok(judged(equal, ours.preferred()))
}
