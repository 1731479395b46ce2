//! Lists that every server keeps a copy of: each period of each board, the bans and the links.
//!
//! An entry is written by the batch that stores a row, and only by the server that holds that row.

use std::sync::Arc;

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::DataError;

/// The player is banned until the number, in milliseconds since 1970, and the note is the reason.
pub(crate) const BANS: &str = "@bans";
/// The player is an account, and the note is whom it logs in as. The schemas name this list too.
pub(crate) const LINKS: &str = "@links";
/// The longest label on a board, and the longest reason for a ban, in bytes.
pub const MAX_NOTE_BYTES: usize = 256;

/// A hash of a player's id. An erased player's entries are taken off every server by this, so the id need not stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "serde_bytes")] pub(crate) [u8; 16]);

impl Digest {
    pub(crate) fn of(player: &str) -> Self {
        let hash = Sha256::digest(player);
        Self(*hash.first_chunk().expect("it has 32 bytes"))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) player: PlayerId,
    pub(crate) number: i64,
    /// When it got that number, in milliseconds since 1970.
    pub(crate) at: i64,
    pub(crate) note: Arc<str>,
}

/// Sets a player's entry in a list, or with none removes it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EntryWrite {
    pub(crate) list: String,
    pub(crate) digest: Digest,
    pub(crate) entry: Option<Entry>,
}

impl EntryWrite {
    pub(crate) fn set(list: impl Into<String>, entry: Entry) -> Self {
        Self { list: list.into(), digest: Digest::of(entry.player.as_str()), entry: Some(entry) }
    }

    pub(crate) fn remove(list: impl Into<String>, player: &PlayerId) -> Self {
        Self { list: list.into(), digest: Digest::of(player.as_str()), entry: None }
    }

    /// About how many bytes it takes on its way to the database.
    pub(crate) fn size(&self) -> usize {
        let text = self.entry.as_ref().map_or(0, |entry| entry.player.as_str().len() + entry.note.len());
        self.list.len() + text + 48
    }
}

/// The writes that go with one row. Only the latest for each entry is kept.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct EntryWrites(Vec<EntryWrite>);

impl EntryWrites {
    pub(crate) fn push(&mut self, write: EntryWrite) {
        match self.0.iter_mut().find(|old| old.digest == write.digest && old.list == write.list) {
            Some(old) => *old = write,
            None => self.0.push(write),
        }
    }

    pub(crate) fn append(&mut self, newer: &mut Self) {
        for write in newer.0.drain(..) {
            self.push(write);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &EntryWrite> {
        self.0.iter()
    }
}

/// An entry as it was read. With none, it has been removed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) stamp: i64,
    pub(crate) digest: Digest,
    pub(crate) entry: Option<Entry>,
}

impl Change {
    /// About how many bytes one takes on its way from the database.
    pub(crate) const TYPICAL_BYTES: usize = 128;
}

/// Makes a player's text fit. PostgreSQL cannot hold a NUL, so that becomes U+FFFD.
pub(crate) fn fitted(text: &str) -> Arc<str> {
    let cut = |text: &str| text.floor_char_boundary(MAX_NOTE_BYTES);
    let text = text[..cut(text)].replace('\0', "\u{fffd}");
    text[..cut(&text)].into()
}

/// An operator's text is refused if it is too long, since they can shorten it themselves.
pub(crate) fn note(what: &'static str, text: &str) -> Result<Arc<str>, DataError> {
    if text.len() > MAX_NOTE_BYTES {
        return Err(DataError::TooLarge { what, bytes: text.len(), limit: MAX_NOTE_BYTES });
    }
    Ok(fitted(text))
}
