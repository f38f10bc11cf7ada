//! Splitting a stream, so that one future can read it while another writes.

/// The four halves of `$stream`, and its methods that make them.
macro_rules! halves {
    ($stream:ident, $mio:ty, $addr:ty) => {
        use std::sync::Arc;

        #[doc = concat!("The reading half from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: Arc<$stream>,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::into_split`].")]
        /// Dropping it closes the writing direction.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: Arc<$stream>,
            closes_on_drop: bool,
        }

        /// The error of `reunite`: these halves are of different streams.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl $stream {
            /// Borrows the stream as a reading and a writing half, at no cost.
            ///
            /// While [`AsyncReadExt`](crate::io::AsyncReadExt) is in scope, `stream.split()` means
            /// that trait's method, which consumes the stream and puts a lock around it. Write
            #[doc = concat!("`", stringify!($stream), "::split(&mut stream)` for this one.")]
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Splits the stream into halves that can move to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = Arc::new(self);
                let read = OwnedReadHalf { stream: Arc::clone(&stream) };
                (read, OwnedWriteHalf { stream, closes_on_drop: true })
            }
        }

        impl OwnedReadHalf {
            /// Puts the stream together again, if both halves are of the same one.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(Arc::into_inner(self.stream).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again, if both halves are of the same one.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half, but leaves the writing direction open until the other goes too.
            pub fn forget(mut self) {
                self.closes_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.closes_on_drop {
                    // It fails only if the connection has ended already.
                    let _ = self.io().shutdown(std::net::Shutdown::Write);
                }
            }
        }

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the halves are of different streams")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl AsRef<Self> for $stream {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        halves!(reader ReadHalf<'_>, $stream, $mio, $addr);
        halves!(writer WriteHalf<'_>, $stream, $mio, $addr);
        halves!(reader OwnedReadHalf, $stream, $mio, $addr);
        halves!(writer OwnedWriteHalf, $stream, $mio, $addr);
    };
    ($side:ident $half:ty, $stream:ident, $mio:ty, $addr:ty) => {
        $side!($half);

        impl $half {
            #[inline]
            fn io(&self) -> &Registered<$mio> {
                self.stream.io()
            }

            readiness!(any);
            addresses!($addr: local, peer);
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}

pub(in crate::net) use halves;
