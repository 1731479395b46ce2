//! What a stored row is called. A profile has its player's id, and a record has one that no player can have.
//!
//! So both lie in one table, and leases, batches and unsaved files treat them alike.

use std::fmt;

use playkernel::PlayerId;

use crate::DataError;

/// No player's id holds a control character, so records sort before all players.
const SEPARATOR: &str = "\u{1f}";
/// How the bridge begins a guest's id.
pub(crate) const GUEST: &str = "guest-";
/// The kind of the records that remember once-only keys.
pub(crate) const ONCE: &str = "playkernel.once";

/// A record's key follows the rules of a player's id.
pub(crate) fn record_id(kind: &str, key: &str) -> Result<PlayerId, DataError> {
    if !PlayerId::from(key).is_valid() {
        return Err(DataError::BadKey(key.chars().take(PlayerId::MAX_BYTES).collect()));
    }
    Ok(record_prefix(kind, key).into())
}

/// How the ids of the records begin whose keys begin with `prefix`.
pub(crate) fn record_prefix(kind: &str, prefix: &str) -> String {
    [SEPARATOR, kind, SEPARATOR, prefix].concat()
}

/// How the id of every record begins.
pub(crate) fn any_record_prefix() -> String {
    SEPARATOR.into()
}

pub(crate) fn is_record(id: &PlayerId) -> bool {
    id.as_str().starts_with(SEPARATOR)
}

pub(crate) fn kind_and_key(id: &PlayerId) -> Option<(&str, &str)> {
    id.as_str().strip_prefix(SEPARATOR)?.split_once(SEPARATOR)
}

pub(crate) fn is_once_key(id: &PlayerId) -> bool {
    kind_and_key(id).is_some_and(|(kind, _)| kind == ONCE)
}

/// Whether the time of its last load is kept, so that it can be deleted once that is long ago.
pub(crate) fn is_dated(id: &PlayerId) -> bool {
    id.as_str().starts_with(GUEST) || is_once_key(id)
}

/// A row's id in a message: `"red"`, or ``the `guild` "Knights"``.
pub(crate) struct Shown<'a>(pub(crate) &'a PlayerId);

impl fmt::Debug for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match kind_and_key(self.0) {
            Some((kind, key)) => write!(f, "the `{kind}` {key:?}"),
            None => write!(f, "{:?}", self.0),
        }
    }
}
