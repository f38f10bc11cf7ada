//! The pool's stand-in for a caller's buffer.

use std::io::IoSlice;
use std::ops::{Deref, DerefMut};

/// `O_DIRECT` wants the address and the length to be multiples of the device's sector, which is at
/// least this large.
const SMALLEST_SECTOR: usize = 512;

/// And at most this large.
const LARGEST_SECTOR: usize = 64 << 10;

/// Bytes whose address suits `O_DIRECT` if that of the caller's buffer does.
#[derive(Default)]
pub(crate) struct Buffer {
    storage: Vec<u8>,
    /// The padding before the bytes.
    start: usize,
}

impl Buffer {
    /// The alignment that a stand-in for `model` needs.
    pub(crate) fn alignment_of<T>(model: &[T]) -> usize {
        // The largest power of two that divides all three.
        let common = 1 << (model.as_ptr().addr() | model.len() | LARGEST_SECTOR).trailing_zeros();
        if common >= SMALLEST_SECTOR { common } else { 1 }
    }

    fn with_room(len: usize, alignment: usize) -> Self {
        let mut storage = Vec::<u8>::with_capacity(len + alignment - 1);
        let start = storage.as_ptr().addr().wrapping_neg() % alignment;
        storage.resize(start, 0);
        Self { storage, start }
    }

    /// A copy of `parts`, joined.
    pub(crate) fn copy_of(parts: &[IoSlice<'_>]) -> Self {
        let len = parts.iter().map(|part| part.len()).sum();
        let mut copy = Self::with_room(len, parts.first().map_or(1, |p| Self::alignment_of(p)));
        parts.iter().for_each(|part| copy.storage.extend_from_slice(part));
        copy
    }

    /// Makes it `len` bytes long, and keeps what fits of its contents.
    pub(crate) fn resize(&mut self, len: usize, alignment: usize) {
        let has_room = self.start + len <= self.storage.capacity();
        if !has_room || !self.as_ptr().addr().is_multiple_of(alignment) {
            let mut moved = Self::with_room(len, alignment);
            moved.storage.extend_from_slice(&self[..len.min(self.len())]);
            *self = moved;
        }
        self.storage.resize(self.start + len, 0);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }
}
