//! What a request is answered with.

use playkernel_http::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, WWW_AUTHENTICATE};
use playkernel_http::http::{HeaderValue, StatusCode};
use playkernel_http::{Response, TEXT};
use serde::Serialize;

const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";

pub(super) struct Content {
    pub(super) content_type: &'static str,
    pub(super) body: String,
}

impl Content {
    pub(super) fn text(body: impl Into<String>) -> Self {
        Self { content_type: TEXT, body: body.into() }
    }

    pub(super) fn json(value: impl Serialize) -> Self {
        let body = serde_json::to_string(&value).expect("text and numbers always encode");
        Self { content_type: "application/json", body }
    }
}

pub(super) struct Failure {
    status: StatusCode,
    cause: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub(super) fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }
}

pub(super) fn response(outcome: Result<Content, Failure>) -> Response {
    let mut response = match outcome {
        Ok(content) => playkernel_http::response(StatusCode::OK, content.content_type, content.body),
        Err(failure) => playkernel_http::response(failure.status, TEXT, failure.cause),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"inspector\""));
    }
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
