//! What the `DataDriver` publishes.

use std::time::Duration;

use playkernel::{Milestone, PlayerId, SessionId, Topic};
use serde::Serialize;

/// A session's profile can be used.
#[derive(Debug, Serialize, Milestone)]
#[milestone("Kernel.ProfileLoaded")]
#[non_exhaustive]
pub struct ProfileLoaded {
    /// The session that holds it.
    pub session: SessionId,
    /// Whose it is.
    pub player: PlayerId,
}

/// The database has stopped answering. Play goes on, and saves are retried.
#[derive(Debug, Serialize, Topic)]
#[topic("Data.Unavailable")]
#[non_exhaustive]
pub struct Unavailable {
    /// The first error.
    pub cause: String,
}

/// The database answers again.
#[derive(Debug, Serialize, Topic)]
#[topic("Data.Restored")]
#[non_exhaustive]
pub struct Restored {
    /// How long it was away.
    pub after: Duration,
}
