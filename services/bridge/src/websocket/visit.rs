//! A socket while it speaks HTTP: what each request gets, and which limits the socket counts against meanwhile.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use playkernel_http::http::header::{CONNECTION, CONTENT_LENGTH};
use playkernel_http::http::request::Parts;
use playkernel_http::http::{self, HeaderValue, Method, StatusCode};
use playkernel_http::{Body, BodyError, Incoming, Request, Site, read_body};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::addresses::AddressPermit;
use super::handshakes::{Handshake, Phase};
use super::listener::Listener;
use super::lock::lock;
use super::upgrade;
use crate::encoding::Format;
use crate::http::{Admitted, Lookup, Response};

/// A larger file counts against `max_downloads`. A smaller one fits in the system's buffers.
const SMALL_FILE_BYTES: u64 = 64 << 10;

pub(super) struct Visit<'a> {
    listener: &'a Listener,
    peer: IpAddr,
    state: Mutex<State>,
}

struct State {
    handshake: Handshake,
    /// When the socket was accepted, or its latest request came after an idle time, on the endpoint's clock.
    began_at: Duration,
    /// For the next request's headers.
    deadline: Option<Instant>,
    /// An idle socket has none, since each browser keeps several.
    address_permit: Option<AddressPermit>,
    /// Its share of `max_requests` or `max_downloads`, until the response has been written.
    transfer_permit: Option<OwnedSemaphorePermit>,
    /// The format and the client's address, once a WebSocket is agreed.
    agreed: Option<(Format, IpAddr)>,
}

/// What a socket takes along as it becomes a WebSocket.
pub(super) struct Agreement {
    pub(super) format: Format,
    pub(super) address: IpAddr,
    pub(super) began_at: Duration,
    pub(super) handshake: Handshake,
    pub(super) address_permit: AddressPermit,
}

impl<'a> Visit<'a> {
    pub(super) fn new(listener: &'a Listener, peer: IpAddr, handshake: Handshake, permit: AddressPermit) -> Self {
        let state = State {
            handshake,
            began_at: listener.shared.now(),
            deadline: Instant::now().checked_add(listener.settings.handshake_time),
            address_permit: Some(permit),
            transfer_permit: None,
            agreed: None,
        };
        Self { listener, peer, state: Mutex::new(state) }
    }

