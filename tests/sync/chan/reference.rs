//! Seeded runs of random operations, checked against a plain queue.
//!
//! The reference knows nothing of lines or wakes. It says what each result may be, and that nobody
//! sleeps while there is something for them. It lets an operation be refused only in favour of a
//! waiter that has been woken.

use crate::support::*;
use fastrand::Rng;
use futures::task::{ArcWake, waker};
use futures::{FutureExt, StreamExt};
use gpm::sync::chan::{self, Receiver, RecvFuture, SendError, SendFuture, Sender};
use gpm::sync::chan::{TryRecvError, TrySendError};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::thread;

const SEEDS: u64 = workload(2000) as u64;
const STEPS: u32 = 200;

struct Flag(AtomicBool);

impl ArcWake for Flag {
    fn wake_by_ref(flag: &Arc<Self>) {
        flag.0.store(true, Relaxed);
    }
}

struct Waiter<F> {
    future: F,
    flag: Arc<Flag>,
}

impl<F> Waiter<F> {
    fn new(future: F) -> Self {
        Self { future, flag: Arc::new(Flag(AtomicBool::new(false))) }
    }

    fn is_woken(&self) -> bool {
        self.flag.0.load(Relaxed)
    }

    /// Half the time it has moved to another task, so a wake of the old one is lost.
    fn poll<R>(&mut self, rng: &mut Rng, poll: impl FnOnce(&mut F, &mut Context<'_>) -> R) -> R {
        if rng.bool() {
            self.flag = Arc::new(Flag(AtomicBool::new(false)));
        }
        self.flag.0.store(false, Relaxed);
        poll(&mut self.future, &mut Context::from_waker(&waker(Arc::clone(&self.flag))))
    }
}

fn woken<F>(waiters: &[Waiter<F>]) -> usize {
    waiters.iter().filter(|waiter| waiter.is_woken()).count()
}

fn pick<W>(waiters: &mut Vec<W>, rng: &mut Rng) -> Option<W> {
    rng.choice(0..waiters.len()).map(|index| waiters.swap_remove(index))
}

struct Run<'a> {
    rng: Rng,
    tx: &'a Sender<u32>,
    rx: &'a Receiver<u32>,
    sends: Vec<Waiter<(SendFuture<'a, u32>, u32)>>,
    receives: Vec<Waiter<RecvFuture<'a, u32>>>,
    streams: Vec<Waiter<Receiver<u32>>>,
    /// Streams that were left waiting, and are never polled again.
    idle_streams: Vec<Receiver<u32>>,

    capacity: usize,
    is_closed: bool,
    /// At zero capacity, the values of the waiting sends.
    queue: VecDeque<u32>,
}

impl<'a> Run<'a> {
    fn room(&self) -> usize {
        self.capacity.saturating_sub(self.queue.len())
    }

    fn values(&self) -> usize {
        if self.capacity == 0 && self.is_closed { 0 } else { self.queue.len() }
    }

    fn step(&mut self, value: u32) {
        match self.rng.u8(..13) {
            0 => self.try_send(value),
            1 => self.try_recv(),
            2 | 3 => self.poll_send(Waiter::new((self.tx.send(value), value)), true),
            4 => self.poll_receive(Waiter::new(self.rx.recv())),
            5 => self.poll_stream(Waiter::new(self.rx.clone())),
            6 | 7 => _ = pick(&mut self.sends, &mut self.rng).map(|w| self.poll_send(w, false)),
            8 => _ = pick(&mut self.receives, &mut self.rng).map(|w| self.poll_receive(w)),
            9 => _ = pick(&mut self.streams, &mut self.rng).map(|w| self.poll_stream(w)),
            10 => _ = pick(&mut self.sends, &mut self.rng).map(|w| self.cancel_send(w)),
            11 if self.rng.bool() => drop(pick(&mut self.receives, &mut self.rng)),
            11 => {
                let stream = pick(&mut self.streams, &mut self.rng).map(|waiter| waiter.future);
                self.idle_streams.extend(stream.filter(|_| self.rng.bool()));
            }
            _ if self.rng.u8(..20) == 0 => {
                self.tx.close();
                self.is_closed = true;
            }
            _ => {}
        }
    }

    fn try_send(&mut self, value: u32) {
        let result = match self.tx.try_send(value) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(TrySendError::Closed(value)) => Poll::Ready(Err(SendError(value))),
            Err(TrySendError::Full(_)) => Poll::Pending,
        };
        self.check_send(value, result);
    }

