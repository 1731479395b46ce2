//! The bridge, over real sockets.

mod facts;
mod intents;
mod joining;
mod resuming;
mod support;
