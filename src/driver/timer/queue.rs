//! Timers ordered by deadline: a four-ary heap whose entries know their place in it.
//!
//! A wheel would round deadlines to its tick. Knowing the place lets a timer be cancelled or moved
//! at once, so reset timers leave no garbage behind.

use std::ops::Range;
use std::task::Waker;

use crate::base::PagedSlab;
use crate::base::clock::{NEVER, Nanos};

/// Four children share a cache line, and halve the depth of a binary heap.
const ARITY: usize = 4;

/// The heap's array keeps this many places however few are used.
const KEPT_CAPACITY: usize = 4096;

#[derive(Default)]
pub(super) struct Queue {
    heap: Vec<Node>,
    /// An entry for each `Timer`; `None` once it has fired.
    entries: PagedSlab<Option<Entry>>,
    /// Of timers with one deadline, the first to be set fires first. That makes a `timeout` a tenth
    /// dearer, and ties are common only on a paused clock.
    orders_ties: bool,
    /// How many deadlines have been set. When it wraps, one tie may fall the other way.
    serial: u32,
    closed: bool,
}

#[derive(Clone, Copy)]
struct Node {
    deadline: Nanos,
    serial: u32,
    key: u32,
}

struct Entry {
    place: usize,
    waker: Waker,
}

impl Queue {
    pub(super) fn new(orders_ties: bool) -> Self {
        Self { orders_ties, ..Self::default() }
    }

    #[inline]
    pub(super) fn earliest(&self) -> Nanos {
        self.heap.first().map_or(NEVER, |node| node.deadline)
    }

    pub(super) fn len(&self) -> usize {
        self.heap.len()
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
    }

    /// Gives the new timer's key, or the waker back if the queue is closed.
    #[inline]
    pub(super) fn insert(&mut self, deadline: Nanos, waker: Waker) -> Result<usize, Waker> {
        if self.closed {
            return Err(waker);
        }
        let key = self.entries.insert(None);
        self.link(deadline, key, waker);
        Ok(key)
    }

    #[inline]
    pub(super) fn remove(&mut self, key: usize) -> Option<Waker> {
        self.entries.remove(key).map(|entry| self.unlink(entry))
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<Waker> {
        let node = *self.heap.first().filter(|node| node.deadline <= now)?;
        self.entries[node.key as usize].take().map(|entry| self.unlink(entry))
    }

    pub(super) fn reschedule(&mut self, key: usize, deadline: Nanos) {
        if let Some(Entry { place, .. }) = self.entries[key] {
            let node = self.new_node(deadline, key);
            self.settle(place, node);
        }
    }

    pub(super) fn has_fired(&self, key: usize) -> bool {
        self.entries[key].is_none()
    }

    pub(super) fn will_wake(&self, key: usize, waker: &Waker) -> bool {
        self.entries[key].as_ref().is_some_and(|entry| entry.waker.will_wake(waker))
    }

    /// Stores `waker` and `deadline`, arming a fired timer again. Gives the waker that is left over.
    pub(super) fn renew(
        &mut self,
        key: usize,
        deadline: Nanos,
        waker: Waker,
    ) -> Result<Option<Waker>, Waker> {
        match &mut self.entries[key] {
            Some(entry) => {
                let replaced = std::mem::replace(&mut entry.waker, waker);
                if self.heap[entry.place].deadline != deadline {
                    self.reschedule(key, deadline);
                }
                Ok(Some(replaced))
            }
            None if self.closed => Err(waker),
            None => {
                self.link(deadline, key, waker);
                Ok(None)
            }
        }
    }

    #[inline]
    fn new_node(&mut self, deadline: Nanos, key: usize) -> Node {
        self.serial = self.serial.wrapping_add(1);
        Node { deadline, serial: self.serial, key: key.try_into().expect("too many timers") }
    }

    #[inline]
    fn link(&mut self, deadline: Nanos, key: usize, waker: Waker) {
        let (place, node) = (self.heap.len(), self.new_node(deadline, key));
        self.entries[key] = Some(Entry { place, waker });
        self.heap.push(node);
        self.settle(place, node);
    }

    #[inline]
    fn unlink(&mut self, entry: Entry) -> Waker {
        let last = self.heap.pop().expect("an entry has a node");
        if entry.place < self.heap.len() {
            self.settle(entry.place, last);
        }
        if self.heap.capacity() > KEPT_CAPACITY.max(4 * self.heap.len()) {
            self.heap.shrink_to(self.heap.capacity() / 2);
        }
        entry.waker
    }

    /// Fills the hole at `place` with `node`, moving others until the heap is in order.
    #[inline]
    fn settle(&mut self, place: usize, node: Node) {
        if self.orders_ties {
            self.settle_by(place, node, |node| (node.deadline, node.serial));
        } else {
            self.settle_by(place, node, |node| node.deadline);
        }
    }

    fn settle_by<R: Ord>(&mut self, mut place: usize, node: Node, rank: impl Fn(Node) -> R) {
        while let Some(parent) = place.checked_sub(1).map(|before| before / ARITY)
            && rank(self.heap[parent]) > rank(node)
        {
            self.put(place, self.heap[parent]);
            place = parent;
        }
        while let Some(child) = self.children(place).min_by_key(|&child| rank(self.heap[child]))
            && rank(self.heap[child]) < rank(node)
        {
            self.put(place, self.heap[child]);
            place = child;
        }
        self.put(place, node);
    }

    #[inline]
    fn children(&self, place: usize) -> Range<usize> {
        let first = place * ARITY + 1;
        first..self.heap.len().min(first + ARITY)
    }

    #[inline]
    fn put(&mut self, place: usize, node: Node) {
        self.heap[place] = node;
        self.entries[node.key as usize].as_mut().expect("a node has an entry").place = place;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_map_over_random_operations() {
        [false, true].into_iter().for_each(|orders_ties| compare(Queue::new(orders_ties)));
    }

    #[test]
    fn a_new_waker_brings_its_own_deadline() {
        let mut queue = Queue::default();
        let key = queue.insert(20, Waker::noop().clone()).unwrap();
        assert!(queue.renew(key, 10, Waker::noop().clone()).is_ok());
        assert_eq!(queue.earliest(), 10);
    }

    fn compare(mut queue: Queue) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut armed = BTreeMap::new();
        for _ in 0..20_000 {
            let deadline = random.u64(..1 << 40);
            match (random.u8(..6), random.choice(armed.keys().copied())) {
                (0, Some(key)) => {
                    assert!(queue.remove(key).is_some());
                    armed.remove(&key);
                }
                (1, Some(key)) => {
                    queue.reschedule(key, deadline);
                    armed.insert(key, deadline);
                }
                (2, Some(_)) => {
                    let (&key, &due) = armed.iter().min_by_key(|(_, due)| **due).unwrap();
                    assert!(queue.pop_due(due - 1).is_none());
                    assert!(queue.pop_due(due).is_some());
                    assert!(queue.remove(key).is_none(), "another timer fired");
                    armed.remove(&key);
                }
                _ if armed.len() < 300 => {
                    let key = queue.insert(deadline, Waker::noop().clone()).unwrap();
                    armed.insert(key, deadline);
                }
                _ => {}
            }
            assert_eq!(queue.earliest(), armed.values().copied().min().unwrap_or(NEVER));
        }
    }
}
