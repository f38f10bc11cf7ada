//! Conversions to and from the standard library's sockets and descriptors.

/// What every registered socket has. `$type` has a field `io`, and a `new` that takes `$mio`.
macro_rules! socket_type {
    ($type:ident, $mio:ty, $std:ty) => {
        impl $type {
            #[inline]
            pub(in crate::net) fn io(&self) -> &Registered<$mio> {
                &self.io
            }

            /// Makes a socket of the standard library non-blocking, and registers it with the
            /// current runtime.
            pub fn from_std(socket: $std) -> io::Result<Self> {
                // This uses `fcntl`. Sandboxes often refuse the standard library's `ioctl`.
                SockRef::from(&socket).set_nonblocking(true)?;
                Self::new(<$mio>::from_std(socket))
            }

            /// Takes the socket out of its runtime. It stays non-blocking.
            pub fn into_std(self) -> io::Result<$std> {
                self.io.into_inner().map(Into::into)
            }

            options!(take_error);
        }

        impl TryFrom<$std> for $type {
            type Error = io::Error;

            fn try_from(socket: $std) -> io::Result<Self> {
                Self::from_std(socket)
            }
        }

        borrow_descriptor!($type, io);
    };
}

/// Lends the descriptor in `$field`, and shows it for `Debug`.
macro_rules! borrow_descriptor {
    ($type:ident, $field:tt) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.$field.fmt(f)
            }
        }

        #[cfg(unix)]
        const _: () = {
            use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

            impl AsFd for $type {
                fn as_fd(&self) -> BorrowedFd<'_> {
                    self.$field.as_fd()
                }
            }

            impl AsRawFd for $type {
                fn as_raw_fd(&self) -> RawFd {
                    self.$field.as_raw_fd()
                }
            }
        };

        #[cfg(windows)]
        const _: () = {
            use std::os::windows::io::{AsRawSocket, AsSocket, BorrowedSocket, RawSocket};

            impl AsSocket for $type {
                fn as_socket(&self) -> BorrowedSocket<'_> {
                    self.$field.as_socket()
                }
            }

            impl AsRawSocket for $type {
                fn as_raw_socket(&self) -> RawSocket {
                    self.$field.as_raw_socket()
                }
            }
        };
    };
}

/// Moves raw descriptors in and out of `$type`, which wraps a `socket2::Socket`.
macro_rules! own_descriptor {
    ($type:ident) => {
        borrow_descriptor!($type, 0);

        #[cfg(unix)]
        own_descriptor!($type, std::os::fd, RawFd, FromRawFd::from_raw_fd, IntoRawFd::into_raw_fd);

        #[cfg(windows)]
        own_descriptor!(
            $type,
            std::os::windows::io,
            RawSocket,
            FromRawSocket::from_raw_socket,
            IntoRawSocket::into_raw_socket
        );
    };
    ($type:ident, $os:path, $raw:ident, $From:ident::$from:ident, $Into:ident::$into:ident) => {
        #[allow(unsafe_code)]
        const _: () = {
            use $os as os;

            impl os::$From for $type {
                unsafe fn $from(raw: os::$raw) -> Self {
                    // SAFETY: the caller gives up an open socket, which is all that this asks.
                    Self(unsafe { os::$From::$from(raw) })
                }
            }

            impl os::$Into for $type {
                fn $into(self) -> os::$raw {
                    os::$Into::$into(self.0)
                }
            }
        };
    };
}

pub(in crate::net) use {borrow_descriptor, own_descriptor, socket_type};
