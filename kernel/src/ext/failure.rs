//! Lets a net bridge answer a caller with an error from a crate that it does not know.

use crate::Denied;

/// An error that can be passed on to a caller. Its [`Denied`] has the words that are safe to show.
pub trait Failure: Into<Denied> {
    /// What the caller should make of it.
    fn kind(&self) -> FailureKind;
}

/// What a caller should make of a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// An earlier request did the same, so this one has succeeded.
    AlreadyDone,
    /// The game refused.
    Denied,
    /// The request names something that does not exist, or cannot.
    Invalid,
    /// The server has a fault.
    Fault,
    /// The same request may work later.
    Unavailable,
}
