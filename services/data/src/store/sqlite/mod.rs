//! SQLite, in a file or in memory.

mod connection;
mod operations;

pub(crate) use connection::Sqlite;
pub(super) use operations::*;
