//! Digests of an object's bytes, and how to compute and combine them.

use std::cell::Cell;
use std::fmt;

use crc_fast::CrcAlgorithm;
use md5::Digest as _;
use smallvec::SmallVec;

/// A checksum algorithm. The order is the order of preference: cheap and strong first.
///
/// The numbers are stored in receipts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Algorithm {
    Crc64Nvme = 1,
    Crc32c = 2,
    Crc32 = 3,
    Sha256 = 4,
    Sha1 = 5,
    Md5 = 6,
}

impl Algorithm {
    pub const ALL: [Self; 6] =
        [Self::Crc64Nvme, Self::Crc32c, Self::Crc32, Self::Sha256, Self::Sha1, Self::Md5];

    pub fn digest_len(self) -> usize {
        match self {
            Self::Crc32c | Self::Crc32 => 4,
            Self::Crc64Nvme => 8,
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }

    /// CRCs of parts combine into the CRC of the whole, so parts can be hashed in any order.
    pub fn is_crc(self) -> bool {
        self.crc().is_some()
    }

    pub fn digest(self, bytes: &[u8]) -> Digest {
        match self.crc() {
            Some(crc) => Digest::from_crc(self, crc_fast::checksum(crc, bytes)),
            None => {
                let mut state = State::new(self);
                state.update(bytes);
                state.finish()
            }
        }
    }

    fn crc(self) -> Option<CrcAlgorithm> {
        match self {
            Self::Crc64Nvme => Some(CrcAlgorithm::Crc64Nvme),
            Self::Crc32c => Some(CrcAlgorithm::Crc32Iscsi),
            Self::Crc32 => Some(CrcAlgorithm::Crc32IsoHdlc),
            Self::Sha256 | Self::Sha1 | Self::Md5 => None,
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crc64Nvme => "CRC64NVME",
            Self::Crc32c => "CRC32C",
            Self::Crc32 => "CRC32",
            Self::Sha256 => "SHA256",
            Self::Sha1 => "SHA1",
            Self::Md5 => "MD5",
        })
    }
}

/// A checksum together with its algorithm, so that one kind cannot pass for another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest {
    algorithm: Algorithm,
    bytes: [u8; 32],
}

impl Digest {
    /// `None` if `value` has the wrong length. CRCs are big-endian.
    pub fn new(algorithm: Algorithm, value: &[u8]) -> Option<Self> {
        (value.len() == algorithm.digest_len()).then(|| Self::padded(algorithm, value))
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.algorithm.digest_len()]
    }

    /// The CRC of this digest's bytes followed by the `next_len` bytes that `next` covers.
    pub fn followed_by(&self, next: &Self, next_len: u64) -> Option<Self> {
        let crc = self.algorithm.crc().filter(|_| self.algorithm == next.algorithm)?;
        let combined = crc_fast::checksum_combine(crc, self.to_crc(), next.to_crc(), next_len);
        Some(Self::from_crc(self.algorithm, combined))
    }

    fn padded(algorithm: Algorithm, value: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..value.len()].copy_from_slice(value);
        Self { algorithm, bytes }
    }

    fn from_crc(algorithm: Algorithm, crc: u64) -> Self {
        Self::padded(algorithm, &crc.to_be_bytes()[8 - algorithm.digest_len()..])
    }

    /// A CRC as a number.
    pub fn to_crc(self) -> u64 {
        self.as_bytes().iter().fold(0, |crc, &byte| crc << 8 | u64::from(byte))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.algorithm, const_hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A digest of the digests of an object's parts, such as a multipart ETag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartsDigest {
    pub digest: Digest,
    pub parts: u32,
}

impl PartsDigest {
    pub fn of(algorithm: Algorithm, parts: &[Digest]) -> Self {
        let joined: Vec<u8> = parts.iter().flat_map(Digest::as_bytes).copied().collect();
        Self { digest: algorithm.digest(&joined), parts: parts.len() as u32 }
    }
}

/// Digests of the same bytes, at most one for each algorithm, the preferred one first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checksums(SmallVec<[Digest; 1]>);

impl Checksums {
    pub fn insert(&mut self, digest: Digest) {
        match self.0.binary_search_by_key(&digest.algorithm, Digest::algorithm) {
            Ok(at) => self.0[at] = digest,
            Err(at) => self.0.insert(at, digest),
        }
    }

    pub fn get(&self, algorithm: Algorithm) -> Option<Digest> {
        self.iter().find(|digest| digest.algorithm == algorithm)
    }

    pub fn preferred(&self) -> Option<Digest> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = Digest> {
        self.0.iter().copied()
    }

    /// Whether both describe the same bytes; `None` if they have no algorithm in common.
    pub fn agree_with(&self, other: &Self) -> Option<bool> {
        self.iter()
            .filter_map(|ours| other.get(ours.algorithm).map(|theirs| ours == theirs))
            .reduce(|a, b| a && b)
    }
}

impl FromIterator<Digest> for Checksums {
    fn from_iter<I: IntoIterator<Item = Digest>>(digests: I) -> Self {
        let mut checksums = Self::default();
        digests.into_iter().for_each(|digest| checksums.insert(digest));
        checksums
    }
}

/// Computes several digests in one pass.
#[derive(Clone, Default)]
pub struct Hasher(Vec<State>);

impl Hasher {
    pub fn new(algorithms: impl IntoIterator<Item = Algorithm>) -> Self {
        let mut algorithms: SmallVec<[Algorithm; 8]> = algorithms.into_iter().collect();
        algorithms.sort_unstable();
        algorithms.dedup();
        Self(algorithms.into_iter().map(State::new).collect())
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.iter_mut().for_each(|state| state.update(bytes));
    }

