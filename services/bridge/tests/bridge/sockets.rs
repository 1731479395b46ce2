//! The limits on sockets, proxies and TLS.

use std::sync::Arc;

use playkernel::ext::Infrastructure;
use playkernel_bridge::client::rustls;
use tokio::sync::Semaphore;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;

use crate::support::*;
use crate::wire::*;

const LARGE: usize = 8 << 20;

fn behind_a_proxy(max_per_address: u32) -> Server {
    shop_server(BridgeSettings { trusted_proxies: vec!["127.0.0.0/8".into()], max_per_address, ..settings() })
}

fn hits(server: &Server, limit: &'static str) -> u64 {
    server.act(move |cx| cx.monitor().turned_away(limit).unwrap())
}

#[tokio::test]
async fn a_full_server_says_so_and_still_takes_a_resume_and_a_second_login() {
    let server = Server::with(BridgeSettings { max_connections: 2, ..settings() });
    let mut red = server.raw(json!({"token": "red"})).await;
    let key = red.next().await[1]["key"].clone();
    let _blue = server.welcomed("blue").await;
    assert_eq!(outcome(&server, "late").await, "full");
    assert_eq!(server.turned_away("max_connections").await, 1);

    let mut resumed = server.raw(json!({"resume": key, "received": 0})).await;
    assert_eq!(resumed.next().await[0], "welcome");
    assert_eq!(outcome(&server, "blue").await, "welcome");
}

#[tokio::test]
async fn a_thousand_silent_sockets_keep_nobody_out_and_the_oldest_goes_first() {
    let server = Server::with(BridgeSettings { max_connections: 1, handshake_time: PATIENCE, ..settings() });
    let mut silent = Vec::new();
    // One more than `max_handshakes`, to fill the room of the player who is not there.
    for _ in 0..1001 {
        silent.push(Wire::open(&server).await);
    }
    server.welcomed("red").await;
    assert_eq!(server.turned_away("max_handshakes").await, 1);
    assert_eq!(silent[0].closed().await, 0);
    silent[1].send("GET /", &[]).await;
    assert_eq!(silent[1].answer().await.status, 200);
    assert_eq!(hits(&server, "handshake_time"), 0);
}

