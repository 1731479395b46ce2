//! Signed tokens, against a provider that each test starts.

use std::sync::{Arc, Mutex};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use playkernel_bridge::{Identity, Jwt, TokenError};
use tokio::net::TcpListener;
use tokio::time::Instant;

use crate::support::*;
use crate::wire::*;

const ISSUER: &str = "https://login.example/";
const SECRET: &[u8] = b"0123456789abcdef0123456789abcdef";

struct Signer {
    id: String,
    algorithm: Algorithm,
    key: EncodingKey,
    public_pem: String,
}

impl Signer {
    fn new(id: &str, algorithm: Algorithm) -> Self {
        let (kind, read): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::ES256 => (&rcgen::PKCS_ECDSA_P256_SHA256, EncodingKey::from_ec_pem),
            Algorithm::ES384 => (&rcgen::PKCS_ECDSA_P384_SHA384, EncodingKey::from_ec_pem),
            Algorithm::EdDSA => (&rcgen::PKCS_ED25519, EncodingKey::from_ed_pem),
            _ => (&rcgen::PKCS_RSA_SHA256, EncodingKey::from_rsa_pem),
        };
        let pair = rcgen::KeyPair::generate_for(kind).unwrap();
        let mut key = read(pair.serialize_pem().as_bytes()).unwrap();
        if algorithm == Algorithm::EdDSA {
            // jsonwebtoken makes a JWK only from the first version of PKCS #8, which ends with the seed.
            let version_1 = [b"\x30\x2e\x02\x01\x00", &pair.serialized_der()[5..48]].concat();
            key = EncodingKey::from_ed_der(&version_1);
        }
        Self { id: id.into(), algorithm, key, public_pem: pair.public_key_pem() }
    }

    fn shared(id: &str, secret: &[u8]) -> Self {
        let key = EncodingKey::from_secret(secret).unwrap();
        Self { id: id.into(), algorithm: Algorithm::HS256, key, public_pem: String::new() }
    }

    fn jwk(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.key, self.algorithm).unwrap());
        jwk["kid"] = json!(self.id);
        jwk
    }

    /// A good token, but for `changes`. A null removes a claim.
    fn sign(&self, changes: Value) -> String {
        let mut claims = json!({"sub": "red", "iss": ISSUER, "aud": "arena", "exp": get_current_timestamp() + 600});
        let map = claims.as_object_mut().unwrap();
        map.extend(changes.as_object().unwrap().clone());
        map.retain(|_, value| !value.is_null());
        let header = Header { kid: Some(self.id.clone()), ..Header::new(self.algorithm) };
        jsonwebtoken::encode(&header, &claims, &self.key).unwrap()
    }

    fn token(&self) -> String {
        self.sign(json!({}))
    }
}

/// Stands in for a hosted provider.
struct Provider {
    url: String,
    state: Arc<Mutex<ProviderState>>,
}

#[derive(Default)]
struct ProviderState {
    /// The whole HTTP response. With none, it stalls.
    response: Option<String>,
    fetches: u32,
}

impl Provider {
    async fn start(keys: &[Value]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self { url: format!("http://{}/keys", port.local_addr().unwrap()), state: Arc::default() };
        provider.publish(keys);
        let state = provider.state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = port.accept().await {
                tokio::spawn(answer(BufReader::new(socket), state.clone()));
            }
        });
        provider
    }

    fn publish(&self, keys: &[Value]) {
        self.answer_with(Some(format!("HTTP/1.1 200 OK\r\n\r\n{}", json!({ "keys": keys }))));
    }

    fn answer_with(&self, response: Option<String>) {
        self.state.lock().unwrap().response = response;
    }

    fn fetches(&self) -> u32 {
        self.state.lock().unwrap().fetches
    }

    fn jwt(&self) -> Jwt {
        Jwt::key_set(&self.url, ISSUER, "arena").unwrap()
    }
}

async fn answer(mut socket: BufReader<TcpStream>, state: Arc<Mutex<ProviderState>>) -> std::io::Result<()> {
    while socket.read_line(&mut String::new()).await? > "\r\n".len() {}
    state.lock().unwrap().fetches += 1;
    let response = state.lock().unwrap().response.clone();
    match response {
        Some(response) => socket.write_all(response.as_bytes()).await,
        None => std::future::pending().await,
    }
}

fn server(jwt: Jwt) -> Server {
    let settings = BridgeSettings { handshake_time: PATIENCE, ..settings() };
    Server::custom(settings, |builder| builder.service(offering(Bridge::default().tokens(jwt))))
}

