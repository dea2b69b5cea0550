//! An object's bytes on their way from one store to another.

use std::time::Instant;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::stream::BoxStream;

use crate::{Digest, Hasher, Result};

pub(crate) static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

/// Consecutive bytes of an object.
#[derive(Clone, Debug)]
pub enum Chunk {
    Data(Bytes),
    /// This many zero bytes that the source does not store: a sparse file's hole.
    Hole(u64),
}

impl Chunk {
    pub fn size(&self) -> u64 {
        match self {
            Self::Data(bytes) => bytes.len() as u64,
            Self::Hole(len) => *len,
        }
    }

    pub fn hash_into(&self, hasher: &mut Hasher) {
        match self {
            Self::Data(bytes) => hasher.update(bytes),
            Self::Hole(len) => hasher.update_zeros(*len),
        }
    }

    /// The logical bytes, with a hole spelt out, for stores that have no holes.
    pub fn into_bytes(self) -> impl Iterator<Item = Bytes> + Send {
        let (data, zeros) = match self {
            Self::Data(bytes) => (Some(bytes), 0),
            Self::Hole(len) => (None, len),
        };
        let step = ZEROS.len() as u64;
        let run =
            move |index| Bytes::from_static(&ZEROS[..step.min(zeros - index * step) as usize]);
        data.into_iter().chain((0..zeros.div_ceil(step)).map(run))
    }
}

pub type Chunks = BoxStream<'static, Result<Chunk>>;

/// One part of a large object. If `chunks` yields an error, the part must not be accepted.
pub struct Part {
    /// Counts from 1.
    pub number: u32,
    pub offset: u64,
    pub len: u64,
    pub chunks: Chunks,
    pub digest: PartDigest,
    /// When the source was asked for it.
    pub asked_at: Instant,
}

/// A part's digest, in the form that [`crate::Upload::part_check`] asked for.
pub enum PartDigest {
    None,
    Known(Digest),
    /// Resolves once `chunks` has been polled to its end.
    Trailing(oneshot::Receiver<Digest>),
}

impl PartDigest {
    /// For after the part's last chunk.
    pub async fn value(self) -> Option<Digest> {
        match self {
            Self::None => None,
            Self::Known(digest) => Some(digest),
            Self::Trailing(digest) => digest.await.ok(),
        }
    }
}
