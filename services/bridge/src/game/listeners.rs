//! Finds who hears a command from a sender: which scope it is published in, and whether anyone listens there.

use std::rc::{Rc, Weak};

use foldhash::HashMap;
use playkernel::ext::Infrastructure;
use playkernel::{Cx, Role, ScopeId, ServiceResult, SessionId, Wire};

/// The listeners of one command.
pub(super) struct Listeners {
    name: &'static str,
    /// No scope ever has this id. A fact that named no scope at all would reach every scope's listeners.
    no_scope: ScopeId,
    /// One listener for each binding, as last seen. While that lives, there is no need to look through the wiring.
    seen: HashMap<Option<ScopeId>, Weak<Wire>>,
}

impl Listeners {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, no_scope: "0-0".parse().expect("this is how an id is written"), seen: HashMap::default() }
    }

    /// The scope to publish a session's intent in, so that no scope hears it unless the session is a member.
    #[inline]
    pub(super) fn scope_for<S: 'static>(&self, cx: &mut Cx<S>, session: SessionId) -> ServiceResult<Option<ScopeId>> {
        if cx.scopes().is_empty() {
            return Ok(None);
        }
        let memberships = cx.scopes().of_session(session)?;
        let first = memberships.first().copied().unwrap_or(self.no_scope);
        if memberships.len() <= 1 {
            return Ok(Some(first));
        }
        let memberships = memberships.clone();
        let bound = cx.wires().filter(|wire| wire.pattern() == self.name).filter_map(|wire| wire.terms().scope);
        let mut listening = bound.filter(|scope| memberships.contains(scope));
        let chosen = listening.next().unwrap_or(first);
        if listening.any(|scope| scope != chosen) {
            // A fact has one scope, and leaving out the other's guard would let the intent through unchecked.
            let mend = "bind them to one scope, or add them with no `during` and check the membership there";
            return Err(format!("two of its sender's scopes have a handler, listener or guard for it; {mend}").into());
        }
        Ok(Some(chosen))
    }

    /// Whether a handler or a listener would hear an intent in `scope`.
    #[inline]
    pub(super) fn would_hear<S: 'static>(&mut self, cx: &mut Cx<S>, scope: Option<ScopeId>) -> bool {
        if self.has_seen(None) || self.has_seen(scope) {
            return true;
        }
        self.seen.clear();
        for wire in cx.wires() {
            if wire.role() == Role::Listener && wire.pattern() == self.name {
                self.seen.insert(wire.terms().scope, Rc::downgrade(wire));
            }
        }
        self.has_seen(None) || self.has_seen(scope)
    }

    #[inline]
    fn has_seen(&self, binding: Option<ScopeId>) -> bool {
        self.seen.get(&binding).is_some_and(|wire| wire.strong_count() > 0)
    }

    /// Whether nothing listened, in any scope, when the wiring was last looked through.
    pub(super) fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }
}
