//! A list that only grows, and is read without a lock.

use std::ops::Index;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::AtomicUsize;

pub(crate) struct AppendOnly<T> {
    /// Release when it grows and Acquire when read: a reader finds each place below it filled.
    len: AtomicUsize,
    places: Box<[OnceLock<T>]>,
}

impl<T> AppendOnly<T> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { len: AtomicUsize::new(0), places: (0..capacity).map(|_| OnceLock::new()).collect() }
    }

    /// The callers take turns, under a lock of their own.
    pub(crate) fn push(&self, value: T) {
        let index = self.len.load(Relaxed);
        assert!(self.places[index].set(value).is_ok(), "two callers pushed at once");
        self.len.store(index + 1, Release);
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.places.get(index)?.get()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.iter_from(0)
    }

    /// All of them, from `start` round to the one before it.
    pub(crate) fn iter_from(&self, start: usize) -> impl Iterator<Item = &T> {
        (start..self.len()).chain(0..start).map(|index| &self[index])
    }
}

impl<T> Index<usize> for AppendOnly<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.places[index].get().expect("the index is below the length")
    }
}
