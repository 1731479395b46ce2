//! The operations that delete. Each is described where the `Store` lists it.

use std::time::Duration;

use playkernel::PlayerId;
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, params};

use super::entries::{REMOVE_ENTRIES, next_stamp};
use super::operations::player_at;
use crate::StoreError;
use crate::entry::Digest;
use crate::store::types::*;

/// The guests who have been away for `?1` seconds, whom no server has, and who are not linked.
///
/// The `+` keeps that bound off the index, or each page would be sought from the first guest on.
const ABSENT_GUESTS: &str = "SELECT player FROM playkernel_profiles p
    WHERE +player >= 'guest-' AND player < 'guest.'
    AND max(
        (SELECT at FROM playkernel_visits WHERE player = ''),
        coalesce((SELECT at FROM playkernel_visits WHERE player = p.player), 0)
    ) < unixepoch('subsec') - ?1
    AND NOT EXISTS (SELECT 1 FROM playkernel_servers WHERE id = owner)
    AND NOT EXISTS (SELECT 1 FROM playkernel_entries WHERE list = '@links' AND note = p.player)";

fn absent_guests_sql(absence: Absence) -> String {
    let mut sql = ABSENT_GUESTS.to_owned();
    if absence.spares_those_with_letters {
        sql += " AND NOT EXISTS (SELECT 1 FROM playkernel_letters WHERE player = p.player)";
    }
    sql
}

pub fn expire(connection: &mut Connection, expired: Expired) -> StoreResult<()> {
    let old_keys = "DELETE FROM playkernel_visits WHERE player IN (
            SELECT player FROM playkernel_visits INDEXED BY playkernel_visits_of_keys
            WHERE player > '' AND player < ' ' AND at < unixepoch('subsec') - ? LIMIT ?
        ) RETURNING player";
    let removals = "DELETE FROM playkernel_entries WHERE (digest, list) IN (
            SELECT digest, list FROM playkernel_entries
            WHERE player IS NULL AND at < (unixepoch('subsec') - ?) * 1000 LIMIT ?
        )";
    let old_lists = "DELETE FROM playkernel_entries WHERE (digest, list) IN (
            SELECT digest, list FROM playkernel_entries WHERE list >= ? AND list < ? LIMIT ?
        )";
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let keys: Vec<PlayerId> = transaction
        .prepare_cached(old_keys)?
        .query_map(params![expired.key_age.as_secs_f64(), SWEPT_ROWS], |row| player_at(row, 0))?
        .collect::<Result<_, _>>()?;
    for key in keys {
        transaction.prepare_cached("DELETE FROM playkernel_profiles WHERE player = ?")?.execute([key.as_str()])?;
    }
    transaction.execute(removals, params![REMOVAL_RETENTION.as_secs_f64(), SWEPT_ROWS])?;
    for (low, high) in expired.lists {
        if transaction.prepare_cached(old_lists)?.execute(params![low, high, SWEPT_ROWS])? > 0 {
            break;
        }
    }
    Ok(transaction.commit()?)
}

pub fn erase(connection: &mut Connection, ids: Vec<PlayerId>) -> StoreResult<()> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    for id in &ids {
        delete(&transaction, id)?;
    }
    transaction.commit()?;
    scrub(connection).map_err(|cause| {
        let mend = "erase any player again once that is mended";
        StoreError::Sqlite(format!("the rows are deleted, but may still be readable in the file: {cause}; {mend}"))
    })
}

fn delete(connection: &Connection, player: &PlayerId) -> rusqlite::Result<()> {
    for table in ["profiles", "letters", "requests", "visits"] {
        let sql = format!("DELETE FROM playkernel_{table} WHERE player = ?");
        connection.prepare_cached(&sql)?.execute([player.as_str()])?;
    }
    let arguments = params![next_stamp(connection)?, Digest::of(player.as_str()).0];
    let remove = format!("{REMOVE_ENTRIES} WHERE digest = ?2 AND list <> '@bans'");
    connection.prepare_cached(&remove)?.execute(arguments)?;
    Ok(())
}

/// Every earlier version of a row may still lie in the file's free space, or in its log.
fn scrub(connection: &Connection) -> Result<(), String> {
    connection.execute_batch("VACUUM").map_err(|error| error.to_string())?;
    // A live server may be in the middle of a checkpoint of its own, which is not waited for.
    for _ in 0..50 {
        match connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)) {
            Ok(false) => return Ok(()),
            Ok(true) => std::thread::sleep(Duration::from_millis(20)),
            Err(error) => return Err(error.to_string()),
        }
    }
    Err("another program is in the middle of a long read".into())
}

pub fn absent_guests(
    connection: &mut Connection,
    absence: Absence,
    after: String,
    limit: i64,
) -> StoreResult<Vec<PlayerId>> {
    let absent = absent_guests_sql(absence);
    let mut page = connection.prepare(&format!("{absent} AND player > max(?2, 'guest') ORDER BY player LIMIT ?3"))?;
    let guests = page.query_map(params![absence.length.as_secs_f64(), after, limit], |row| player_at(row, 0))?;
    Ok(guests.collect::<Result<_, _>>()?)
}

pub fn prune(connection: &mut Connection, guests: Vec<PlayerId>, absence: Absence) -> StoreResult<usize> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let absent = absent_guests_sql(absence);
    let mut is_absent = transaction.prepare(&format!("{absent} AND player = ?2"))?;
    let mut pruned = 0;
    for guest in guests {
        if is_absent.exists(params![absence.length.as_secs_f64(), guest.as_str()])? {
            delete(&transaction, &guest)?;
            pruned += 1;
        }
    }
    drop(is_absent);
    transaction.commit()?;
    Ok(pruned)
}
