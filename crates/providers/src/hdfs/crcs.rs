//! Checks a packet against the CRCs of its pieces.
//!
//! A CRC of 512 bytes is mostly set-up. So the pieces' CRCs are combined, and compared with one
//! CRC of them all.

use std::array::from_fn;
use std::sync::LazyLock;

use sealift_core::{Algorithm, Digest};

pub const CRC_LEN: usize = 4;
/// HDFS's default, with CRC32C.
const USUAL_PIECE: usize = 512;

/// What each byte of a CRC32C contributes to the CRC once another piece has followed.
static CARRIED: LazyLock<[[u32; 256]; CRC_LEN]> = LazyLock::new(|| {
    let digest = |crc: u32| Digest::new(Algorithm::Crc32c, &crc.to_be_bytes());
    let carry = |crc| digest(crc)?.followed_by(&digest(0)?, USUAL_PIECE as u64);
    from_fn(|place| {
        let of_bit =
            |bit: usize| carry(1u32 << (8 * place + bit)).map_or(0, |it| it.to_crc() as u32);
        let bits: [u32; 8] = from_fn(of_bit);
        from_fn(|byte| (0..8).filter(|bit| byte >> bit & 1 == 1).fold(0, |sum, it| sum ^ bits[it]))
    })
});

/// `crcs` holds one for each piece of `data`. The last piece may be short.
pub fn match_pieces(algorithm: Algorithm, piece_len: usize, data: &[u8], crcs: &[u8]) -> bool {
    let is_usual = (algorithm, piece_len) == (Algorithm::Crc32c, USUAL_PIECE);
    let combined = if is_usual { data.len() / USUAL_PIECE } else { 0 };
    let (data, other_data) = data.split_at(combined * USUAL_PIECE);
    let (crcs, other_crcs) = crcs.split_at(combined * CRC_LEN);
    let mut others = other_data.chunks(piece_len).zip(other_crcs.chunks(CRC_LEN));
    algorithm.digest(data).to_crc() == u64::from(combine(crcs))
        && others.all(|(piece, crc)| algorithm.digest(piece).as_bytes() == crc)
}

fn combine(crcs: &[u8]) -> u32 {
    crcs.as_chunks().0.iter().fold(0, |so_far, &next| {
        let bytes = so_far.to_le_bytes().into_iter().zip(&*CARRIED);
        bytes.fold(u32::from_be_bytes(next), |sum, (byte, table)| sum ^ table[usize::from(byte)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn right_crcs_match_and_a_changed_byte_or_swapped_pieces_do_not() {
        let mut noise = vec![0; 4 * USUAL_PIECE];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        let schemes = [(Algorithm::Crc32c, 512), (Algorithm::Crc32c, 500), (Algorithm::Crc32, 512)];
        for (algorithm, piece_len) in schemes {
            for len in [0, 1, 512, 1100, 2048] {
                let data = &noise[..len];
                let crc = |piece| algorithm.digest(piece).as_bytes().to_vec();
                let crcs = data.chunks(piece_len).flat_map(crc);
                let packet: Vec<u8> = data.iter().copied().chain(crcs).collect();
                let matches =
                    |it: &[u8]| match_pieces(algorithm, piece_len, &it[..len], &it[len..]);
                assert!(matches(&packet), "{algorithm} of {len} in {piece_len}s");
                for at in 0..packet.len() {
                    let mut changed = packet.clone();
                    changed[at] ^= 1 << (at % 8);
                    assert!(!matches(&changed), "byte {at} of {len}");
                }
                if len >= 2 * piece_len {
                    let mut swapped = packet.clone();
                    swapped[..2 * piece_len].rotate_left(piece_len);
                    assert!(!matches(&swapped));
                }
            }
        }
    }
}
