//! Pages and folders.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::time::Instant;

use crate::support::*;
use crate::wire::*;

const LARGE: usize = 30 << 20;

/// Serves `web` at the root and at `/assets`. A secret lies beside it.
fn site() -> (Server, PathBuf, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let web = folder.path().join("web");
    for (path, text) in [
        ("secret.txt", "secret"),
        ("web/.env", "secret"),
        ("web/.git/config", "secret"),
        ("web/.well-known/app.json", "{}"),
        ("web/index.html", "<p>home"),
        ("web/épée.png", "sword"),
        ("web/game.wasm", "0123456789"),
        ("web/maps/index.html", "<p>maps"),
        ("web/sounds/a.ogg", "a"),
    ] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let served = web.clone();
    let server = Server::custom(settings(), move |builder| {
        let bridge = Bridge::default().guests().folder("/", &served).folder("/assets", &served);
        builder.service(bridge.intent::<Say>().query::<Double>().page("/écu.svg", "shield"))
    });
    (server, web, folder)
}

fn large_page(settings: BridgeSettings) -> Server {
    Server::custom(settings, |builder| builder.service(bridge().page("/large.bin", vec![b'x'; LARGE])))
}

#[tokio::test]
async fn files_and_pages_come_with_their_types_and_head_gets_no_body() {
    let (server, _, _folder) = site();
    let mut wire = Wire::open(&server).await;
    for (path, content_type, body) in [
        ("/", "text/html; charset=utf-8", "<p>home"),
        ("/assets/maps/?level=2", "text/html; charset=utf-8", "<p>maps"),
        ("/%C3%A9p%C3%A9e.png", "image/png", "sword"),
        ("/épée.png", "image/png", "sword"),
        ("/%c3%a9cu.svg", "image/svg+xml", "shield"),
        ("/assets/game.wasm", "application/wasm", "0123456789"),
        ("/.well-known/app.json", "application/json", "{}"),
    ] {
        wire.send(&format!("HEAD {path}"), &[]).await;
        assert_eq!(wire.head().await.header("content-length"), body.len().to_string(), "{path}");
        wire.send(&format!("GET {path}"), &[]).await;
        let answer = wire.answer().await;
        assert_eq!(answer.header("content-type"), content_type, "{path}");
        assert_eq!(answer.header("x-content-type-options"), "nosniff");
        assert_eq!(answer.body, body);
    }
    assert_eq!(ask(&server, "GET /playkernel.js", &[]).await.status, 200);
    assert_eq!(ask(&server, "GET /assets?a", &[]).await.header("location"), "/assets/?a");
    assert_eq!(ask(&server, "GET /assets/maps", &[]).await.header("location"), "/assets/maps/");
}

#[tokio::test]
async fn nothing_hidden_or_outside_the_folder_is_served() {
    let (server, web, _folder) = site();
    #[cfg(unix)]
    {
        for (target, link) in [("../secret.txt", "out"), ("..", "up"), (".env", "env"), ("game.wasm", "in")] {
            std::os::unix::fs::symlink(target, web.join(link)).unwrap();
        }
        assert_eq!(ask(&server, "GET /in", &[]).await.body, "0123456789");
    }
    for path in [
        "/../secret.txt",
        "/%2e%2e/secret.txt",
        "/maps/..%2f..%2fsecret.txt",
        "/..%5csecret.txt",
        "/assets../secret.txt",
        "/assetsgame.wasm",
        &format!("/%2f{}", web.join("../secret.txt").display()),
        "/.env",
        "/%2eenv",
        "/.git/config",
        "/out",
        "/up/secret.txt",
        "/env",
        "//maps",
        "/sounds/",
        "/game.wasm/x",
        "/%00",
        &format!("/{}", "x".repeat(5000)),
    ] {
        assert_eq!(ask(&server, &format!("GET {path}"), &[]).await.status, 404, "{path}");
    }
    assert_eq!(ask(&server, "POST /game.wasm", &[]).await.status, 404);
}

