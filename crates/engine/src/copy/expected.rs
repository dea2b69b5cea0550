//! The digest that an object's bytes must have, and checking them against it in order.

use futures::{StreamExt, TryStreamExt, stream};
use sealift_core::{
    Algorithm, Assurance, Checksums, Chunk, Digest, Error, ErrorKind, Head, PartsDigest, Result,
};

use super::digester::Digester;
use crate::flow::{Md5Lanes, Seat, Side};

#[derive(Clone, Debug)]
pub(crate) enum Expected {
    Nothing,
    Whole(Digest),
    /// With the length of each part.
    Parts(PartsDigest, Vec<u64>),
}

impl Expected {
    /// The cheapest check that `head` allows.
    pub async fn of(side: &Side, head: &Head) -> Result<Self> {
        let whole = head.entry.checksums.preferred();
        if let Some(digest) = head.parts_digest
            && !whole.is_some_and(|whole| whole.algorithm().is_crc())
            && let Some(sizes) = Box::pin(part_sizes(side, head)).await?
        {
            return Ok(Self::Parts(digest, sizes));
        }
        Ok(whole.map_or(Self::Nothing, Self::Whole))
    }

    pub fn whole_crc(&self) -> Option<Algorithm> {
        match self {
            Self::Whole(digest) => Some(digest.algorithm()).filter(|algorithm| algorithm.is_crc()),
            _ => None,
        }
    }

    /// Judges by whole-object digests that are already at hand, or by those of the parts.
    pub fn judge(&self, whole: &Checksums, parts: &[Checksums]) -> Verdict {
        let matches = match self {
            Self::Nothing => None,
            Self::Whole(digest) => whole.get(digest.algorithm()).map(|actual| actual == *digest),
            Self::Parts(expected, _) => {
                let algorithm = expected.digest.algorithm();
                let digests: Option<Vec<_>> =
                    parts.iter().map(|part| part.get(algorithm)).collect();
                digests.map(|digests| PartsDigest::of(algorithm, &digests) == *expected)
            }
        };
        match matches {
            None => Verdict::Unchecked,
            Some(true) => Verdict::Matches,
            Some(false) => Verdict::Differs,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Matches,
    Differs,
    Unchecked,
}

impl Verdict {
    /// For a verdict on what stores say, rather than on bytes that we have hashed.
    pub fn resting_on(self, assurance: Assurance) -> Self {
        match (self, assurance) {
            (Self::Matches, Assurance::Claimed) => Self::Unchecked,
            _ => self,
        }
    }

    pub fn unless_it_differs(self) -> Result<Self> {
        if self == Self::Differs { Err(mismatch()) } else { Ok(self) }
    }
}

fn mismatch() -> Error {
    ErrorKind::Corrupt.because("the bytes read do not match the checksum that the source holds")
}

/// Asks for every part: uploaders are free to give each another size.
pub(crate) async fn part_sizes(side: &Side, head: &Head) -> Result<Option<Vec<u64>>> {
    let Some(PartsDigest { parts, .. }) = head.parts_digest else { return Ok(None) };
    let sizes = stream::iter(1..parts).map(|number| async move {
        let _permit = side.flow.lookups.acquire().await;
        let size = side.call(|| side.store.part_size(&head.entry, number)).await?;
        size.ok_or_else(|| ErrorKind::Unsupported.because("the store does not tell its part sizes"))
    });
    let mut sizes: Vec<u64> = match sizes.buffered(32).try_collect().await {
        Err(error) if error.kind == ErrorKind::Unsupported => return Ok(None),
        sizes => sizes?,
    };
    let last = sizes.iter().try_fold(head.entry.size, |left, size| left.checked_sub(*size));
    Ok(last.map(|last| {
        sizes.push(last);
        sizes
    }))
}

/// Checks bytes that arrive in order.
#[derive(Clone)]
pub(crate) struct Verifier {
    /// The lengths of the parts after the current one, the next last.
    later_parts: Vec<u64>,
    left_in_part: u64,
    fresh: Digester,
    hasher: Digester,
    parts: Vec<Checksums>,
}

impl Verifier {
    pub fn new(lanes: &Md5Lanes, expected: &Expected, size: u64) -> Self {
        let (algorithm, mut later_parts) = match expected {
            Expected::Nothing => (None, Vec::new()),
            Expected::Whole(digest) => (Some(digest.algorithm()), Vec::new()),
            Expected::Parts(parts, sizes) => {
                (Some(parts.digest.algorithm()), sizes.iter().rev().copied().collect())
            }
        };
        let left_in_part = later_parts.pop().unwrap_or(u64::MAX);
        let fresh = Digester::new(lanes, algorithm, size);
        Self { later_parts, left_in_part, hasher: fresh.clone(), fresh, parts: Vec::new() }
    }

    pub fn seat(&self) -> Option<Seat> {
        self.hasher.seat()
    }

    pub async fn update(&mut self, chunk: &Chunk) {
        for mut bytes in chunk.clone().into_bytes() {
            while bytes.len() as u64 > self.left_in_part {
                let end_of_part = bytes.split_to(self.left_in_part as usize);
                self.hasher.update(&Chunk::Data(end_of_part)).await;
                self.end_part().await;
            }
            self.left_in_part -= bytes.len() as u64;
            self.hasher.update(&Chunk::Data(bytes)).await;
        }
    }

    /// Frees each chunk as soon as it is hashed.
    pub async fn fed(mut self, body: Vec<Chunk>) -> Self {
        for chunk in body {
            self.update(&chunk).await;
        }
        self
    }

    pub async fn finish(mut self, expected: &Expected) -> Verdict {
        // The last part may be empty.
        while !self.later_parts.is_empty() {
            self.end_part().await;
        }
        self.end_part().await;
        expected.judge(&self.parts[0], &self.parts)
    }

    async fn end_part(&mut self) {
        let hasher = std::mem::replace(&mut self.hasher, self.fresh.clone());
        self.parts.push(hasher.finish().await);
        self.left_in_part = self.later_parts.pop().unwrap_or(u64::MAX);
    }
}
