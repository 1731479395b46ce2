//! The encoding, which `docs/state-protocol.md` specifies.

pub(crate) mod bits;
pub(crate) mod budget;
pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod layout;

/// Why a frame of state could not be read. The mirror is of no use after one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct DecodeError(pub(crate) &'static str);

pub(crate) const NOT_ASKED: DecodeError =
    DecodeError("this mirror has not asked for state; make it with `Mirror::new(&mut login)`, and then connect");

impl std::fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if [budget::TOO_MUCH, NOT_ASKED].contains(self) {
            return formatter.write_str(self.0);
        }
        write!(formatter, "a frame of state is malformed: {}; check that the client is as new as the server", self.0)
    }
}

/// The kinds of section.
pub(crate) const CODES: u64 = 0;
pub(crate) const CHANGES: u64 = 1;
pub(crate) const OWNED: u64 = 2;
pub(crate) const INTERIM: u64 = 3;
pub(crate) const MISSED: u64 = 4;
pub(crate) const OPEN: u64 = 5;
pub(crate) const CLOSE: u64 = 6;

/// What an entry of an `OWNED` section holds.
pub(crate) const OWNED_PATCH: u64 = 0;
pub(crate) const OWNED_WHOLE: u64 = 1;
pub(crate) const OWNED_NOTHING: u64 = 2;

/// The steps of a list's edit.
pub(crate) const END: u64 = 0;
pub(crate) const PATCH: u64 = 1;
pub(crate) const INSERT: u64 = 2;
pub(crate) const DELETE: u64 = 3;
