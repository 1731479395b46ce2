//! PostgreSQL, on one connection that keeps no state between transactions, so that any pooler can carry it.

mod cleanup;
mod connect;
mod connection;
mod entries;
mod errors;
mod operations;
mod parameters;
mod schema;
mod targets;

pub(super) use cleanup::*;
pub(crate) use connect::Postgres;
pub(super) use entries::*;
pub(super) use operations::*;
pub(super) use schema::*;
