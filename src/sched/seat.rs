//! How user code on an M reaches that M's P: to wake, to spawn, to arm a timer, or to give it up.

use std::cell::RefCell;
use std::sync::Arc;

use super::Sched;
use super::p::{LentP, LoanId, OwnedP};
use crate::g::{self, Runnable};
use crate::sys::ThreadProbe;
use crate::timer::Timers;

thread_local! {
    /// Never borrowed while user code runs.
    static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

struct Seat {
    sched: Arc<Sched>,
    thread: ThreadProbe,
    tenure: Tenure,
}

enum Tenure {
    Lent(LentP),
    /// In `block_in_place`, having ended this loan.
    Blocking(LoanId),
    /// Back from `block_in_place` with no P to be had.
    Returned(LoanId),
    /// Between polls.
    None,
}

#[inline]
fn with_seat<R>(action: impl FnOnce(&mut Seat) -> R) -> Option<R> {
    SEAT.try_with(|seat| seat.borrow_mut().as_mut().map(action)).ok().flatten()
}

/// Makes the calling thread an M of `sched` while `run` runs.
pub(super) fn occupy(sched: &Arc<Sched>, thread: ThreadProbe, run: impl FnOnce()) {
    SEAT.set(Some(Seat { sched: Arc::clone(sched), thread, tenure: Tenure::None }));
    run();
    drop(SEAT.take());
}

/// Runs user code that does not unwind, with `p` lent to it. Gives back the P that the thread has
/// afterwards, which may be another or none.
#[inline]
pub(super) fn lend<R>(p: LentP, user_code: impl FnOnce() -> R) -> (Option<OwnedP>, R) {
    with_seat(|seat| seat.tenure = Tenure::Lent(p));
    let result = user_code();
    let p = with_seat(|seat| match std::mem::replace(&mut seat.tenure, Tenure::None) {
        Tenure::Lent(p) => p.reclaim().map_err(|loan| seat.sched.strays.remove(loan)).ok(),
        _ => None,
    });
    (p.flatten(), result)
}

/// Queues `g` if this thread is an M of its runtime.
#[inline]
pub(super) fn schedule(g: Runnable) -> Result<(), Runnable> {
    let mut g = Some(g);
    with_seat(|Seat { sched, tenure, .. }| {
        let Some(g) = g.take_if(|g| g.belongs_to(&sched.heap)) else { return };
        let pushed = match tenure {
            Tenure::Lent(p) => p.push_next(g, &sched.global),
            _ => Err(g),
        };
        match pushed {
            // Filling an empty slot wakes nobody: this M runs it next, or sysmon rescues it.
            Ok(false) => {}
            Ok(true) => sched.notify(),
            Err(g) => sched.inject(g),
        }
    });
    g.map_or(Ok(()), Err)
}

/// Uses the timers of this thread's P, if it has or had one of `sched`'s. A retaken P's still fire.
#[inline]
pub(super) fn with_timers<R>(sched: &Sched, action: impl FnOnce(&Arc<Timers>) -> R) -> Option<R> {
    with_seat(|seat| match &seat.tenure {
        Tenure::Lent(p) if std::ptr::eq(&*seat.sched, sched) => Some(action(p.timers())),
        _ => None,
    })
    .flatten()
}

/// Runs `blocking` after handing this thread's P, if it has one, to another M.
pub(crate) fn block_in_place<R>(blocking: impl FnOnce() -> R) -> R {
    /// Also ends the call when it unwinds.
    struct Resume;
    impl Drop for Resume {
        fn drop(&mut self) {
            with_seat(Seat::resume);
        }
    }
    let _resume = with_seat(Seat::give_up_p).flatten().map(|()| Resume);
    g::budget::unlimited(blocking)
}

impl Seat {
    /// `None` if an outer call has done so already.
    fn give_up_p(&mut self) -> Option<()> {
        let loan = match std::mem::replace(&mut self.tenure, Tenure::None) {
            Tenure::Lent(p) => {
                let loan = p.loan();
                if let Ok(p) = p.reclaim() {
                    self.sched.hand_off(p);
                }
                loan
            }
            Tenure::Returned(loan) => loan,
            unchanged @ (Tenure::Blocking(_) | Tenure::None) => {
                self.tenure = unchanged;
                return None;
            }
        };
        self.sched.strays.declare(loan, g::try_id());
        self.tenure = Tenure::Blocking(loan);
        Some(())
    }

    /// Takes an idle P if there is one; else the rest of the poll goes without.
    fn resume(&mut self) {
        let Tenure::Blocking(loan) = self.tenure else { return };
        self.sched.strays.remove(loan);
        self.tenure = self.sched.idle.acquire().map_or(Tenure::Returned(loan), |mut p| {
            p.run_on(self.thread);
            Tenure::Lent(p.lend(g::try_id()))
        });
    }
}
