//! A request, as plain data.

use std::fmt::{self, Debug, Display};
use std::net::IpAddr;
use std::str::FromStr;

use playkernel::ServiceResult;
use playkernel::replay::Writer;
use playkernel_http::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::masking::Masked;

const SECRET_HEADERS: [&str; 3] = ["authorization", "cookie", "proxy-authorization"];

type Pairs = Vec<(String, String)>;

/// Why a part of a request could not be read. Pass it on with `?`, and the caller gets `400` with this text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The body is not JSON of the right shape.
    #[error("the body is not the JSON that this route takes: {0}")]
    Json(serde_json::Error),
    /// A parameter of the path or the query does not parse.
    #[error("`{name}` has a bad value: {cause}")]
    BadValue {
        /// The parameter's name.
        name: String,
        /// Why it does not parse.
        cause: String,
    },
    /// The route's path has no such parameter. That is the game's mistake, so it is a fault and a `500`.
    #[error("the route has no parameter `{0}`; put `{{{0}}}` in its path")]
    NoSuchParameter(String),
}

/// An HTTP request, with its whole body.
///
/// Headers that hold secrets can be read, but are neither printed nor serialized. They are `Authorization`,
/// `Proxy-Authorization`, `Cookie`, and the one that is named in [`Callers::header`](super::Callers::header).
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    method: String,
    path: String,
    parameters: Pairs,
    query: Pairs,
    headers: Pairs,
    #[serde(skip)]
    secret_headers: Pairs,
    #[serde(with = "serde_bytes")]
    pub(super) body: Vec<u8>,
    address: IpAddr,
}

impl Request {
    /// The request with no body yet. `secret_header` is one more to keep secret.
    pub(super) fn new(head: &Parts, parameters: Pairs, address: IpAddr, secret_header: Option<&str>) -> Self {
        let is_secret = |name: &str| SECRET_HEADERS.contains(&name) || secret_header == Some(name);
        let headers = head.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        let (secret_headers, headers) = headers.partition(|(name, _)| is_secret(name));
        Self {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            parameters,
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            headers,
            secret_headers,
            body: Vec::new(),
            address,
        }
    }

    /// Writes it without its secret headers, and with its other secrets masked.
    pub(super) fn record(&self, writer: &mut Writer<'_>) -> ServiceResult {
        let mut copy = self.clone();
        let mut masked = Masked::default();
        masked.mask_pairs(&mut copy.parameters);
        if !masked.0.is_empty() {
            copy.path = "/***".to_owned();
        }
        masked.mask_pairs(&mut copy.query);
        masked.mask_pairs(&mut copy.headers);
        masked.mask_body(&mut copy.body);
        for name in masked.0.iter().chain(self.secret_headers.iter().map(|(name, _)| name)) {
            writer.note_masked(name);
        }
        writer.put_masked(&copy)
    }

    /// The method, such as `POST`. A `GET` route also gets `HEAD`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path as it was sent, still percent-encoded, and without the query.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The part of the path that `{name}` matched, decoded and parsed.
    ///
    /// # Errors
    ///
    /// It is not a `T`, or the route has no such parameter.
    pub fn param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, RequestError> {
        parse(&self.parameters, name)?.ok_or_else(|| RequestError::NoSuchParameter(name.to_owned()))
    }

    /// The query's first value with this name, decoded and parsed, or `None` if it has none.
    ///
    /// # Errors
    ///
    /// It is not a `T`.
    pub fn query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, RequestError> {
        parse(&self.query, name)
    }

    /// The first header with this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().chain(&self.secret_headers);
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body's exact bytes, which a webhook's signature covers.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Decodes the body as JSON.
    ///
    /// # Errors
    ///
    /// It is not a `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, RequestError> {
        serde_json::from_slice(&self.body).map_err(RequestError::Json)
    }

    /// Where the request came from. Behind a trusted proxy, it is the address that the proxy forwarded.
    pub fn address(&self) -> IpAddr {
        self.address
    }
}

fn parse<T: FromStr<Err: Display>>(pairs: &Pairs, name: &str) -> Result<Option<T>, RequestError> {
    let Some((_, value)) = pairs.iter().find(|(key, _)| key == name) else { return Ok(None) };
    match value.parse() {
        Ok(value) => Ok(Some(value)),
        Err(error) => Err(RequestError::BadValue { name: name.to_owned(), cause: error.to_string() }),
    }
}

impl Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method)
            .field("path", &self.path)
            .field("headers", &self.headers)
            .field("body_bytes", &self.body.len())
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
