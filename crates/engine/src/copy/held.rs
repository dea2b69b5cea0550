//! A part's bytes, kept in memory for later.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Buf, Bytes};
use sealift_core::{Block, Chunk};

use crate::flow::Side;

const BLOCK: u64 = Block::SIZE as u64;

/// A chunk from the network keeps alive a buffer that may be several times its size. So it is
/// copied into blocks, which end at multiples of their size within the object.
pub(super) struct Held {
    packs: bool,
    position: u64,
    open: Option<Block>,
    /// What the last chunk had beyond a block. It would take a second while the first is written.
    overflow: Bytes,
    closed: VecDeque<Chunk>,
}

impl Held {
    pub fn new(source: &Side, part: &Range<u64>) -> Self {
        Self::at(part.start, !source.is_local() && part.end - part.start >= BLOCK)
    }

    fn at(position: u64, packs: bool) -> Self {
        Self { packs, position, open: None, overflow: Bytes::new(), closed: VecDeque::new() }
    }

    pub fn push(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Data(bytes) if self.packs && !Block::is_whole(&bytes) => {
                self.pack_overflow();
                self.overflow = bytes;
                self.fill_block();
            }
            chunk => {
                self.close();
                self.position += chunk.size();
                self.closed.push_back(chunk);
            }
        }
    }

    /// Lets [`Held::pop`] have the block that is being filled.
    pub fn close(&mut self) {
        self.pack_overflow();
        self.close_block();
    }

    fn pack_overflow(&mut self) {
        while !self.overflow.is_empty() {
            self.fill_block();
        }
    }

    fn fill_block(&mut self) {
        let mut bytes = std::mem::take(&mut self.overflow);
        let len = bytes.len().min((BLOCK - self.position % BLOCK) as usize);
        if len == 0 {
            return;
        }
        self.open.get_or_insert_with(Block::empty).append(&bytes[..len]);
        self.position += len as u64;
        if self.position.is_multiple_of(BLOCK) {
            self.close_block();
        }
        if len < bytes.len() {
            bytes.advance(len);
            self.overflow = bytes;
        }
    }

    fn close_block(&mut self) {
        self.closed.extend(self.open.take().map(|block| Chunk::Data(block.freeze())));
    }

    pub fn pop(&mut self) -> Option<Chunk> {
        self.closed.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_none() && self.overflow.is_empty() && self.closed.is_empty()
    }

    pub fn take_all(&mut self) -> Vec<Chunk> {
        self.close();
        self.closed.drain(..).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_block_is_not_begun_until_more_arrives() {
        let mut held = Held::at(BLOCK - 3, true);
        held.push(Chunk::Data("abcde".into()));
        assert!(held.pop().is_some_and(|block| block.size() == 3));
        assert!(held.open.is_none() && !held.is_empty());
        held.push(Chunk::Data("f".into()));
        assert!(matches!(&held.take_all()[..], [Chunk::Data(rest)] if rest == "def"));
    }

    #[test]
    fn chunks_come_back_in_order_in_blocks_that_follow_the_object() {
        let mut noise = vec![0; 5 << 20];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        let mut held = Held::at(3 * BLOCK - 7, true);
        noise.chunks(70_001).for_each(|it| held.push(Chunk::Data(Bytes::copy_from_slice(it))));
        let blocks: Vec<_> = held.take_all().into_iter().flat_map(Chunk::into_bytes).collect();
        let whole: Vec<_> = blocks.iter().map(|block| Block::is_whole(block)).collect();
        assert_eq!((blocks[0].len(), whole), (7, vec![false, true, true, false]));
        assert!(blocks.concat() == noise && held.is_empty());

        held.push(Chunk::Data(blocks[1].clone()));
        assert!(
            matches!(held.pop(), Some(Chunk::Data(kept)) if kept.as_ptr() == blocks[1].as_ptr())
        );
    }
}
