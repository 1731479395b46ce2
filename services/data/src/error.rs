//! What can go wrong, and how to mend it.

use std::collections::BTreeSet;
use std::fmt;

use playkernel::{Denied, NeedError, PlayerId, Refusal, SessionError, SessionId};

use crate::row_id::Shown;

/// Why a service could not use or save a profile or a record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The session is not live.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The service does not need the `DataDriver`, or that has stopped.
    #[error(transparent)]
    Need(#[from] NeedError),
    /// The profile is still loading, or was taken from this server.
    #[error("session {0} has no profile; wait for `ProfileLoaded` before using it")]
    NotLoaded(SessionId),
    /// No service declared the part.
    #[error("the part `{0}` was not declared; call `cx.declare` for it in `start`")]
    Undeclared(&'static str),
    /// A part or a kind of letter could not be declared.
    #[error("`{name}` cannot be declared: {cause}")]
    Declaration {
        /// Its name.
        name: &'static str,
        /// Why not, and what to do.
        cause: String,
    },
    /// A value could not be turned into bytes.
    #[error("`{name}` cannot be encoded: {cause}; change its type or its serde attributes")]
    Unencodable {
        /// The part or letter.
        name: &'static str,
        /// What the encoder said.
        cause: String,
    },
    /// A value would not load as it was saved, so it was not saved.
    #[error("`{name}` does not read back as it was saved: {cause}")]
    Irreversible {
        /// The part or letter.
        name: &'static str,
        /// What would go wrong, and the usual mend.
        cause: String,
    },
    /// Something is past its limit in bytes.
    #[error("the {what} would take {bytes} bytes, and the limit is {limit}; keep less in it")]
    TooLarge {
        /// What it is, such as `"profile"` or `"letter"`.
        what: &'static str,
        /// Its size.
        bytes: usize,
        /// The most that it may be.
        limit: usize,
    },
    /// An id is not one that a player can have.
    #[error("{0:?} is not a player's id; one is 1 to 256 bytes, with no control characters")]
    BadAddress(PlayerId),
    /// Too much waits for the database.
    #[error(
        "{0} letters, confirmations, transactions or reads already wait for the database; try again when they are stored"
    )]
    Backlog(usize),
    /// The database refuses one player's saves or letters, and anything tied to those would be held back too.
    #[error("the database is refusing what is saved for {:?}; try again once that is stored", Shown(.0))]
    HeldBack(PlayerId),
    /// Another server took the profile, or one that it had traded with, before this was stored.
    #[error("another server took over before this was stored, or the database lost the profile, so it was undone")]
    LeaseLost,
    /// Some text cannot be a key.
    #[error("{0:?} cannot be a key; one is 1 to 256 bytes, with no control characters")]
    BadKey(String),
    /// A transaction reached for a record that it had not asked for.
    #[error("this transaction does not have the `{kind}` {key:?}; begin it with `cx.transaction().record(key)`")]
    NotAskedFor {
        /// The record's name.
        kind: &'static str,
        /// Its key.
        key: String,
    },
    /// A transaction asked for too many records and keys.
    #[error("a transaction may have {limit} records and keys, and this asks for {count}; split it")]
    TooManyRecords {
        /// How many it asked for.
        count: usize,
        /// The most that it may have.
        limit: usize,
    },
    /// A transaction sends letters, and changes nothing that they could be stored with.
    #[error("this transaction sends a letter and changes nothing; use `cx.send_letter`")]
    NothingToSendWith,
    /// Nobody with this id has ever played.
    #[error("there is no player {0:?}")]
    NoSuchPlayer(PlayerId),
    /// An id cannot be an account's.
    #[error("{0:?} is not an account's id; give the `sub` of a token that you have checked")]
    BadAccount(PlayerId),
    /// An account cannot be linked, since it has a profile of its own or is linked to another player.
    #[error("the account {0:?} already has a player; they can log in with it instead")]
    AccountTaken(PlayerId),
    /// What is stored does not fit its type.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The database works, but would not give a row.
    #[error("the database could not read it: {0}")]
    Unread(String),
    /// The database, or the server that has a record, did not answer. Nothing was changed.
    #[error("the database, or the server that has the record, did not answer in time; try again")]
    TimedOut,
    /// The server is shutting down, and can fetch nothing more. Nothing was changed.
    #[error("the server is shutting down; try again on another")]
    ShuttingDown,
    /// A board is used that the `Leaderboards` service was not given.
    #[error(
        "the board `{0}` is not known here; add `.service(Leaderboards::default().board(…))` with the same constant"
    )]
    UnknownBoard(&'static str),
    /// A total is too large to hold.
    #[error("the total on the board `{0}` would pass the range of an `i64`")]
    ScoreOverflow(&'static str),
}

impl From<DataError> for Denied {
    fn from(error: DataError) -> Self {
        Self::new(Refusal::Guard, error.reason())
    }
}

impl DataError {
    fn reason(&self) -> &'static str {
        match self {
            Self::BadKey(_) => "that name is empty, too long, or has a control character",
            Self::NoSuchPlayer(_) | Self::BadAddress(_) => "there is no such player",
            Self::AccountTaken(_) => "that account already has a player",
            Self::Load(_) | Self::Unread(_) => "it could not be read",
            Self::TimedOut | Self::ShuttingDown | Self::Backlog(_) => "the server is busy; try again",
            _ => "it could not be saved; try again",
        }
    }

    pub(crate) fn name_taken(name: &'static str) -> Self {
        Self::Declaration { name, cause: "another type has that name; rename one".into() }
    }
}

