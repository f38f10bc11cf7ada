//! The idle protocol: how Ms go to sleep, and how work wakes them.
//!
//! Waking an M for each G would cost more than most Gs do. So a publisher wakes one only if a P
//! is idle and no M is *spinning*, that is, looking for work with a P in hand. The price is a race:
//! the spinner that the publisher relied on may be giving up. Both sides therefore write, fence
//! and then read what the other wrote:
//!
//! ```text
//! publisher:  push the G                      fence   read `spinning` and `idle_ps`
//! M:          give up the P, stop spinning    fence   look at every queue again
//! ```
//!
//! One of the fences is first, so one side sees the other. A spinner that finds work makes the
//! same last look, since publishers may have relied on it for more than it took.
//!
//! One sleeping M waits in the poller and the others on their mailboxes. An M joins them under the
//! same lock that takes its P, so a waker never starts a thread while one is on its way to sleep.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::p::OwnedP;
use crate::base::BitSet;
use crate::base::sync::{AtomicBool, AtomicUsize, Condvar, Mutex, fence};
use crate::threads::children::{CHILDREN_RECHECK, has_children};

pub(super) struct Idle {
    spinning: CachePadded<AtomicUsize>,
    /// These five are written under the lock, and read without it too.
    /// The Ps that have an owner. No other has any G, so nobody needs to look at it.
    owned_ps: BitSet,
    wanted_ps: AtomicUsize,
    /// Ps that are not retired: more than are wanted, while surplus ones still run.
    active_ps: AtomicUsize,
    idle_ps: AtomicUsize,
    has_poller: AtomicBool,
    lists: CachePadded<Mutex<Lists>>,
    sysmon: Condvar,
}

struct Lists {
    ps: Vec<OwnedP>,
    retired: Vec<OwnedP>,
    /// The latest is woken first, so that the others stay idle long enough to retire.
    parked: Vec<Arc<Mailbox>>,
    poller: Poller,
    /// M threads, those still starting and those without a P included.
    ms: usize,
    /// The OS refused a thread, or none became the poller, and sysmon is to summon one.
    short_of_ms: bool,
    sysmon_wakes_below: usize,
    closed: bool,
}

enum Poller {
    Vacant,
    Waiting(Arc<Mailbox>),
    /// It has mail. The post stays taken until it is out: a successor would block it at the door.
    Leaving,
}

pub(super) enum Mail {
    /// Run this P. The M is already counted as spinning.
    Spin(OwnedP),
    Exit,
}

/// Where a sleeping M is told what to do.
#[derive(Default)]
pub(super) struct Mailbox {
    contents: Mutex<Contents>,
    arrived: Condvar,
}

#[derive(Default)]
struct Contents {
    mail: Option<Mail>,
    /// The M's wait is to end as if its time had run out.
    is_timed_out: bool,
}

impl Mailbox {
    pub(super) fn has_mail(&self) -> bool {
        self.contents.lock().mail.is_some()
    }

    pub(super) fn take(&self) -> Option<Mail> {
        self.contents.lock().mail.take()
    }

    pub(super) fn put(&self, mail: Mail) {
        *self.contents.lock() = Contents { mail: Some(mail), is_timed_out: false };
    }

    fn dismiss(&self) {
        self.put(Mail::Exit);
        self.arrived.notify_one();
    }

    fn time_out(&self) {
        self.contents.lock().is_timed_out = true;
        self.arrived.notify_one();
    }

    fn wait(&self, timeout: Option<Duration>) -> Option<Mail> {
        let (mut contents, mut timed_out) = (self.contents.lock(), false);
        while contents.mail.is_none() && !contents.is_timed_out && !timed_out {
            (contents, timed_out) = self.arrived.wait(contents, timeout);
        }
        std::mem::take(&mut *contents).mail
    }
}

/// What the caller must do to finish a wake.
#[must_use]
pub(super) enum WakeAction {
    Nothing,
    InterruptPoller,
    /// Start a thread with `Mail::Spin`, or else call `thread_refused`.
    NewThread(OwnedP),
}

