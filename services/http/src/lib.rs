//! The HTTP server that the bridge and the inspector share, on hyper. Games do not use it directly.
//!
//! [`bind`] opens a port, an [`Acceptor`] takes sockets from it, and [`serve`] answers a socket's request. Routing,
//! deadlines and the number of connections are left to the caller.
#![forbid(unsafe_code)]

mod accept;
mod descriptors;
mod serve;

pub use accept::{Acceptor, BindError, Listener, bind};
pub use descriptors::{Visitors, make_room};
pub use hyper::body::Bytes;
pub use hyper::http;
pub use serve::{Request, Response, ServeError, TEXT, Upgraded, response, serve};
