//! The bridge, over real sockets and in memory.

mod answers;
mod facts;
mod files;
mod in_memory;
mod intents;
mod joining;
mod limits;
mod mistakes;
mod polling;
mod presence;
mod replay;
mod resuming;
mod rooms;
mod routes;
mod sockets;
mod streams;
mod support;
mod tokens;
#[cfg(feature = "typescript")]
mod typescript;
mod wire;
