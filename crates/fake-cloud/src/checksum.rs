//! The checksums that S3 stores beside an object.

use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::CrcAlgorithm;
use md5::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Crc32,
    Crc32c,
    Crc64Nvme,
    Sha1,
    Sha256,
}

impl Algorithm {
    pub(crate) const ALL: [Self; 5] =
        [Self::Crc32, Self::Crc32c, Self::Crc64Nvme, Self::Sha1, Self::Sha256];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crc32 => "CRC32",
            Self::Crc32c => "CRC32C",
            Self::Crc64Nvme => "CRC64NVME",
            Self::Sha1 => "SHA1",
            Self::Sha256 => "SHA256",
        }
    }

    pub fn header(self) -> &'static str {
        match self {
            Self::Crc32 => "x-amz-checksum-crc32",
            Self::Crc32c => "x-amz-checksum-crc32c",
            Self::Crc64Nvme => "x-amz-checksum-crc64nvme",
            Self::Sha1 => "x-amz-checksum-sha1",
            Self::Sha256 => "x-amz-checksum-sha256",
        }
    }

    pub(crate) fn element(self) -> String {
        format!("Checksum{}", self.name())
    }

    pub fn checksum(self, bytes: &[u8]) -> Checksum {
        let crc =
            |kind, len: usize| crc_fast::checksum(kind, bytes).to_be_bytes()[8 - len..].into();
        let digest = match self {
            Self::Crc32 => crc(CrcAlgorithm::Crc32IsoHdlc, 4),
            Self::Crc32c => crc(CrcAlgorithm::Crc32Iscsi, 4),
            Self::Crc64Nvme => crc(CrcAlgorithm::Crc64Nvme, 8),
            Self::Sha1 => sha1::Sha1::digest(bytes).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
        };
        Checksum { algorithm: self, digest, parts: None }
    }

    pub(crate) fn composite<'a>(self, parts: impl Iterator<Item = &'a Checksum>) -> Checksum {
        let digests: Vec<_> = parts.map(|part| part.digest.as_slice()).collect();
        Checksum { parts: Some(digests.len()), ..self.checksum(&digests.concat()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
    /// For a composite checksum, the number of part checksums that it covers.
    pub parts: Option<usize>,
}

pub(crate) const FULL_OBJECT: &str = "FULL_OBJECT";
pub(crate) const COMPOSITE: &str = "COMPOSITE";

impl Checksum {
    /// The value as it appears in a header.
    pub fn text(&self) -> String {
        let digest = BASE64_STANDARD.encode(&self.digest);
        match self.parts {
            Some(parts) => format!("{digest}-{parts}"),
            None => digest,
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.parts.is_some() { COMPOSITE } else { FULL_OBJECT }
    }
}

pub(crate) fn md5(bytes: &[u8]) -> [u8; 16] {
    md5::Md5::digest(bytes).into()
}
