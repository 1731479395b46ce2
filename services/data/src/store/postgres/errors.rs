//! What each of PostgreSQL's errors means for us, and how to mend the common ones.

use std::error::Error as _;
use std::io;

use playkernel::ServiceError;
use tokio_postgres::Error;

use crate::StoreError;

const LOCKED: &str = "another session has it locked; end that transaction";

/// Parts of a message, each with its mend.
const MENDS: [(&str, &str); 12] = [
    ("UnknownIssuer", "if a private authority signed it, name that one's PEM file in `ca_file`, or as `sslrootcert=`"),
    ("CaUsedAsEndEntity", "for a self-signed certificate, use `sslmode=verify-ca` with `sslrootcert=` naming it"),
    ("not valid for name", "use a host name that it lists, or `sslmode=verify-ca` with `sslrootcert=`"),
    ("does not support TLS", "turn TLS on there or, on a network that you trust, add `sslmode=disable`"),
    ("permission denied for schema", "run `GRANT USAGE, CREATE ON SCHEMA public TO` the game's role"),
    ("no schema has been selected", "run `GRANT USAGE, CREATE ON SCHEMA public TO` the game's role"),
    ("permission denied for table", "connect as the role that owns the tables, or as a member of it"),
    ("authentication failed", "check the user and the password in `url`"),
    ("no such user", "check the user in `url`, and the pooler's list of them"),
    ("no such database", "check the database in `url`, and the pooler's list of them"),
    ("bouncer config error", "check the database in `url`, and the pooler's own log"),
    ("statement pooling mode", "put the pooler in transaction or session mode"),
];

pub(super) fn classify(error: Error) -> StoreError {
    let code = error.code().map(|code| code.code().to_owned());
    let io_kind = error.source().and_then(|source| source.downcast_ref::<io::Error>()).map(io::Error::kind);
    let is_closed = error.is_closed();
    // The details of a server's error can quote a player's whole row.
    let mut cause = match error.as_db_error() {
        Some(refusal) => refusal.message().to_owned(),
        None => ServiceError::from(error).to_string(),
    };
    if let Some((_, mend)) = MENDS.iter().find(|(part, _)| cause.contains(part)) {
        cause = format!("{cause}; {mend}");
        return StoreError::Postgres(cause);
    }
    match code.as_deref().map(|code| (&code[..2], code)) {
        // A lost connection, a deadlock, a shutdown or a timeout; too many clients; a primary that is now a standby.
        Some(("08" | "40" | "57", _) | (_, "53300" | "25006" | "25P03")) => unreachable(cause),
        Some((_, "55P03")) => StoreError::Refused(format!("PostgreSQL: {LOCKED}")),
        // Bad data, a constraint, a trigger, a limit or damage.
        Some(("09" | "22" | "23" | "27" | "38" | "39" | "54" | "P0" | "XX", _)) => {
            StoreError::Refused(format!("PostgreSQL: {cause}"))
        }
        Some(_) => StoreError::Postgres(cause),
        // A failed TLS handshake comes as invalid data.
        None if is_closed || io_kind.is_some_and(|kind| kind != io::ErrorKind::InvalidData) => unreachable(cause),
        None => StoreError::Postgres(cause),
    }
}

pub(super) fn unreachable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unreachable(format!("PostgreSQL: {cause}"))
}

/// For a statement that touches no player's row, and so cannot be any player's fault.
pub(super) fn for_everyone(error: StoreError) -> StoreError {
    match error {
        StoreError::Refused(cause) => StoreError::Unreachable(cause),
        other => other,
    }
}

/// For a statement that waits for no row, so that a lock can only be on its whole table.
pub(super) fn table_locked(error: StoreError) -> StoreError {
    match error {
        StoreError::Refused(cause) if cause.ends_with(LOCKED) => StoreError::Postgres(LOCKED.to_owned()),
        other => other,
    }
}
