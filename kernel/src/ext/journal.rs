//! Tells infrastructure who is new, so that it never has to look through every scope or session.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::{Rc, Weak};

use crate::{ScopeId, SessionId};

/// Who has joined a scope or become ready, since it was last asked. Get one from [`journal`](super::Infrastructure::journal).
///
/// It grows until it is asked, so ask in each tick.
pub struct Journal(Rc<RefCell<Newcomers>>);

/// What a [`Journal`] has recorded. Any of these may have left again since.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Newcomers {
    /// Each session that has become a member of a scope.
    pub joined: BTreeSet<(ScopeId, SessionId)>,
    /// Each session that has reached its last required milestone, in that order.
    pub ready: Vec<SessionId>,
}

impl Journal {
    /// Gives what has been recorded, if anything has, and starts afresh.
    #[inline]
    pub fn take(&self) -> Option<Newcomers> {
        let mut newcomers = self.0.borrow_mut();
        if newcomers.joined.is_empty() && newcomers.ready.is_empty() {
            return None;
        }
        Some(std::mem::take(&mut newcomers))
    }
}

/// The journals that are open.
#[derive(Default)]
pub(crate) struct Journals(Vec<Weak<RefCell<Newcomers>>>);

impl Journals {
    pub(crate) fn open(&mut self) -> Journal {
        self.0.retain(|journal| journal.strong_count() > 0);
        let newcomers = Rc::default();
        self.0.push(Rc::downgrade(&newcomers));
        Journal(newcomers)
    }

    pub(crate) fn record_join(&self, scope: ScopeId, session: SessionId) {
        for journal in self.0.iter().filter_map(Weak::upgrade) {
            journal.borrow_mut().joined.insert((scope, session));
        }
    }

    pub(crate) fn record_ready(&self, session: SessionId) {
        for journal in self.0.iter().filter_map(Weak::upgrade) {
            journal.borrow_mut().ready.push(session);
        }
    }
}
