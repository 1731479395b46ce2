//! What only a server in a process of its own can show: its memory under a crowd, and its log.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use libtest_mimic::{Arguments, Failed, Trial};
use playkernel::prelude::*;
use playkernel_bridge::{Bridge, BridgeSettings, Jwt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

/// Holds the keys of the server's `bridge` section.
const SERVER: &str = "PROCESS_TEST_SERVER";
const KEY_SET: &str = "PROCESS_TEST_KEY_SET";
const CROWD: u32 = 5000;

fn main() -> ServiceResult {
    if let Ok(keys) = std::env::var(SERVER) {
        return serve(&keys);
    }
    let trials = vec![
        Trial::test("a_crowd_gets_in_at_once_and_takes_under_16_kib_each", a_crowd_gets_in),
        Trial::test("the_log_names_a_failed_provider_and_the_setting_for_proxies", the_log_names_the_mends),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// Prints its address, and runs until its input ends.
fn serve(keys: &str) -> ServiceResult {
    let mut bridge = Bridge::default().guests();
    if let Ok(url) = std::env::var(KEY_SET) {
        bridge = bridge.tokens(Jwt::key_set(&url, "issuer", "audience")?);
    }
    let in_code = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() };
    let in_file = Settings::from_text("game.ron", format!("(bridge: ({keys}))"));
    let mut kernel = Kernel::builder().section(in_code).settings(in_file).service(bridge).boot()?;
    println!("{}", kernel.service().and_then(Bridge::address).ok_or("no bridge")?);
    let handle = kernel.handle();
    std::thread::spawn(move || {
        _ = std::io::stdin().read_line(&mut String::new());
        handle.request_shutdown();
    });
    Ok(kernel.run()?)
}

fn server(keys: &str) -> Result<Command, Failed> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(SERVER, keys).stdin(Stdio::piped()).stdout(Stdio::piped());
    Ok(command)
}

fn address_of(server: &mut Child) -> Result<SocketAddr, Failed> {
    let mut output = BufReader::new(server.stdout.take().ok_or("no output")?).lines();
    Ok(output.next().ok_or("no address")??.parse()?)
}

/// `None` on a system that does not tell.
fn resident_kib(server: &Child) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).ok()?;
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok())
}

/// Makes one attempt, and no more.
async fn join(address: SocketAddr, number: u32) -> Result<WebSocketStream<TcpStream>, Failed> {
    let socket = TcpStream::connect(address).await?;
    let config = Some(WebSocketConfig::default().read_buffer_size(1024));
    let (mut socket, _) =
        tokio_tungstenite::client_async_with_config(format!("ws://{address}/ws"), socket, config).await?;
    socket.send(Message::text(format!(r#"["hello", {{"guest": "{number:016}"}}]"#))).await?;
    let first = socket.next().await.ok_or("it was closed")??;
    if !first.to_text()?.starts_with(r#"[["welcome""#) {
        return Err(first.into());
    }
    Ok(socket)
}

fn a_crowd_gets_in() -> Result<(), Failed> {
    playkernel_http::make_room(CROWD, 0);
    // These clients share one thread of a busy machine, and answer no pings.
    let mut server = server("handshake_time: 120, heartbeat: 600")?.spawn()?;
    let address = address_of(&mut server)?;
    let before = resident_kib(&server);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let began = Instant::now();
    let clients = runtime.block_on(join_all((0..CROWD).map(|number| join(address, number))));
    let _clients = clients.into_iter().collect::<Result<Vec<_>, _>>()?;
    println!("{CROWD} clients were welcomed in {:?}", began.elapsed());

    if let Some((before, after)) = before.zip(resident_kib(&server)) {
        let each = f64::from(after - before) / f64::from(CROWD);
        println!("each takes {each:.1} KiB");
        assert!(each < 16.0);
    }
    assert!(server.wait()?.success());
    Ok(())
}

fn the_log_names_the_mends() -> Result<(), Failed> {
    let provider = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/keys", provider.local_addr()?);
    let mut command = server(r#"trusted_proxies: ["127.0.0.1"], max_per_address: 0"#)?;
    let mut server = command.env(KEY_SET, format!("{url}?key=secret")).stderr(Stdio::piped()).spawn()?;
    let address = address_of(&mut server)?;
    let mut log = BufReader::new(server.stderr.take().ok_or("no log")?).lines().map_while(Result::ok);

    let line = log.find(|line| line.contains("token keys")).ok_or("the provider was not logged")?;
    assert!(line.contains(&url) && line.contains("did not answer") && !line.contains("secret"), "{line}");

    let mut socket = std::net::TcpStream::connect(address)?;
    socket.write_all(b"GET / HTTP/1.1\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n")?;
    let line = log.find(|line| line.contains("`max_per_address`")).ok_or("the limit was not logged")?;
    assert!(line.contains("`trusted_proxies`"), "{line}");
    assert!(server.wait()?.success());
    Ok(())
}
