//! Making the tables, and checking that they can hold our data.

use rusqlite::Connection;
use rusqlite::TransactionBehavior::Immediate;

use crate::StoreError;
use crate::store::leftover_tables;
use crate::store::types::*;

const UPGRADE: &str =
    "INSERT INTO playkernel_visits SELECT '', unixepoch('subsec') FROM playkernel_meta WHERE format = 1;
    UPDATE playkernel_meta SET format = 2 WHERE format = 1";

pub fn install(connection: &mut Connection, id: i64, opener: Opener) -> StoreResult<(i64, i64)> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let is_new = !has_table(&transaction, "playkernel_meta")?;
    let has_entries = has_table(&transaction, "playkernel_entries")?;
    if is_new && has_entries {
        return Err(leftover_tables());
    }
    if is_new {
        transaction.execute_batch(include_str!("../sqlite.sql"))?;
        transaction.execute("INSERT INTO playkernel_meta VALUES (1, ?)", [id])?;
    }
    let meta = || transaction.query_one("SELECT format, id FROM playkernel_meta", [], |row| row.try_into());
    let (format, _) = meta()?;
    if format == 1 && !has_entries {
        transaction.execute_batch(include_str!("../sqlite-2.sql"))?;
    }
    if format == 1 && (is_new || opener == Opener::Server) {
        transaction.execute_batch(UPGRADE)?;
    }
    let meta = meta()?;
    transaction.commit()?;
    Ok(meta)
}

/// `table_exists` answers from the schema as this connection last read it, and another server may have changed that since.
fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?")?.exists([name])
}

pub fn check_fitness(connection: &mut Connection) -> StoreResult<()> {
    let columns = "SELECT s.id, s.expires, s.batch, p.player, p.owner, p.token, p.data, r.owner, r.player, r.token,
        l.id, l.player, l.kind, l.body, v.player, v.at, e.digest, e.list, e.stamp, e.player, e.number, e.at, e.note, last
        FROM playkernel_servers s, playkernel_profiles p, playkernel_requests r, playkernel_letters l,
        playkernel_visits v, playkernel_entries e, playkernel_stamp";
    match connection.prepare(columns) {
        Ok(_) => Ok(()),
        Err(error) => Err(StoreError::Unfit {
            problem: format!("SQLite: the tables are not as they were made: {error}"),
            mend: "undo that change, or restore a backup",
        }),
    }
}