    /// Hashes `len` zero bytes. For a CRC this takes logarithmic time, however large the hole.
    pub fn update_zeros(&mut self, len: u64) {
        self.0.iter_mut().for_each(|state| state.update_zeros(len));
    }

    pub fn finish(self) -> Checksums {
        self.0.into_iter().map(State::finish).collect()
    }
}

#[derive(Clone)]
enum State {
    Crc(Algorithm, Box<crc_fast::Digest>),
    Sha256(sha2::Sha256),
    Sha1(sha1::Sha1),
    Md5(md5::Md5),
}

impl State {
    fn new(algorithm: Algorithm) -> Self {
        match (algorithm, algorithm.crc()) {
            (_, Some(crc)) => Self::Crc(algorithm, Box::new(crc_fast::Digest::new(crc))),
            (Algorithm::Sha256, _) => Self::Sha256(sha2::Sha256::new()),
            (Algorithm::Sha1, _) => Self::Sha1(sha1::Sha1::new()),
            _ => Self::Md5(md5::Md5::new()),
        }
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Crc(_, state) => crc_fast::Digest::update(state, bytes),
            Self::Sha256(state) => state.update(bytes),
            Self::Sha1(state) => state.update(bytes),
            Self::Md5(state) => state.update(bytes),
        }
    }

    fn update_zeros(&mut self, mut len: u64) {
        let zeros = crate::body::ZEROS.as_slice();
        if let Self::Crc(algorithm, state) = self
            && let Some(crc) = algorithm.crc()
            && len > 16 * zeros.len() as u64
        {
            return state.combine(&crc_of_zeros(crc, len));
        }
        while len > 0 {
            let step = len.min(zeros.len() as u64);
            self.update(&zeros[..step as usize]);
            len -= step;
        }
    }

    fn finish(self) -> Digest {
        match self {
            Self::Crc(algorithm, state) => {
                Digest::from_crc(algorithm, crc_fast::Digest::finalize(&state))
            }
            Self::Sha256(state) => Digest::padded(Algorithm::Sha256, &state.finalize()),
            Self::Sha1(state) => Digest::padded(Algorithm::Sha1, &state.finalize()),
            Self::Md5(state) => Digest::padded(Algorithm::Md5, &state.finalize()),
        }
    }
}

/// Remembers its last answer: the parts of a large hole all ask the same, and combining is slow.
fn crc_of_zeros(crc: CrcAlgorithm, len: u64) -> crc_fast::Digest {
    thread_local!(static LAST: Cell<Option<(CrcAlgorithm, u64, crc_fast::Digest)>> = const { Cell::new(None) });
    if let Some((.., digest)) = LAST.get().filter(|last| (last.0, last.1) == (crc, len)) {
        return digest;
    }
    let zeros = crate::body::ZEROS.as_slice();
    let (mut digest, mut run) = (crc_fast::Digest::new(crc), crc_fast::Digest::new(crc));
    crc_fast::Digest::update(&mut digest, &zeros[..(len % zeros.len() as u64) as usize]);
    crc_fast::Digest::update(&mut run, zeros);
    let runs = len / zeros.len() as u64;
    for bit in 0..u64::BITS - runs.leading_zeros() {
        if runs >> bit & 1 == 1 {
            digest.combine(&run);
        }
        run.combine(&{ run });
    }
    LAST.set(Some((crc, len, digest)));
    digest
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRCS: [Algorithm; 3] = [Algorithm::Crc64Nvme, Algorithm::Crc32c, Algorithm::Crc32];

    #[test]
    fn digests_match_the_published_check_values() {
        let mut hasher = Hasher::new(Algorithm::ALL);
        hasher.update(b"1234");
        hasher.update(b"56789");
        let digests: Vec<_> = hasher.finish().iter().map(|digest| digest.to_string()).collect();
        let expected = [
            "CRC64NVME ae8b14860a799888",
            "CRC32C e3069283",
            "CRC32 cbf43926",
            "SHA256 15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225",
            "SHA1 f7c3bc1d808e04732adf679965ccc34ca7ae3441",
            "MD5 25f9e794323b453885f5181f1b624d0b",
        ];
        assert_eq!(digests, expected);
    }

    #[test]
    fn part_crcs_combine_into_the_whole() {
        for crc in CRCS {
            let combined = crc.digest(b"1234").followed_by(&crc.digest(b"56789"), 5);
            assert_eq!(combined, Some(crc.digest(b"123456789")));
        }
        let md5 = Algorithm::Md5.digest(b"1");
        assert_eq!(md5.followed_by(&md5, 1), None);
    }

    #[test]
    fn a_hole_hashes_like_the_zeros_it_stands_for() {
        for len in [0, 1, 70_000, 5_000_003] {
            let mut sparse = Hasher::new(CRCS.into_iter().chain([Algorithm::Md5]));
            sparse.update(b"head");
            let mut dense = sparse.clone();
            sparse.update_zeros(len as u64);
            dense.update(&vec![0; len]);
            sparse.update(b"tail");
            dense.update(b"tail");
            assert_eq!(sparse.finish(), dense.finish());
        }
    }

    #[test]
    fn different_algorithms_neither_agree_nor_disagree() {
        let of = |algorithm: Algorithm, bytes| Checksums::from_iter([algorithm.digest(bytes)]);
        let crc = of(Algorithm::Crc32c, b"a");
        assert_eq!(crc.agree_with(&of(Algorithm::Crc32, b"a")), None);
        assert_eq!(crc.agree_with(&of(Algorithm::Crc32c, b"a")), Some(true));
        assert_eq!(crc.agree_with(&of(Algorithm::Crc32c, b"b")), Some(false));
    }
}
