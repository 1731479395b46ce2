//! Replicated state, through the real bridge.

mod backlog;
mod cases;
mod compile;
mod encoding;
mod limits;
mod mistakes;
mod model;
mod prediction;
mod slow_clients;
mod support;
mod vectors;
