//! Checking signed tokens.

mod key_set;
mod keys;
mod verifier;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::crypto::{CryptoProvider, aws_lc};
use jsonwebtoken::{Algorithm, DecodingKey};

use self::key_set::{KeySet, Source};
use self::keys::{Key, SHORTEST_SECRET};
use self::verifier::{Expected, Keys, Verifier};
use crate::login::TokenChecker;

/// Why tokens cannot be checked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JwtError {
    /// The secret could be guessed.
    #[error("the token secret is shorter than {SHORTEST_SECRET} bytes; use a long random one")]
    ShortSecret,
    /// The key is not of that kind.
    #[error("the token key cannot be read: {0}")]
    BadKey(#[from] jsonwebtoken::errors::Error),
    /// The key set's URL or its file cannot be used.
    #[error("the token keys cannot be loaded: {0}")]
    BadSource(Box<dyn std::error::Error + Send + Sync>),
    /// The issuer or the audience is empty.
    #[error("a key set needs an issuer and an audience; give the `iss` and the `aud` that your game's tokens have")]
    NoIssuerOrAudience,
}

enum KeySource {
    Fixed(Key),
    Rotating { source: Source, refresh: Duration },
}

/// Checks signed tokens. A token needs `exp`, and its `sub` is the player. The key decides the algorithm.
pub struct Jwt {
    keys: KeySource,
    expected: Expected,
}

impl Jwt {
    /// Checks the tokens of a hosted provider, with the key set (JWKS) that it publishes at `url`.
    ///
    /// The keys are fetched at the boot, which does not wait for them. They are fetched again every five minutes, and
    /// when a token names a key that is not known. While the provider is down, the keys that it last gave stay in use.
    ///
    /// ```
    /// use playkernel_bridge::{Bridge, Jwt};
    ///
    /// let jwt = Jwt::key_set("https://login.example/.well-known/jwks.json", "https://login.example/", "my-game")?;
    /// let bridge = Bridge::default().tokens(jwt);
    /// # Ok::<(), playkernel_bridge::JwtError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `url` is not `https` and not on this machine, or `issuer` or `audience` is empty.
    pub fn key_set(url: &str, issuer: &str, audience: &str) -> Result<Self, JwtError> {
        let source = Source::url(url).map_err(|error| JwtError::BadSource(error.into()))?;
        Self::rotating(source, Duration::from_secs(300), issuer, audience)
    }

    /// Checks tokens with the keys in a file, which is read again every second.
    ///
    /// The file holds a key set (JWKS), or one or more PEM public keys. While it cannot be read, the keys that it last
    /// held stay in use.
    ///
    /// # Errors
    ///
    /// The file holds no key that can check tokens, or `issuer` or `audience` is empty.
    pub fn key_file(path: impl Into<PathBuf>, issuer: &str, audience: &str) -> Result<Self, JwtError> {
        let source = Source::file(path.into()).map_err(|error| JwtError::BadSource(error.into()))?;
        Self::rotating(source, Duration::from_secs(1), issuer, audience)
    }

    /// Checks HS256 tokens, with a shared secret.
    ///
    /// # Errors
    ///
    /// The secret is shorter than 32 bytes.
    pub fn hs256(secret: impl AsRef<[u8]>) -> Result<Self, JwtError> {
        if secret.as_ref().len() < SHORTEST_SECRET {
            return Err(JwtError::ShortSecret);
        }
        Ok(Self::fixed(DecodingKey::from_secret(secret.as_ref())?, Algorithm::HS256))
    }

    /// Checks ES256 tokens, with a PEM public key.
    ///
    /// # Errors
    ///
    /// The text is not an elliptic-curve public key.
    pub fn es256(public_key: &str) -> Result<Self, JwtError> {
        Ok(Self::fixed(DecodingKey::from_ec_pem(public_key.as_bytes())?, Algorithm::ES256))
    }

    /// Checks RS256 tokens, with a PEM public key.
    ///
    /// # Errors
    ///
    /// The text is not an RSA public key.
    pub fn rs256(public_key: &str) -> Result<Self, JwtError> {
        Ok(Self::fixed(DecodingKey::from_rsa_pem(public_key.as_bytes())?, Algorithm::RS256))
    }

    /// Takes only tokens with this `iss`. Without it, a token that names any issuer is refused.
    #[must_use]
    pub fn issuer(mut self, issuer: &str) -> Self {
        self.expected.issuer = Some(issuer.to_owned());
        self
    }

    /// Takes only tokens with this `aud`. Without it, a token that names any audience is refused.
    #[must_use]
    pub fn audience(mut self, audience: &str) -> Self {
        self.expected.audience = Some(audience.to_owned());
        self
    }

    /// Sets how often a key set or a key file is loaded again, and so how long a withdrawn key goes on working.
    ///
    /// It is one second at least. A key that was given in code never changes.
    #[must_use]
    pub fn refresh_every(mut self, interval: Duration) -> Self {
        if let KeySource::Rotating { refresh, .. } = &mut self.keys {
            *refresh = interval.max(Duration::from_secs(1));
        }
        self
    }

    fn fixed(key: DecodingKey, algorithm: Algorithm) -> Self {
        Self { keys: KeySource::Fixed(Key { id: None, algorithm, key }), expected: Expected::default() }
    }

    fn rotating(source: Source, refresh: Duration, issuer: &str, audience: &str) -> Result<Self, JwtError> {
        if issuer.is_empty() || audience.is_empty() {
            return Err(JwtError::NoIssuerOrAudience);
        }
        let jwt = Self { keys: KeySource::Rotating { source, refresh }, expected: Expected::default() };
        Ok(jwt.issuer(issuer).audience(audience))
    }

    pub(crate) fn into_checker(self) -> TokenChecker {
        // If the game's own dependencies turn on a second provider, jsonwebtoken has no default, and would panic.
        if CryptoProvider::try_get_default().is_none() {
            _ = aws_lc::DEFAULT_PROVIDER.install_default();
        }
        let expected = self.expected;
        match self.keys {
            KeySource::Fixed(key) => checker(Verifier { keys: Keys::Fixed(key), expected }),
            KeySource::Rotating { source, refresh } => {
                let set = Arc::new(KeySet::new());
                let mut checker = checker(Verifier { keys: Keys::Rotating(set.clone()), expected });
                checker.upkeep = Some(Box::pin(set.keep_fresh(source, refresh)));
                checker
            }
        }
    }
}

fn checker(verifier: Verifier) -> TokenChecker {
    let verifier = Arc::new(verifier);
    TokenChecker::new(move |token| {
        let verifier = verifier.clone();
        async move { verifier.check(&token).await }
    })
}
