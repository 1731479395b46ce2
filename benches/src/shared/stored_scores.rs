//! Writes scores straight into a database, since a million players would take minutes to log in and earn them.
//!
//! They are stamped a thousand at a time in the order given, as saves would stamp them.

use playkernel_data::DataSettings;
use sha2::{Digest, Sha256};

use super::boards::BOARD;
use super::row_lock::connect;
use crate::data::Server;
use crate::run_local;

const PER_SAVE: usize = 1000;

/// Each player's label is their id.
pub fn store(settings: &DataSettings, scores: &[(String, i64)]) {
    // This makes the tables.
    drop(Server::boot(settings.clone()));
    match settings.url.reveal() {
        None => on_sqlite(&settings.file, scores),
        Some(url) => run_local(on_postgres(url, scores)),
    }
}

fn on_sqlite(file: &std::path::Path, scores: &[(String, i64)]) {
    let connection = rusqlite::Connection::open(file).unwrap();
    connection.execute_batch("PRAGMA cache_size = -262144; BEGIN").unwrap();
    let mut stamp = connection.prepare("UPDATE playkernel_stamp SET last = last + 1 RETURNING last").unwrap();
    let mut insert = connection.prepare("INSERT INTO playkernel_entries VALUES (?1, ?2, ?3, ?4, ?5, 1, ?4)").unwrap();
    for save in scores.chunks(PER_SAVE) {
        let stamp: i64 = stamp.query_one([], |row| row.get(0)).unwrap();
        for (player, score) in save {
            insert.execute((&Sha256::digest(player)[..16], BOARD.name(), stamp, player, score)).unwrap();
        }
    }
    connection.execute_batch("COMMIT").unwrap();
}

async fn on_postgres(url: &str, scores: &[(String, i64)]) {
    let insert = "INSERT INTO playkernel_entries (digest, list, player, number, at, note)
        SELECT substring(sha256(convert_to(player, 'UTF8')) FOR 16), $1, player, score, 1, player
        FROM unnest($2::text[], $3::bigint[]) AS t (player, score)";
    let client = connect(url).await;
    for save in scores.chunks(PER_SAVE) {
        let (players, scores): (Vec<&str>, Vec<i64>) = save.iter().map(|(player, score)| (&**player, score)).unzip();
        client.execute(insert, &[&BOARD.name(), &players, &scores]).await.unwrap();
    }
    // Left to itself, PostgreSQL would do this in the middle of a measurement.
    client.batch_execute("VACUUM ANALYZE playkernel_entries").await.unwrap();
}
