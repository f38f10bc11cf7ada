//! What the wrappers share. Each is a tuple struct around the real type.

use std::task::{Context, Poll};

use gpm::inspect::Wait;

use crate::budget::charge;

/// Methods that call the real one of the same name. An `async` one spends the budget, and is no
/// larger than the real future; a `blocking` one goes through [`blocking`].
macro_rules! forward {
    () => {};
    ($(#[$doc:meta])* $($kind:ident)+ (&self $($args:tt)*) $(-> $out:ty)?; $($rest:tt)*) => {
        forward!(@one $(#[$doc])* $($kind)+ [&] ($($args)*) $(-> $out)?);
        forward!($($rest)*);
    };
    ($(#[$doc:meta])* $($kind:ident)+ (&mut self $($args:tt)*) $(-> $out:ty)?; $($rest:tt)*) => {
        forward!(@one $(#[$doc])* $($kind)+ [&mut] ($($args)*) $(-> $out)?);
        forward!($($rest)*);
    };
    (
        @one $(#[$doc:meta])* fn $name:ident [$($by:tt)+]
        ($(, $arg:ident: $ty:ty)*) $(-> $out:ty)?
    ) => {
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name($($by)+ self $(, $arg: $ty)*) $(-> $out)? {
            self.0.$name($($arg),*)
        }
    };
    (
        @one $(#[$doc:meta])* async fn $name:ident [$($by:tt)+]
        ($(, $arg:ident: $ty:ty)*) -> $out:ty
    ) => {
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name($($by)+ self $(, $arg: $ty)*) -> impl Future<Output = $out> {
            let wait = const { $crate::sync::wrap::wait_of(stringify!($name)) };
            gpm::__private::located_as(wait, gpm::task::coop::cooperative(self.0.$name($($arg),*)))
        }
    };
    (
        @one $(#[$doc:meta])* blocking fn $name:ident [$($by:tt)+]
        ($(, $arg:ident: $ty:ty)*) -> $out:ty
    ) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name($($by)+ self $(, $arg: $ty)*) -> $out {
            $crate::sync::wrap::blocking(|| self.0.$name($($arg),*))
        }
    };
}

/// Traits that behave as the real type's do, under its bounds.
macro_rules! same_traits {
    ($generics:tt $type:ty => $real:ty: $($name:ident),+) => {
        $(same_traits!(@$name $generics $type, $real);)+
    };
    (@Clone [$($generics:tt)*] $type:ty, $real:ty) => {
        impl<$($generics)*> Clone for $type {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }
    };
    (@Deref [$($generics:tt)*] $type:ty, $real:ty) => {
        impl<$($generics)*> std::ops::Deref for $type {
            type Target = <$real as std::ops::Deref>::Target;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
    (@DerefMut [$($generics:tt)*] $type:ty, $real:ty) => {
        impl<$($generics)*> std::ops::DerefMut for $type {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }
    };
    (@$format:ident [$($generics:tt)*] $type:ty, $real:ty) => {
        impl<$($generics)*> std::fmt::$format for $type
        where
            $real: std::fmt::$format,
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$format::fmt(&self.0, f)
            }
        }
    };
}

/// Makes a call that parks the thread.
#[track_caller]
pub(super) fn blocking<R>(call: impl FnOnce() -> R) -> R {
    assert!(
        !crate::runtime::is_sole_thread(),
        "Cannot block the current thread from within a runtime that has no other: use `.await`"
    );
    gpm::task::block_in_place(call)
}

/// What a dump calls the wait in the method `name`.
pub(super) const fn wait_of(name: &str) -> Wait {
    match name.as_bytes() {
        b"recv" | b"recv_many" | b"changed" | b"wait_for" => Wait::ChannelReceive,
        _ => Wait::Other,
    }
}

/// As [`charge`], and a dump calls the wait a channel receive.
#[inline]
pub(super) fn receive<T>(
    cx: &mut Context<'_>,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let polled = charge(cx, operation);
    if polled.is_pending() {
        gpm::__private::note(Wait::ChannelReceive, None);
    }
    polled
}