/// Why a transaction from [`Records::transaction`](crate::Records::transaction) changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransactionError {
    /// Its work returned `deny`, with this reason.
    #[error("{0}")]
    Denied(String),
    /// A transaction with the same once-only key has been stored. Treat this as success.
    #[error("a transaction with this key has been stored already")]
    AlreadyDone,
    /// Its work returned an error or panicked, which has been reported as a fault.
    #[error("the transaction's work failed; the fault has the cause")]
    Failed,
    /// It could not run or be stored, or a player that it names has left.
    #[error(transparent)]
    Data(#[from] DataError),
}

impl TransactionError {
    /// Words that are safe to show to a player. They never quote the server's insides.
    pub fn reason(&self) -> &str {
        match self {
            Self::Denied(reason) => reason,
            Self::AlreadyDone => "that has been done already",
            Self::Data(error) => error.reason(),
            Self::Failed => "the server could not do this",
        }
    }
}

impl From<TransactionError> for Denied {
    fn from(error: TransactionError) -> Self {
        Self::new(Refusal::Guard, error.reason().to_owned())
    }
}

/// Why a stored profile or letter could not be opened. It is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// A newer server wrote it.
    #[error("`{part}` has version {stored}, and this server knows only up to {known}; upgrade this server")]
    TooNew {
        /// The part or letter.
        part: &'static str,
        /// Its stored version.
        stored: u32,
        /// This server's.
        known: u32,
    },
    /// A part does not fit its type, or a migration failed.
    #[error("`{part}` cannot be read: {cause}; add or mend a migration")]
    Unreadable {
        /// The part or letter.
        part: &'static str,
        /// What failed.
        cause: String,
    },
    /// The row is not a profile at all.
    #[error("the stored profile is damaged: {0}; import it from a backup")]
    Damaged(String),
}

/// Why the database could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// SQLite cannot do this for anyone.
    #[error("SQLite: {0}")]
    Sqlite(String),
    /// PostgreSQL cannot do this for anyone.
    #[error("PostgreSQL: {0}")]
    Postgres(String),
    /// The database cannot be reached, or did not answer. Trying again may work.
    #[error("{0}")]
    Unreachable(String),
    /// The database works, but refused something about the rows in question.
    #[error("{0}")]
    Refused(String),
    /// The database could not hold every profile.
    #[error("{problem}; {mend}")]
    Unfit {
        /// What is wrong with it.
        problem: String,
        /// What to do.
        mend: &'static str,
    },
    /// A newer release made the database.
    #[error("the database has format {found}, and this release knows only up to {known}; upgrade it")]
    Format {
        /// The database's.
        found: i64,
        /// This release's.
        known: i64,
    },
    /// The database lacks saves that it had confirmed.
    #[error("the database has gone back to an earlier state, as after a restore or a failover")]
    WentBack,
    /// The database has no lease for this server.
    #[error("the database does not know this server, so it is older than it, or has not heard from it for 30 days")]
    Unregistered,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::{Error, ErrorCode};
        let refused = |mend| Self::Refused(format!("SQLite: {error}{mend}"));
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Unreachable(format!("SQLite: {error}")),
            Some(ErrorCode::DatabaseCorrupt) => refused("; restore a backup, or run `.recover` in the sqlite3 shell"),
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
                Self::Sqlite(format!("{error}; this user must be able to write the file, and its folder too"))
            }
            Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig | ErrorCode::TypeMismatch) => refused(""),
            // A row that is damaged within a sound page holds the wrong sort of value.
            None if matches!(
                error,
                Error::InvalidColumnType(..)
                    | Error::FromSqlConversionFailure(..)
                    | Error::IntegralValueOutOfRange(..)
                    | Error::Utf8Error(..)
            ) =>
            {
                refused("")
            }
            _ => Self::Sqlite(error.to_string()),
        }
    }
}

pub(crate) fn taken_over(players: &BTreeSet<PlayerId>) -> String {
    let players = Players(players);
    format!(
        "another server took over before the last changes of {players} were stored, or a row was erased or replaced"
    )
}

/// Players for a message: the first few, and a count of the rest.
pub(crate) struct Players<'a>(pub(crate) &'a BTreeSet<PlayerId>);

impl fmt::Display for Players<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 100;
        f.debug_set().entries(self.0.iter().take(SHOWN).map(Shown)).finish()?;
        if self.0.len() > SHOWN {
            write!(f, " and {} more", self.0.len() - SHOWN)?;
        }
        Ok(())
    }
}
