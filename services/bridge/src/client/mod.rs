//! A client in Rust, for games, bots, tools and tests. It resumes its session by itself, or joins afresh.

mod login;
mod machine;
mod polled;
mod retries;
mod session;
#[cfg(all(test, feature = "server"))]
mod simulation;
mod socket;
mod watchdog;

pub use login::Login;
pub use machine::Status;
pub use polled::PolledClient;
pub use session::Client;
#[cfg(feature = "tls")]
pub use tokio_rustls::rustls;

pub use crate::notice::{Body, ClientError, Notice};
