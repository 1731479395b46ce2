//! The usual way to save: one transaction for each profile. Same tables, same fence, same durability, one connection.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_bytes::ByteBuf;

use super::server::{Database, Server};
use crate::timed;

/// Changes every profile and saves it, behind the server's back.
pub fn save(database: &Database, server: &mut Server) -> Duration {
    for player in 0..server.sessions.len() {
        server.change(player);
    }
    // Each row is encoded as it is asked for, so the encoding is timed.
    let rows = (0..server.sessions.len()).map(|player| {
        let part = ByteBuf::from(rmp_serde::to_vec_named(server.bag(player)).unwrap());
        (format!("p{player}"), rmp_serde::to_vec(&BTreeMap::from([("bag", (1, part))])).unwrap())
    });
    match database.settings.url.reveal() {
        None => on_sqlite(&database.settings.file, rows),
        Some(url) => on_postgres(url, rows),
    }
}

const SAVE: &str = "UPDATE playkernel_profiles SET data = $1 WHERE player = $2 AND owner IS NOT NULL AND token = 1";

fn on_sqlite(file: &std::path::Path, rows: impl Iterator<Item = (String, Vec<u8>)>) -> Duration {
    let connection = rusqlite::Connection::open(file).unwrap();
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -65536").unwrap();
    let mut save = connection.prepare(SAVE).unwrap();
    timed(|| {
        for (player, data) in rows {
            assert_eq!(save.execute((data, player)).unwrap(), 1);
        }
    })
}

fn on_postgres(url: &str, rows: impl Iterator<Item = (String, Vec<u8>)>) -> Duration {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (client, connection) = runtime.block_on(tokio_postgres::connect(url, tokio_postgres::NoTls)).unwrap();
    runtime.spawn(connection);
    let save = runtime.block_on(client.prepare(SAVE)).unwrap();
    timed(|| {
        for (player, data) in rows {
            assert_eq!(runtime.block_on(client.execute(&save, &[&data, &player])).unwrap(), 1);
        }
    })
}
