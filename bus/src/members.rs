//! The listeners of one roster, sorted by scope, session and rank.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use crate::wire::Rank;
use crate::{Listener, Owner, ScopeId, Wire};

/// Sorts the listeners of each scope together, and within those the listeners of each session.
pub(crate) type Key = (Option<ScopeId>, Option<Owner>, Rank);

fn key_of(wire: &Wire) -> Key {
    (wire.terms.scope, wire.terms.session, wire.rank())
}

/// Most names and Signals have one listener, and a tree's first node takes 800 bytes.
pub(crate) struct Members<C> {
    /// Set only while the tree is empty.
    lone: Option<Listener<C>>,
    tree: BTreeMap<Key, Listener<C>>,
}

impl<C> Default for Members<C> {
    fn default() -> Self {
        Self { lone: None, tree: BTreeMap::new() }
    }
}

impl<C> Members<C> {
    pub(crate) fn is_empty(&self) -> bool {
        self.lone.is_none() && self.tree.is_empty()
    }

    pub(crate) fn insert(&mut self, listener: Listener<C>) {
        if self.is_empty() {
            self.lone = Some(listener);
            return;
        }
        if let Some(first) = self.lone.take() {
            self.tree.insert(key_of(&first.wire), first);
        }
        self.tree.insert(key_of(&listener.wire), listener);
    }

    pub(crate) fn remove(&mut self, wire: &Wire) -> Option<Listener<C>> {
        let key = key_of(wire);
        self.lone.take_if(|lone| key_of(&lone.wire) == key).or_else(|| self.tree.remove(&key))
    }

    pub(crate) fn range(&self, keys: impl RangeBounds<Key>) -> impl Iterator<Item = &Listener<C>> {
        let lone = self.lone.as_ref().filter(|lone| keys.contains(&key_of(&lone.wire)));
        lone.into_iter().chain(self.tree.range(keys).map(|(_, listener)| listener))
    }
}
