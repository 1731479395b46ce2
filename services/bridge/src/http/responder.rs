//! The way back from the kernel's thread to a caller.

use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex, PoisonError};

use playkernel::log;
use tokio::sync::oneshot;

use super::response::Response;

/// The ticket to answer one request with, now or later, from any thread.
///
/// If it is dropped unused, the caller gets `500`, and that is logged. After `request_time` the caller gets `504`.
#[must_use = "the caller gets `500` unless this is used to answer"]
pub struct Responder(Arc<Shared>);

struct Shared {
    route: &'static str,
    sender: Mutex<Option<oneshot::Sender<Response>>>,
}

impl Responder {
    /// Sends the response. It is dropped if the caller has gone, or was refused by the handler's error.
    pub fn respond(self, response: Response) {
        let sender = self.0.sender.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(sender) = sender {
            _ = sender.send(response);
        }
    }

    pub(super) fn new(route: &'static str, sender: oneshot::Sender<Response>) -> Self {
        Self(Arc::new(Shared { route, sender: Mutex::new(Some(sender)) }))
    }

    /// Makes a second one for the same request. The first response that either sends is the answer.
    pub(super) fn spare(&self) -> Self {
        Self(self.0.clone())
    }

    /// Whether the request has no answer, and nobody else could give it one.
    pub(super) fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.0.sender.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(sender) = self.sender.get_mut().unwrap_or_else(PoisonError::into_inner).take() else { return };
        let has_caller = sender.send(Response::failure()).is_ok();
        if has_caller {
            log::warn(format_args!("a `Responder` of `{}` was dropped unused, so its caller got 500", self.route));
        }
    }
}

impl Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Responder").field(&self.0.route).finish()
    }
}