#[tokio::test]
async fn while_there_is_room_for_players_a_slow_socket_gives_way_and_is_not_closed() {
    let handshake_time = Duration::from_secs(30);
    let server = Server::with(BridgeSettings { max_handshakes: 1, handshake_time, ..settings() });
    let (mut slow, _) = tokio_tungstenite::connect_async(url(server.port)).await.unwrap();
    server.welcomed("red").await;
    slow.send(Message::text(r#"["hello", {"token": "blue"}]"#)).await.unwrap();
    server.noted("+blue").await;
    assert_eq!(hits(&server, "max_handshakes"), 0);
}

#[tokio::test]
async fn a_body_that_has_stalled_is_closed_to_make_way() {
    let request_time = 2 * PATIENCE;
    let server = shop_server(BridgeSettings { max_handshakes: 1, request_time, ..settings() });
    let mut stalled = Wire::open(&server).await;
    stalled.send("POST /hook", &["Content-Length: 5", "Expect: 100-continue"]).await;
    assert_eq!(stalled.head().await.status, 100);
    server.welcomed("red").await;
    assert_eq!(stalled.closed().await, 0);
    assert_eq!(server.turned_away("max_handshakes").await, 1);
}

#[tokio::test]
async fn a_websocket_with_no_hello_makes_way_too() {
    let handshake_time = Duration::from_secs(20);
    let server = Server::with(BridgeSettings { max_handshakes: 1, max_connections: 1, handshake_time, ..settings() });
    let (mut silent, _) = tokio_tungstenite::connect_async(url(server.port)).await.unwrap();
    let _second = Wire::open(&server).await;
    server.welcomed("red").await;
    assert_eq!(server.turned_away("max_handshakes").await, 1);
    assert!(silent.next().await.unwrap().is_err());
}

#[tokio::test]
async fn a_silent_socket_is_closed_in_time_and_counted_but_an_idle_one_is_not_counted() {
    let server = Server::with(BridgeSettings { handshake_time: Duration::from_secs(3), ..settings() });
    let mut idle = Wire::open(&server).await;
    idle.send("GET /", &[]).await;
    assert_eq!(idle.answer().await.status, 200);
    assert_eq!(Wire::open(&server).await.closed().await, 0);
    assert_eq!(idle.closed().await, 0);
    assert_eq!(server.turned_away("handshake_time").await, 1);
}

#[tokio::test]
async fn an_idle_socket_makes_way_at_once() {
    let server = Server::with(BridgeSettings { max_handshakes: 1, handshake_time: 10 * PATIENCE, ..settings() });
    let mut idle = Wire::open(&server).await;
    idle.send("GET /", &[]).await;
    assert_eq!(idle.answer().await.status, 200);
    server.welcomed("red").await;
    assert_eq!(idle.closed().await, 0);
    assert_eq!(hits(&server, "max_handshakes"), 0);
}

#[tokio::test]
async fn a_socket_whose_token_is_being_checked_keeps_its_place() {
    let gate = Arc::new(Semaphore::new(0));
    let shared = gate.clone();
    let check = move |token: String| {
        let gate = shared.clone();
        async move {
            drop(gate.acquire().await);
            Ok(token.into())
        }
    };
    let handshake_time = Duration::from_secs(20);
    let settings = BridgeSettings { max_handshakes: 2, max_connections: 1, handshake_time, ..settings() };
    let server = Server::custom(settings, |builder| builder.service(offering(Bridge::default().check(check))));
    let mut oldest = server.raw(json!({"token": "red"})).await;
    let mut silent = Wire::open(&server).await;
    let _newer = [Wire::open(&server).await, Wire::open(&server).await];
    assert_eq!(silent.closed().await, 0);
    gate.add_permits(1);
    assert_eq!(oldest.next().await[0], "welcome");
}

#[tokio::test]
async fn behind_a_trusted_proxy_guards_and_routes_see_the_forwarded_address() {
    let server = behind_a_proxy(250);
    server.act(|cx| cx.guard(|_, join: &mut MayJoin| deny(join.credentials().unwrap().address.to_string())));
    let (_, first) = hello_from(&server, "203.0.113.9, 192.0.2.1, 127.0.0.2", json!({"token": "red"})).await;
    assert_eq!(first, json!(["bye", "denied", "192.0.2.1"]));

    let mut wire = Wire::open(&server).await;
    for address in ["192.0.2.1", "2001:db8::1"] {
        wire.send("GET /address", &[&format!("X-Forwarded-For: {address}")]).await;
        assert_eq!(wire.answer().await.body, address);
    }
}

#[tokio::test]
async fn an_address_at_its_limit_is_told_full_and_may_still_resume() {
    let server = behind_a_proxy(1);
    let (_red, welcome) = hello_from(&server, "192.0.2.1", json!({"token": "red"})).await;
    let (_blue, other) = hello_from(&server, "192.0.2.2", json!({"token": "blue"})).await;
    assert_eq!(other[0], "welcome");

    let (_, refused) = hello_from(&server, "203.0.113.9, 192.0.2.1", json!({"token": "green"})).await;
    assert_eq!(refused, json!(["bye", "full", "too many connections come from your address"]));
    assert_eq!(ask(&server, "GET /", &["X-Forwarded-For: 192.0.2.1"]).await.status, 429);
    assert_eq!(server.turned_away("max_per_address").await, 2);

    let (_, resumed) = hello_from(&server, "192.0.2.1", json!({"resume": welcome[1]["key"], "received": 0})).await;
    assert_eq!(resumed[0], "welcome");
    assert!(!server.noted("+blue").await.contains("green"));
}

#[tokio::test]
async fn behind_a_local_proxy_that_is_not_listed_each_address_has_its_limit() {
    let server = shop_server(BridgeSettings { max_per_address: 1, ..settings() });
    let (_red, first) = hello_from(&server, "192.0.2.1", json!({"token": "red"})).await;
    let (_blue, other) = hello_from(&server, "192.0.2.2", json!({"token": "blue"})).await;
    assert_eq!([&first[0], &other[0]], ["welcome", "welcome"]);
    let (_, refused) = hello_from(&server, "10.0.0.1, 192.0.2.1", json!({"token": "green"})).await;
    assert_eq!(refused, json!(["bye", "full", "too many connections come from your address"]));
}

#[tokio::test]
async fn a_page_on_disk_may_connect_once_file_is_listed() {
    let server = Server::with(BridgeSettings { origins: vec!["file://".into()], ..settings() });
    for (origin, allowed) in [("null", true), ("file://", true), ("https://other.example", false)] {
        let request = ClientRequestBuilder::new(url(server.port).parse().unwrap()).with_header("Origin", origin);
        assert_eq!(tokio_tungstenite::connect_async(request).await.is_ok(), allowed, "{origin}");
    }
}

#[tokio::test]
async fn a_ping_before_the_hello_gets_its_pong_and_the_hello_its_welcome() {
    let server = Server::start();
    let (mut socket, _) = tokio_tungstenite::connect_async(url(server.port)).await.unwrap();
    socket.send(Message::Ping("early".into())).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::Pong("early".into()));
    socket.send(Message::text(r#"["hello", {"token": "red"}]"#)).await.unwrap();
    let next = socket.next().await.unwrap().unwrap();
    assert!(next.to_text().unwrap().starts_with(r#"[["welcome""#), "{next:?}");
}

#[test]
fn a_public_address_with_no_tls_stops_the_boot_unless_that_is_allowed() {
    let public = BridgeSettings { address: ([0, 0, 0, 0], 0).into(), ..settings() };
    let builder = |settings| Kernel::builder().section(settings).service(bridge());
    let error = builder(public.clone()).boot().unwrap_err().to_string();
    assert!(error.contains("`allow_plaintext: true`"), "{error}");
    builder(BridgeSettings { allow_plaintext: true, ..public.clone() }).boot().unwrap();
    builder(public).environment([("PLAYKERNEL_BRIDGE_ALLOW_PLAINTEXT", "true")]).boot().unwrap();

    let error = builder(BridgeSettings { trusted_proxies: vec!["10/8".into()], ..settings() }).boot().unwrap_err();
    assert!(error.to_string().contains("`trusted_proxies` holds \"10/8\""), "{error}");
}

/// Whether a client that trusts only this certificate can download a page, whole, and then another.
async fn shows(server: &Server, certificate: &rcgen::Certificate) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate.der().clone()).unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    let socket = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    let connecting = tokio_rustls::TlsConnector::from(config).connect("localhost".try_into().unwrap(), socket);
    let Ok(mut stream) = connecting.await else { return false };
    stream.write_all(b"GET /large HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nConnection: close\r\n\r\n").await.unwrap();
    let mut both = String::new();
    stream.read_to_string(&mut both).await.unwrap();
    assert!(both.len() > LARGE && both.ends_with("<p>hello"));
    true
}

#[tokio::test]
async fn a_renewed_certificate_is_picked_up_once_its_key_is_there_too() {
    let folder = tempfile::tempdir().unwrap();
    let chain = folder.path().join("chain");
    let key = folder.path().join("key");
    let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    std::fs::write(&chain, old.cert.pem()).unwrap();
    std::fs::write(&key, old.signing_key.serialize_pem()).unwrap();
    let settings = BridgeSettings { certificate_file: Some(chain.clone()), key_file: Some(key.clone()), ..settings() };
    let server = Server::custom(settings, |builder| builder.service(bridge().page("/large", vec![b'x'; LARGE])));

    std::fs::write(&chain, new.cert.pem()).unwrap();
    let monitor = server.act(|cx| cx.monitor());
    eventually("half a pair is noticed", async || monitor.metric("bridge_failed_renewals_total") > Some(0.0)).await;
    assert!(shows(&server, &old.cert).await);

    std::fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    eventually("the new certificate is shown", async || shows(&server, &new.cert).await).await;
    assert!(!shows(&server, &old.cert).await);
}
