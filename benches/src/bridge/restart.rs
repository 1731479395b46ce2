//! Real clients find their own way back to a server that was killed and started again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use playkernel_bridge::client::{Client, Login, Notice};
use tokio::time::sleep;

use super::server::Server;
use crate::Figure;

const CLIENTS: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn all_come_back(server: &mut Server) -> Figure {
    let url = format!("ws://127.0.0.1:{}/ws", server.port);
    let join = |number| Client::connect(&url, Login::guest(format!("{number:020}")));
    let mut clients = futures_util::stream::iter(0..CLIENTS).map(join).buffer_unordered(100);
    let back = Rc::new(Cell::new(0));
    while let Some(client) = clients.next().await {
        tokio::task::spawn_local(count_rejoins(client.unwrap(), back.clone()));
    }
    sleep(Duration::from_secs(1)).await;

    let killed_at = Instant::now();
    server.restart();
    let mut half_at = None;
    while back.get() < CLIENTS && killed_at.elapsed() < PATIENCE {
        sleep(Duration::from_millis(5)).await;
        if back.get() >= CLIENTS / 2 {
            half_at.get_or_insert(killed_at.elapsed());
        }
    }
    let measured = format!(
        "{} were back {:.2?} after the kill, and half after {:.2?}",
        back.get(),
        killed_at.elapsed(),
        half_at.unwrap_or(PATIENCE)
    );
    Figure { measured, met: back.get() == CLIENTS }
}

async fn count_rejoins(mut client: Client, back: Rc<Cell<usize>>) {
    let mut is_counted = false;
    while let Ok(notice) = client.next().await {
        if notice == Notice::Reset && !std::mem::replace(&mut is_counted, true) {
            back.update(|back| back + 1);
        }
    }
}
