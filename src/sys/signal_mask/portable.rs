//! Other systems: threads keep the signal mask that they inherit.

#[derive(Clone, Copy)]
pub(crate) struct SignalMask;

impl SignalMask {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn all() -> Self {
        Self
    }

    pub(crate) fn apply(&self) {}
}
