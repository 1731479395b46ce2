//! Numbers that tell one server from another.

use std::hash::{BuildHasher, RandomState};

/// From the system's randomness, since a game may have seeded any other source.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(0)
}
