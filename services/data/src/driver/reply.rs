//! All that reaches the driver from other threads. It comes through one inlet, and each item is a turn of its own.

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::format::Envelope;
use crate::profile::Contents;
use crate::round::{Fetched, Saved};

/// Far above what the round under way and the tasks that decode can send.
pub(super) const CAPACITY: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Saved(Saved),
    Fetched(Box<Fetched>),
    /// The round panicked, or could not begin.
    Aborted(String),
    #[serde(skip_deserializing)]
    Decoded(Decoded),
    /// A task has sent the last of its profiles.
    DecoderDone,
    /// The driver has sent this to itself, to go on with its transactions once any tick that is due has run.
    Resume,
}

/// A whole profile, with the letters that were waiting for it.
#[derive(Serialize)]
pub(super) struct Arrival<T> {
    pub(super) player: PlayerId,
    pub(super) token: i64,
    pub(super) contents: T,
    pub(super) letters: Vec<(i64, Envelope)>,
}

/// A profile's parts, or why they cannot be loaded.
pub(super) type Decoded = Arrival<Result<Contents, String>>;
