//! Who a client is. Whether they may then join is the kernel's `MayJoin`.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::BoxFuture;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use playkernel::PlayerId;
use serde::Deserialize;

use crate::protocol::{Hello, Refusal};

const GUEST: &str = "guest-";
const SHORTEST_SECRET: usize = 32;
const SHORTEST_GUEST_SECRET: usize = 16;

pub(crate) type Check = Arc<dyn Fn(String) -> BoxFuture<'static, Result<PlayerId, String>> + Send + Sync>;

/// Why a key cannot check tokens.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JwtError {
    /// The secret could be guessed.
    #[error("the token secret is shorter than {SHORTEST_SECRET} bytes; use a long random one")]
    ShortSecret,
    /// The key is not of that kind.
    #[error("the token key cannot be read: {0}")]
    BadKey(#[from] jsonwebtoken::errors::Error),
}

/// Checks signed tokens, with one algorithm. A token needs `exp`, and its `sub` is the player.
pub struct Jwt {
    key: DecodingKey,
    validation: Validation,
}

impl Jwt {
    /// HS256, with a shared secret.
    pub fn hs256(secret: impl AsRef<[u8]>) -> Result<Self, JwtError> {
        if secret.as_ref().len() < SHORTEST_SECRET {
            return Err(JwtError::ShortSecret);
        }
        Ok(Self::new(DecodingKey::from_secret(secret.as_ref())?, Algorithm::HS256))
    }

    /// ES256, with a PEM public key.
    pub fn es256(public_key: &str) -> Result<Self, JwtError> {
        Ok(Self::new(DecodingKey::from_ec_pem(public_key.as_bytes())?, Algorithm::ES256))
    }

    /// RS256, with a PEM public key.
    pub fn rs256(public_key: &str) -> Result<Self, JwtError> {
        Ok(Self::new(DecodingKey::from_rsa_pem(public_key.as_bytes())?, Algorithm::RS256))
    }

    /// Takes only tokens with this `aud`. Without it, a token that names any audience is refused.
    #[must_use]
    pub fn audience(mut self, audience: &str) -> Self {
        self.validation.set_audience(&[audience]);
        self.validation.required_spec_claims.insert("aud".into());
        self
    }

    fn new(key: DecodingKey, algorithm: Algorithm) -> Self {
        let mut validation = Validation::new(algorithm);
        validation.validate_nbf = true;
        Self { key, validation }
    }

    pub(crate) fn player(&self, token: &str) -> Result<PlayerId, String> {
        #[derive(Deserialize)]
        struct Claims {
            sub: PlayerId,
        }
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.key, &self.validation);
        decoded.map(|token| token.claims.sub).map_err(|error| format!("the token is not valid: {error}"))
    }
}

#[derive(Default)]
pub(crate) struct Admission {
    pub(crate) check: Option<Check>,
    pub(crate) guests: bool,
}

impl Admission {
    pub(crate) async fn identify(&self, hello: Hello) -> Result<PlayerId, Refusal> {
        let player = match (hello.token, &self.check, hello.guest) {
            // Kept apart, or a token could name a guest's profile.
            (Some(token), Some(check), _) => {
                check(token).await.and_then(|player| match player.as_str().starts_with(GUEST) {
                    true => Err(format!("only guests have ids that begin with `{GUEST}`")),
                    false => Ok(player),
                })
            }
            (Some(_), None, _) => Err("this server takes no tokens".into()),
            (None, _, Some(secret)) if self.guests && secret.len() >= SHORTEST_GUEST_SECRET => {
                // A hash, so that the id can be shown to others without giving them the profile.
                Ok(format!("{GUEST}{}", hex::encode(&digest(&SHA256, secret.as_bytes()).as_ref()[..16])).into())
            }
            (None, ..) if self.guests => {
                Err(format!("a guest needs a secret of {SHORTEST_GUEST_SECRET} characters or more"))
            }
            (None, ..) => Err("this server needs a token".into()),
        };
        player.map_err(|reason| Refusal::new("unauthorized", reason))
    }
}
