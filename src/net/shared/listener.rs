//! Accepting connections, over TCP or a Unix socket.

/// The methods of a listener whose connections come from `$accept`, and become `$stream`s that are
/// registered for `$interest`.
macro_rules! listener {
    ($accept:path, $stream:ident, $interest:expr, $addr:ty) => {
        /// Waits for a connection, and gives it with the peer's address. It is cancel-safe.
        ///
        /// The stream belongs to the runtime that accepts it, or outside any to the listener's.
        ///
        /// An error does not end the listener. At the descriptor limit the connection stays
        /// queued, so pause before the next call.
        #[track_caller]
        pub fn accept(&self) -> impl Future<Output = io::Result<($stream, $addr)>> {
            located(async move { self.io.io(Interest::READABLE, |_| self.accept_now()).await })
        }

        /// Polls for a connection. Only the latest caller is woken.
        pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<($stream, $addr)>> {
            self.io.poll_io(cx, Direction::Read, |_| self.accept_now())
        }

        fn accept_now(&self) -> io::Result<($stream, $addr)> {
            let listener = self.io.registration();
            let netpoll = accepting_poller(listener);
            // A runtime that has shut down leaves the connection queued for another.
            netpoll.check_open()?;
            let (stream, peer) = $accept(&self.io)?;
            let io = Registered::accepted(netpoll, listener, stream, $interest)?;
            Ok(($stream { io }, peer.into()))
        }

        addresses!($addr: local);
    };
}

pub(in crate::net) use listener;
