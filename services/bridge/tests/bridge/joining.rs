use std::sync::Arc;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use playkernel_bridge::Jwt;
use playkernel_bridge::client::rustls;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;

use crate::support::*;

const SECRET: &str = "0123456789abcdef0123456789abcdef";

async fn join(server: &Server, login: Login) -> Result<String, String> {
    match Client::connect(url(server.port), login).await {
        Ok(client) => Ok(client.player().to_owned()),
        Err(ClientError::Closed { code, .. }) => Err(code),
        Err(other) => panic!("{other}"),
    }
}

#[tokio::test]
async fn only_a_live_token_with_the_right_key_and_algorithm_gets_in() {
    assert!(Jwt::hs256(&SECRET[1..]).is_err());
    let server = Server::custom(settings(), |builder| {
        builder.service(offering(Bridge::default().tokens(Jwt::hs256(SECRET).unwrap())))
    });
    let sign = |algorithm, secret: &str, claims: Value| {
        Login::token(
            jsonwebtoken::encode(
                &Header::new(algorithm),
                &claims,
                &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
            )
            .unwrap(),
        )
    };
    let later = jsonwebtoken::get_current_timestamp() + 600;
    let good = |claims| sign(Algorithm::HS256, SECRET, claims);
    assert_eq!(join(&server, good(json!({"sub": "red", "exp": later}))).await, Ok("red".into()));
    for login in [
        good(json!({"sub": "red", "exp": later - 6000})),
        good(json!({"sub": "red"})),
        good(json!({"sub": "red", "exp": later, "aud": "another game"})),
        good(json!({"sub": "guest-1", "exp": later})),
        sign(Algorithm::HS256, &SECRET.to_uppercase(), json!({"sub": "red", "exp": later})),
        sign(Algorithm::HS512, &SECRET.repeat(2), json!({"sub": "red", "exp": later})),
        Login::token("eyJhbGciOiJub25lIn0.eyJzdWIiOiJyZWQifQ."),
        Login::guest(SECRET),
    ] {
        assert_eq!(join(&server, login).await, Err("unauthorized".into()));
    }
}

#[tokio::test]
async fn a_guest_with_the_same_secret_is_the_same_player_and_the_id_does_not_give_it_away() {
    let server = Server::custom(settings(), |builder| builder.service(offering(Bridge::default().guests())));
    let player = join(&server, Login::guest(SECRET)).await.unwrap();
    assert_eq!(join(&server, Login::guest(SECRET)).await, Ok(player.clone()));
    assert_ne!(join(&server, Login::guest(&player[6..])).await, Ok(player));
    assert_eq!(join(&server, Login::guest("short")).await, Err("unauthorized".into()));
}