#[tokio::test]
async fn each_kind_of_key_in_a_set_checks_tokens_with_its_own_algorithm_only() {
    let algorithms = [Algorithm::RS256, Algorithm::PS384, Algorithm::ES256, Algorithm::ES384, Algorithm::EdDSA];
    let signers = algorithms.map(|algorithm| Signer::new(&format!("{algorithm:?}"), algorithm));
    let mut keys: Vec<_> = signers.iter().map(Signer::jwk).collect();
    // Some providers name no algorithm.
    keys[0].as_object_mut().unwrap().remove("alg");
    let published_secret = Signer::shared("shared", SECRET);
    let for_encryption = Signer::new("encryption", Algorithm::ES256);
    keys.extend([for_encryption.jwk(), published_secret.jwk(), json!({"kty": "new"}), json!(7)]);
    keys[5]["use"] = json!("enc");
    let provider = Provider::start(&keys).await;
    let server = server(provider.jwt());
    for signer in &signers {
        assert_eq!(outcome(&server, &signer.token()).await, "welcome", "{}", signer.id);
    }

    let [rsa, ..] = signers;
    let public_key_as_secret = Signer::shared("RS256", rsa.public_pem.as_bytes());
    let other_algorithm = Signer { algorithm: Algorithm::RS512, ..rsa };
    let other_key = Signer::new("ES256", Algorithm::ES256);
    for signer in [public_key_as_secret, other_algorithm, other_key, published_secret, for_encryption] {
        assert_eq!(outcome(&server, &signer.token()).await, "unauthorized", "{}", signer.id);
    }
}

#[tokio::test]
async fn a_token_needs_our_issuer_our_audience_and_an_expiry_in_seconds() {
    let signer = Signer::new("a", Algorithm::ES256);
    let provider = Provider::start(&[signer.jwk()]).await;
    let server = server(provider.jwt());
    let now = get_current_timestamp();
    assert_eq!(outcome(&server, &signer.sign(json!({"aud": ["shop", "arena"]}))).await, "welcome");
    for changes in [
        json!({"iss": "https://other.example/"}),
        json!({"iss": null}),
        json!({"aud": "shop"}),
        json!({"aud": null}),
        json!({"exp": now * 1000}),
        json!({"exp": now - 600}),
        json!({"exp": null}),
        json!({"nbf": now + 6000}),
        json!({"sub": null}),
    ] {
        assert_eq!(outcome(&server, &signer.sign(changes.clone())).await, "unauthorized", "{changes}");
    }
    assert_eq!(provider.fetches(), 1, "the key was known");
}

#[tokio::test]
async fn with_a_shared_secret_a_token_has_the_issuer_that_was_named_or_none() {
    let signer = Signer::shared("a", SECRET);
    let unnamed = server(Jwt::hs256(SECRET).unwrap().audience("arena"));
    let named = server(Jwt::hs256(SECRET).unwrap().audience("arena").issuer(ISSUER));
    for (changes, at_unnamed, at_named) in [
        (json!({}), "unauthorized", "welcome"),
        (json!({"iss": null}), "welcome", "unauthorized"),
        (json!({"iss": "other"}), "unauthorized", "unauthorized"),
        (json!({"iss": null, "exp": get_current_timestamp() * 1000}), "unauthorized", "unauthorized"),
    ] {
        let token = signer.sign(changes.clone());
        assert_eq!(outcome(&unnamed, &token).await, at_unnamed, "{changes}");
        assert_eq!(outcome(&named, &token).await, at_named, "{changes}");
    }
}

#[tokio::test]
async fn a_new_key_works_on_the_first_try_and_unknown_ones_are_fetched_for_at_a_bounded_rate() {
    let [old, new] = ["old", "new"].map(|id| Signer::new(id, Algorithm::ES256));
    let provider = Provider::start(&[old.jwk()]).await;
    let began = Instant::now();
    let server = server(provider.jwt());
    assert_eq!(outcome(&server, &old.token()).await, "welcome");
    provider.publish(&[old.jwk(), new.jwk()]);
    assert_eq!(outcome(&server, &new.token()).await, "welcome");

    let strangers: Vec<_> = (0..50).map(|id| Signer::new(&id.to_string(), Algorithm::ES256).token()).collect();
    let outcomes = futures_util::future::join_all(strangers.iter().map(|token| outcome(&server, token))).await;
    assert_eq!(outcomes, ["unauthorized"; 50]);
    assert!(u64::from(provider.fetches()) <= 1 + began.elapsed().as_secs() / 2, "{}", provider.fetches());
}

