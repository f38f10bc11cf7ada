//! Pointer casts between a wrapper and the real type inside it. The `*_owned` methods need them: the
//! real type wants an `Arc` of itself, and the user has an `Arc` of the wrapper.

use std::ptr;
use std::sync::Arc;

use real_tokio::sync as real;

use super::{Mutex, Notify, RwLock};

macro_rules! casts {
    ($lock:ident) => {
        impl<T: ?Sized> $lock<T> {
            pub(super) fn into_real(self: Arc<Self>) -> Arc<real::$lock<T>> {
                // SAFETY: the wrapper is `repr(transparent)` and has no destructor of its own.
                unsafe { Arc::from_raw(Arc::into_raw(self) as *const real::$lock<T>) }
            }

            pub(super) fn from_real_arc(real: &Arc<real::$lock<T>>) -> &Arc<Self> {
                const { assert!(size_of::<Arc<Self>>() == size_of::<*const Self>()) };
                // SAFETY: by its size an `Arc` is only its pointer, which `into_real` shows to be
                // valid for both types.
                unsafe { &*ptr::from_ref(real).cast() }
            }
        }
    };
}

casts!(Mutex);
casts!(RwLock);

impl Notify {
    pub(super) fn into_real(self: Arc<Self>) -> Arc<real::Notify> {
        // SAFETY: the wrapper is `repr(transparent)` and has no destructor of its own.
        unsafe { Arc::from_raw(Arc::into_raw(self).cast()) }
    }
}

impl<T: ?Sized> Mutex<T> {
    pub(super) fn from_real(real: &real::Mutex<T>) -> &Self {
        // SAFETY: the wrapper is `repr(transparent)`.
        unsafe { &*(ptr::from_ref(real) as *const Self) }
    }
}