/// Where an M that has no P is to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ParkIn {
    Poller,
    /// Only so long, if it is a spare.
    Mailbox {
        is_spare: bool,
    },
}

pub(super) struct Awakening {
    /// Too few Ps were idle.
    pub(super) was_roused: bool,
    /// Or an idle runtime has no poller. Either way sysmon is to summon an M.
    pub(super) is_short_of_ms: bool,
}

impl Idle {
    /// Starts with each P on its way to a new, spinning M.
    pub(super) fn new(procs: usize, most_ps: usize) -> Self {
        let owned_ps = BitSet::with_capacity(most_ps);
        (0..procs).for_each(|index| owned_ps.insert(index));
        let lists = Lists {
            ps: Vec::with_capacity(procs),
            retired: Vec::new(),
            parked: Vec::new(),
            poller: Poller::Vacant,
            ms: procs,
            short_of_ms: false,
            sysmon_wakes_below: 0,
            closed: false,
        };
        Self {
            owned_ps,
            wanted_ps: AtomicUsize::new(procs),
            active_ps: AtomicUsize::new(procs),
            spinning: CachePadded::new(AtomicUsize::new(procs)),
            idle_ps: AtomicUsize::new(0),
            has_poller: AtomicBool::new(false),
            lists: CachePadded::new(Mutex::new(lists)),
            sysmon: Condvar::default(),
        }
    }

    #[inline]
    pub(super) fn idle_ps(&self) -> usize {
        self.idle_ps.load(Relaxed)
    }

    #[inline]
    pub(super) fn owned_ps(&self) -> &BitSet {
        &self.owned_ps
    }

    pub(super) fn wanted_ps(&self) -> usize {
        self.wanted_ps.load(Relaxed)
    }

    pub(super) fn busy_ps(&self) -> usize {
        self.active_ps.load(Relaxed).saturating_sub(self.idle_ps())
    }

    pub(super) fn spinning(&self) -> usize {
        self.spinning.load(Relaxed)
    }

    #[inline]
    pub(super) fn has_poller(&self) -> bool {
        self.has_poller.load(Relaxed)
    }

    /// The publisher's side: call it after pushing a G where any M could take it.
    #[inline]
    pub(super) fn notify(&self) -> WakeAction {
        fence(SeqCst);
        self.summon_if_needed(false)
    }

    #[inline]
    fn summon_if_needed(&self, prefer_poller: bool) -> WakeAction {
        if self.idle_ps() == 0 || self.spinning() > 0 {
            return WakeAction::Nothing;
        }
        self.summon(prefer_poller)
    }

    #[cold]
    fn summon(&self, prefer_poller: bool) -> WakeAction {
        let mut lists = self.lists.lock();
        if self.spinning() > 0 {
            return WakeAction::Nothing;
        }
        // Counted only once there is a P: publishers rely on every spinner that they can see.
        let Some(p) = self.take_p(&mut lists) else { return WakeAction::Nothing };
        self.spinning.fetch_add(1, Relaxed);

        if let Poller::Waiting(poller) = &lists.poller
            && (prefer_poller || lists.parked.is_empty())
        {
            poller.put(Mail::Spin(p));
            lists.poller = Poller::Leaving;
            WakeAction::InterruptPoller
        } else if let Some(m) = lists.parked.pop() {
            m.put(Mail::Spin(p));
            drop(lists);
            m.arrived.notify_one();
            WakeAction::Nothing
        } else {
            lists.ms += 1;
            WakeAction::NewThread(p)
        }
    }

    fn take_p(&self, lists: &mut Lists) -> Option<OwnedP> {
        if lists.closed {
            return None;
        }
        let p = lists.ps.pop()?;
        self.owned_ps.insert(p.shared().index);
        self.idle_ps.store(lists.ps.len(), Relaxed);
        if lists.ps.len() < lists.sysmon_wakes_below {
            self.rouse_sysmon(lists);
        }
        Some(p)
    }

