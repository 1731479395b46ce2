//! The routes, and the stages that a request passes on its way to the kernel's thread. It has no socket or clock.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, PoisonError, RwLock};

use percent_encoding::percent_decode_str;
use playkernel::ext::{Infrastructure, Inlet, InletError};
use playkernel::{Cx, Limit, NeedError};
use playkernel_http::http::StatusCode;
use playkernel_http::http::request::Parts;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::callers::{Callers, SHORTEST_SECRET};
use super::request::Request;
use super::response::Response;
use crate::settings::BridgeSettings;

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Why a route could not be added.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RouteError {
    /// It is not a method and a path.
    #[error("{0:?} is not a route; write one of {METHODS:?}, a space and an ASCII path, as in `POST /gifts/{{id}}`")]
    Malformed(&'static str),
    /// Its path is taken, or its parameters are written wrongly.
    #[error("the route `{route}` cannot be added: {cause}")]
    Conflict {
        /// The route.
        route: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// Its secret is not set, or could be guessed.
    #[error("the secret of `{0}` is not set, or is shorter than {SHORTEST_SECRET} characters; set a long random one")]
    WeakSecret(&'static str),
    /// The service does not need the bridge.
    #[error(transparent)]
    Need(#[from] NeedError),
}

pub(super) struct Pattern {
    whole: &'static str,
    method: &'static str,
    path: &'static str,
}

impl Pattern {
    pub(super) fn parse(whole: &'static str) -> Result<Self, RouteError> {
        let (method, path) = whole.split_once(' ').ok_or(RouteError::Malformed(whole))?;
        let is_plain = path.chars().all(|c| c.is_ascii_graphic() && !"?#\"\\".contains(c));
        // Other routers write parameters like this, and here they would match only themselves.
        let has_foreign_parameter = path.contains("/:") || path.contains("/*") || path.contains("/<");
        if !METHODS.contains(&method) || !path.starts_with('/') || !is_plain || has_foreign_parameter {
            return Err(RouteError::Malformed(whole));
        }
        Ok(Self { whole, method, path })
    }
}

/// A route's inlet item.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Arrival {
    pub(super) request: Request,
    #[serde(skip)]
    pub(super) sender: oneshot::Sender<Response>,
}

struct Route {
    name: &'static str,
    callers: Callers,
    inlet: Inlet<Arrival>,
    /// Each route has its own, so that a flood on an open one cannot shut an admin out.
    waiting: Arc<Semaphore>,
}

pub(crate) struct RouteTable {
    by_method: RwLock<BTreeMap<&'static str, matchit::Router<Arc<Route>>>>,
    /// The paths whose `GET` the bridge answers itself.
    taken: Vec<String>,
    pub(super) max_requests: usize,
    pub(crate) max_body_bytes: usize,
    refused_callers: Limit,
    body_bytes: Limit,
    requests: Limit,
}

pub(crate) enum Lookup {
    /// A route has this method and path, and the headers give no reason to refuse.
    Found(Box<Admitted>),
    Refused(Response),
    /// No route has this method and path. The response is for when no file has them either.
    Missing(Response),
}

/// A request whose body has yet to be read.
pub(crate) struct Admitted {
    route: Arc<Route>,
    request: Request,
}

/// A request that is on its way to its handler.
pub(crate) struct Submitted {
    pub(crate) response: oneshot::Receiver<Response>,
    /// Counts against `max_requests`.
    pub(crate) permit: OwnedSemaphorePermit,
}

impl RouteTable {
    pub(crate) fn new<S: 'static>(cx: &Cx<S>, settings: &BridgeSettings, taken: Vec<String>) -> Self {
        Self {
            by_method: RwLock::default(),
            taken,
            max_requests: Semaphore::MAX_PERMITS.min(settings.max_requests.get() as usize),
            max_body_bytes: settings.max_body_bytes,
            refused_callers: cx.limit("route_callers", "if the caller is yours, check its secret or its signature"),
            body_bytes: cx.limit("max_body_bytes", "send smaller requests, or raise `max_body_bytes` in `bridge`"),
            requests: cx.limit("max_requests", "answer requests sooner, or raise `max_requests` in `bridge`"),
        }
    }

    pub(super) fn add(&self, pattern: Pattern, callers: Callers, inlet: Inlet<Arrival>) -> Result<(), RouteError> {
        let Pattern { whole: name, method, path } = pattern;
        if callers.has_weak_secret() {
            return Err(RouteError::WeakSecret(name));
        }
        let conflict = |cause| RouteError::Conflict { route: name, cause };
        if path == "/ws" || (method == "GET" && self.taken.iter().any(|taken| taken == path)) {
            return Err(conflict("the bridge serves that path itself; choose another".into()));
        }
        let route = Arc::new(Route { name, callers, inlet, waiting: Arc::new(Semaphore::new(self.max_requests)) });
        let mut by_method = self.by_method.write().unwrap_or_else(PoisonError::into_inner);
        by_method.entry(method).or_default().insert(path, route).map_err(|error| conflict(error.to_string()))
    }

    /// The first stage: finds the route, and checks the caller's secret.
    pub(crate) fn find(&self, head: &Parts, address: IpAddr) -> Lookup {
        let by_method = self.by_method.read().unwrap_or_else(PoisonError::into_inner);
        let path = head.uri.path();
        let method = if head.method == "HEAD" { "GET" } else { head.method.as_str() };
        let Some(found) = by_method.get(method).and_then(|routes| routes.at(path).ok()) else {
            let others = by_method.iter().filter(|(_, routes)| routes.at(path).is_ok());
            return Lookup::Missing(missing(&others.map(|(method, _)| *method).collect::<Vec<_>>()));
        };
        let Some(parameters) = decode(&found.params) else {
            return Lookup::Refused(Response::refusal(StatusCode::BAD_REQUEST, "the path is not UTF-8"));
        };
        let route = found.value.clone();
        let request = Request::new(head, parameters, address, route.callers.secret_header());
        if let Some(refusal) = route.callers.refuse_head(&request) {
            self.refused_callers.hit();
            return Lookup::Refused(refusal);
        }
        Lookup::Found(Box::new(Admitted { route, request }))
    }

    /// Counts and refuses a body that has passed `max_body_bytes`.
    pub(crate) fn refuse_large_body(&self) -> Response {
        self.body_bytes.hit();
        Response::refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may take {} bytes", self.max_body_bytes))
    }

    /// The second stage: runs the game's own check, and queues the request for its handler.
    pub(crate) fn submit(&self, admitted: Admitted, body: Vec<u8>) -> Result<Submitted, Box<Response>> {
        let Admitted { route, mut request } = admitted;
        request.body = body;
        if let Some(refusal) = route.callers.refuse_whole(route.name, &request) {
            self.refused_callers.hit();
            return Err(refusal.into());
        }
        let unavailable = |reason| Box::new(Response::refusal(StatusCode::SERVICE_UNAVAILABLE, reason));
        let busy = || {
            self.requests.hit();
            unavailable("too many requests are waiting; try again")
        };
        let permit = route.waiting.clone().try_acquire_owned().map_err(|_| busy())?;
        let (sender, response) = oneshot::channel();
        match route.inlet.send(Arrival { request, sender }) {
            Ok(()) => Ok(Submitted { response, permit }),
            // Requests whose callers have given up still wait for a kernel that is stuck.
            Err(InletError::Full(_)) => Err(busy()),
            Err(InletError::Closed(_)) => Err(unavailable("the server is shutting down")),
        }
    }
}

fn decode(parameters: &matchit::Params<'_, '_>) -> Option<Vec<(String, String)>> {
    let mut decoded = Vec::new();
    for (name, value) in parameters.iter() {
        decoded.push((name.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into_owned()));
    }
    Some(decoded)
}

/// `methods` are those that do have a route with this path.
fn missing(methods: &[&str]) -> Response {
    if methods.is_empty() {
        return Response::refusal(StatusCode::NOT_FOUND, "there is no such page");
    }
    let methods = methods.join(", ");
    let refusal = Response::refusal(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes only {methods}"));
    refusal.with_header("allow", &methods).expect("methods make a valid header")
}
