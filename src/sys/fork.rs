//! Statics that start afresh in the child of a `fork`.
//!
//! The child has only the thread that forked. What the others had locked stays locked, what they
//! were to do is never done, and descriptors are still shared with the parent. So the child leaves
//! the parent's value alone, without even dropping it, and makes its own.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// How many forks lie between the program's start and this process.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A value for each process, made by `Default` on first use and never dropped.
///
/// Threads that race to be first may each make one, and all but one are dropped. Put anything
/// costly in a `OnceLock` or a `Mutex` inside it.
pub(crate) struct PerProcess<T> {
    latest: AtomicPtr<(usize, T)>,
    shared: PhantomData<T>,
}

impl<T: Default + Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { latest: AtomicPtr::new(ptr::null_mut()), shared: PhantomData }
    }

    pub(crate) fn get(&'static self) -> &'static T {
        loop {
            // Acquire: pairs with the exchange in `replace`, which publishes the value.
            let latest = self.latest.load(Acquire);
            // SAFETY: it is null, or a box that is never freed or changed.
            match unsafe { latest.as_ref() } {
                Some((generation, value)) if *generation == GENERATION.load(Relaxed) => {
                    return value;
                }
                _ => self.replace(latest),
            }
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (usize, T)) {
        if stale.is_null() {
            count_forks();
        }
        let fresh = Box::into_raw(Box::new((GENERATION.load(Relaxed), T::default())));
        if self.latest.compare_exchange(stale, fresh, AcqRel, Relaxed).is_err() {
            // SAFETY: it was boxed above, and no other thread has seen it.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// Each static calls this for itself, since a `Once` could be left running by a fork. Counting a
/// fork several times does no harm.
fn count_forks() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    in_child_of_fork(in_child);
}

/// Has each later `fork` call `hook` in the child, where it may do only what is async-signal-safe.
#[cfg(unix)]
pub(crate) fn in_child_of_fork(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function that lives for good. The call fails only for lack of
    // memory.
    unsafe { libc::pthread_atfork(None, None, Some(hook)) };
}

#[cfg(not(unix))]
pub(crate) fn in_child_of_fork(_hook: extern "C" fn()) {}
