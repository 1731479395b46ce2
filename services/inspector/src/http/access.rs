//! Who may look.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use playkernel::settings::{self, Secret};
use playkernel::{ServiceResult, ensure};
use playkernel_http::http::header::{AUTHORIZATION, HOST, ORIGIN};
use playkernel_http::http::uri::Authority;
use playkernel_http::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::content::Failure;

const SHORTEST_TOKEN: usize = 16;
const OWN_PAGE: &str = "x-playkernel-inspector";

pub(crate) struct Access {
    token: Option<String>,
}

impl Access {
    pub(crate) fn new(address: SocketAddr, token: &Secret) -> ServiceResult<Self> {
        let token = token.reveal();
        ensure!(
            token.map_or(address.ip().is_loopback(), |token| token.len() >= SHORTEST_TOKEN),
            "on {address} it needs a token of {SHORTEST_TOKEN} characters or more; set PLAYKERNEL_INSPECTOR_TOKEN"
        );
        Ok(Self { token: token.map(str::to_owned) })
    }

    pub(super) fn check(&self, headers: &HeaderMap, is_file: bool) -> Result<(), Failure> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or(""));
        let host = header(HOST).unwrap_or_default();
        // Behind a proxy that rewrites `Host`, our own page looks like another site's. But only it can send this header,
        // and the page's files tell nothing.
        let is_own = is_file || headers.contains_key(OWN_PAGE);
        let is_foreign = |origin: &str| origin.split_once("://").is_none_or(|(_, site)| site != host);
        if !is_own && header(ORIGIN).is_some_and(is_foreign) {
            return Err(Failure::new(StatusCode::FORBIDDEN, "other sites' pages may not use the inspector"));
        }
        match (&self.token, header(AUTHORIZATION).and_then(offered)) {
            (Some(token), Some(offered)) if token.as_bytes().ct_eq(&offered).into() => Ok(()),
            (Some(_), _) => {
                Err(Failure::new(StatusCode::UNAUTHORIZED, "give the token as a bearer token, or as the password"))
            }
            // Any site can point its own name at loopback.
            (None, _) if is_local(host) => Ok(()),
            (None, _) => Err(Failure::new(StatusCode::FORBIDDEN, "open it as localhost, or give it a token")),
        }
    }
}

fn offered(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, rest) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(rest.into());
    }
    BASE64_STANDARD.decode(rest).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| settings::is_local(authority.host().trim_matches(['[', ']'])))
}
