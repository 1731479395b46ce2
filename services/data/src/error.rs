//! What can go wrong, and how to mend it.

use playkernel::{NeedError, PlayerId, SessionError, SessionId};

/// Why a service could not use or save a profile.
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
    #[error("`{name}` cannot be encoded: {cause}; mend its `Serialize`")]
    Unencodable {
        /// The part or letter.
        name: &'static str,
        /// What the encoder said.
        cause: String,
    },
    /// A profile or a letter is past its limit.
    #[error("the {what} would take {bytes} bytes, and the limit is {limit}; keep less in it")]
    TooLarge {
        /// `"profile"` or `"letter"`.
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
    #[error("{0} letters or confirmations already wait for the database; try again when they are stored")]
    Backlog(usize),
    /// Another server took the profile, or one that it had traded with, before this was stored.
    #[error("another server took over before this was stored, so it was undone")]
    LeaseLost,
}

/// Why a stored profile could not be opened. It is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// A newer server wrote it.
    #[error("the part `{part}` has version {stored}, and this server knows only up to {known}; upgrade this server")]
    TooNew {
        /// The part.
        part: &'static str,
        /// Its stored version.
        stored: u32,
        /// This server's.
        known: u32,
    },
    /// A part does not fit its type, or a migration failed.
    #[error("the part `{part}` cannot be read: {cause}; add or mend a migration")]
    Unreadable {
        /// The part.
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
    /// SQLite refused.
    #[error("SQLite: {0}")]
    Sqlite(String),
    /// PostgreSQL refused, or could not be reached.
    #[error("PostgreSQL: {0}")]
    Postgres(String),
    /// A newer release made the database.
    #[error("the database has format {found}, and this release knows only format {known}; upgrade it")]
    Format {
        /// The database's.
        found: i64,
        /// This release's.
        known: i64,
    },
    /// The database has no lease for this server.
    #[error("the database does not know this server; it will register again")]
    Unregistered,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error.to_string())
    }
}
