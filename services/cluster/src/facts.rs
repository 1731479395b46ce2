//! What the cluster publishes, on its own server only.

use std::time::Duration;

use playkernel::Topic;
use serde::{Deserialize, Serialize};

/// The broker is reached, and has this server's subscriptions.
#[derive(Debug, Serialize, Topic)]
#[topic("Cluster.Up")]
#[non_exhaustive]
pub struct Up {}

/// The broker cannot be reached. Until [`Up`], what is shared is dropped and counted.
#[derive(Debug, Serialize, Topic)]
#[topic("Cluster.Down")]
#[non_exhaustive]
pub struct Down {
    /// What went wrong, with the mend where one is known.
    pub cause: String,
}

/// Facts that are known not to have arrived. As a fact, it comes at most once a second, with the new ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Topic)]
#[topic("Cluster.Dropped")]
#[non_exhaustive]
pub struct Dropped {
    /// Not sent, because the broker was down or too much was waiting.
    pub unsent: u64,
    /// Shared by another server, and never published here. A gap shows when that server's next fact comes.
    pub missed: u64,
    /// Sent to a player whom no server has.
    pub absent: u64,
}

impl Dropped {
    /// The drops that came after `earlier`, where both are totals.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            unsent: self.unsent - earlier.unsent,
            missed: self.missed - earlier.missed,
            absent: self.absent - earlier.absent,
        }
    }
}

/// The kernel is [draining](playkernel::Draining), and this server has stopped taking questions for `Whom::Any`.
#[derive(Debug, Serialize, Topic)]
#[topic("Cluster.Draining")]
#[non_exhaustive]
pub struct Draining {
    /// How long until it stops anyway.
    pub limit: Duration,
}
