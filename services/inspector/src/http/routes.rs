//! What each path gives.

use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{Handle, blocking};
use playkernel_http::http::request::Parts;
use playkernel_http::http::{Method, StatusCode};
use prometheus::TEXT_FORMAT;
use tokio::sync::oneshot;

use super::access::Access;
use super::content::{Content, Failure};
use crate::exposition::Exposition;
use crate::health::Health;
use crate::mistakes::Reviewed;
use crate::recording::{Span, Viewer};
use crate::watch::{Asked, Filter};
use crate::wiring::Snapshot;
use crate::{Inspector, mermaid, views};

const KERNEL_PATIENCE: Duration = Duration::from_secs(3);

/// One of the page's files.
fn file(path: &str) -> Option<Content> {
    const SCRIPT: &str = "text/javascript; charset=utf-8";
    let (content_type, body) = match path {
        "/" => ("text/html; charset=utf-8", include_str!("../../web/index.html")),
        "/style.css" => ("text/css; charset=utf-8", include_str!("../../web/style.css")),
        "/main.js" => (SCRIPT, include_str!("../../web/main.js")),
        "/parts.js" => (SCRIPT, include_str!("../../web/parts.js")),
        "/overview.js" => (SCRIPT, include_str!("../../web/overview.js")),
        "/wiring.js" => (SCRIPT, include_str!("../../web/wiring.js")),
        "/cascades.js" => (SCRIPT, include_str!("../../web/cascades.js")),
        "/server.js" => (SCRIPT, include_str!("../../web/server.js")),
        "/timeline.js" => (SCRIPT, include_str!("../../web/timeline.js")),
        "/tree.js" => (SCRIPT, include_str!("../../web/tree.js")),
        "/sessions.js" => (SCRIPT, include_str!("../../web/sessions.js")),
        _ => return None,
    };
    Some(Content { content_type, body: body.to_owned() })
}

/// A value in the request's query, or the empty string.
fn parameter(request: &Parts, key: &str) -> String {
    let mut pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    pairs.find(|(name, _)| name == key).map(|(_, value)| value.trim().to_owned()).unwrap_or_default()
}

fn filter(request: &Parts) -> Result<Filter, Failure> {
    let [names, session, player, text] = ["names", "session", "player", "text"].map(|key| parameter(request, key));
    Filter::new(Asked { names, session, player, text }).map_err(Failure::bad_request)
}

/// An end that is left out is the recording's own.
fn span(request: &Parts) -> Result<Span, Failure> {
    let tick = |key, default| match parameter(request, key).as_str() {
        "" => Ok(default),
        text => text.parse().map_err(|_| Failure::bad_request(format!("{text:?} is not the number of a tick"))),
    };
    let span = Span { from: tick("from", 0)?, to: tick("to", u32::MAX.into())? };
    if span.from > span.to {
        return Err(Failure::bad_request("the first tick comes after the last; swap them"));
    }
    Ok(span)
}

fn not_found() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "there is no such page")
}

/// What the page shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    /// The kernel that serves it, which has an [`Inspector`].
    Live,
    /// The replays of the kernel's [`Viewer`].
    Recording,
}

pub(super) struct Routes {
    pub(super) kernel: Handle,
    pub(super) target: Target,
    pub(super) access: Access,
    pub(super) metrics: Exposition,
    pub(super) health: Arc<Health>,
}

