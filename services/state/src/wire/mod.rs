//! The encoding, which `docs/state-protocol.md` specifies.

pub(crate) mod bits;
pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod layout;

/// Why a frame of state could not be read. The mirror is of no use after one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame of state is malformed: {0}; check that the client is as new as the server")]
pub struct DecodeError(pub(crate) &'static str);

/// The flags in the low bits of a frame's first number.
pub(crate) const IS_RESET: u64 = 1;
pub(crate) const HAS_INPUT: u64 = 2;

/// The kinds of section, in the low bits of each one's first number.
pub(crate) const CHANGES: u64 = 0;
pub(crate) const OWNED: u64 = 1;
pub(crate) const OPEN: u64 = 2;
pub(crate) const CLOSE: u64 = 3;

/// What an entry of an `OWNED` section holds.
pub(crate) const OWNED_PATCH: u64 = 0;
pub(crate) const OWNED_WHOLE: u64 = 1;
pub(crate) const OWNED_NOTHING: u64 = 2;

/// The steps of a list's edit.
pub(crate) const END: u64 = 0;
pub(crate) const PATCH: u64 = 1;
pub(crate) const INSERT: u64 = 2;
pub(crate) const DELETE: u64 = 3;
