//! The traits of public types, which a private change can take away unnoticed. These checks fail
//! at compile time.

use gpm::runtime::{Builder, Handle, Runtime};
use gpm::task::{AbortHandle, Id, JoinError, JoinHandle, Status};
use gpm::time::error::Elapsed;
use gpm::time::{Instant, Interval, MissedTickBehavior, Sleep, Timeout};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use std::cell::Cell;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::future::Ready;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

assert_impl_all!(Builder: Send, Sync, Unpin, Debug);
assert_impl_all!(Runtime: Send, Sync, Unpin, Debug, UnwindSafe, RefUnwindSafe);
assert_impl_all!(Handle: Send, Sync, Unpin, Debug, Clone, UnwindSafe, RefUnwindSafe);
assert_not_impl_any!(gpm::runtime::EnterGuard<'static>: Send);

assert_impl_all!(JoinHandle<()>: Send, Sync, Unpin, Debug, UnwindSafe, RefUnwindSafe);
assert_impl_all!(JoinHandle<Cell<u8>>: Send, Sync);
assert_impl_all!(JoinHandle<PhantomPinned>: Unpin);
assert_not_impl_any!(JoinHandle<Rc<()>>: Send, Sync);
assert_impl_all!(AbortHandle: Send, Sync, Unpin, Debug, Clone, UnwindSafe, RefUnwindSafe);
assert_impl_all!(JoinError: Send, Sync, Unpin, Error);
assert_impl_all!(Id: Send, Sync, Copy, Ord, Hash, Debug, Display);
assert_impl_all!(Status: Send, Sync, Copy, Eq, Debug);

assert_impl_all!(Instant: Send, Sync, Copy, Ord, Hash, Debug);
assert_impl_all!(Instant: From<std::time::Instant>, Into<std::time::Instant>);
assert_impl_all!(Sleep: Send, Sync, Debug);
assert_impl_all!(Timeout<Ready<()>>: Send, Sync, Debug);
assert_not_impl_any!(Timeout<Ready<Rc<()>>>: Send);
assert_impl_all!(Interval: Send, Sync, Unpin, Debug);
assert_impl_all!(MissedTickBehavior: Copy, Eq, Default, Debug);
assert_impl_all!(Elapsed: Send, Sync, Eq, Error);
