//! What a caller waits for, and what the poller found.

use std::{fmt, ops};

use crate::sys;

/// The kinds of readiness to wait for. Combine them with `|`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(u8);

/// The kinds of readiness that a source has. It is a hint: the operation may still give
/// `WouldBlock`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(pub(super) u8);

impl Interest {
    /// Data to read, a connection to accept, or the end of the stream.
    pub const READABLE: Self = Self(Ready::READABLE.0);
    /// Room to write, or the closing of that direction.
    pub const WRITABLE: Self = Self(Ready::WRITABLE.0);
    /// A pending error.
    pub const ERROR: Self = Self(Ready::ERROR.0);
    /// Urgent data. Only Linux reports it.
    pub const PRIORITY: Self = Self(Ready::PRIORITY.0);

    /// Whether this includes [`Interest::READABLE`].
    pub const fn is_readable(self) -> bool {
        self.0 & Self::READABLE.0 != 0
    }

    /// Whether this includes [`Interest::WRITABLE`].
    pub const fn is_writable(self) -> bool {
        self.0 & Self::WRITABLE.0 != 0
    }

    /// Whether this includes [`Interest::ERROR`].
    pub const fn is_error(self) -> bool {
        self.0 & Self::ERROR.0 != 0
    }

    /// Whether this includes [`Interest::PRIORITY`].
    pub const fn is_priority(self) -> bool {
        self.0 & Self::PRIORITY.0 != 0
    }

    /// Both interests: `|` for constants.
    #[must_use]
    pub const fn add(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// This without `other`, or `None` if nothing is left.
    #[must_use]
    pub fn remove(self, other: Self) -> Option<Self> {
        Some(Self(self.0 & !other.0)).filter(|left| left.0 != 0)
    }

    /// The readiness that ends a wait with this interest.
    #[inline]
    pub(super) fn mask(self) -> Ready {
        Ready(self.0)
            | Ready::READ_CLOSED.when(self.is_readable() || self.is_priority())
            | Ready::WRITE_CLOSED.when(self.is_writable())
    }

    pub(super) fn to_mio(self) -> mio::Interest {
        // Errors are always reported, but mio wants at least one direction.
        let directions = match (self.is_readable(), self.is_writable()) {
            (true, true) => mio::Interest::READABLE | mio::Interest::WRITABLE,
            (false, true) => mio::Interest::WRITABLE,
            (_, false) => mio::Interest::READABLE,
        };
        if self.is_priority() { sys::with_priority(directions) } else { directions }
    }
}

impl Ready {
    /// Not ready at all.
    pub const EMPTY: Self = Self(0);
    /// A read may succeed.
    pub const READABLE: Self = Self(1 << 0);
    /// A write may succeed.
    pub const WRITABLE: Self = Self(1 << 1);
    /// No more data will arrive.
    pub const READ_CLOSED: Self = Self(1 << 2);
    /// No more data can be sent.
    pub const WRITE_CLOSED: Self = Self(1 << 3);
    /// Urgent data has arrived. Only Linux reports it.
    pub const PRIORITY: Self = Self(1 << 4);
    /// An error is pending.
    pub const ERROR: Self = Self(1 << 5);
    /// Every kind of readiness.
    pub const ALL: Self = Self((1 << 6) - 1);

    /// Whether there is no readiness.
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Whether a read may return without waiting, with data or at the end of the stream.
    pub fn is_readable(self) -> bool {
        self.intersects(Self::READABLE | Self::READ_CLOSED)
    }

    /// Whether a write may return without waiting, with success or an error.
    pub fn is_writable(self) -> bool {
        self.intersects(Self::WRITABLE | Self::WRITE_CLOSED)
    }

    /// Whether this includes [`Ready::READ_CLOSED`].
    pub fn is_read_closed(self) -> bool {
        self.intersects(Self::READ_CLOSED)
    }

    /// Whether this includes [`Ready::WRITE_CLOSED`].
    pub fn is_write_closed(self) -> bool {
        self.intersects(Self::WRITE_CLOSED)
    }

    /// Whether this includes [`Ready::PRIORITY`].
    pub fn is_priority(self) -> bool {
        self.intersects(Self::PRIORITY)
    }

    /// Whether this includes [`Ready::ERROR`].
    pub fn is_error(self) -> bool {
        self.intersects(Self::ERROR)
    }

    #[inline]
    pub(super) fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub(super) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::EMPTY }
    }

    pub(super) fn from_event(event: &mio::event::Event) -> Self {
        Self::READABLE.when(event.is_readable())
            | Self::WRITABLE.when(event.is_writable())
            | Self::READ_CLOSED.when(event.is_read_closed())
            | Self::WRITE_CLOSED.when(event.is_write_closed())
            | Self::PRIORITY.when(event.is_priority())
            | Self::ERROR.when(event.is_error())
    }
}

impl ops::BitOr for Interest {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.add(other)
    }
}

impl ops::BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl ops::BitOr for Ready {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl ops::BitAnd for Ready {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Sub for Ready {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ready(self.0).fmt(f)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_bit = ["READABLE", "WRITABLE", "READ_CLOSED", "WRITE_CLOSED", "PRIORITY", "ERROR"];
        let set = (0..by_bit.len()).filter(|bit| self.0 & (1 << bit) != 0);
        let names: Vec<_> = set.map(|bit| by_bit[bit]).collect();
        if names.is_empty() { f.write_str("EMPTY") } else { f.write_str(&names.join(" | ")) }
    }
}
