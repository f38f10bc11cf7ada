//! The polls that are in `block_in_place`, for dumps to tell from those that run.

use crossbeam_utils::CachePadded;

use super::p::LoanId;
use crate::base::sync::Mutex;
use crate::g::{Id, Label};

/// Each P uses one of so many lists.
const SHARDS: usize = 16;

#[derive(Default)]
pub(super) struct Declared([CachePadded<Mutex<Vec<(LoanId, Id)>>>; SHARDS]);

impl Declared {
    pub(super) fn insert(&self, loan: LoanId, running: Option<Label>) {
        self.0[loan.p % SHARDS].lock().extend(running.map(|g| (loan, g.id)));
    }

    pub(super) fn remove(&self, loan: LoanId) {
        self.0[loan.p % SHARDS].lock().retain(|poll| poll.0 != loan);
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.0.iter().any(|polls| polls.lock().iter().any(|poll| poll.1 == id))
    }
}
