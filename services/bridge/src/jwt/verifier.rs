//! Checks one token: its signature with the right key, and then its claims.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use super::key_set::KeySet;
use super::keys::Key;
use crate::login::{Identity, TokenError};

/// In seconds this is the year 5138, and in milliseconds 1973. So a later `exp` is in the wrong unit.
const LATEST_EXPIRY: f64 = 1e11;
/// How long a token waits for its key. It is less than the default `handshake_time`, so that the client is told why.
const KEY_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct Expected {
    pub(super) issuer: Option<String>,
    pub(super) audience: Option<String>,
}

pub(super) enum Keys {
    Fixed(Key),
    Rotating(Arc<KeySet>),
}

pub(super) struct Verifier {
    pub(super) keys: Keys,
    pub(super) expected: Expected,
}

impl Verifier {
    pub(super) async fn check(&self, token: &str) -> Result<Identity, TokenError> {
        if token.starts_with("Bearer ") {
            return Err(invalid("it begins with `Bearer`; send the token alone"));
        }
        let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
        let identity = match &self.keys {
            Keys::Fixed(key) => self.try_key(token, &header, key)?,
            Keys::Rotating(set) => self.try_key_set(token, &header, set).await?,
        };
        identity.ok_or_else(not_ours)
    }

    /// Gives `None` only once the keys have been loaded since the token came, as its key may be a new one.
    async fn try_key_set(&self, token: &str, header: &Header, set: &KeySet) -> Result<Option<Identity>, TokenError> {
        let came_at = Instant::now();
        let mut latest = set.watch();
        loop {
            let snapshot = latest.borrow_and_update().clone();
            if let Some(identity) = self.try_keys(token, header, &snapshot.keys)? {
                return Ok(Some(identity));
            }
            if !snapshot.has_failed && snapshot.asked_at.is_some_and(|asked_at| asked_at >= came_at) {
                return Ok(None);
            }
            set.request_refresh();
            if snapshot.has_failed || timeout_at(came_at + KEY_PATIENCE, latest.changed()).await.is_err() {
                return Err(TokenError::Unavailable("the server cannot get the token's key just now".into()));
            }
        }
    }

    /// Gives `None` if the token may have been signed with a key that is not among these.
    fn try_keys(&self, token: &str, header: &Header, keys: &[Key]) -> Result<Option<Identity>, TokenError> {
        let mut has_named_key = false;
        for key in keys {
            if let (Some(ours), Some(theirs)) = (&key.id, &header.kid) {
                if ours != theirs {
                    continue;
                }
                has_named_key = true;
            }
            if let Some(identity) = self.try_key(token, header, key)? {
                return Ok(Some(identity));
            }
        }
        if has_named_key { Err(not_ours()) } else { Ok(None) }
    }

    /// Gives `None` if the token was not signed with this key and its algorithm.
    fn try_key(&self, token: &str, header: &Header, key: &Key) -> Result<Option<Identity>, TokenError> {
        if header.alg != key.algorithm {
            return Ok(None);
        }
        match jsonwebtoken::decode(token, &key.key, &self.validation(key)) {
            Ok(decoded) => self.identity(decoded.claims).map(Some),
            Err(error) => match error.kind() {
                ErrorKind::InvalidSignature => Ok(None),
                ErrorKind::ExpiredSignature => Err(invalid("it has expired")),
                ErrorKind::InvalidIssuer => Err(invalid("its `iss` is not the issuer that the server expects")),
                ErrorKind::InvalidAudience => Err(invalid("its `aud` is not the audience that the server expects")),
                _ => Err(invalid(error)),
            },
        }
    }

    fn validation(&self, key: &Key) -> Validation {
        let mut validation = Validation::new(key.algorithm);
        validation.validate_nbf = true;
        if let Some(issuer) = &self.expected.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        if let Some(audience) = &self.expected.audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }
        validation
    }

    /// Makes the checks that jsonwebtoken does not.
    fn identity(&self, claims: Map<String, Value>) -> Result<Identity, TokenError> {
        if self.expected.issuer.is_none() && claims.get("iss").is_some_and(|issuer| !issuer.is_null()) {
            return Err(invalid("it has an `iss`, and the server expects none; name it with `Jwt::issuer`"));
        }
        if claims.get("exp").and_then(Value::as_f64).is_none_or(|expiry| expiry > LATEST_EXPIRY) {
            return Err(invalid("its `exp` must be in seconds, and not in milliseconds"));
        }
        let player =
            claims.get("sub").and_then(Value::as_str).ok_or_else(|| invalid("it needs a `sub` that is text"))?;
        Ok(Identity { player: player.into(), claims })
    }
}

fn not_ours() -> TokenError {
    invalid("none of the server's keys has signed it")
}

fn invalid(cause: impl Display) -> TokenError {
    TokenError::Refused(format!("the token is not valid: {cause}"))
}
