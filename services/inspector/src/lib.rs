//! See who listens to what, and why something happened.
//!
//! An [`Inspector`] serves one page with the wiring, likely mistakes, cascades, tick times, sessions and faults, and
//! beside it Prometheus metrics and health checks. Nothing that it serves can change the game. [`open`] serves the same
//! page for a recording, and [`run`] is a `main` that does either.
#![forbid(unsafe_code)]

mod exposition;
mod growth;
mod health;
mod http;
mod inspector;
mod kind;
mod mermaid;
mod metrics;
mod mistakes;
mod recording;
mod run;
mod settings;
mod site;
mod views;
mod watch;
mod wiring;

pub use inspector::Inspector;
pub use mermaid::mermaid;
pub use recording::open;
pub use run::run;
pub use settings::InspectorSettings;
