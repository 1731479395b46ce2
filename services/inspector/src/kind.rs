//! Facts, hooks and Sig each have names of their own.

use serde::Serialize;

/// A space of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Fact,
    Hook,
    Sig,
}
