//! Replicated state, through the real bridge.

mod cases;
mod compile;
mod encoding;
mod model;
mod prediction;
mod slow_clients;
mod support;
mod vectors;
