//! What each path gives.

use std::time::Duration;

use hyper::{Request, StatusCode};
use playkernel::prelude::*;
use playkernel::{blocking, name};
use prometheus::TEXT_FORMAT;
use serde::Serialize;
use tokio::sync::oneshot;

use super::{Content, Failure, Server, TEXT};
use crate::mistakes::Reviewed;
use crate::watch::Filter;
use crate::wiring::Snapshot;
use crate::{Inspector, mermaid, views};

const KERNEL_PATIENCE: Duration = Duration::from_secs(3);

macro_rules! files {
    ($($path:literal $content_type:literal $file:literal)*) => {
        [$(($path, concat!($content_type, "; charset=utf-8"), include_str!(concat!("../../web/", $file)))),*]
    };
}

const FILES: [(&str, &str, &str); 8] = files! {
    "/" "text/html" "index.html"
    "/style.css" "text/css" "style.css"
    "/main.js" "text/javascript" "main.js"
    "/parts.js" "text/javascript" "parts.js"
    "/overview.js" "text/javascript" "overview.js"
    "/wiring.js" "text/javascript" "wiring.js"
    "/cascades.js" "text/javascript" "cascades.js"
    "/sessions.js" "text/javascript" "sessions.js"
};

fn unavailable(cause: impl ToString) -> Failure {
    (StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

fn bad_request(cause: impl ToString) -> Failure {
    (StatusCode::BAD_REQUEST, cause.to_string())
}

fn json(value: impl Serialize) -> Content {
    ("application/json", serde_json::to_string(&value).expect("text and numbers always encode"))
}

fn filter(names: &str, session: &str) -> Result<Filter, Failure> {
    let mut filter = Filter::default();
    for pattern in names.split([',', ' ']).filter(|pattern| !pattern.is_empty()) {
        filter.names.get_or_insert_with(name::Patterns::default).insert(pattern).map_err(bad_request)?;
    }
    filter.session = (!session.is_empty()).then(|| session.parse()).transpose().map_err(bad_request)?;
    Ok(filter)
}

impl Server {
    pub(super) async fn route(&self, request: &Request<()>) -> Result<Content, Failure> {
        let (method, path) = (request.method().as_str().replace("HEAD", "GET"), request.uri().path());
        // These tell nothing about the game, and a load balancer may have no way to send a token.
        match path {
            "/livez" => return self.health.live().map(|()| (TEXT, "live".into())).map_err(unavailable),
            "/readyz" => return self.health.ready().map(|()| (TEXT, "ready".into())).map_err(unavailable),
            _ => self.access.check(request.headers())?,
        }
        let query = |key: &str| {
            let mut pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
            pairs.find(|pair| pair.0 == key).map(|pair| pair.1.trim().to_owned()).unwrap_or_default()
        };
        match (&*method, path) {
            ("GET", "/metrics") => self.metrics.text().map(|text| (TEXT_FORMAT, text)).map_err(unavailable),
            ("GET", "/wiring.mmd") => {
                self.view(Snapshot::take, |snapshot| (TEXT, mermaid::flowchart(&snapshot.arrange()))).await
            }
            ("GET", "/api/wiring") => self.view(Snapshot::take, |snapshot| json(Reviewed::of(snapshot))).await,
            ("GET", "/api/mistakes") => {
                self.view(Snapshot::take, |snapshot| json(Reviewed::of(snapshot).mistakes)).await
            }
            ("GET", "/api/overview") => self.view(views::overview, json).await,
            ("GET", "/api/sessions") => {
                let part = query("player");
                self.view(move |cx| views::sessions(cx, &part), json).await
            }
            ("GET", "/api/cascades") => {
                let after = query("after").parse().unwrap_or(0);
                self.view(move |cx| views::cascades(cx, after), json).await
            }
            ("POST" | "DELETE", "/api/capture") => {
                let filter = (method == "POST").then(|| filter(&query("names"), &query("session"))).transpose()?;
                self.view(|cx| views::capture(cx, filter), json).await
            }
            _ => {
                let file = FILES.iter().find(|file| file.0 == path && method == "GET");
                file.map(|file| (file.1, file.2.to_owned()))
                    .ok_or((StatusCode::NOT_FOUND, "there is no such page".into()))
            }
        }
    }

    /// Copies on the kernel's thread, and does the rest where neither a tick nor a socket waits for it.
    async fn view<T: Send + 'static>(
        &self,
        copy: impl FnOnce(&mut Cx<Inspector>) -> T + Send + 'static,
        show: impl FnOnce(T) -> Content + Send + 'static,
    ) -> Result<Content, Failure> {
        // Or requests would fill a stuck kernel's inbox.
        self.health.live().map_err(|_| unavailable("the kernel is stuck in a tick"))?;
        let (send, copied) = oneshot::channel();
        self.kernel.with(|cx| _ = (!send.is_closed()).then(|| send.send(copy(cx)))).map_err(unavailable)?;
        let copied = tokio::time::timeout(KERNEL_PATIENCE, copied).await.ok().and_then(Result::ok);
        let copied = copied.ok_or_else(|| unavailable("the kernel does not answer"))?;
        Ok(blocking(|| show(copied)).await)
    }
}
