//! What a handler answers with.

use playkernel_http::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use playkernel_http::http::header::{SET_COOKIE, TRANSFER_ENCODING, UPGRADE};
use playkernel_http::http::{HeaderName, HeaderValue, StatusCode};
use playkernel_http::{Body, Bytes, TEXT, whole_body};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// These say how the bytes travel, which is the server's business.
const RESERVED_HEADERS: [HeaderName; 4] = [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE];

/// Why a response could not be made, or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResponseError {
    /// The value has no form as JSON, or the body is not that value.
    #[error("the response's JSON does not fit its type: {0}")]
    Json(serde_json::Error),
    /// The header with this name has a line break or another control character, or is one that the server sets.
    #[error("the header {0:?} cannot be set; leave out control characters, and the headers that frame a message")]
    BadHeader(String),
}

/// The answer to a [`Request`](super::Request). No cache keeps it, unless you set `Cache-Control`.
#[derive(Clone, Debug)]
pub struct Response(playkernel_http::Response);

impl Response {
    /// `200`, with a value as JSON.
    ///
    /// # Errors
    ///
    /// The value cannot be encoded, such as a map whose keys are not text or numbers.
    pub fn json(value: &impl Serialize) -> Result<Self, ResponseError> {
        let body = serde_json::to_vec(value).map_err(ResponseError::Json)?;
        Ok(Self::new(StatusCode::OK, "application/json", body))
    }

    /// `200`, with plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, TEXT, text.into())
    }

    /// `200`, with bytes of no particular type. Give them one with [`with_header`](Self::with_header).
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(StatusCode::OK, "application/octet-stream", bytes.into())
    }

    /// `204`, with no body.
    pub fn empty() -> Self {
        let mut response = Self::new(StatusCode::NO_CONTENT, TEXT, Bytes::new());
        response.0.headers_mut().remove(CONTENT_TYPE);
        response
    }

    /// Replaces the status.
    ///
    /// # Panics
    ///
    /// If `status` is not from 200 to 599.
    #[must_use]
    #[track_caller]
    pub fn with_status(mut self, status: u16) -> Self {
        assert!((200..600).contains(&status), "a response's status must be from 200 to 599, and not {status}");
        *self.0.status_mut() = StatusCode::from_u16(status).expect("it is in range");
        self
    }

    /// Sets a header, in place of any with that name. Only `Set-Cookie` is added to the earlier ones.
    ///
    /// # Errors
    ///
    /// The name or the value could break out of its line, or the header is one that frames the message.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, ResponseError> {
        let bad_header = || ResponseError::BadHeader(name.to_owned());
        let name = HeaderName::try_from(name).map_err(|_| bad_header())?;
        let value = HeaderValue::try_from(value).map_err(|_| bad_header())?;
        if RESERVED_HEADERS.contains(&name) {
            return Err(bad_header());
        }
        if name != SET_COOKIE {
            self.0.headers_mut().remove(&name);
        }
        self.0.headers_mut().append(name, value);
        Ok(self)
    }

    /// The status, such as 200.
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    /// The first header with this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.headers().get(name)?.as_bytes()).ok()
    }

    /// The body's bytes.
    pub fn body(&self) -> &[u8] {
        self.0.body()
    }

    /// Decodes the body as JSON, for a test.
    ///
    /// # Errors
    ///
    /// It is not a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ResponseError> {
        serde_json::from_slice(self.body()).map_err(ResponseError::Json)
    }

    fn new(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Self {
        let mut response = playkernel_http::response(status, content_type, body);
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Self(response)
    }

    pub(crate) fn refusal(status: StatusCode, reason: impl Into<String>) -> Self {
        let mut response = Self::new(status, TEXT, reason.into());
        if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS) {
            response.0.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }

    /// What a caller is told of a fault.
    pub(crate) fn failure() -> Self {
        Self::refusal(StatusCode::INTERNAL_SERVER_ERROR, "the server could not do this")
    }

    pub(crate) fn into_wire(self) -> playkernel_http::http::Response<Body> {
        self.0.map(whole_body)
    }
}
