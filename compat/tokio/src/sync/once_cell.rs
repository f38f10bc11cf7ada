//! A value that is set once, by async code.

use gpm::task::coop::consume_budget;
use real_tokio::sync as real;

use super::SetError;

/// A cell that is written at most once. Tasks that would fill it take turns.
#[derive(Clone, PartialEq, Eq)]
pub struct OnceCell<T>(real::OnceCell<T>);

same_traits!([T] OnceCell<T> => real::OnceCell<T>: Debug);

impl<T> Default for OnceCell<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for OnceCell<T> {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl<T> OnceCell<T> {
    /// An empty cell.
    pub fn new() -> Self {
        Self(real::OnceCell::new())
    }

    /// As [`new`](Self::new), for a `static`.
    pub const fn const_new() -> Self {
        Self(real::OnceCell::const_new())
    }

    /// A cell that holds `value`, if there is one.
    pub fn new_with(value: Option<T>) -> Self {
        Self(real::OnceCell::new_with(value))
    }

    /// A cell that holds `value`, for a `static`.
    pub const fn const_new_with(value: T) -> Self {
        Self(real::OnceCell::const_new_with(value))
    }

    forward! {
        /// Whether it holds a value.
        fn initialized(&self) -> bool;
        /// The value, if there is one.
        fn get(&self) -> Option<&T>;
        /// The value, if there is one.
        fn get_mut(&mut self) -> Option<&mut T>;
        /// Fills it, unless it is full or being filled.
        fn set(&self, value: T) -> Result<(), SetError<T>>;
        /// Empties it.
        fn take(&mut self) -> Option<T>;
    }

    /// The value, which `init` makes if there is none. If that is cancelled or panics, the next
    /// caller has its turn.
    pub async fn get_or_init<F, Fut>(&self, init: F) -> &T
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        self.0.get_or_init(|| charged(init)).await
    }

    /// As [`get_or_init`](Self::get_or_init). An error leaves the cell empty.
    pub async fn get_or_try_init<E, F, Fut>(&self, init: F) -> Result<&T, E>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        self.0.get_or_try_init(|| charged(init)).await
    }

    /// The value, if there is one.
    pub fn into_inner(self) -> Option<T> {
        self.0.into_inner()
    }
}

/// Pays for the turn at the cell, so that a loop over an `init` that fails at once still yields.
async fn charged<Fut: Future>(init: impl FnOnce() -> Fut) -> Fut::Output {
    consume_budget().await;
    init().await
}
