//! The bridge, over real sockets and in memory.

mod answers;
mod facts;
mod in_memory;
mod intents;
mod joining;
mod limits;
mod mistakes;
mod presence;
mod resuming;
mod rooms;
mod streams;
mod support;
#[cfg(feature = "typescript")]
mod typescript;
