//! Who a session belongs to.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A player's lasting name, the same on every server. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PlayerId(Arc<str>);

impl PlayerId {
    /// The longest id that may have a session, in bytes.
    pub const MAX_BYTES: usize = 256;

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn shared_text(&self) -> Arc<str> {
        self.0.clone()
    }

    /// Whether this id may have a session: it is not empty, not too long, and has no control characters.
    pub fn is_valid(&self) -> bool {
        (1..=Self::MAX_BYTES).contains(&self.0.len()) && !self.0.contains(char::is_control)
    }
}

impl From<&str> for PlayerId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl From<String> for PlayerId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl From<&Self> for PlayerId {
    fn from(id: &Self) -> Self {
        id.clone()
    }
}

impl Borrow<str> for PlayerId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for PlayerId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
