//! Facts, as their own types and as named listeners see them.

use std::any::Any;
use std::fmt::Debug;

use serde::Serialize;

use crate::{Owner, ScopeId};

/// A fact: anyone may listen, and nobody can cancel it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a topic",
    note = "add `#[derive(Debug, Serialize, Topic)]` and `#[topic(\"Family.Name\")]`, or publish it by name",
    note = "if `{Self}` is a command that clients send, hear it as `Intent<{Self}>` instead, and do not derive `Topic`"
)]
pub trait Topic: Debug + Serialize + 'static {
    /// Segments joined by dots, such as `Combat.Kill`.
    const NAME: &'static str;

    /// Whether only [`Turn::publish_reserved`](crate::Turn::publish_reserved) may publish it.
    #[doc(hidden)]
    const RESERVED: bool = false;

    /// Whether it is meant never to leave this server, even if a net bridge has marked its family.
    #[doc(hidden)]
    const LOCAL: bool = false;

    /// Whether the derive found no `#[scope]` field, so that a net bridge can check its audience at the boot.
    #[doc(hidden)]
    const NEVER_SCOPED: bool = false;

    /// Whether the derive found a session's or a scope's id, and no `#[scope]`. A room should not listen to such a type.
    #[doc(hidden)]
    const LACKS_SCOPE: bool = false;

    /// The scope that this fact is about. A fact with none reaches every listener.
    #[inline]
    fn scope(&self) -> Option<ScopeId> {
        None
    }

    /// For the observer: the session that it is about, as `session.owner()`. The derive reads a `#[session]` field.
    fn session_key(&self) -> Option<Owner> {
        None
    }
}

/// A value that can be downcast, printed and serialized. Every `Debug + Serialize + 'static` type is one.
pub trait Payload: Any + Debug + erased_serde::Serialize {}

impl<P: Any + Debug + Serialize> Payload for P {}

erased_serde::serialize_trait_object!(Payload);

impl dyn Payload {
    /// The payload as a `P`, if it is one.
    #[inline]
    pub fn downcast_ref<P: Any>(&self) -> Option<&P> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A fact, as a named listener gets it.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub(crate) topic: &'a str,
    pub(crate) payload: &'a dyn Payload,
    pub(crate) scope: Option<ScopeId>,
}

impl<'a> Event<'a> {
    /// The name that it was published under, never a pattern.
    #[inline]
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// What was published.
    #[inline]
    pub fn payload(&self) -> &'a dyn Payload {
        self.payload
    }

    /// The scope that the fact named.
    pub fn scope(&self) -> Option<ScopeId> {
        self.scope
    }
}
