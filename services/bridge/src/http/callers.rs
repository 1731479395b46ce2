//! Who may call a route. All of it is checked off the kernel's thread.

use playkernel::ext::catch;
use playkernel::log;
use playkernel::settings::Secret;
use playkernel_http::http::StatusCode;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::request::Request;
use super::response::Response;

pub(super) const SHORTEST_SECRET: usize = 16;

type Check = Box<dyn Fn(&Request) -> Result<(), String> + Send + Sync>;

/// Who may call a route. Every route needs one, and other callers never reach the kernel's thread.
pub struct Callers(Rule);

enum Rule {
    Bearer(Secret),
    Header { name: String, secret: Secret },
    Check(Check),
    Anyone,
}

impl Callers {
    /// Lets in those who send `Authorization: Bearer <secret>`. Others get `401`.
    ///
    /// A secret that is not set, or is shorter than 16 characters, makes adding the route fail.
    pub fn bearer(secret: &Secret) -> Self {
        Self(Rule::Bearer(secret.clone()))
    }

    /// Lets in those who send the secret as the whole of the header `name`, such as `X-Api-Key`. Others get `403`.
    ///
    /// A secret that is not set, or is shorter than 16 characters, makes adding the route fail.
    pub fn header(name: &str, secret: &Secret) -> Self {
        Self(Rule::Header { name: name.to_ascii_lowercase(), secret: secret.clone() })
    }

    /// Lets in the requests that pass the game's own check, such as of a webhook's signature. Others get `403` and the
    /// reason.
    ///
    /// The check sees the whole body. It runs on a thread that serves sockets, so it must not block.
    pub fn check(check: impl Fn(&Request) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self(Rule::Check(Box::new(check)))
    }

    /// Lets in anyone who can reach the port.
    pub fn anyone() -> Self {
        Self(Rule::Anyone)
    }

    pub(super) fn has_weak_secret(&self) -> bool {
        match &self.0 {
            Rule::Bearer(secret) | Rule::Header { secret, .. } => {
                secret.reveal().is_none_or(|secret| secret.len() < SHORTEST_SECRET)
            }
            Rule::Check(_) | Rule::Anyone => false,
        }
    }

    pub(super) fn secret_header(&self) -> Option<&str> {
        if let Rule::Header { name, .. } = &self.0 { Some(name) } else { None }
    }

    /// Gives the refusal that the headers alone call for, so that a stranger's body is never read.
    pub(super) fn refuse_head(&self, request: &Request) -> Option<Response> {
        match &self.0 {
            Rule::Bearer(secret) if !is_secret(bearer_token(request), secret) => {
                let refusal = Response::refusal(StatusCode::UNAUTHORIZED, "send this route's secret as a bearer token");
                Some(refusal.with_header("www-authenticate", "Bearer").expect("it is a valid header"))
            }
            Rule::Header { name, secret } if !is_secret(request.header(name), secret) => {
                Some(Response::refusal(StatusCode::FORBIDDEN, format!("send this route's secret in `{name}`")))
            }
            _ => None,
        }
    }

    /// Gives the refusal that the game's own check calls for.
    pub(super) fn refuse_whole(&self, route: &str, request: &Request) -> Option<Response> {
        let Rule::Check(check) = &self.0 else { return None };
        match catch(|| check(request)) {
            Ok(Ok(())) => None,
            Ok(Err(reason)) => Some(Response::refusal(StatusCode::FORBIDDEN, reason)),
            Err(panic) => {
                log::warn(format_args!("the check of who may call `{route}` {panic}"));
                Some(Response::failure())
            }
        }
    }
}

fn bearer_token(request: &Request) -> Option<&str> {
    let (scheme, token) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim_start())
}

/// Hashes are compared, so that the time taken does not tell even the secret's length.
fn is_secret(offered: Option<&str>, secret: &Secret) -> bool {
    let (Some(offered), Some(secret)) = (offered, secret.reveal()) else { return false };
    Sha256::digest(offered)[..].ct_eq(&Sha256::digest(secret)[..]).into()
}
