//! Splitting a stream, so that one future can read it while another writes.

/// The four halves of `$stream`, a transparent wrapper, over those in gpm's module `$family`.
macro_rules! halves {
    ($stream:ident, $family:ident, $addr:ty) => {
        #[doc = concat!("The reading half from [`", stringify!($stream), "::split`].")]
        pub struct ReadHalf<'a>(gpm::net::$family::ReadHalf<'a>);

        #[doc = concat!("The writing half from [`", stringify!($stream), "::split`].")]
        pub struct WriteHalf<'a>(gpm::net::$family::WriteHalf<'a>);

        #[doc = concat!("The reading half from [`", stringify!($stream), "::into_split`].")]
        pub struct OwnedReadHalf(gpm::net::$family::OwnedReadHalf);

        #[doc = concat!("The writing half from [`", stringify!($stream), "::into_split`].")]
        /// Dropping it closes the writing direction.
        pub struct OwnedWriteHalf(gpm::net::$family::OwnedWriteHalf);

        /// The error of `reunite`: these halves are of different streams.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl $stream {
            /// Borrows the stream as a reading and a writing half, at no cost.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                let (read, write) = self.0.split();
                (ReadHalf(read), WriteHalf(write))
            }

            /// Splits the stream into halves that can move to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let (read, write) = self.0.into_split();
                (OwnedReadHalf(read), OwnedWriteHalf(write))
            }

            #[allow(unsafe_code)]
            fn from_ref(native: &gpm::net::$stream) -> &Self {
                // SAFETY: `Self` is a transparent wrapper, and asks nothing more of its field.
                unsafe { &*std::ptr::from_ref(native).cast() }
            }
        }

        impl OwnedReadHalf {
            /// Puts the stream together again, if both halves are of the same one.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                let reunited = self.0.reunite(other.0).map($stream);
                reunited.map_err(|halves| ReuniteError(Self(halves.0), OwnedWriteHalf(halves.1)))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again, if both halves are of the same one.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half, but leaves the writing direction open until the other goes too.
            pub fn forget(self) {
                self.0.forget();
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

        halves!(reader readable ReadHalf<'_>, $stream, $addr);
        halves!(writer writable WriteHalf<'_>, $stream, $addr);
        halves!(reader readable OwnedReadHalf, $stream, $addr);
        halves!(writer writable OwnedWriteHalf, $stream, $addr);
    };
    ($side:ident $wait:ident $half:ty, $stream:ident, $addr:ty) => {
        $side!($half);
        debug!($half);

        impl $half {
            readiness!($wait);
            addresses!($addr: local, peer);
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                $stream::from_ref(self.0.as_ref())
            }
        }
    };
}

pub(in crate::net) use halves;
