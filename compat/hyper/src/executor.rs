//! Spawning for hyper.

/// Runs each of hyper's background futures as a task, as [`gpm::spawn`] does.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct GpmExecutor;

impl GpmExecutor {
    /// An executor for whichever runtime is current when hyper spawns.
    pub fn new() -> Self {
        Self
    }
}

impl<F> hyper::rt::Executor<F> for GpmExecutor
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    fn execute(&self, future: F) {
        gpm::spawn(future);
    }
}
