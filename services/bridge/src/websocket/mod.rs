//! The WebSocket transport: it carries frames between real sockets and the endpoint.
//!
//! Each socket has a task that reads it. One more task takes each tick's output and writes it straight to the sockets,
//! so a frame costs no wake-up. A socket's lock is always taken before the endpoint's.

mod addresses;
mod driver;
mod files;
mod handshakes;
mod limits;
mod listener;
mod lock;
mod outputs;
mod proxies;
mod shared;
mod socket;
mod stream;
mod task;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;
mod transport;
mod upgrade;
mod visit;

pub(crate) use files::Files;
pub(crate) use transport::{Setup, WebSocketTransport};
