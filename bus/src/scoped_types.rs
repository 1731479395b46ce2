//! Every type with a `#[scope]` field, so that one published by name keeps to its scope before its route exists.
//!
//! Publishing by name takes any payload, and Rust cannot ask whether a type is also a [`Topic`]. So the derive enters
//! each such type in a list that the linker gathers.

use std::any::TypeId;

use foldhash::HashMap;

use crate::{Payload, ScopeId, Topic};

type ScopeOf = fn(&dyn Payload) -> Option<ScopeId>;

/// The derive's entry for one type.
#[doc(hidden)]
pub struct ScopedType {
    type_id: TypeId,
    scope_of: ScopeOf,
}

inventory::collect!(ScopedType);

impl ScopedType {
    pub const fn of<T: Topic>() -> Self {
        Self { type_id: TypeId::of::<T>(), scope_of: |payload| payload.downcast_ref::<T>()?.scope() }
    }
}

pub(crate) struct ScopedTypes(HashMap<TypeId, ScopeOf>);

impl ScopedTypes {
    pub(crate) fn gather() -> Self {
        Self(inventory::iter::<ScopedType>().map(|entry| (entry.type_id, entry.scope_of)).collect())
    }

    pub(crate) fn scope_of<P: Payload>(&self, payload: &P) -> Option<ScopeId> {
        self.0.get(&TypeId::of::<P>()).and_then(|scope_of| scope_of(payload))
    }
}
