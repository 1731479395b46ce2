//! The HTTP that the bridge and the inspector share, on hyper. Games do not use it directly.
//!
//! [`bind`] opens a port, and an [`Acceptor`] takes sockets from it. [`serve`] answers one request on a socket, and
//! [`serve_site`] answers many. Routing, deadlines and the number of connections are left to the caller.
#![forbid(unsafe_code)]

mod accept;
mod body;
mod descriptors;
#[cfg(feature = "fetch")]
mod fetch;
#[cfg(feature = "folder")]
mod folder;
mod progress;
mod serve;

pub use accept::{Acceptor, BindError, Listener, bind};
pub use body::{Body, BodyError, read_body, whole_body};
pub use descriptors::{Visitors, make_room};
#[cfg(feature = "fetch")]
pub use fetch::{FetchError, Url, UrlError, fetch};
#[cfg(feature = "folder")]
pub use folder::{Folder, FolderError};
pub use hyper::body::{Bytes, Incoming};
pub use hyper::http;
pub use serve::{Request, Response, ServeError, Site, TEXT, Upgraded, response, serve, serve_site};