    /// Runs the socket's `work`. Gives `None` if the socket is evicted first, or a request does not come in time.
    pub(super) async fn supervise<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let mut timer = pin!(sleep_until(Instant::now()));
        poll_fn(|context| {
            // First, since only the work changes the state.
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Some(output));
            }
            let state = lock(&self.state);
            if state.handshake.poll_evicted(context).is_ready() {
                return Poll::Ready(None);
            }
            let Some(deadline) = state.deadline else { return Poll::Pending };
            if timer.deadline() != deadline {
                timer.as_mut().reset(deadline);
            }
            std::task::ready!(timer.as_mut().poll(context));
            if state.handshake.phase() != Phase::Idle {
                self.listener.limits.handshake_time.hit();
            }
            Poll::Ready(None)
        })
        .await
    }

    pub(super) fn into_agreement(self) -> Option<Agreement> {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (format, address) = state.agreed?;
        let address_permit = state.address_permit?;
        Some(Agreement { format, address, began_at: state.began_at, handshake: state.handshake, address_permit })
    }

    /// Notes that a request has come from `address`. Returns false if that address has too many sockets for it.
    fn begin_request(&self, address: IpAddr, is_upgrade: bool) -> bool {
        let mut state = lock(&self.state);
        if state.handshake.phase() != Phase::Silent {
            state.began_at = self.listener.shared.now();
        }
        state.handshake.begin(Phase::Silent);
        state.deadline = None;
        state.transfer_permit = None;
        // A proxy may use one socket for many clients.
        if self.listener.proxies.may_be_proxy(self.peer) {
            state.address_permit = None;
        }
        if state.address_permit.is_none() {
            state.address_permit = self.listener.admit(address);
        }
        // A WebSocket may be about to resume, and can otherwise be told `full` in a way that a browser can read.
        state.address_permit.as_ref().is_some_and(|permit| is_upgrade || !permit.is_over_limit)
    }

    fn begin_transfer(&self, permit: OwnedSemaphorePermit) {
        let mut state = lock(&self.state);
        state.transfer_permit = Some(permit);
        state.handshake.begin(Phase::Elsewhere);
    }

    async fn route(&self, request: Request) -> http::Response<Body> {
        let Listener { files, routes, proxies, limits, .. } = self.listener;
        let address = proxies.client_address(self.peer, request.headers());
        let is_upgrade = request.uri().path() == "/ws";
        if !self.begin_request(proxies.limited_address(self.peer, request.headers()), is_upgrade) {
            limits.per_address.hit();
            return refusal(StatusCode::TOO_MANY_REQUESTS, "too many connections come from your address");
        }
        if is_upgrade {
            return self.upgrade(&request, address);
        }
        let (head, body) = request.into_parts();
        if let Some(page) = files.page(&head) {
            return self.download(&head, page);
        }
        match routes.find(&head, address) {
            Lookup::Found(admitted) => self.call(*admitted, body).await.into_wire(),
            Lookup::Refused(response) => response.into_wire(),
            Lookup::Missing(response) => match files.file(&head, limits).await {
                Some(file) => self.download(&head, file),
                None => response.into_wire(),
            },
        }
    }

    fn upgrade(&self, request: &Request, address: IpAddr) -> http::Response<Body> {
        if !upgrade::is_origin_allowed(request.headers(), &self.listener.settings) {
            self.listener.limits.origins.hit();
            return refusal(StatusCode::FORBIDDEN, "add this page's origin to `origins`");
        }
        let Some((response, format)) = upgrade::accept(request) else {
            return refusal(StatusCode::BAD_REQUEST, "not a WebSocket with a known subprotocol");
        };
        lock(&self.state).agreed = Some((format, address));
        response
    }

    fn download(&self, head: &Parts, response: http::Response<Body>) -> http::Response<Body> {
        let length = response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        if head.method == Method::HEAD || length.is_none_or(|length: u64| length <= SMALL_FILE_BYTES) {
            return response;
        }
        let Ok(permit) = self.listener.downloads.clone().try_acquire_owned() else {
            self.listener.limits.downloads.hit();
            return refusal(StatusCode::SERVICE_UNAVAILABLE, "too many downloads are under way; try again");
        };
        self.begin_transfer(permit);
        response
    }

    async fn call(&self, admitted: Admitted, body: Incoming) -> Response {
        let Listener { routes, settings, limits, .. } = self.listener;
        let too_slow = |status, reason| {
            limits.request_time.hit();
            Response::refusal(status, reason)
        };
        let Ok(upload) = self.listener.uploads.try_acquire() else {
            limits.handshakes.hit();
            return Response::refusal(StatusCode::SERVICE_UNAVAILABLE, "too many requests are arriving; try again");
        };
        lock(&self.state).handshake.begin(Phase::Uploading);
        let body = match timeout(settings.request_time, read_body(body, routes.max_body_bytes)).await {
            Ok(Ok(body)) => body,
            Ok(Err(BodyError::TooLarge(_))) => return routes.refuse_large_body(),
            Ok(Err(broken)) => return Response::refusal(StatusCode::BAD_REQUEST, broken.to_string()),
            Err(_) => return too_slow(StatusCode::REQUEST_TIMEOUT, "the body took too long"),
        };
        drop(upload);
        let submitted = match routes.submit(admitted, body) {
            Ok(submitted) => submitted,
            Err(refusal) => return *refusal,
        };
        self.begin_transfer(submitted.permit);
        tokio::select! {
            biased;
            Ok(response) = submitted.response => response,
            () = self.listener.giving_up.notified() => {
                let reason = "the server shut down before it answered; this may have been carried out";
                Response::refusal(StatusCode::SERVICE_UNAVAILABLE, reason)
            }
            () = sleep(settings.request_time) => {
                too_slow(StatusCode::GATEWAY_TIMEOUT, "no answer came in time; this may still be carried out")
            }
        }
    }
}

impl Site for Visit<'_> {
    async fn respond(&self, request: Request) -> http::Response<Body> {
        let mut response = self.route(request).await;
        // A refused request's body may be unread, and its sender should not keep a socket.
        if response.status().as_u16() >= 400 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn on_idle(&self) {
        let mut state = lock(&self.state);
        if state.agreed.is_some() {
            return;
        }
        state.handshake.begin(Phase::Idle);
        state.deadline = Instant::now().checked_add(self.listener.settings.handshake_time);
        state.address_permit = None;
        state.transfer_permit = None;
    }
}

fn refusal(status: StatusCode, reason: &str) -> http::Response<Body> {
    Response::refusal(status, reason).into_wire()
}
