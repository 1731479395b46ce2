//! A server with real sockets is recorded, and replayed with none.

use std::collections::HashMap;
use std::path::Path;

use playkernel::KernelBuilder;
use playkernel::settings::Secret;
use playkernel_bridge::Identity;
use playkernel_bridge::http::{Callers, Response};

use crate::support::*;
use crate::wire::*;

const TOKEN: &str = "reds-own-long-token";
const GUEST: &str = "a-guests-long-secret";
const PASSWORD: &str = "hunter-two";

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Account.Link")]
struct Link {
    name: String,
    password: String,
}

/// Publishes all that it can learn of each client, so that a replay checks it.
struct Gossip;

impl Service for Gossip {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe_intent(|cx, link: &Intent<Link>| {
            let credentials = cx.sessions().credentials(link.session).unwrap();
            let known = (credentials.claim::<String>("role"), credentials.address, link.body.name.clone());
            cx.publish_named("Test.Known", &known);
            Ok(())
        });
        Ok(())
    }
}

fn services(builder: KernelBuilder, bridge: Bridge) -> KernelBuilder {
    builder.service(bridge).service(Shop::default()).service(Gossip)
}

/// Every record of the file, no longer compressed.
fn contents(path: &Path) -> String {
    let file = std::fs::read(path).unwrap();
    let mut blocks = &file["playkernel recording\n1".len()..];
    let mut records = Vec::new();
    while let Some((length, _)) = blocks.split_first_chunk() {
        let (block, rest) = blocks[8..].split_at(u32::from_le_bytes(*length) as usize);
        records.extend(miniz_oxide::inflate::decompress_to_vec_zlib(block).unwrap());
        blocks = rest;
    }
    String::from_utf8_lossy(&records).into_owned()
}

async fn play(server: &Server) {
    let mut red = server.welcomed(TOKEN).await;
    let mut guest = server.raw(json!({ "guest": GUEST })).await;
    assert_eq!(guest.next().await[0], "welcome");
    red.send(json!(["intent", 1, "Account.Link", { "name": "Red Leader", "password": PASSWORD }])).await;
    red.send(json!(["intent", 2, "Chat.Say", 13])).await;
    red.send(json!(["intent", 3, "Math.Double", 4])).await;
    red.send(json!(["intent", 4, "Chat.Say", 7])).await;
    assert_eq!(guest.next().await, json!(["fact", "Game.News", 7]));
    guest.0.close(None).await.unwrap();

    let body = json!({ "gems": 5, "login": { "password": PASSWORD } }).to_string();
    let mut wire = Wire::open(server).await;
    let headers = [format!("Authorization: Bearer {ADMIN}"), format!("Content-Length: {}", body.len())];
    wire.send(&format!("POST /gifts/red?times=3&access_token={TOKEN}"), &[&headers[0], &headers[1]]).await;
    wire.write(&body).await;
    assert_eq!(wire.answer().await.status, 201);
    assert_eq!(ask(server, "GET /fail/error", &[]).await.status, 500);
    assert_eq!(ask(server, "GET /echo", &[&format!("X-Api-Key: {ADMIN}")]).await.status, 200);
}