#[tokio::test]
async fn a_withdrawn_key_stops_working() {
    let [old, new] = ["old", "new"].map(|id| Signer::new(id, Algorithm::ES256));
    let provider = Provider::start(&[old.jwk(), new.jwk()]).await;
    let server = server(provider.jwt().refresh_every(Duration::from_secs(1)));
    assert_eq!(outcome(&server, &old.token()).await, "welcome");
    provider.publish(&[new.jwk()]);
    eventually("the old key is refused", async || outcome(&server, &old.token()).await == "unauthorized").await;
    assert_eq!(outcome(&server, &new.token()).await, "welcome");
}

#[tokio::test]
async fn a_provider_that_fails_costs_no_key_and_makes_only_unknown_ones_unavailable() {
    let [known, new] = ["known", "new"].map(|id| Signer::new(id, Algorithm::ES256));
    let provider = Provider::start(&[known.jwk()]).await;
    let server = server(provider.jwt().refresh_every(Duration::from_secs(1)));
    assert_eq!(outcome(&server, &known.token()).await, "welcome");
    let only_new = json!({"keys": [new.jwk()]});
    for failure in [
        format!("HTTP/1.1 503 Busy\r\n\r\n{only_new}"),
        format!("HTTP/1.1 200 OK\r\n\r\n{only_new}{}", " ".repeat(1 << 20)),
        "HTTP/1.1 200 OK\r\n\r\n<p>maintenance".to_owned(),
        String::new(),
    ] {
        provider.answer_with(Some(failure));
        let before = provider.fetches();
        eventually("a fetch has failed in this way", async || provider.fetches() >= before + 2).await;
        assert_eq!(outcome(&server, &known.token()).await, "welcome");
        assert_eq!(outcome(&server, &new.token()).await, "unavailable");
        assert_eq!(outcome(&server, &known.sign(json!({"aud": "shop"}))).await, "unauthorized");
    }
}

#[tokio::test]
async fn a_provider_that_stalls_holds_up_no_boot_and_logins_work_once_it_is_back() {
    let signer = Signer::new("a", Algorithm::ES256);
    let provider = Provider::start(&[]).await;
    provider.answer_with(None);
    let server = server(provider.jwt());
    assert_eq!(outcome(&server, &signer.token()).await, "unavailable");
    provider.publish(&[signer.jwk()]);
    eventually("the login works", async || outcome(&server, &signer.token()).await == "welcome").await;
}

#[tokio::test]
async fn the_keys_in_a_file_are_picked_up_and_a_half_written_one_changes_nothing() {
    let first = [Algorithm::RS256, Algorithm::ES384, Algorithm::EdDSA].map(|algorithm| Signer::new("a", algorithm));
    let second = Signer::new("a", Algorithm::ES256);
    let third = Signer::shared("b", SECRET);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys");
    let write = |text: &str| std::fs::write(&file, text).unwrap();
    write(&first.iter().map(|signer| signer.public_pem.as_str()).collect::<String>());
    let server = server(Jwt::key_file(&file, ISSUER, "arena").unwrap());
    assert_eq!(outcome(&server, &second.token()).await, "unauthorized");

    write(&second.public_pem[..80]);
    assert_eq!(outcome(&server, &second.token()).await, "unavailable");
    for signer in &first {
        assert_eq!(outcome(&server, &signer.token()).await, "welcome", "{:?}", signer.algorithm);
    }

    write(&second.public_pem);
    eventually("the new key works", async || outcome(&server, &second.token()).await == "welcome").await;
    assert_eq!(outcome(&server, &first[0].token()).await, "unauthorized");
    write(&json!({"keys": [third.jwk()]}).to_string());
    eventually("the secret works", async || outcome(&server, &third.token()).await == "welcome").await;
}