    fn poll_send(&mut self, mut send: Waiter<(SendFuture<'a, u32>, u32)>, is_new: bool) {
        let value = send.future.1;
        let result = send.poll(&mut self.rng, |(future, _), cx| future.poll_unpin(cx));
        if self.capacity > 0 {
            self.check_send(value, result);
        } else {
            self.queue.extend(is_new.then_some(value));
            let expected = match self.queue.contains(&value) {
                false => Poll::Ready(Ok(())),
                true if self.is_closed => Poll::Ready(Err(SendError(value))),
                true => Poll::Pending,
            };
            assert_eq!(result, expected);
        }
        self.sends.extend(result.is_pending().then_some(send));
    }

    fn check_send(&mut self, value: u32, result: Poll<Result<(), SendError<u32>>>) {
        if self.is_closed {
            assert_eq!(result, Poll::Ready(Err(SendError(value))));
        } else if result.is_pending() {
            assert!(self.room() <= woken(&self.sends), "a send was refused for nobody");
        } else {
            assert!(result == Poll::Ready(Ok(())) && self.room() > 0);
            self.queue.push_back(value);
        }
    }

    fn cancel_send(&mut self, send: Waiter<(SendFuture<'a, u32>, u32)>) {
        let (future, value) = send.future;
        let is_unsent = self.capacity > 0 || self.queue.contains(&value);
        assert_eq!(future.cancel(), is_unsent.then_some(value));
        self.queue.retain(|other| *other != value);
    }

    fn try_recv(&mut self) {
        self.check_receive(match self.rx.try_recv() {
            Err(TryRecvError::Empty) => Poll::Pending,
            result => Poll::Ready(result.ok()),
        });
    }

    fn poll_receive(&mut self, mut receive: Waiter<RecvFuture<'a, u32>>) {
        let result = receive.poll(&mut self.rng, FutureExt::poll_unpin);
        self.check_receive(result);
        self.receives.extend(result.is_pending().then_some(receive));
    }

    fn poll_stream(&mut self, mut stream: Waiter<Receiver<u32>>) {
        let result = stream.poll(&mut self.rng, StreamExt::poll_next_unpin);
        self.check_receive(result);
        match result {
            Poll::Pending => self.streams.push(stream),
            Poll::Ready(Some(_)) if self.rng.bool() => self.poll_stream(stream),
            Poll::Ready(_) => {}
        }
    }

    fn check_receive(&mut self, result: Poll<Option<u32>>) {
        match result {
            Poll::Ready(None) => assert!(self.is_closed && self.values() == 0),
            Poll::Ready(value) => assert!(self.values() > 0 && value == self.queue.pop_front()),
            Poll::Pending => {
                assert!(!self.is_closed);
                assert!(self.values() <= woken(&self.receives), "a receive was refused for nobody");
            }
        }
    }

    fn check_state(&self) {
        assert_eq!(self.rx.len(), self.queue.len().min(self.capacity));
        assert_eq!(self.rx.is_closed(), self.is_closed);

        let supply = |supply| if self.is_closed { usize::MAX } else { supply };
        let (sends, receives) = (woken(&self.sends), woken(&self.receives));
        assert!(sends >= self.sends.len().min(supply(self.room())), "a send is stranded");
        let sleepers = self.receives.len() - receives + self.streams.len() - woken(&self.streams);
        assert!(sleepers == 0 || receives >= supply(self.values()), "a receive is stranded");
        for send in self.sends.iter().filter(|_| self.capacity == 0) {
            assert!(send.is_woken() || self.queue.contains(&send.future.1), "a sender sleeps on");
        }
    }
}

#[test]
fn random_operations_agree_with_a_plain_queue() {
    watched(|| {
        for seed in 0..SEEDS {
            let _report = on_drop(|| {
                if thread::panicking() {
                    eprintln!("the seed was {seed}");
                }
            });
            let mut rng = Rng::with_seed(seed);
            let capacity = rng.choice([0, 0, 1, 2, 5, usize::MAX]).unwrap();
            let (tx, rx) =
                if capacity == usize::MAX { chan::unbounded() } else { chan::bounded(capacity) };
            let mut run = Run {
                rng,
                tx: &tx,
                rx: &rx,
                sends: Vec::new(),
                receives: Vec::new(),
                streams: Vec::new(),
                idle_streams: Vec::new(),
                capacity,
                is_closed: false,
                queue: VecDeque::new(),
            };
            for value in 0..STEPS {
                run.step(value);
                run.check_state();
            }
        }
    });
}
