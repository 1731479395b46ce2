//! A game's own HTTP routes, in memory and over sockets.

use playkernel::settings::Secret;
use playkernel_bridge::http::RouteError;

use crate::support::*;
use crate::wire::*;

fn shop(settings: BridgeSettings) -> TestKernel {
    TestKernel::boot(Kernel::builder().section(settings).service(bridge().in_memory()).service(Shop::default()))
        .unwrap()
}

fn gift(line: &str, gems: u32) -> Call {
    Call::new(line).json(&json!({ "gems": gems }))
}

fn text(response: &Response) -> &str {
    str::from_utf8(response.body()).unwrap()
}

#[test]
fn a_handler_gets_the_path_the_query_and_the_json_and_changes_its_service() -> ServiceResult {
    let mut game = shop(settings());
    let response = game.call(gift("POST /gifts/%C3%A9p%2Fe?times=3", 5).bearer(ADMIN))?;
    assert_eq!(response.status(), 201);
    assert_eq!(response.header("Content-Type"), Some("application/json"));
    assert_eq!(response.read::<Value>()?, json!({"player": "ép/e", "gems": 15}));
    assert_eq!(game.service::<Shop>().unwrap().gems, 15);
    assert_eq!(text(&game.call(Call::new("GET /address").address([192, 0, 2, 1]))?), "192.0.2.1");
    game.finish()
}

