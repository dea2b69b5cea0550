//! Asks a data node for a range of a block, and checks the packets that it sends.

use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use sealift_core::{Algorithm, Error, ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::crcs::{CRC_LEN, match_pieces};
use super::messages::{PacketHeader, ReadOutcome, ReadReply, ReadRequest};

/// Version 28 of the protocol, and its operation for reading a block.
const READ_BLOCK: [u8; 3] = [0, 28, 81];
const SUCCESS: i32 = 0;
const CHECKSUMS_MATCHED: i32 = 6;
/// Holds several packets of the usual 64 KiB, and stays in the processor's cache.
const BUFFER: usize = 512 << 10;
pub const PATIENCE: Duration = Duration::from_secs(5);

pub struct Packets<S> {
    incoming: Incoming<S>,
    crc: Algorithm,
    bytes_per_crc: usize,
    wanted: Range<u64>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Packets<S> {
    /// `block` is as the name node described it.
    pub async fn ask(mut socket: S, block: Bytes, wanted: Range<u64>) -> Result<Self> {
        let request = ReadRequest::new(block, &wanted).encode_length_delimited_to_vec();
        socket.write_all(&[&READ_BLOCK[..], &request].concat()).await?;
        let mut incoming = Incoming { socket, buffer: BytesMut::new() };
        // Only a refusal is too long for its length to fit one byte.
        let len = incoming.take(1).await?.try_get_i8().ok().and_then(|len| len.try_into().ok());
        let reply: ReadReply = decode(incoming.take(len.ok_or_else(unusable)?).await?)?;
        let checksum = reply.checksums.filter(|_| reply.status == SUCCESS).ok_or_else(unusable)?;
        let (crc, bytes_per_crc) = match (checksum.scheme.kind, checksum.scheme.bytes_per_crc) {
            (1, len @ 1..) => (Algorithm::Crc32, len as usize),
            (2, len @ 1..) => (Algorithm::Crc32c, len as usize),
            _ => return Err(unusable()),
        };
        Ok(Self { incoming, crc, bytes_per_crc, wanted })
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.wanted.is_empty() {
            return Ok(None);
        }
        let (offset, data) = self.checked_packet().await?;
        // Packets begin and end where CRCs do, which may be outside the range.
        let start = self.wanted.start % self.bytes_per_crc as u64;
        if offset != self.wanted.start - start || start >= data.len() as u64 {
            return Err(unusable());
        }
        let end = (self.wanted.end - offset).min(data.len() as u64);
        self.wanted.start = offset + end;
        if self.wanted.is_empty() {
            self.take_leave().await.ok();
        }
        Ok(Some(data.slice(start as usize..end as usize)))
    }

    /// Returns its place in the block, and its data.
    async fn checked_packet(&mut self) -> Result<(u64, Bytes)> {
        let mut lengths = self.incoming.take(6).await?;
        // The first length counts itself, the CRCs and the data.
        let len = (lengths.get_u32() as usize).checked_sub(4).ok_or_else(unusable)?;
        let header_len = usize::from(lengths.get_u16());
        drop(lengths);
        let mut data = self.incoming.take(header_len.saturating_add(len)).await?;
        let header: PacketHeader = decode(data.split_to(header_len))?;
        let crcs_len = (header.data_len as usize).div_ceil(self.bytes_per_crc) * CRC_LEN;
        if len.checked_sub(crcs_len) != Some(header.data_len as usize) {
            return Err(unusable());
        }
        let crcs = data.split_to(crcs_len);
        match match_pieces(self.crc, self.bytes_per_crc, &data, &crcs) {
            true => Ok((header.offset, data)),
            false => Err(ErrorKind::Corrupt.because("a block does not match its CRCs")),
        }
    }

    /// Without this, the data node logs an error.
    async fn take_leave(&mut self) -> Result<()> {
        let _empty_last = self.checked_packet().await?;
        let outcome = ReadOutcome { status: CHECKSUMS_MATCHED }.encode_length_delimited_to_vec();
        Ok(self.incoming.socket.write_all(&outcome).await?)
    }
}

struct Incoming<S> {
    socket: S,
    /// Used again as soon as all that was taken from it is dropped.
    buffer: BytesMut,
}

impl<S: AsyncRead + Unpin> Incoming<S> {
    async fn take(&mut self, len: usize) -> Result<Bytes> {
        if len > BUFFER {
            return Err(unusable());
        }
        if self.buffer.capacity() < len {
            self.buffer.reserve(BUFFER - self.buffer.len());
        }
        while self.buffer.len() < len {
            let read = timeout(PATIENCE, self.socket.read_buf(&mut self.buffer)).await;
            if read.map_err(|_| unusable())?? == 0 {
                return Err(unusable());
            }
        }
        Ok(self.buffer.split_to(len).freeze())
    }
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(|_| unusable())
}

pub fn unusable() -> Error {
    ErrorKind::Transient.because("the data node did not send the bytes that were asked for")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Success, with a CRC32C for every four bytes.
    const REPLY: [u8; 11] = [10, 0x08, 0, 0x22, 6, 0x0a, 4, 0x08, 2, 0x10, 4];

    fn packet(offset: u64, data: &[u8]) -> Vec<u8> {
        let header = PacketHeader { offset, data_len: data.len() as u32 }.encode_to_vec();
        let crc = |piece| Algorithm::Crc32c.digest(piece).as_bytes().to_vec();
        let crcs: Vec<_> = data.chunks(4).flat_map(crc).collect();
        let (len, header_len) = ((4 + crcs.len() + data.len()) as u32, header.len() as u16);
        [&len.to_be_bytes()[..], &header_len.to_be_bytes(), &header, &crcs, data].concat()
    }

    async fn read(sent: &[u8]) -> Result<Vec<u8>> {
        let socket = tokio::io::join(sent, tokio::io::sink());
        let (mut packets, mut all) = (Packets::ask(socket, Bytes::new(), 5..17).await?, Vec::new());
        while let Some(data) = packets.next().await? {
            all.extend(data);
        }
        Ok(all)
    }

    #[tokio::test]
    async fn no_flipped_bit_cut_or_lost_packet_gives_other_bytes() {
        let [first, second] = [packet(4, b"456789ab"), packet(12, b"cdefgh")];
        let sent = [&REPLY[..], &first, &second].concat();
        assert_eq!(read(&sent).await.unwrap(), b"56789abcdefg");
        assert!(read(&[&REPLY[..], &second].concat()).await.is_err());
        assert!(read(&[&REPLY[..], &first, &first].concat()).await.is_err());
        for at in 0..sent.len() {
            assert!(read(&sent[..at]).await.is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut sent = sent.clone();
                sent[at] ^= 1 << bit;
                let read = read(&sent).await.ok();
                assert!(read.is_none_or(|read| read == b"56789abcdefg"), "bit {bit} of {at}");
            }
        }
    }
}
