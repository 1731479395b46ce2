//! Reads the keys of a key set or a PEM file, each with the one algorithm that it may check.

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde_json::Value;

pub(super) const SHORTEST_SECRET: usize = 32;
/// A token with no `kid` may be tried against every key.
const MAX_KEYS: usize = 100;
const PEM_START: &str = "-----BEGIN";
/// The length of an uncompressed point on P-384.
const P384_POINT_BYTES: usize = 97;

pub(super) struct Key {
    pub(super) id: Option<String>,
    pub(super) algorithm: Algorithm,
    pub(super) key: DecodingKey,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ParseError {
    #[error("it is not a key set, which is JSON with a list called `keys`: {0}")]
    NotKeySet(#[from] serde_json::Error),
    #[error("it holds a PEM block that is not a whole RSA, EC or Ed25519 public key")]
    NotPublicKey,
    #[error("it holds more than {MAX_KEYS} keys; remove the old ones")]
    TooMany,
}

/// Reads a key set that anyone can fetch. A shared secret in one is no secret, so it is left out.
pub(super) fn parse_published(json: &[u8]) -> Result<Vec<Key>, ParseError> {
    let mut keys = parse_key_set(json)?;
    keys.retain(|key| key.key.family() != Algorithm::HS256.family());
    Ok(keys)
}

/// Reads a key set, or PEM public keys.
pub(super) fn parse_file(text: &str) -> Result<Vec<Key>, ParseError> {
    if text.trim_start().starts_with('{') || !text.contains(PEM_START) {
        return parse_key_set(text.as_bytes());
    }
    let blocks = text.split(PEM_START).skip(1);
    let keys: Option<Vec<Key>> = blocks.map(|block| from_pem(&format!("{PEM_START}{block}"))).collect();
    limit(keys.ok_or(ParseError::NotPublicKey)?)
}

/// Keys of other kinds and for other uses are passed over, so that one of them does not cost us the rest.
fn parse_key_set(json: &[u8]) -> Result<Vec<Key>, ParseError> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<Value>,
    }
    let document: Document = serde_json::from_slice(json)?;
    limit(document.keys.iter().filter_map(|key| from_jwk(Jwk::deserialize(key).ok()?)).collect())
}

fn limit(keys: Vec<Key>) -> Result<Vec<Key>, ParseError> {
    if keys.len() > MAX_KEYS { Err(ParseError::TooMany) } else { Ok(keys) }
}

fn from_jwk(jwk: Jwk) -> Option<Key> {
    let common = &jwk.common;
    let is_for_signatures = common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature);
    let may_verify = common.key_operations.as_ref().is_none_or(|allowed| allowed.contains(&KeyOperations::Verify));
    if !is_for_signatures || !may_verify {
        return None;
    }
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    let usual = match &jwk.algorithm {
        AlgorithmParameters::RSA(_) => Algorithm::RS256,
        AlgorithmParameters::EllipticCurve(point) if point.curve == EllipticCurve::P256 => Algorithm::ES256,
        AlgorithmParameters::EllipticCurve(point) if point.curve == EllipticCurve::P384 => Algorithm::ES384,
        AlgorithmParameters::OctetKeyPair(_) => Algorithm::EdDSA,
        AlgorithmParameters::OctetKey(_) if key.try_get_as_bytes().ok()?.len() >= SHORTEST_SECRET => Algorithm::HS256,
        _ => return None,
    };
    let algorithm = match common.key_algorithm {
        Some(named) => Algorithm::try_from(named).ok()?,
        None => usual,
    };
    if algorithm.family() != key.family() {
        return None;
    }
    Some(Key { id: jwk.common.key_id, algorithm, key })
}

fn from_pem(block: &str) -> Option<Key> {
    // jsonwebtoken reads some private keys here, and would then refuse every token.
    if block.contains("PRIVATE KEY") {
        return None;
    }
    if let Ok(key) = DecodingKey::from_rsa_pem(block.as_bytes()) {
        return Some(Key { id: None, algorithm: Algorithm::RS256, key });
    }
    if let Ok(key) = DecodingKey::from_ec_pem(block.as_bytes()) {
        let is_p384 = key.try_get_as_bytes().ok()?.len() == P384_POINT_BYTES;
        let algorithm = if is_p384 { Algorithm::ES384 } else { Algorithm::ES256 };
        return Some(Key { id: None, algorithm, key });
    }
    let key = DecodingKey::from_ed_pem(block.as_bytes()).ok()?;
    Some(Key { id: None, algorithm: Algorithm::EdDSA, key })
}
