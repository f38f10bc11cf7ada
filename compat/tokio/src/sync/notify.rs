//! Waking tasks without sending them anything.

use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use gpm::inspect::Wait;
use pin_project_lite::pin_project;
use real_tokio::sync as real;

/// Wakes tasks that wait on it. It can store one notification for a task that does not wait yet.
#[derive(Default)]
#[repr(transparent)]
pub struct Notify(real::Notify);

same_traits!([] Notify => real::Notify: Debug);

impl Notify {
    /// One with no notification stored.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`new`](Self::new), for a `static`.
    pub const fn const_new() -> Self {
        Self(real::Notify::const_new())
    }

    /// Waits for a notification. [`notify_waiters`](Self::notify_waiters) counts from this call.
    #[inline]
    #[track_caller]
    pub fn notified(&self) -> Notified<'_> {
        Notified { real: self.0.notified(), site: Location::caller() }
    }

    /// [`notified`](Self::notified) with a future that borrows nothing.
    #[track_caller]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        OwnedNotified { real: self.into_real().notified_owned(), site: Location::caller() }
    }

    forward! {
        /// Wakes the task that has waited longest, or else stores the notification.
        fn notify_one(&self);
        /// Wakes the task that began to wait last, or else stores the notification.
        fn notify_last(&self);
        /// Wakes every task that waits, and stores nothing.
        fn notify_waiters(&self);
    }
}

macro_rules! notified {
    ($name:ident $(<$life:lifetime>)?, $method:ident) => {
        pin_project! {
            #[doc = concat!("The future of [`Notify::", stringify!($method), "`].")]
            /// If it is cancelled, it loses its place in the queue.
            #[derive(Debug)]
            #[must_use = "futures do nothing unless awaited"]
            pub struct $name$(<$life>)? {
                #[pin]
                real: real::futures::$name$(<$life>)?,
                site: &'static Location<'static>,
            }
        }

        impl$(<$life>)? $name$(<$life>)? {
            /// Joins the queue without a poll, and tells whether it is notified already.
            pub fn enable(self: Pin<&mut Self>) -> bool {
                self.project().real.enable()
            }
        }

        impl$(<$life>)? Future for $name$(<$life>)? {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                let this = self.project();
                let polled = this.real.poll(cx);
                if polled.is_pending() {
                    gpm::__private::note(Wait::Notify, Some(this.site));
                }
                polled
            }
        }
    };
}

notified!(Notified<'a>, notified);
notified!(OwnedNotified, notified_owned);