    fn put_p(&self, lists: &mut Lists, p: OwnedP) {
        p.shared().counters.busy_time.park();
        debug_assert!(
            lists.closed || p.shared().queued() == 0 && !p.shared().has_next(),
            "nobody looks at an idle P"
        );
        self.owned_ps.remove(p.shared().index);
        if p.shared().index < self.wanted_ps() {
            lists.ps.push(p);
        } else {
            lists.retired.push(p);
            self.active_ps.fetch_sub(1, Relaxed);
        }
        self.idle_ps.store(lists.ps.len(), Relaxed);
    }

    /// Changes how many Ps are wanted, and gives the previous number.
    pub(super) fn resize(&self, wanted: usize, new_p: impl Fn(usize) -> OwnedP) -> usize {
        let mut lists = self.lists.lock();
        if lists.closed {
            return self.wanted_ps();
        }
        let previous = self.wanted_ps.swap(wanted, Relaxed);
        let made = self.active_ps.load(Relaxed) + lists.retired.len();
        let mut unowned = std::mem::take(&mut lists.retired);
        unowned.extend((made..wanted).map(new_p));
        self.active_ps.fetch_add(unowned.len(), Relaxed);
        unowned.append(&mut lists.ps);
        unowned.into_iter().for_each(|p| self.put_p(&mut lists, p));

        // They went to sleep without a timeout, when they were not spares.
        if lists.ms > wanted {
            lists.parked.iter().for_each(|m| m.time_out());
        }
        self.rouse_sysmon(&mut lists);
        previous
    }

    fn rouse_sysmon(&self, lists: &mut Lists) {
        lists.sysmon_wakes_below = 0;
        self.sysmon.notify_one();
    }

    /// An idle P, for an M that is already awake.
    pub(super) fn acquire(&self) -> Option<OwnedP> {
        self.take_p(&mut self.lists.lock())
    }

    /// For an M that leaves a closed runtime.
    pub(super) fn release(&self, p: OwnedP) {
        self.put_p(&mut self.lists.lock(), p);
    }

    /// Makes the caller a spinner, if fewer than half the busy Ps have one.
    pub(super) fn try_start_spinning(&self) -> bool {
        let may_spin = 2 * self.spinning() < self.busy_ps();
        if may_spin {
            self.spinning.fetch_add(1, Relaxed);
        }
        may_spin
    }

    /// For a spinner that has found work.
    pub(super) fn stop_spinning(&self, has_work: impl FnOnce() -> bool) -> WakeAction {
        self.spinning.fetch_sub(1, Relaxed);
        self.look_again(false, has_work)
    }

    fn look_again(&self, prefer_poller: bool, has_work: impl FnOnce() -> bool) -> WakeAction {
        fence(SeqCst);
        if has_work() { self.summon_if_needed(prefer_poller) } else { WakeAction::Nothing }
    }

    /// For an M that has found no work. If the last look finds some, the mail is most likely its
    /// own.
    pub(super) fn give_up(
        &self,
        m: &Arc<Mailbox>,
        p: OwnedP,
        was_spinning: bool,
        has_work: impl FnOnce() -> bool,
    ) -> (ParkIn, WakeAction) {
        let mut lists = self.lists.lock();
        self.put_p(&mut lists, p);
        let park_in = self.choose_park(&mut lists, m);
        // Under the lock: `hand_off` relies on any spinner that it sees to fill the poller's post.
        if was_spinning {
            self.spinning.fetch_sub(1, Relaxed);
        }
        drop(lists);
        (park_in, self.look_again(park_in == ParkIn::Poller, has_work))
    }

    /// For an M without a P. No last look is due: every P has an owner that will make one.
    pub(super) fn acquire_or_choose_park(&self, m: &Arc<Mailbox>) -> Result<OwnedP, ParkIn> {
        let mut lists = self.lists.lock();
        self.take_p(&mut lists).ok_or_else(|| self.choose_park(&mut lists, m))
    }

