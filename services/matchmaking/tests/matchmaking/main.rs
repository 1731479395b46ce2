//! Matchmaking on one server, on a simulated network that misbehaves, and on a real broker.

#[cfg(all(feature = "test-nats", unix))]
mod broker;
mod limits;
mod moving;
mod network;
mod parties;
mod queues;
mod simulation;
mod support;
