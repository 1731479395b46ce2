//! The terms of a question to another server.

use std::fmt::Debug;

use playkernel::NeedError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::packet::EncodeError;

/// Something that one server asks of another, which lists it with [`answers`](crate::Cluster::answers).
pub trait Question: Debug + Serialize + DeserializeOwned + 'static {
    /// The topic of its [`Asked`](crate::Asked).
    const NAME: &'static str;
    /// What comes back.
    type Answer: Serialize + DeserializeOwned;
}

/// Which server to ask.
#[derive(Clone, Copy, Debug)]
pub enum Whom<'a> {
    /// One of those that answer this question and are not draining. This server is asked only if no other can be.
    Any,
    /// The one with this name, which may be this one.
    Server(&'a str),
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// It was not delivered.
    #[error("no server takes this question; check the server's name, and that it calls `answers`")]
    Nobody,
    /// It was not sent.
    #[error("the broker is down, or too much is waiting for it; try again later")]
    Unavailable,
    /// It may or may not have been acted on.
    #[error("no answer came by the deadline")]
    TimedOut,
    /// The other server said no.
    #[error("it was refused: {0}")]
    Refused(String),
    /// The answer does not fit its type.
    #[error("the answer could not be decoded: {0}; check that both servers use the same type")]
    Undecodable(String),
    /// The question has no form on the wire.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The asking service cannot use the cluster.
    #[error(transparent)]
    Need(#[from] NeedError),
}
