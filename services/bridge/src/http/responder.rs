//! The way back from the kernel's thread to a caller.

use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex, PoisonError};

use playkernel::ext::{Failure, FailureKind};
use playkernel::replay::Witness;
use playkernel::{ServiceResult, log};
use playkernel_http::http::StatusCode;
use serde::Serialize;
use tokio::sync::oneshot;

use super::response::Response;

/// The ticket to answer one request with, now or later, from any thread.
///
/// If it is dropped unused, the caller gets `500`, and that is logged. After `request_time` the caller gets `504`.
#[must_use = "the caller gets `500` unless this is used to answer"]
pub struct Responder(Arc<Shared>);

struct Shared {
    route: &'static str,
    witness: Witness,
    sender: Mutex<Option<oneshot::Sender<Response>>>,
}

impl Responder {
    /// Sends the response. It is dropped if the caller has gone, or was refused by the handler's error.
    pub fn respond(self, response: Response) {
        self.0.witness.see("Net.Response", self.0.route, || (response.status(), comparable(response.body())));
        let sender = self.0.sender.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(sender) = sender {
            _ = sender.send(response);
        }
    }

    /// Responds with a result, such as a transaction's. The caller is told only words that are meant for players.
    ///
    /// | Result | Status |
    /// | --- | --- |
    /// | A value | `200`, with it as JSON |
    /// | `()` or `None`, or a once-only key that has been used | `204` |
    /// | A `deny` | `403` |
    /// | A player who does not exist, or a bad key | `422` |
    /// | A fault | `500` |
    /// | Anything that may work later | `503` |
    ///
    /// # Errors
    ///
    /// The value has no form as JSON. The caller then gets `500`.
    pub fn answer(self, result: Result<impl Serialize, impl Failure>) -> ServiceResult {
        let response = match result {
            Ok(value) => response_with(&value)?,
            Err(failure) => response_to(failure),
        };
        self.respond(response);
        Ok(())
    }

    pub(super) fn new(route: &'static str, witness: Witness, sender: oneshot::Sender<Response>) -> Self {
        Self(Arc::new(Shared { route, witness, sender: Mutex::new(Some(sender)) }))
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

/// JSON is parsed, since a `HashMap` is written in another order in each process.
fn comparable(body: &[u8]) -> Result<serde_json::Value, &serde_bytes::Bytes> {
    serde_json::from_slice(body).map_err(|_| serde_bytes::Bytes::new(body))
}

fn response_with(value: &impl Serialize) -> ServiceResult<Response> {
    let response = Response::json(value)?;
    Ok(if response.body() == b"null" { Response::empty() } else { response })
}

fn response_to(failure: impl Failure) -> Response {
    let status = match failure.kind() {
        FailureKind::AlreadyDone => return Response::empty(),
        FailureKind::Fault => return Response::failure(),
        FailureKind::Denied => StatusCode::FORBIDDEN,
        FailureKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        FailureKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    };
    Response::refusal(status, failure.into().reason())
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
