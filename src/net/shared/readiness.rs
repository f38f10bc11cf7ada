//! Waiting for readiness, and running the user's own system calls on it.

/// `ready`, or the waits of one direction. Streams and datagrams name the `poll_*` one differently.
macro_rules! readiness {
    (any) => {
        /// Waits for any of `interest`, and tells what was found. It is cancel-safe.
        ///
        /// Readiness is a hint, which lasts until an operation gives `WouldBlock`. The answer may
        /// also be that a direction has closed.
        #[track_caller]
        pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<Ready>> {
            located(async move { Ok(self.io().ready(interest).await?.ready) })
        }
    };
    (read, $poll:ident) => {
        readiness!(readable, $poll, READABLE, Read, "a read");
    };
    (write, $poll:ident) => {
        readiness!(writable, $poll, WRITABLE, Write, "a write");
    };
    ($wait:ident, $poll:ident, $interest:ident, $direction:ident, $operation:literal) => {
        #[doc = concat!("Waits until ", $operation, " is worth trying. It is cancel-safe.")]
        #[track_caller]
        pub fn $wait(&self) -> impl Future<Output = io::Result<()>> {
            located(async move { self.io().ready(Interest::$interest).await.map(drop) })
        }

        #[doc = concat!("Polls until ", $operation, " is worth trying.")]
        /// Only the latest caller is woken.
        pub fn $poll(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.io().poll_ready(cx, Direction::$direction).map_ok(drop)
        }
    };
}

/// `try_io` and `async_io`.
macro_rules! custom_io {
    () => {
        /// Calls `operation` if the socket may be ready, and gives `WouldBlock` otherwise.
        ///
        /// `operation` makes its own system call on the descriptor. It must give `WouldBlock` only
        /// if that call did, because all of `interest` then counts as used up.
        pub fn try_io<R>(
            &self,
            interest: Interest,
            operation: impl FnOnce() -> io::Result<R>,
        ) -> io::Result<R> {
            self.io().try_io(interest, |source| source.try_io(operation))
        }

        /// Repeats [`try_io`](Self::try_io), waiting in between, until it gives something other
        /// than `WouldBlock`. It is cancel-safe.
        #[track_caller]
        pub fn async_io<R>(
            &self,
            interest: Interest,
            mut operation: impl FnMut() -> io::Result<R>,
        ) -> impl Future<Output = io::Result<R>> {
            located(
                async move { self.io().io(interest, |source| source.try_io(&mut operation)).await },
            )
        }
    };
}

/// The three forms of one system call: `async`, `try_*` and `poll_*`. A `$filter` takes the socket
/// and the call, and makes it.
macro_rules! operation {
    (@call $socket:ident, $call:expr) => {
        $call
    };
    (@call $socket:ident, $call:expr, $filter:path) => {
        |_| $filter($socket, $call)
    };
    (
        $(#[$doc:meta])*
        $interest:ident $direction:ident: $wait:ident, $try:ident, $poll:ident
        $(<$life:lifetime>)? ($($arg:ident: $type:ty),*) -> $output:ty = $call:expr
        $(, through $filter:path)?
    ) => {
        $(#[$doc])*
        ///
        /// It is cancel-safe.
        #[allow(unused_mut)]
        #[track_caller]
        pub fn $wait$(<$life>)?(
            &self,
            $(mut $arg: $type),*
        ) -> impl Future<Output = io::Result<$output>> {
            located(async move {
                let interest = self.io().registration().or_error(Interest::$interest);
                self.io().io(interest, operation!(@call self, $call $(, $filter)?)).await
            })
        }

        #[doc = concat!("As [`", stringify!($wait), "`](Self::", stringify!($wait), "),")]
        /// but it gives `WouldBlock` rather than wait.
        #[allow(unused_mut)]
        pub fn $try$(<$life>)?(&self, $(mut $arg: $type),*) -> io::Result<$output> {
            self.io().try_io(Interest::$interest, operation!(@call self, $call $(, $filter)?))
        }

        #[doc = concat!("Polls for [`", stringify!($wait), "`](Self::", stringify!($wait), ").")]
        /// Only the latest caller is woken.
        #[allow(unused_mut)]
        pub fn $poll$(<$life>)?(
            &self,
            cx: &mut Context<'_>,
            $(mut $arg: $type),*
        ) -> Poll<io::Result<$output>> {
            let direction = Direction::$direction;
            self.io().poll_io(cx, direction, operation!(@call self, $call $(, $filter)?))
        }
    };
}

pub(in crate::net) use {custom_io, operation, readiness};
