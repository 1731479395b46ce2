//! Checking signed tokens.

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use playkernel::PlayerId;
use serde::Deserialize;

const SHORTEST_SECRET: usize = 32;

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
    /// Checks HS256 tokens, with a shared secret.
    ///
    /// # Errors
    ///
    /// The secret is shorter than 32 bytes.
    pub fn hs256(secret: impl AsRef<[u8]>) -> Result<Self, JwtError> {
        if secret.as_ref().len() < SHORTEST_SECRET {
            return Err(JwtError::ShortSecret);
        }
        Ok(Self::new(DecodingKey::from_secret(secret.as_ref())?, Algorithm::HS256))
    }

    /// Checks ES256 tokens, with a PEM public key.
    ///
    /// # Errors
    ///
    /// The text is not an elliptic-curve public key.
    pub fn es256(public_key: &str) -> Result<Self, JwtError> {
        Ok(Self::new(DecodingKey::from_ec_pem(public_key.as_bytes())?, Algorithm::ES256))
    }

    /// Checks RS256 tokens, with a PEM public key.
    ///
    /// # Errors
    ///
    /// The text is not an RSA public key.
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
