//! The least that a broadcast can cost: one write of ready-made frames to each socket, ten times a second.

use std::io::{Write, stdin};
use std::net::TcpListener;
use std::time::Duration;

use playkernel::ServiceResult;
use tokio_tungstenite::tungstenite;

const TEXT: &[u8] = br#"["fact","Game.Moved",{"number":1,"micros":1800000000000000,"x":12.5,"y":40.25}]"#;

fn main() -> ServiceResult {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    let mut sockets = Vec::new();
    for socket in listener.incoming().take(1000) {
        let socket = socket?;
        socket.set_nodelay(true)?;
        sockets.push(tungstenite::accept(socket)?);
    }
    let count = stdin().lines().next().ok_or("give the count for each tick")??.parse()?;
    let frames = [&[0x81, TEXT.len() as u8], TEXT].concat().repeat(count);
    while sockets.iter_mut().all(|socket| socket.get_mut().write_all(&frames).is_ok()) {
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