#[tokio::test]
async fn joins_intents_and_requests_are_replayed_with_no_socket_and_the_file_holds_no_secret() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("game.recording");
    let recorded = path.clone();
    let server = Server::custom(settings(), |builder| {
        let identify = async |token| Ok(Identity::new("red").with_claim("role", "pilot").with_claim("id_token", token));
        let bridge = offering(Bridge::default().identify(identify).guests()).intent::<Link>();
        services(builder, bridge).record(recorded)
    });
    play(&server).await;
    let port = server.port;
    drop(server);

    let contents = contents(&path);
    assert!(contents.contains("Red Leader") && contents.contains("\"gems\":5") && contents.contains("pilot"));
    for secret in [TOKEN, GUEST, PASSWORD, ADMIN] {
        assert!(!contents.contains(secret), "{secret} was recorded");
    }

    // A replay that opened the port would find it taken.
    let _taken = std::net::TcpListener::bind(("127.0.0.1", port));
    // It has no way to join, and lists its intents in another order.
    let bridge = offering(Bridge::default().intent::<Link>());
    let settings = BridgeSettings { address: ([127, 0, 0, 1], port).into(), ..settings() };
    let mut replay = services(Kernel::builder().section(settings).service(Game::default()), bridge).replay(&path)?;
    assert_eq!(replay.service::<Bridge>().unwrap().address().map(|address| address.port()), Some(port));
    let summary = replay.finish()?;
    // All matches up to the last response, which repeats the secret header.
    let difference = summary.check().unwrap_err().difference;
    assert!(difference.contains("`Net.Response`") && difference.contains("GET /echo"), "{difference}");
    assert_eq!((summary.faults, summary.recorded_faults), (1, 1));
    assert_eq!(replay.service::<Shop>().unwrap().gems, 15);
    let notes = replay.service::<Game>().unwrap().0.join(" ");
    assert!(notes.contains("+guest-") && notes.contains("Net.Rejected") && notes.contains("-red:Shutdown"), "{notes}");
    let masked: Vec<_> = summary.gaps.iter().map(|gap| gap.what.split('`').nth(1).unwrap()).collect();
    assert_eq!(masked, ["id_token", "password", "access_token", "password", "authorization", "x-api-key"]);
    Ok(())
}

const DOOR_CODE: &str = "a-code-for-the-back-door";

#[derive(Debug, Serialize, Deserialize, Query)]
#[query("Menu.Price", answer = u32)]
struct Price;

/// Its prices reach nobody but the client and the caller who ask. It then publishes a fact.
struct Menu {
    for_clients: u32,
    for_callers: u32,
}

impl Service for Menu {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_query(|menu, _, _: &Intent<Price>| Ok(menu.for_clients));
        cx.subscribe_request("POST /menu/{door}", Callers::anyone(), |cx, _, responder| {
            let prices: HashMap<_, _> = (0..20).map(|dish| (dish, cx.for_callers)).collect();
            responder.respond(Response::json(&prices)?);
            let price = cx.for_callers;
            cx.publish_named("Menu.Read", &price);
            ServiceResult::Ok(())
        })?;
        Ok(())
    }
}

#[tokio::test]
async fn a_build_that_differs_only_in_an_answer_or_a_response_is_named_and_no_odd_secret_is_recorded() -> ServiceResult
{
    let menu = |builder: KernelBuilder, for_clients, for_callers| {
        let bridge = offering(Bridge::default().identify(async |_| Ok(Identity::new("red")))).query::<Price>();
        builder.service(bridge).service(Menu { for_clients, for_callers })
    };
    let _setting = Secret::from(DOOR_CODE);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("game.recording");
    let recorded = path.clone();
    let server = Server::custom(settings(), move |builder| menu(builder, 1, 1).record(recorded));
    let mut red = server.welcomed(TOKEN).await;
    red.send(json!(["intent", 1, "Menu.Price", null])).await;
    assert_eq!(red.next().await, json!(["reply", 1, 1]));
    let body = format!("<menu from=\"ftp://cook:{PASSWORD}@kitchen\"/>");
    let headers = [format!("X-Cook: Bearer {GUEST}"), format!("Content-Length: {}", body.len())];
    let mut wire = Wire::open(&server).await;
    wire.send(&format!("POST /menu/{DOOR_CODE}"), &[&headers[0], &headers[1]]).await;
    wire.write(&body).await;
    assert_eq!(wire.answer().await.status, 200);
    drop(server);

    let contents = contents(&path);
    assert!(contents.contains("@kitchen"));
    for secret in [DOOR_CODE, GUEST, PASSWORD] {
        assert!(!contents.contains(secret), "{secret} was recorded");
    }
    let replay = |for_clients, for_callers| {
        let builder = Kernel::builder().section(settings()).service(Game::default());
        menu(builder, for_clients, for_callers).replay(&path).unwrap().finish().unwrap().check()
    };
    replay(1, 1)?;
    for (changed, expected) in [(replay(2, 1), "Menu.Price"), (replay(1, 2), "POST /menu/{door}")] {
        let difference = changed.unwrap_err().difference;
        assert!(difference.contains(expected), "{difference}");
    }
    Ok(())
}