#[tokio::test]
async fn ranges_and_conditions_follow_the_file_as_it_changes() {
    let (server, web, _folder) = site();
    let tag = ask(&server, "GET /game.wasm", &[]).await.header("etag").to_owned();
    let if_changed = format!("If-None-Match: {tag}");
    let if_same = format!("If-Range: {tag}");
    assert_eq!(ask(&server, "GET /game.wasm", &[&if_changed]).await.status, 304);
    assert_eq!(ask(&server, "GET /game.wasm", &["Range: bytes=2-4", &if_same]).await.body, "234");

    fs::write(web.join("game.wasm"), "renewed").unwrap();
    assert_eq!(ask(&server, "GET /game.wasm", &[&if_changed]).await.body, "renewed");
    assert_eq!(ask(&server, "GET /game.wasm", &["Range: bytes=2-4", &if_same]).await.body, "renewed");

    let large = "0123456789".repeat(300_000);
    fs::write(web.join("game.wasm"), &large).unwrap();
    assert!(ask(&server, "GET /game.wasm", &[]).await.body == large);
}

#[test]
fn a_folder_that_is_missing_stops_the_boot() {
    let bridge = bridge().folder("/", "no-such-folder");
    let error = Kernel::builder().section(settings()).service(bridge).boot().unwrap_err().to_string();
    assert!(error.contains("no-such-folder"), "{error}");
}

#[test]
fn a_folder_that_the_server_runs_in_stops_the_boot() {
    for folder in [".", "..", "src/.."] {
        let bridge = bridge().folder("/", folder);
        let error = Kernel::builder().section(settings()).service(bridge).boot().unwrap_err().to_string();
        assert!(error.contains("could be downloaded"), "{error}");
    }
}

#[tokio::test]
async fn a_30_mib_page_arrives_at_10_mbit_a_second() {
    // The download takes 25 seconds, which is longer than both limits.
    let server = large_page(BridgeSettings { request_time: Duration::from_secs(20), ..settings() });
    let mut wire = Wire::open(&server).await;
    wire.send("GET /large.bin", &[]).await;
    assert_eq!(wire.head().await.status, 200);
    let began = Instant::now();
    let mut piece = vec![0; 1 << 17];
    for count in 1..=LARGE / piece.len() {
        wire.0.read_exact(&mut piece).await.unwrap();
        let bits = 8 * count * piece.len();
        tokio::time::sleep_until(began + Duration::from_secs_f64(bits as f64 / 10e6)).await;
    }
}

#[tokio::test]
async fn a_download_that_stalls_is_cut() {
    let server = large_page(BridgeSettings { request_time: Duration::from_millis(200), ..settings() });
    let mut wire = Wire::open(&server).await;
    wire.send("GET /large.bin", &[]).await;
    assert_eq!(server.turned_away("request_time").await, 1);
    assert!(wire.closed().await < LARGE);
}

#[tokio::test]
async fn downloads_have_their_own_limit_and_keep_out_neither_players_nor_small_pages() {
    let max_downloads = 1.try_into().unwrap();
    let server = large_page(BridgeSettings { max_downloads, max_handshakes: 1, request_time: PATIENCE, ..settings() });
    let mut slow = Wire::open(&server).await;
    slow.send("GET /large.bin", &[]).await;
    assert_eq!(slow.head().await.status, 200);

    assert_eq!(ask(&server, "GET /large.bin", &[]).await.status, 503);
    assert_eq!(server.turned_away("max_downloads").await, 1);
    assert_eq!(ask(&server, "GET /", &[]).await.status, 200);
    server.welcomed("red").await;

    slow.0.read_exact(&mut vec![0; LARGE]).await.unwrap();
    eventually("there is room again", async || ask(&server, "GET /large.bin", &[]).await.status == 200).await;
}

#[tokio::test]
async fn a_page_of_64_kib_is_no_download() {
    let settings = BridgeSettings { max_downloads: 1.try_into().unwrap(), request_time: PATIENCE, ..settings() };
    let server = Server::custom(settings, |builder| {
        let pages = [("/large", LARGE), ("/small", 64 << 10), ("/larger", (64 << 10) + 1)];
        builder.service(pages.into_iter().fold(bridge(), |bridge, (path, bytes)| bridge.page(path, "x".repeat(bytes))))
    });
    let mut slow = Wire::open(&server).await;
    slow.send("GET /large", &[]).await;
    assert_eq!(slow.head().await.status, 200);
    assert_eq!(ask(&server, "GET /small", &[]).await.body.len(), 64 << 10);
    assert_eq!(ask(&server, "GET /larger", &[]).await.status, 503);
}
