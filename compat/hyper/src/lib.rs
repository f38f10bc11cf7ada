//! Runs [hyper] on [gpm], with no Tokio runtime and no patch.
//!
//! | hyper asks for | Give it |
//! |---|---|
//! | A connection | [`GpmIo`] around a socket, or [`FuturesIo`] around any other stream, such as TLS |
//! | A timer, for timeouts and keep-alive | [`GpmTimer`] |
//! | An executor, for HTTP/2 | [`GpmExecutor`] |
//!
//! ```no_run
//! use gpm::net::TcpListener;
//! use gpm_hyper::{GpmIo, GpmTimer};
//! use hyper::{Response, server::conn::http1, service::service_fn};
//!
//! #[gpm::main]
//! async fn main() -> std::io::Result<()> {
//!     let listener = TcpListener::bind("127.0.0.1:3000").await?;
//!     let hello = service_fn(|_| async { Response::builder().body("hello\n".to_owned()) });
//!     loop {
//!         let stream = GpmIo::new(listener.accept().await?.0);
//!         gpm::spawn(http1::Builder::new().timer(GpmTimer::new()).serve_connection(stream, hello));
//!     }
//! }
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod executor;
#[allow(unsafe_code)]
mod io;
mod timer;

pub use executor::GpmExecutor;
pub use io::{FuturesIo, GpmIo};
pub use timer::GpmTimer;
