//! Calling a game's routes in a test. It is the real pipeline, with no socket.

use std::net::{IpAddr, Ipv4Addr};

use playkernel::testing::{TestKernel, Unmet};
use playkernel_http::http::request::Builder;
use serde::Serialize;

use super::response::Response;
use super::table::{Lookup, Submitted};
use crate::bridge::Bridge;

/// A request for a test to make with [`AsCaller`].
#[derive(Debug)]
pub struct Call {
    head: Builder,
    body: Result<Vec<u8>, serde_json::Error>,
    address: IpAddr,
}

impl Call {
    /// Begins a request with a method, a path and perhaps a query, as in `POST /gifts/red?gems=5`.
    pub fn new(line: &str) -> Self {
        let (method, target) = line.split_once(' ').unwrap_or(("", line));
        let head = Builder::new().method(method).uri(target);
        Self { head, body: Ok(Vec::new()), address: Ipv4Addr::LOCALHOST.into() }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.header(name, value);
        self
    }

    /// Adds `Authorization: Bearer <secret>`.
    #[must_use]
    pub fn bearer(self, secret: &str) -> Self {
        self.header("authorization", &format!("Bearer {secret}"))
    }

    /// Sets the body to these bytes.
    #[must_use]
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Ok(body.into());
        self
    }

    /// Sets the body to a value as JSON.
    #[must_use]
    pub fn json(mut self, value: &impl Serialize) -> Self {
        self.body = serde_json::to_vec(value);
        self.header("content-type", "application/json")
    }

    /// Sets the caller's address, which is otherwise `127.0.0.1`.
    #[must_use]
    pub fn address(mut self, address: impl Into<IpAddr>) -> Self {
        self.address = address.into();
        self
    }
}

/// A test's request, whose handler may answer later.
pub struct PendingCall {
    waiting: Option<Submitted>,
    response: Option<Response>,
}

impl PendingCall {
    /// The response, or `None` if there is none yet.
    pub fn response(&mut self) -> Option<&Response> {
        if let Some(waiting) = &mut self.waiting
            && let Ok(response) = waiting.response.try_recv()
        {
            self.response = Some(response);
            self.waiting = None;
        }
        self.response.as_ref()
    }

    fn refused(response: Response) -> Self {
        Self { waiting: None, response: Some(response) }
    }
}

/// Calls the routes of a [`TestKernel`] that has a bridge. No call here runs a tick or moves the clock.
///
/// A request passes the route's [`Callers`](super::Callers), `max_body_bytes` and `max_requests`. Pages and folders are
/// not served, and no request runs out of time.
pub trait AsCaller {
    /// Makes a request, and gives its response, which may be a refusal.
    ///
    /// # Errors
    ///
    /// The kernel has no bridge, the call is malformed, or the handler is going to answer later.
    fn call(&mut self, call: Call) -> Result<Response, Unmet>;

    /// Makes a request whose handler may answer later.
    ///
    /// # Errors
    ///
    /// The kernel has no bridge, or the call is malformed.
    fn begin_call(&mut self, call: Call) -> Result<PendingCall, Unmet>;
}

impl AsCaller for TestKernel {
    #[track_caller]
    fn call(&mut self, call: Call) -> Result<Response, Unmet> {
        match self.begin_call(call)?.response() {
            Some(response) => Ok(response.clone()),
            None => Err(Unmet::new("no response has come yet; to wait for it, use `begin_call`".into())),
        }
    }

    #[track_caller]
    fn begin_call(&mut self, call: Call) -> Result<PendingCall, Unmet> {
        let Some(table) = self.service().and_then(Bridge::route_table) else {
            return Err(Unmet::new("this kernel has no bridge, so no routes; add yours, with `in_memory()`".into()));
        };
        let (Ok(request), Ok(body)) = (call.head.body(()), call.body) else {
            return Err(Unmet::new("the call is malformed; check its line, its headers and its JSON".into()));
        };
        let admitted = match table.find(&request.into_parts().0, call.address) {
            Lookup::Found(admitted) => admitted,
            Lookup::Refused(response) | Lookup::Missing(response) => return Ok(PendingCall::refused(response)),
        };
        if body.len() > table.max_body_bytes {
            return Ok(PendingCall::refused(table.refuse_large_body()));
        }
        let mut pending = match table.submit(*admitted, body) {
            Ok(submitted) => PendingCall { waiting: Some(submitted), response: None },
            Err(refusal) => return Ok(PendingCall::refused(*refusal)),
        };
        let now = self.now();
        self.catch_up(now);
        // A database in memory confirms through an inlet of its own, which takes a second round.
        if pending.response().is_none() {
            self.catch_up(now);
        }
        Ok(pending)
    }
}
