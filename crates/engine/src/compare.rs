//! Looks closer at two objects of one size, as cheaply as their stores allow.

use sealift_core::{
    Algorithm, Assurance, Attribute, Checksums, ContentTag, Digest, Entry, ErrorKind, Head, Kind,
    Result,
};

use crate::copy::{self, Expected, Verdict, attributes, measure};
use crate::decide::show_equal_content;
use crate::flow::Side;
use crate::run::Run;

/// Up to this size, an MD5 that may prove nothing costs less than a request.
const CHEAP_TO_HASH: u64 = 1 << 20;
/// Up to this size, reading an object takes no longer than a lookup, which may settle nothing.
const CHEAP_TO_READ: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Comparison {
    /// With a digest of the content, where one came up.
    Equal(Option<Digest>),
    Different,
}

impl From<(Checksums, Verdict)> for Comparison {
    fn from((checksums, verdict): (Checksums, Verdict)) -> Self {
        match verdict {
            Verdict::Matches => Self::Equal(checksums.preferred()),
            Verdict::Differs | Verdict::Unchecked => Self::Different,
        }
    }
}

/// The source's and the sink's `T`, the side that is cheaper to read first.
type Sides<'a, T> = [(&'a Side, &'a T); 2];

fn sides<'a, T>(run: &'a Run, source: &'a T, sink: &'a T) -> Sides<'a, T> {
    let mut sides = [(&run.source, source), (&run.sink, sink)];
    if run.sink.is_local() && !run.source.is_local() {
        sides.reverse();
    }
    sides
}

pub(crate) async fn compare(run: &Run, source: &Entry, sink: &Entry) -> Result<Comparison> {
    if sink.kind == Kind::Symlink && !run.options.preserve.has(Attribute::Symlink) {
        return Ok(Comparison::Different);
    }
    let only_bytes_matter = run.options.only_bytes_matter();
    if only_bytes_matter && let Some(comparison) = without_lookups(sides(run, source, sink)).await?
    {
        return Ok(comparison);
    }
    let (source, sink) =
        tokio::try_join!(head(run, &run.source, source), head(run, &run.sink, sink))?;
    if !only_bytes_matter && !attributes::sink_has_all(run, &source, &sink).await? {
        return Ok(Comparison::Different);
    }
    compare_content(sides(run, &source, &sink), run.assurance()).await
}

/// Reads one side, if that is cheap, against what the other's listing says.
async fn without_lookups([near, far]: Sides<'_, Entry>) -> Result<Option<Comparison>> {
    for ((reader, read), (holder, held)) in [(near, far), (far, near)] {
        if !holder.digests_prove() {
            continue;
        }
        if let Some(digest) = held.checksums.preferred()
            && (reader.is_local() || read.size <= CHEAP_TO_READ)
        {
            return match measure(reader, read, &Expected::Whole(digest)).await {
                Err(error) if error.kind == ErrorKind::Archived => Ok(None),
                measured => Ok(Some(measured?.into())),
            };
        }
        if reader.is_local()
            && read.size <= CHEAP_TO_HASH
            && let Some(ContentTag { md5, parts: 0 }) = held.tag
            && let Some(md5) = Digest::new(Algorithm::Md5, &md5)
            && let measured @ (_, Verdict::Matches) =
                measure(reader, read, &Expected::Whole(md5)).await?
        {
            return Ok(Some(measured.into()));
        }
    }
    Ok(None)
}

async fn head(run: &Run, side: &Side, entry: &Entry) -> Result<Head> {
    let listing_says_all = side.is_local() || entry.checksums.preferred().is_some();
    if listing_says_all && run.options.only_bytes_matter() {
        return Ok(Head { entry: entry.clone(), ..Head::default() });
    }
    copy::head_of(side, entry).await
}

async fn compare_content([near, far]: Sides<'_, Head>, assurance: Assurance) -> Result<Comparison> {
    let (ours, theirs) = (&near.1.entry, &far.1.entry);
    if ours.checksums.agree_with(&theirs.checksums) == Some(false) {
        return Ok(Comparison::Different);
    }
    let same_parts = near.1.parts_digest.is_some() && near.1.parts_digest == far.1.parts_digest;
    if show_equal_content(ours, theirs, assurance)
        || (same_parts && assurance == Assurance::Computed)
    {
        return Ok(Comparison::Equal(ours.checksums.preferred()));
    }
    let mut ways = [(near, far), (far, near)];
    // A CRC is the cheapest to check, and needs no sizes of parts.
    if ours.checksums.preferred().is_some_and(|digest| digest.algorithm().is_crc()) {
        ways.reverse();
    }
    for ((reader, read), (holder, held)) in ways {
        if !holder.digests_prove() {
            continue;
        }
        let expected = Expected::of(holder, held).await?;
        if !matches!(expected, Expected::Nothing) {
            match measure(reader, &read.entry, &expected).await {
                Err(error) if error.kind == ErrorKind::Archived => {}
                measured => return Ok(measured?.into()),
            }
        }
    }
    read_both([(near.0, ours), (far.0, theirs)]).await
}

async fn read_both([(near, ours), (far, theirs)]: Sides<'_, Entry>) -> Result<Comparison> {
    let nothing_hashed = || ErrorKind::Other.because("nothing was hashed");
    // A local file that contradicts the other side's claim spares us the download.
    if let Some(claim) = theirs.checksums.preferred().filter(|_| near.is_local()) {
        let (checksums, verdict) = measure(near, ours, &Expected::Whole(claim)).await?;
        if verdict == Verdict::Differs {
            return Ok(Comparison::Different);
        }
        let crc = checksums.preferred().ok_or_else(nothing_hashed)?;
        return Ok(measure(far, theirs, &Expected::Whole(crc)).await?.into());
    }
    let read = |side, entry| measure(side, entry, &Expected::Nothing);
    let ((ours, _), (theirs, _)) = tokio::try_join!(read(near, ours), read(far, theirs))?;
    let equal = ours.agree_with(&theirs).ok_or_else(nothing_hashed)?;
    Ok(if equal { Comparison::Equal(ours.preferred()) } else { Comparison::Different })
}
