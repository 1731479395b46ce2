//! Key sets and PEM files. Each key that is read is also used.

use crate::keys;

pub fn parse(bytes: &[u8]) {
    for key in keys::parse_published(bytes).unwrap_or_default() {
        assert_ne!(key.algorithm.family(), jsonwebtoken::Algorithm::HS256.family(), "a published secret is trusted");
    }
    let Ok(text) = str::from_utf8(bytes) else { return };
    for key in keys::parse_file(text).unwrap_or_default() {
        let verdict = jsonwebtoken::crypto::verify("c2lnbmF0dXJl", b"a message", &key.key, key.algorithm);
        assert!(!verdict.unwrap_or(false), "a made-up signature passed");
    }
}

/// The keys have the right shapes and sizes, and nothing more.
pub fn samples() -> Vec<Vec<u8>> {
    let short = "A".repeat(43);
    let long = "w".repeat(342);
    let set = format!(
        r#"{{"keys":[
        {{"kty":"RSA","kid":"a","use":"sig","alg":"PS256","n":"{long}","e":"AQAB"}},
        {{"kty":"EC","crv":"P-256","key_ops":["verify"],"x":"{short}","y":"{short}"}},
        {{"kty":"OKP","crv":"Ed25519","x":"{short}"}},
        {{"kty":"oct","alg":"HS512","k":"{short}"}}]}}"#
    );
    let pem = |body: String| format!("-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n");
    let edwards = pem(format!("MCowBQYDK2VwAyEA{short}="));
    let elliptic = pem(format!("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE{short}{short}=="));
    let rsa = pem(format!("MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA{long}IDAQAB"));
    let samples = [set, edwards, elliptic, rsa];
    assert_eq!(samples.each_ref().map(|text| keys::parse_file(text).unwrap().len()), [4, 1, 1, 1]);
    samples.map(String::into_bytes).into()
}
