//! A client in Rust, for bots, tools and tests. It resumes its session by itself when the socket drops.

mod login;
mod session;

pub use login::Login;
pub use session::Client;
#[cfg(feature = "tls")]
pub use tokio_rustls::rustls;

pub use crate::notice::{Body, ClientError, Notice};