#[test]
fn a_callers_mistakes_are_refused_with_a_reason_and_are_no_faults() -> ServiceResult {
    let mut game = shop(BridgeSettings { max_body_bytes: 20, ..settings() });
    let padded = |bytes| Call::new("POST /gifts/red").body(format!("{:bytes$}", r#"{"gems":0}"#));
    for (call, status, reason) in [
        (gift("POST /gifts/red", 101), 403, "too generous"),
        (gift("POST /gifts/red?times=many", 1), 400, "`times`"),
        (gift("POST /gifts/%ff", 1), 400, "UTF-8"),
        (Call::new("POST /gifts/red").body("{}"), 400, "missing field `gems`"),
        (padded(20), 201, "red"),
        (padded(21), 413, "20 bytes"),
        (Call::new("DELETE /gifts/red"), 405, "POST"),
        (Call::new("POST /gifts"), 404, "no such"),
    ] {
        let response = game.call(call.bearer(ADMIN))?;
        assert_eq!(response.status(), status, "{response:?}");
        assert!(text(&response).contains(reason), "{response:?}");
    }
    assert_eq!(game.service::<Shop>().unwrap().gems, 0);
    game.finish()
}

#[test]
fn a_stranger_never_reaches_the_handler() -> ServiceResult {
    let mut game = shop(settings());
    for secret in ["", &ADMIN[1..], &ADMIN[..ADMIN.len() - 1], &format!("{ADMIN}x")] {
        assert_eq!(game.call(gift("POST /gifts/red", 1).bearer(secret))?.status(), 401);
        assert_eq!(game.call(Call::new("GET /echo").header("x-api-key", secret))?.status(), 403);
    }
    assert_eq!(game.call(gift("POST /gifts/red", 1))?.header("www-authenticate"), Some("Bearer"));
    assert_eq!(game.service::<Shop>().unwrap().gems, 0);

    let hook = |sum| Call::new("POST /hook").header("x-sum", sum).body([255, 0, 1]);
    assert_eq!(game.call(hook("256"))?.body(), [255, 0, 1]);
    assert_eq!(text(&game.call(hook("255"))?), "the sum is wrong");
    game.finish()
}

#[test]
fn secrets_can_be_read_but_are_neither_serialized_nor_printed() -> ServiceResult {
    let mut game = shop(settings());
    let call = Call::new("GET /echo?a=b").header("X-API-KEY", ADMIN).bearer(ADMIN).header("cookie", ADMIN);
    let echo: Value = game.call(call.header("x-plain", "shown").body("hi"))?.read()?;
    assert_eq!(echo["key"], ADMIN);
    for form in [echo["request"].to_string(), echo["debug"].to_string()] {
        assert!(form.contains("shown") && !form.contains(ADMIN), "{form}");
    }
    let replayed = Request::deserialize(&echo["request"])?;
    assert_eq!(replayed.body(), b"hi");
    assert_eq!(replayed.query::<String>("a")?.unwrap(), "b");
    game.finish()
}

#[test]
fn a_handlers_mistake_is_a_fault_and_the_caller_gets_a_plain_500() -> ServiceResult {
    let mut game = shop(settings());
    for (line, fault) in [
        ("GET /fail/error", "1234"),
        ("GET /fail/panic", "1234"),
        ("GET /fail/parameter", "`{typo}`"),
        ("GET /fail/a%0D%0ASet-Cookie:b", "\"x-how\" cannot be set"),
        ("GET /drop", "dropped its `Responder`"),
    ] {
        let response = game.call(Call::new(line))?;
        assert_eq!(response.status(), 500);
        assert_eq!(text(&response), "the server could not do this");
        let fault = game.expect_fault(fault)?;
        assert!(fault.to_string().contains("Shop"), "{fault}");
    }
    assert_eq!(game.call(Call::new("GET /fail/not"))?.header("x-how"), Some("not"));
    game.finish()
}

#[test]
fn a_request_is_answered_later_and_only_so_many_wait_for_one_route() -> ServiceResult {
    let mut game = shop(BridgeSettings { max_requests: 2.try_into()?, ..settings() });
    let mut answered = game.begin_call(Call::new("GET /later"))?;
    let mut dropped = game.begin_call(Call::new("GET /later"))?;
    assert!(answered.response().is_none());
    assert_eq!(game.call(Call::new("GET /later"))?.status(), 503);

    game.with(|shop: &mut Cx<Shop>| shop.held.truncate(1));
    assert_eq!(dropped.response().unwrap().status(), 500);
    assert_eq!(game.call(Call::new("POST /release"))?.status(), 204);
    assert_eq!(text(answered.response().unwrap()), "at last");
    game.finish()
}

#[test]
fn a_route_that_is_malformed_taken_or_weakly_closed_is_an_error() {
    let mut game = shop(settings());
    let mut add = |route, callers| {
        let added = game.with(|cx: &mut Cx<Shop>| cx.on_request(route, callers, |_, _, _| Ok(Response::empty())));
        added.unwrap()
    };
    for route in ["/a", "get /a", "GET a", "GET /a?b", "GET /épée", "GET /gifts/:id", "GET /*"] {
        assert!(matches!(add(route, Callers::anyone()), Err(RouteError::Malformed(_))), "{route}");
    }
    for route in ["GET /ws", "GET /", "POST /gifts/{other}", "GET /{open"] {
        assert!(matches!(add(route, Callers::anyone()), Err(RouteError::Conflict { .. })), "{route}");
    }
    for secret in [Secret::default(), ADMIN[..15].into()] {
        assert!(matches!(add("GET /a", Callers::bearer(&secret)), Err(RouteError::WeakSecret(_))));
    }
    assert!(add("GET /a", Callers::bearer(&ADMIN[..16].into())).is_ok());

    let unneeded = game.probe(|cx| cx.on_request("GET /b", Callers::anyone(), |_, _, _| Ok(Response::empty())));
    assert!(unneeded.unwrap_err().to_string().contains("needs.service::<Bridge>()"));
}

#[test]
fn a_service_with_routes_boots_alone_and_its_test_is_told_to_add_a_bridge() {
    let mut game = TestKernel::of(Shop::default()).unwrap();
    assert!(game.call(Call::new("GET /held")).unwrap_err().to_string().contains("no bridge"));
}

#[tokio::test]
async fn one_socket_carries_many_requests_whatever_their_framing() {
    let server = shop_server(settings());
    let mut wire = Wire::open(&server).await;
    wire.send("POST /gifts/red", &[&format!("authorization: bearer {ADMIN}"), "Content-Length: 10"]).await;
    wire.write(r#"{"gems":7}"#).await;
    assert_eq!(wire.answer().await.body, r#"{"gems":7,"player":"red"}"#);

    wire.send("POST /hook", &["X-Sum: 195", "Transfer-Encoding: chunked", "Expect: 100-continue"]).await;
    assert_eq!(wire.head().await.status, 100);
    wire.write("1\r\na\r\n1\r\nb\r\n0\r\n\r\n").await;
    assert_eq!(wire.answer().await.body, "ab");

    wire.send("HEAD /address", &[]).await;
    wire.send("GET /address", &["X-Forwarded-For: 192.0.2.1"]).await;
    wire.0.shutdown().await.unwrap();
    assert_eq!(wire.head().await.header("content-length"), "9");
    assert_eq!(wire.answer().await.body, "127.0.0.1", "no proxy is trusted");
}

#[tokio::test]
async fn a_large_body_and_a_strangers_are_refused_before_they_have_come() {
    let server = shop_server(BridgeSettings { max_body_bytes: 4, request_time: 2 * PATIENCE, ..settings() });
    assert_eq!(ask(&server, "POST /hook", &["Content-Length: 5"]).await.status, 413);
    let mut wire = Wire::open(&server).await;
    wire.send("POST /hook", &["Transfer-Encoding: chunked"]).await;
    wire.write("5\r\nabcde\r\n").await;
    assert_eq!(wire.answer().await.status, 413);
    assert_eq!(server.turned_away("max_body_bytes").await, 2);

    assert_eq!(ask(&server, "POST /gifts/red", &["Content-Length: 4"]).await.status, 401);
    assert_eq!(server.turned_away("route_callers").await, 1);
}

#[tokio::test]
async fn a_body_or_an_answer_that_does_not_come_runs_out_of_time() {
    let server = shop_server(BridgeSettings { request_time: Duration::from_millis(200), ..settings() });
    assert_eq!(ask(&server, "POST /hook", &["Content-Length: 5"]).await.status, 408);
    assert_eq!(ask(&server, "GET /later", &[]).await.status, 504);
    assert_eq!(server.turned_away("request_time").await, 2);
}

#[tokio::test]
async fn a_waiting_request_holds_up_neither_players_nor_other_routes() {
    let max_requests = 1.try_into().unwrap();
    let server = shop_server(BridgeSettings { max_requests, max_handshakes: 1, request_time: PATIENCE, ..settings() });
    let mut waiting = Wire::open(&server).await;
    waiting.send("GET /later", &[]).await;
    eventually("the request is held", async || ask(&server, "GET /held", &[]).await.body == "1").await;

    let refused = ask(&server, "GET /later", &[]).await;
    assert_eq!(refused.status, 503);
    assert_eq!(refused.header("retry-after"), "1");
    assert_eq!(server.turned_away("max_requests").await, 1);
    server.welcomed("red").await;

    assert_eq!(ask(&server, "POST /release", &[]).await.status, 204);
    assert_eq!(waiting.answer().await.body, "at last");
}

#[tokio::test]
async fn a_request_that_still_waits_at_the_shutdown_is_answered() {
    let server = shop_server(BridgeSettings { request_time: PATIENCE, ..settings() });
    let mut waiting = Wire::open(&server).await;
    waiting.send("GET /later", &[]).await;
    eventually("the request is held", async || ask(&server, "GET /held", &[]).await.body == "1").await;
    drop(server);
    assert_eq!(waiting.answer().await.status, 503);
}

#[test]
fn a_result_is_answered_with_its_status_and_only_safe_words() -> ServiceResult {
    use playkernel_data::{DataError, TransactionError};

    struct Results;
    impl Service for Results {
        fn needs(needs: &mut Needs) {
            needs.service::<Bridge>();
        }
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.subscribe_request("GET /{case}", Callers::anyone(), |_, request, responder| {
                responder.answer(match request.param::<String>("case")?.as_str() {
                    "value" => Ok(Some(7)),
                    "nothing" => Ok(None),
                    "repeat" => Err(TransactionError::AlreadyDone),
                    "denied" => Err(TransactionError::Denied("sold out".into())),
                    "stranger" => Err(DataError::NoSuchPlayer("rde".into()).into()),
                    "fault" => Err(TransactionError::Failed),
                    _ => Err(DataError::Unread("password=1".into()).into()),
                })
            })?;
            Ok(())
        }
    }

    let mut game = TestKernel::boot(Kernel::builder().service(Bridge::default().in_memory()).service(Results))?;
    for (route, status, body) in [
        ("GET /value", 200, "7"),
        ("GET /nothing", 204, ""),
        ("GET /repeat", 204, ""),
        ("GET /denied", 403, "sold out"),
        ("GET /stranger", 422, "there is no such player"),
        ("GET /fault", 500, "the server could not do this"),
        ("GET /outage", 503, "it could not be read"),
    ] {
        let response = game.call(Call::new(route))?;
        assert_eq!((response.status(), response.body()), (status, body.as_bytes()), "{route}");
    }
    game.finish()
}

#[tokio::test]
async fn a_requests_line_and_headers_may_take_16_kib() {
    let server = shop_server(settings());
    for (bytes, status) in [(16 << 10, 200), ((16 << 10) + 1, 431)] {
        let start = "GET /address HTTP/1.1\r\nHost: localhost\r\nCookie: ";
        let padding = "x".repeat(bytes - start.len() - "\r\n\r\n".len());
        let mut wire = Wire::open(&server).await;
        wire.write(&format!("{start}{padding}\r\n\r\n")).await;
        assert_eq!(wire.answer().await.status, status, "{bytes} bytes");
    }
}
