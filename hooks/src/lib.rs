//! Hooks answer "may this happen?": ordered, cancellable and fail-closed.
//!
//! [`guard`] adds a guard and [`ask`] runs the chain. Guards only check and edit the request; the asker applies the
//! effect once it has the request back. Whatever keeps a guard from answering counts as a refusal.
#![forbid(unsafe_code)]

mod ask;
mod chain;

use std::borrow::Cow;
use std::fmt::Debug;

use playkernel_bus::{Denied, Owner, Refusal, ScopeId, ServiceResult};

pub use ask::{Guards, ask, ask_selected, refuse, select};
pub use chain::{guard, uses};

/// A question. Guards may change it or refuse it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hook",
    note = "add `#[derive(Hook)]` and `#[hook(\"Family.MayName\")]`"
)]
pub trait Hook: 'static {
    /// Segments joined by dots, such as `Shop.MayBuy`.
    const NAME: &'static str;

    /// Whether it is refused while it has no guard.
    const REQUIRED: bool = false;

    /// Whether the derive found a session's or a scope's id, and no `#[scope]`. A room should not listen to such a type.
    #[doc(hidden)]
    const LACKS_SCOPE: bool = false;

    /// The scope that the question is about. With none, every guard is asked.
    #[inline]
    fn scope(&self) -> Option<ScopeId> {
        None
    }

    /// For the observer: the request. The derive gives it for `#[hook("Shop.MayBuy", shown)]`.
    #[inline]
    fn shown(&self) -> Option<&dyn Debug> {
        None
    }

    /// For the observer: the session that it is about, as `session.owner()`. The derive reads a `#[session]` field.
    #[inline]
    fn session_key(&self) -> Option<Owner> {
        None
    }
}

/// What a guard returns to refuse. With a literal reason it allocates nothing.
#[cold]
pub fn deny<T>(reason: impl Into<Cow<'static, str>>) -> ServiceResult<T> {
    Err(Denied::new(Refusal::Guard, reason).into())
}
