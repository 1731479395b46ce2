//! Tells infrastructure who has come and gone, so that it never has to look through every scope or session.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::{Rc, Weak};

use crate::{ScopeId, SessionId};

/// Who has joined or left a scope, or become ready, since it was last asked. Get one from [`journal`](super::Infrastructure::journal).
///
/// It grows until it is asked, so ask in each tick.
pub struct Journal(Rc<RefCell<Moves>>);

/// What a [`Journal`] has recorded. Any of it may have been undone since.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Moves {
    /// Each session that has become a member of a scope.
    pub joined: BTreeSet<(ScopeId, SessionId)>,
    /// Each session that has stopped being a member of some scope.
    pub left: BTreeSet<SessionId>,
    /// Each session that has reached its last required milestone, in that order.
    pub ready: Vec<SessionId>,
}

impl Journal {
    /// Gives what has been recorded, if anything has, and starts afresh.
    #[inline]
    pub fn take(&self) -> Option<Moves> {
        let mut moves = self.0.borrow_mut();
        if moves.joined.is_empty() && moves.left.is_empty() && moves.ready.is_empty() {
            return None;
        }
        Some(std::mem::take(&mut moves))
    }
}

/// The journals that are open.
#[derive(Default)]
pub(crate) struct Journals(Vec<Weak<RefCell<Moves>>>);

impl Journals {
    pub(crate) fn open(&mut self) -> Journal {
        self.0.retain(|journal| journal.strong_count() > 0);
        let moves = Rc::default();
        self.0.push(Rc::downgrade(&moves));
        Journal(moves)
    }

    pub(crate) fn record_join(&self, scope: ScopeId, session: SessionId) {
        for journal in self.0.iter().filter_map(Weak::upgrade) {
            journal.borrow_mut().joined.insert((scope, session));
        }
    }

    pub(crate) fn record_leave(&self, session: SessionId) {
        for journal in self.0.iter().filter_map(Weak::upgrade) {
            journal.borrow_mut().left.insert(session);
        }
    }

    pub(crate) fn record_ready(&self, session: SessionId) {
        for journal in self.0.iter().filter_map(Weak::upgrade) {
            journal.borrow_mut().ready.push(session);
        }
    }
}