impl Routes {
    pub(super) async fn route(&self, request: &Parts) -> Result<Content, Failure> {
        let path = request.uri.path();
        // These tell nothing about the game, and a load balancer may have no way to send a token.
        if path == "/livez" {
            self.health.live().map_err(Failure::unavailable)?;
            return Ok(Content::text("live"));
        }
        if path == "/readyz" {
            self.health.ready().map_err(Failure::unavailable)?;
            return Ok(Content::text("ready"));
        }
        self.access.check(&request.headers, file(path).is_some())?;
        let is_live = self.target == Target::Live;
        match (&request.method, path) {
            (&Method::GET | &Method::HEAD, _) => self.get(request).await,
            (&Method::POST, "/api/capture") if is_live => {
                let filter = filter(request)?;
                self.view(|cx| views::capture(cx, Some(filter)), Content::json).await
            }
            (&Method::POST, "/api/capture") => {
                let filter = filter(request)?;
                let span = span(request)?;
                self.ask(move |cx| Viewer::seek(cx, span, filter)).await?.map_err(Failure::unavailable)?;
                Ok(Content::json(()))
            }
            (&Method::DELETE, "/api/capture") if is_live => {
                self.view(|cx| views::capture(cx, None), Content::json).await
            }
            _ => Err(not_found()),
        }
    }

    async fn get(&self, request: &Parts) -> Result<Content, Failure> {
        match request.uri.path() {
            "/metrics" => {
                let body = self.metrics.text().map_err(Failure::unavailable)?;
                Ok(Content { content_type: TEXT_FORMAT, body })
            }
            "/wiring.mmd" => {
                self.view(Snapshot::take, |snapshot| Content::text(mermaid::flowchart(&snapshot.arrange()))).await
            }
            "/api/wiring" => self.view(Snapshot::take, |snapshot| Content::json(Reviewed::of(snapshot))).await,
            "/api/mistakes" => {
                self.view(Snapshot::take, |snapshot| Content::json(Reviewed::of(snapshot).mistakes)).await
            }
            "/api/recording" if self.target == Target::Live => Ok(Content::json(())),
            "/api/recording" => Ok(Content::json(self.ask(|cx: &mut Cx<Viewer>| cx.status()).await?)),
            "/api/timeline" if self.target == Target::Recording => {
                let part = parameter(request, "player");
                Ok(Content::json(self.ask(move |cx: &mut Cx<Viewer>| cx.timeline(&part)).await?))
            }
            "/api/server" => self.view(views::server, Content::json).await,
            "/api/overview" => self.view(views::overview, Content::json).await,
            "/api/sessions" => {
                let part = parameter(request, "player");
                self.view(move |cx| views::sessions(cx, &part), Content::json).await
            }
            "/api/cascades" => {
                let after = parameter(request, "after").parse().unwrap_or(0);
                self.view(move |cx| views::cascades(cx, after), Content::json).await
            }
            path => file(path).ok_or_else(not_found),
        }
    }

    /// Copies from the live kernel, or from the replay at the tick that was asked for.
    async fn view<T: Send + 'static>(
        &self,
        copy: impl FnOnce(&mut Cx<Inspector>) -> T + Send + 'static,
        show: impl FnOnce(T) -> Content + Send + 'static,
    ) -> Result<Content, Failure> {
        let look = |cx: &mut Cx<Inspector>| {
            Inspector::look(cx);
            copy(cx)
        };
        let copied = match self.target {
            Target::Live => self.ask(look).await?,
            Target::Recording => self.ask(|cx: &mut Cx<Viewer>| cx.cursor.with(look)).await?.ok_or_else(not_found)?,
        };
        // Where neither a tick nor a socket waits for it.
        Ok(blocking(|| show(copied)).await)
    }

    /// Runs `copy` on the kernel's thread.
    async fn ask<S: Service, T: Send + 'static>(
        &self,
        copy: impl FnOnce(&mut Cx<S>) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        // Or requests would fill a stuck kernel's inbox.
        self.health.live().map_err(|_| Failure::unavailable("the kernel is stuck in a tick"))?;
        let (send, copied) = oneshot::channel();
        let copy_if_awaited = |cx: &mut Cx<S>| {
            if !send.is_closed() {
                _ = send.send(copy(cx));
            }
        };
        self.kernel.with(copy_if_awaited).map_err(Failure::unavailable)?;
        match tokio::time::timeout(KERNEL_PATIENCE, copied).await {
            Ok(Ok(copied)) => Ok(copied),
            _ => Err(Failure::unavailable("the kernel does not answer")),
        }
    }
}
