//! Where a sleeping M is told what to do.

use std::time::Instant;

use super::p::OwnedP;
use crate::base::Parker;
use crate::base::sync::Mutex;

pub(super) enum Mail {
    /// Run this P. The M is already counted as spinning.
    Spin(OwnedP),
    Exit,
}

/// Only whoever has taken the M off the idle lists may send it mail.
#[derive(Default)]
pub(super) struct Mailbox {
    mail: Mutex<Option<Mail>>,
    parker: Parker,
}

impl Mailbox {
    pub(super) fn send(&self, mail: Mail) {
        let earlier = self.mail.lock().replace(mail);
        debug_assert!(earlier.is_none(), "an M gets one mail for each sleep");
        self.parker.unpark();
    }

    /// Ends the M's wait as if its time had run out.
    pub(super) fn time_out(&self) {
        self.parker.unpark();
    }

    pub(super) fn has_mail(&self) -> bool {
        self.mail.lock().is_some()
    }

    /// `None` if it timed out.
    pub(super) fn wait(&self, deadline: Option<Instant>) -> Option<Mail> {
        // Mail is taken only after a wake: one that is left over times out the next wait.
        self.parker.park(deadline).then(|| self.mail.lock().take())?
    }

    /// For mail that is known to be on its way.
    pub(super) fn receive(&self) -> Mail {
        loop {
            if let Some(mail) = self.wait(None) {
                return mail;
            }
        }
    }
}
