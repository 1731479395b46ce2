//! The bridge, over real sockets.

mod answers;
mod facts;
mod intents;
mod joining;
mod resuming;
mod support;
