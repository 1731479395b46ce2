//! SQLite, in a file or in memory.

mod cleanup;
mod connection;
mod entries;
mod operations;
mod schema;

pub(super) use cleanup::*;
pub(crate) use connection::Sqlite;
pub(super) use entries::*;
pub(super) use operations::*;
pub(super) use schema::*;
