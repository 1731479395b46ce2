//! Adding a route, and running its handler on the kernel's thread.

use playkernel::ext::{Infrastructure, catch};
use playkernel::{Cx, Io, NeedError, Outcome, Refusal, ServiceError, ServiceResult};
use playkernel_http::http::StatusCode;
use tokio::sync::oneshot;

use super::callers::Callers;
use super::request::{Request, RequestError};
use super::responder::Responder;
use super::response::Response;
use super::table::{Arrival, Pattern, RouteError};
use crate::bridge::Bridge;

/// Adds HTTP routes to the bridge's port. The service must declare `needs.service::<Bridge>()`.
///
/// A route is a method and a path, such as `POST /players/{id}/gifts`. `{name}` matches one segment, and `{*name}` the
/// rest of the path. Add routes in `start`: each lasts until the shutdown.
///
/// If a handler returns [`deny`](playkernel::deny), the caller gets `403` with that reason, and for a [`RequestError`]
/// `400`. Any other error, or a panic, is a fault, and the caller gets a plain `500`.
pub trait Routes<S> {
    /// Answers each request to `route` with what a method returns.
    ///
    /// ```
    /// use playkernel::prelude::*;
    /// use playkernel_bridge::http::{Call, Callers, Request, Response};
    /// use playkernel_bridge::prelude::*;
    ///
    /// struct Greeter;
    /// impl Greeter {
    ///     fn greet(&mut self, _: &mut Io, request: &Request) -> ServiceResult<Response> {
    ///         let name: String = request.param("name")?;
    ///         Ok(Response::text(format!("hello, {name}")))
    ///     }
    /// }
    /// impl Service for Greeter {
    ///     fn needs(needs: &mut Needs) {
    ///         needs.service::<Bridge>();
    ///     }
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         Ok(cx.on_request("GET /hello/{name}", Callers::anyone(), Self::greet)?)
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::boot(Kernel::builder().service(Bridge::default().in_memory()).service(Greeter))?;
    /// assert_eq!(game.call(Call::new("GET /hello/red"))?.body(), b"hello, red");
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The route is malformed or taken, its secret is weak, or the service does not need the bridge.
    fn on_request(
        &mut self,
        route: &'static str,
        callers: Callers,
        method: impl Fn(&mut S, &mut Io, &Request) -> ServiceResult<Response> + 'static,
    ) -> Result<(), RouteError>;

    /// Gives each request to `route` to a closure, with a [`Responder`] to answer it now or later, such as once a save
    /// is confirmed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// use playkernel_bridge::http::{Call, Callers, Response};
    ///
    /// struct Status;
    /// impl Service for Status {
    ///     fn needs(needs: &mut Needs) {
    ///         needs.service::<Bridge>();
    ///     }
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.subscribe_request("GET /status", Callers::anyone(), |cx, _, responder| {
    ///             cx.after(Duration::from_secs(1), |_| responder.respond(Response::text("well")));
    ///         })?;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::boot(Kernel::builder().service(Bridge::default().in_memory()).service(Status))?;
    /// let mut call = game.begin_call(Call::new("GET /status"))?;
    /// game.advance(Duration::from_secs(2));
    /// assert_eq!(call.response().unwrap().body(), b"well");
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The route is malformed or taken, its secret is weak, or the service does not need the bridge.
    fn subscribe_request<R: Outcome>(
        &mut self,
        route: &'static str,
        callers: Callers,
        handler: impl Fn(&mut Cx<'_, S>, &Request, Responder) -> R + 'static,
    ) -> Result<(), RouteError>;
}

impl<S: 'static> Routes<S> for Cx<'_, S> {
    #[track_caller]
    fn on_request(
        &mut self,
        route: &'static str,
        callers: Callers,
        method: impl Fn(&mut S, &mut Io, &Request) -> ServiceResult<Response> + 'static,
    ) -> Result<(), RouteError> {
        self.subscribe_request(route, callers, move |cx, request, responder| {
            let (service, mut io) = cx.split();
            responder.respond(method(service, &mut io, request)?);
            Ok(())
        })
    }

    #[track_caller]
    fn subscribe_request<R: Outcome>(
        &mut self,
        route: &'static str,
        callers: Callers,
        handler: impl Fn(&mut Cx<'_, S>, &Request, Responder) -> R + 'static,
    ) -> Result<(), RouteError> {
        let pattern = Pattern::parse(route)?;
        let table = match self.with(|bridge: &mut Cx<Bridge>| bridge.route_table()) {
            Ok(Some(table)) => table,
            // A spec, or a test of this service alone, has a stand-in for the bridge.
            Ok(None) | Err(NeedError::NotRunning { .. }) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        self.recordable_with(
            |arrival: &Arrival, writer| arrival.request.record(writer),
            // Nobody waits for the response.
            |reader| Ok(Arrival { request: reader.take()?, sender: oneshot::channel().0 }),
        );
        // The service's own inlet, so that the handler's time and faults are charged to it.
        let inlet = self.inlet(route, table.max_requests, move |cx, arrival: Arrival| {
            let responder = Responder::new(route, cx.sessions().witness().clone(), arrival.sender);
            let outcome = catch(|| handler(cx, &arrival.request, responder.spare()).into_result());
            conclude(responder, outcome.unwrap_or_else(|panic| Err(panic.into())))
        });
        if self.is_replaying() {
            // It has no callers, and so needs no secret.
            return Ok(());
        }
        table.add(pattern, callers, inlet)
    }
}

/// Answers the caller if the handler will not. What is left as an error is a fault.
fn conclude(responder: Responder, outcome: ServiceResult) -> ServiceResult {
    let error = match outcome {
        Ok(()) if responder.is_abandoned() => "the handler dropped its `Responder`; answer with it, or keep it".into(),
        Ok(()) => return Ok(()),
        Err(error) => error,
    };
    match refusal(error) {
        Ok(refusal) => {
            responder.respond(refusal);
            Ok(())
        }
        Err(fault) => {
            responder.respond(Response::failure());
            Err(fault)
        }
    }
}

/// Gives the response to an error that is the caller's doing, or else that error back.
fn refusal(error: ServiceError) -> Result<Response, ServiceError> {
    match error.into_denied() {
        Ok(denied) if denied.kind() == Refusal::Guard => Ok(Response::refusal(StatusCode::FORBIDDEN, denied.reason())),
        // Only a guard's own reason is written for callers.
        Ok(_) => Ok(Response::failure()),
        Err(error) => match error.inner().downcast_ref() {
            None | Some(RequestError::NoSuchParameter(_)) => Err(error),
            Some(mistake) => Ok(Response::refusal(StatusCode::BAD_REQUEST, mistake.to_string())),
        },
    }
}
