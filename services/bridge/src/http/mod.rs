//! A game's own HTTP routes, on the bridge's port, for webhooks and admin tools.
//!
//! A service adds a route with [`Routes`], and says who may call it with [`Callers`]. The handler runs on the kernel's
//! thread: it reads a [`Request`] and gives a [`Response`], now or later. A test calls it with [`AsCaller`].

mod callers;
mod handlers;
mod masking;
mod request;
mod responder;
mod response;
mod table;
mod testing;

pub use callers::Callers;
pub use handlers::Routes;
pub use request::{Request, RequestError};
pub use responder::Responder;
pub use response::{Response, ResponseError};
pub use table::RouteError;
pub(crate) use table::{Admitted, Lookup, RouteTable};
pub use testing::{AsCaller, Call, PendingCall};