#[test]
fn a_bridge_that_is_set_up_wrongly_stops_the_boot() {
    assert!(BridgeSettings::default().address.ip().is_loopback());
    for (bridge, cause) in [
        (Bridge::default(), "nobody could join"),
        (bridge().forward::<Hand>(), "marked twice"),
        (bridge().forward_named("A*"), "A*"),
    ] {
        let error = Kernel::builder().section(settings()).service(bridge).boot().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_join_guard_that_fails_or_panics_leaves_no_session_and_runs_no_intent() {
    let server = Server::start();
    server.act(|cx| {
        cx.publish_remote(&Score { scope: None, team: "secret", points: Some(1) });
        cx.on(|game, _, _: &Intent<Say>| game.0.push("ran".into()));
        cx.guard(
            |_, join: &mut MayJoin| if join.player.as_str() == "error" { Err("bad".into()) } else { panic!("worse") },
        )
    });
    for player in ["error", "panic"] {
        let mut raw = server.raw(json!({ "token": player })).await;
        raw.send(json!(["intent", 1, "Chat.Say", 5])).await;
        assert_eq!(raw.frame().await, [json!(["bye", "denied", "the server could not check this"])]);
        assert!(raw.0.next().await.unwrap().unwrap().is_close());
    }
    assert_eq!(server.noted("").await, "");
}

#[tokio::test]
async fn a_client_that_leaves_during_its_check_is_no_ghost_and_does_not_end_its_next_attempt() {
    // The slow check holds one permit for as long as it lives.
    let checking = Arc::new(Semaphore::new(1));
    let begun = Arc::new(Semaphore::new(0));
    let shared = (checking.clone(), begun.clone());
    let check = move |token: String| {
        let (checking, begun) = shared.clone();
        async move {
            if token == "slow" {
                let _held = checking.acquire().await;
                begun.add_permits(1);
                std::future::pending::<()>().await;
            }
            Ok("red".into())
        }
    };
    let settings = BridgeSettings { handshake_time: 2 * PATIENCE, ..settings() };
    let server = Server::custom(settings, |builder| builder.service(offering(Bridge::default().check(check))));
    let first = server.raw(json!({"token": "slow"})).await;
    _ = begun.acquire().await;
    drop(first);
    let mut second = server.client("quick").await;
    assert!(tokio::time::timeout(PATIENCE, checking.acquire()).await.is_ok(), "the check was not cancelled");
    assert_eq!(second.ask(&Double(1)).await, Ok(2));
    assert_eq!(server.noted("").await, "+red");
}

#[tokio::test]
async fn a_second_login_replaces_the_first_whose_late_close_touches_nothing() {
    let server = Server::start();
    let mut old = server.welcomed("7").await;
    let mut new = server.client("7").await;
    assert_eq!(old.next().await[1], "replaced");
    drop(old);
    assert_eq!(new.ask(&Double(1)).await, Ok(2));
    assert_eq!(server.noted("").await, "+7 -7:Replaced +7");
    new.leave().await;
    server.noted("-7:Left").await;
}

#[tokio::test]
async fn pages_from_other_sites_are_refused_unless_listed() {
    let server = Server::with(BridgeSettings { origins: vec!["https://game.example".into()], ..settings() });
    let own = format!("http://127.0.0.1:{}", server.port);
    for (origin, allowed) in [
        (&*own, true),
        ("https://game.example", true),
        ("https://game.example.evil.example", false),
        ("http://127.0.0.1:1", false),
        ("null", false),
    ] {
        let request = ClientRequestBuilder::new(url(server.port).parse().unwrap()).with_header("Origin", origin);
        assert_eq!(tokio_tungstenite::connect_async(request).await.is_ok(), allowed, "{origin}");
    }
    let rebound = "GET /ws HTTP/1.1\r\nHost: evil.example\r\nOrigin: http://evil.example\r\n\r\n";
    for (request, answer) in [
        (rebound, " 403 "),
        ("GET /?x HTTP/1.1\r\nConnection: close\r\n\r\n", "\r\n\r\n<p>hello"),
        ("GET /../a HTTP/1.1\r\n\r\n", " 404 "),
        ("\0\r\n\r\n", " 400 "),
    ] {
        let mut socket = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
        let mut response = String::new();
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut response).await.unwrap();
        assert!(response.contains(answer), "{response}");
    }
    assert!(server.turned_away("origins").await > 1);
}

#[tokio::test]
async fn with_a_certificate_it_speaks_only_tls() {
    let folder = tempfile::tempdir().unwrap();
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let write = |name: &str, pem: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, pem).unwrap();
        path
    };
    let certificate_file = Some(write("chain", identity.cert.pem()));
    let key_file = Some(write("key", identity.signing_key.serialize_pem()));
    let server = Server::with(BridgeSettings { certificate_file, key_file, ..settings() });
    let secure = format!("wss://localhost:{}/ws", server.port);
    let mut login = Login::token("a");
    assert!(Client::connect(url(server.port), login.clone()).await.is_err());
    assert!(Client::connect(&secure, login.clone()).await.is_err(), "the certificate is not trusted yet");

    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    login.tls = Some(
        rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth()
            .into(),
    );
    assert_eq!(Client::connect(secure, login).await.unwrap().ask(&Double(4)).await, Ok(8));
}

#[tokio::test]
async fn a_public_key_checks_tokens_for_its_audience_and_cannot_be_used_as_a_secret() {
    let [ec, rsa] = [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_RSA_SHA256]
        .map(|kind| rcgen::KeyPair::generate_for(kind).unwrap());
    for (keys, algorithm, jwt, private) in [
        (
            &ec,
            Algorithm::ES256,
            Jwt::es256(&ec.public_key_pem()),
            EncodingKey::from_ec_pem(ec.serialize_pem().as_bytes()),
        ),
        (
            &rsa,
            Algorithm::RS256,
            Jwt::rs256(&rsa.public_key_pem()),
            EncodingKey::from_rsa_pem(rsa.serialize_pem().as_bytes()),
        ),
    ] {
        let jwt = jwt.unwrap().audience("arena");
        let server = Server::custom(settings(), |builder| builder.service(offering(Bridge::default().tokens(jwt))));
        let private = (algorithm, private.unwrap());
        let public = (Algorithm::HS256, EncodingKey::from_secret(keys.public_key_pem().as_bytes()).unwrap());
        for ((algorithm, key), audience, gets_in) in
            [(&private, "arena", true), (&private, "other", false), (&public, "arena", false)]
        {
            let claims = json!({"sub": "red", "aud": audience, "exp": jsonwebtoken::get_current_timestamp() + 600});
            let token = jsonwebtoken::encode(&Header::new(*algorithm), &claims, key).unwrap();
            assert_eq!(join(&server, Login::token(token)).await.is_ok(), gets_in, "{algorithm:?} for {audience}");
        }
    }
}

#[tokio::test]
async fn a_client_that_rejoins_by_itself_gives_way_to_another_that_is_playing() {
    let server = Server::start();
    let mut newer = server.raw(json!({"token": "red", "client": 2})).await;
    assert_eq!(newer.next().await[0], "welcome");
    let mut stale = server.raw(json!({"token": "red", "client": 1, "rejoin": true})).await;
    assert_eq!(stale.next().await[1], "replaced");

    // It may have missed its own welcome.
    let mut newer_again = server.raw(json!({"token": "red", "client": 2, "rejoin": true})).await;
    assert_eq!(newer_again.next().await[0], "welcome");
    let mut reloaded = server.raw(json!({"token": "red", "client": 3})).await;
    assert_eq!(reloaded.next().await[0], "welcome");
}
