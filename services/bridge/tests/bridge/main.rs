//! The bridge, over real sockets.

mod answers;
mod facts;
mod intents;
mod joining;
mod limits;
mod resuming;
mod support;