#[test]
fn a_key_set_that_could_not_be_trusted_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let in_file = |text: String| {
        let file = folder.path().join("keys");
        std::fs::write(&file, text).unwrap();
        Jwt::key_file(file, ISSUER, "arena")
    };
    for (jwt, cause) in [
        (Jwt::key_set("http://login.example/keys", ISSUER, "arena"), "https://"),
        (Jwt::key_set("http://localhost/keys", "", "arena"), "issuer"),
        (Jwt::key_set("http://localhost/keys", ISSUER, ""), "audience"),
        (Jwt::key_file(folder.path().join("missing"), ISSUER, "arena"), "missing"),
        (in_file(rcgen::KeyPair::generate().unwrap().serialize_pem()), "public key"),
        (in_file(json!({"keys": [Signer::shared("short", &SECRET[1..]).jwk()]}).to_string()), "no key"),
    ] {
        let error = jwt.err().expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn let_in_only_testers(server: &Server) {
    server.act(|cx| {
        cx.guard(|_, join: &mut MayJoin| {
            let role: Option<String> = join.credentials().unwrap().claim("role");
            if role.as_deref() == Some("tester") { Ok(()) } else { deny("testers only") }
        })
    });
}

#[tokio::test]
async fn a_tokens_claims_reach_the_join_guards() {
    let signer = Signer::new("a", Algorithm::ES256);
    let provider = Provider::start(&[signer.jwk()]).await;
    let server = server(provider.jwt());
    let_in_only_testers(&server);
    assert_eq!(outcome(&server, &signer.token()).await, "denied");
    assert_eq!(outcome(&server, &signer.sign(json!({"role": "tester"}))).await, "welcome");
}

#[tokio::test]
async fn a_games_own_check_gives_claims_and_tells_a_bad_token_from_an_outage() {
    let check = async |token: String| match token.as_str() {
        "bad" => Err(TokenError::Refused("who?".into())),
        "down" => Err(TokenError::Unavailable("later".into())),
        role => Ok(Identity::new("red").with_claim("role", role)),
    };
    let server =
        Server::custom(settings(), move |builder| builder.service(offering(Bridge::default().identify(check))));
    let_in_only_testers(&server);
    for (token, expected) in [("bad", "unauthorized"), ("down", "unavailable"), ("a", "denied"), ("tester", "welcome")]
    {
        assert_eq!(outcome(&server, token).await, expected);
    }
}

struct Linker(Vec<Result<PlayerId, TokenError>>);

impl Service for Linker {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

#[test]
fn a_token_is_checked_in_the_middle_of_a_session_as_at_a_login() -> ServiceResult {
    let jwt = Jwt::hs256(SECRET)?.issuer(ISSUER).audience("arena");
    let bridge = Bridge::default().guests().tokens(jwt).in_memory();
    let mut game = TestKernel::boot(Kernel::builder().service(bridge).service(Linker(Vec::new())))?;
    let signer = Signer::shared("one", SECRET);
    let forger = Signer::shared("one", b"another secret, just as long as it");
    for token in [signer.token(), forger.token(), signer.sign(json!({"aud": "other"})), String::new()] {
        game.with(|cx: &mut Cx<Linker>| cx.check_token(token, |cx, checked| cx.0.push(checked))).unwrap()?;
    }
    game.finish_tasks()?;
    let checked = &game.service::<Linker>().unwrap().0;
    assert_eq!(checked[0], Ok("red".into()));
    assert!(matches!(checked[1..], [Err(TokenError::Refused(_)), Err(TokenError::Refused(_)), Err(_)]), "{checked:?}");
    game.finish()
}

#[test]
fn a_bridge_that_takes_no_tokens_cannot_check_one() -> ServiceResult {
    let bridge = Bridge::default().guests().in_memory();
    let mut game = TestKernel::boot(Kernel::builder().service(bridge).service(Linker(Vec::new())))?;
    let begun = game.with(|cx: &mut Cx<Linker>| cx.check_token("token", |_, _| {})).unwrap();
    assert_eq!(begun, Err(playkernel_bridge::CheckError::NoTokens));
    game.finish()
}

#[tokio::test]
async fn a_key_set_may_hold_100_keys_and_take_a_mebibyte() {
    let signers: Vec<_> = (0..101).map(|number| Signer::new(&number.to_string(), Algorithm::ES256)).collect();
    let check = async |count: usize, bytes: usize| {
        let keys: Vec<_> = signers[..count].iter().map(Signer::jwk).collect();
        let set = json!({ "keys": keys }).to_string();
        let provider = Provider::start(&[]).await;
        provider.answer_with(Some(format!("HTTP/1.1 200 OK\r\n\r\n{set}{}", " ".repeat(bytes - set.len()))));
        outcome(&server(provider.jwt()), &signers[count - 1].token()).await
    };
    let outcomes = tokio::join!(check(100, 1 << 20), check(101, 1 << 20), check(100, (1 << 20) + 1));
    assert_eq!(outcomes, ("welcome".into(), "unavailable".into(), "unavailable".into()));
}
