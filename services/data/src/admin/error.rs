//! What can go wrong for a tool.

use playkernel::PlayerId;

use crate::row_id::Shown;
use crate::{DataError, LoadError, StoreError};

/// Why a tool could not read or change what is stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The profile or the record cannot be opened.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// What was given cannot be stored.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The player already has a profile.
    #[error("{0:?} already has a profile; ask to replace it, if that is meant")]
    Exists(PlayerId),
    /// A record with this kind and key is stored already.
    #[error("the `{kind}` {key:?} exists already; ask to replace it, if that is meant")]
    RecordExists {
        /// The record's name.
        kind: String,
        /// Its key.
        key: String,
    },
    /// A server did not let go in time.
    #[error("a server holds {:?} and did not hand it over; try again", Shown(.0))]
    Busy(PlayerId),
    /// A profile cannot be stored under an account that logs in as somebody else.
    #[error("{account:?} is an account that logs in as {player:?}, so nobody could load this; store it as that player")]
    Linked {
        /// The id that was given.
        account: PlayerId,
        /// Whom it logs in as.
        player: PlayerId,
    },
    /// A profile was given whose scores are not the ones on the boards.
    #[error(
        "the scores in this profile of {0:?} are not those on the boards; use `export` and `import`, which carry both"
    )]
    ScoresDiffer(PlayerId),
    /// A score names no possible board, or the same board as another.
    #[error("{0:?} cannot be a board's name, or is given twice; use each name once, as `boards` lists it")]
    BadBoard(String),
    /// A record's name is not one that can be stored.
    #[error("{0:?} cannot be a record's name; one is 1 to 256 bytes, with no control characters")]
    BadKind(String),
    /// The record of a link was to be changed without its link.
    #[error("a `playkernel.account` record belongs to a link; import or erase the player that it names")]
    PartOfALink,
    /// Guests were to be pruned after less than a day.
    #[error("guests must have been away for at least a day to be pruned")]
    ShortAbsence,
    /// The async runtime could not start.
    #[error(transparent)]
    Runtime(#[from] std::io::Error),
}
