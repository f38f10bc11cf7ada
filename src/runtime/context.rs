//! Which runtime the calling thread uses: the one it has entered, else the process's default.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::{OnceLock, PoisonError, RwLock};

use super::{Handle, Runtime};

thread_local! {
    static ENTERED: RefCell<Entered> = const { RefCell::new(Entered { stack: Vec::new(), serial: 0 }) };
}

/// The runtimes of the `#[gpm::main]` functions now running. The last is the default.
static MAINS: RwLock<Vec<Handle>> = RwLock::new(Vec::new());

static ON_DEMAND: OnceLock<Runtime> = OnceLock::new();

/// Each guard removes its own entry, so guards may be dropped in any order.
struct Entered {
    stack: Vec<(u64, Handle)>,
    serial: u64,
}

/// Keeps a runtime current on this thread. See [`Handle::enter`].
#[derive(Debug)]
#[must_use = "the runtime is current only while the guard lives"]
pub struct EnterGuard<'a> {
    serial: Option<u64>,
    /// `MutexGuard` makes it `!Send` and leaves it `Sync`.
    handle: PhantomData<(&'a Handle, std::sync::MutexGuard<'static, ()>)>,
}

pub(super) fn enter(handle: &Handle) -> EnterGuard<'_> {
    // In a thread-local's destructor there may be nowhere to record it; the default then serves.
    let serial = ENTERED.try_with(|entered| {
        let Entered { stack, serial } = &mut *entered.borrow_mut();
        *serial += 1;
        stack.push((*serial, handle.clone()));
        *serial
    });
    EnterGuard { serial: serial.ok(), handle: PhantomData }
}

impl Drop for EnterGuard<'_> {
    fn drop(&mut self) {
        let left = ENTERED.try_with(|entered| {
            let stack = &mut entered.borrow_mut().stack;
            let place = stack.iter().rposition(|(serial, _)| Some(*serial) == self.serial);
            place.map(|place| stack.remove(place))
        });
        drop(left);
    }
}

pub(super) fn entered() -> Option<Handle> {
    let last = |entered: &RefCell<Entered>| Some(entered.borrow().stack.last()?.1.clone());
    ENTERED.try_with(last).ok().flatten()
}

/// Calls `action`, which must run no user code, with the entered runtime or else the default one.
///
/// # Panics
///
/// If the default runtime is needed and cannot start.
#[inline]
pub(crate) fn with_current<R>(action: impl FnOnce(&Handle) -> R) -> R {
    let mut action = Some(action);
    let mut call = |handle: &Handle| action.take().map(|action| action(handle));
    let result = ENTERED.try_with(|entered| call(&entered.borrow().stack.last()?.1));
    result.ok().flatten().or_else(|| call(&default())).expect("one of the two calls is made")
}

#[cold]
fn default() -> Handle {
    let main = MAINS.read().unwrap_or_else(PoisonError::into_inner).last().cloned();
    main.unwrap_or_else(|| {
        let start = || Runtime::new().unwrap_or_else(|error| panic!("gpm cannot start: {error}"));
        ON_DEMAND.get_or_init(start).handle().clone()
    })
}

/// Makes a runtime the default one while it lives.
pub(super) struct MainGuard(Handle);

impl MainGuard {
    pub(super) fn new(handle: &Handle) -> Self {
        MAINS.write().unwrap_or_else(PoisonError::into_inner).push(handle.clone());
        Self(handle.clone())
    }
}

impl Drop for MainGuard {
    fn drop(&mut self) {
        let mut mains = MAINS.write().unwrap_or_else(PoisonError::into_inner);
        mains.retain(|main| !main.is_same(&self.0));
    }
}