    fn choose_park(&self, lists: &mut Lists, m: &Arc<Mailbox>) -> ParkIn {
        if lists.closed {
            m.put(Mail::Exit);
        } else if matches!(lists.poller, Poller::Vacant) && !lists.ps.is_empty() {
            lists.poller = Poller::Waiting(Arc::clone(m));
            self.has_poller.store(true, Relaxed);
            return ParkIn::Poller;
        } else {
            lists.parked.push(Arc::clone(m));
        }
        // A thread starts only when none is parked, so while there are spares all sleepers know.
        ParkIn::Mailbox { is_spare: lists.ms > self.wanted_ps() }
    }

    /// Frees a P whose M is blocked, and finds it an M if there is work or nobody is polling.
    pub(super) fn hand_off(&self, p: OwnedP, has_work: impl FnOnce() -> bool) -> WakeAction {
        let mut lists = self.lists.lock();
        self.put_p(&mut lists, p);
        let needs_poller = matches!(lists.poller, Poller::Vacant);
        drop(lists);
        self.look_again(false, || needs_poller || has_work())
    }

    /// Sleeps on `m`. A spare that stays idle for `keep_alive` is told to exit, once it has no
    /// children.
    pub(super) fn park(&self, m: &Arc<Mailbox>, mut keep_alive: Option<Duration>) -> Mail {
        loop {
            if let Some(mail) = m.wait(keep_alive.take()) {
                return mail;
            }
            let mut lists = self.lists.lock();
            if lists.ms > self.wanted_ps()
                && let Some(place) = lists.parked.iter().position(|other| Arc::ptr_eq(other, m))
            {
                if has_children() {
                    keep_alive = Some(CHILDREN_RECHECK);
                    continue;
                }
                lists.parked.remove(place);
                lists.ms -= 1;
                return Mail::Exit;
            }
        }
    }

    /// Vacates the poller's post. Gives its mail, or else an idle P on the same terms.
    pub(super) fn leave_poller(&self, m: &Mailbox) -> Option<Mail> {
        let mut lists = self.lists.lock();
        lists.poller = Poller::Vacant;
        self.has_poller.store(false, Relaxed);
        m.take().or_else(|| {
            let p = self.take_p(&mut lists)?;
            self.spinning.fetch_add(1, Relaxed);
            Some(Mail::Spin(p))
        })
    }

    /// Undoes a `WakeAction::NewThread`.
    pub(super) fn thread_refused(&self, p: OwnedP) {
        let mut lists = self.lists.lock();
        self.put_p(&mut lists, p);
        lists.ms -= 1;
        self.spinning.fetch_sub(1, Relaxed);
        lists.short_of_ms = true;
    }

    /// sysmon's sleep. It ends after `timeout`, or once fewer than `wake_below` Ps are idle.
    pub(super) fn sysmon_sleep(&self, timeout: Option<Duration>, wake_below: usize) -> Awakening {
        let mut lists = self.lists.lock();
        // `hand_off` may have relied on a grazer's count that sysmon was about to end.
        lists.short_of_ms |= self.busy_ps() == 0 && matches!(lists.poller, Poller::Vacant);
        let mut timed_out = false;
        let wake_below = wake_below.min(self.active_ps.load(Relaxed));
        lists.sysmon_wakes_below = if lists.ps.len() < wake_below { 0 } else { wake_below };
        let was_roused = |lists: &Lists| lists.sysmon_wakes_below != wake_below;
        while !(was_roused(&lists)
            || timed_out
            || lists.closed
            || timeout.is_none() && lists.short_of_ms)
        {
            (lists, timed_out) = self.sysmon.wait(lists, timeout);
        }
        let was_roused = was_roused(&lists);
        lists.sysmon_wakes_below = 0;
        Awakening { was_roused, is_short_of_ms: std::mem::take(&mut lists.short_of_ms) }
    }

    /// Tells every sleeper, now and later, to exit.
    pub(super) fn close(&self) -> WakeAction {
        let mut lists = self.lists.lock();
        lists.closed = true;
        self.sysmon.notify_one();
        lists.parked.drain(..).for_each(|m| m.dismiss());
        let Poller::Waiting(poller) = &lists.poller else { return WakeAction::Nothing };
        poller.put(Mail::Exit);
        lists.poller = Poller::Leaving;
        WakeAction::InterruptPoller
    }
}
