//! The operations on SQLite. Each is described where the `Store` lists it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::entries::write_entries;
use crate::StoreError;
use crate::batch::Batch;
use crate::files::{create_private, sync_folder_of};
use crate::format::{EMPTY_PROFILE, Envelope};
use crate::row_id::{is_dated, is_record};
use crate::store::types::*;

pub(super) fn player_at(row: &Row<'_>, column: usize) -> rusqlite::Result<PlayerId> {
    Ok(row.get_ref(column)?.as_str()?.into())
}

pub fn renew(connection: &mut Connection, server: ServerId, lease: Duration) -> StoreResult<bool> {
    let is_live = "SELECT 1 FROM playkernel_servers WHERE id = ? AND expires > unixepoch('subsec')";
    let extend = "INSERT INTO playkernel_servers (id, expires) VALUES (?, unixepoch('subsec') + ?)
        ON CONFLICT DO UPDATE SET expires = excluded.expires";
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let was_live = transaction.prepare_cached(is_live)?.exists([server])?;
    transaction.prepare_cached(extend)?.execute(params![server, lease.as_secs_f64()])?;
    transaction.commit()?;
    // People copy or keep the main file without its log, so it should never be far behind. The next renewal tries again.
    _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    Ok(was_live)
}

pub fn resign(connection: &mut Connection, server: ServerId) -> StoreResult<()> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    transaction.execute("DELETE FROM playkernel_servers WHERE id = ?", [server])?;
    transaction.execute("DELETE FROM playkernel_requests WHERE owner = ?", [server])?;
    Ok(transaction.commit()?)
}

pub fn revoke(connection: &mut Connection, server: ServerId, if_expires: Option<f64>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_servers SET expires = unixepoch('subsec') - ?3
        WHERE id = ?1 AND (?2 IS NULL OR expires = ?2)";
    connection.execute(sql, params![server, if_expires, REVOKED_AGE.as_secs_f64()])?;
    Ok(())
}

pub fn sweep(connection: &mut Connection) -> StoreResult<()> {
    let requests = "DELETE FROM playkernel_requests
        WHERE owner NOT IN (SELECT id FROM playkernel_servers WHERE expires > unixepoch('subsec'))";
    let servers = "DELETE FROM playkernel_servers WHERE expires < unixepoch('subsec') - ?";
    connection.execute(requests, [])?;
    connection.execute(servers, [SERVER_RETENTION.as_secs_f64()])?;
    Ok(())
}

pub fn requests(connection: &mut Connection, server: ServerId) -> StoreResult<Vec<Request>> {
    let sql = "DELETE FROM playkernel_requests WHERE owner = ? RETURNING player, token";
    let mut take = connection.prepare_cached(sql)?;
    let requests = take.query_map([server], |row| Ok(Request::from_row(player_at(row, 0)?, row.get(1)?)))?;
    Ok(requests.collect::<Result<_, _>>()?)
}

pub fn lost(connection: &mut Connection, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<Vec<Tenure>> {
    let transaction = connection.transaction()?;
    let mut holds =
        transaction.prepare_cached("SELECT 1 FROM playkernel_profiles WHERE player = ? AND owner = ? AND token = ?")?;
    let mut lost = Vec::new();
    for (player, token) in tenures {
        if !holds.exists(params![player.as_str(), server, token])? {
            lost.push((player, token));
        }
    }
    Ok(lost)
}

pub fn release(connection: &mut Connection, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_profiles SET owner = NULL WHERE player = ? AND owner = ? AND token = ?";
    let drop_if_empty =
        "DELETE FROM playkernel_profiles WHERE player = ? AND owner = ? AND token = ? AND length(data) = 1";
    let transaction = connection.transaction_with_behavior(Immediate)?;
    for (player, token) in tenures {
        let arguments = params![player.as_str(), server, token];
        if is_record(&player) {
            transaction.prepare_cached(drop_if_empty)?.execute(arguments)?;
        }
        transaction.prepare_cached(sql)?.execute(arguments)?;
    }
    Ok(transaction.commit()?)
}

/// There is no network to be slow, so each profile is read whole, until the budget is spent.
pub fn load(connection: &mut Connection, query: LoadQuery, wanted: Vec<Wanted>) -> StoreResult<Vec<(PlayerId, Claim)>> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let mut claims = Vec::new();
    let mut bytes_read = 0;
    for Wanted { player, .. } in wanted {
        let claim = claim(&transaction, &query, &player)?;
        if let Claim::Taken { size, .. } = claim {
            bytes_read += size;
        }
        claims.push((player, claim));
        if bytes_read > query.budget {
            break;
        }
    }
    transaction.commit()?;
    Ok(claims)
}

fn claim(connection: &Connection, query: &LoadQuery, player: &PlayerId) -> StoreResult<Claim> {
    let other_owner = "SELECT id, expires, expires > unixepoch('subsec') - ?3, token
        FROM playkernel_profiles JOIN playkernel_servers ON id = owner WHERE player = ?1 AND owner <> ?2";
    let ask =
        "INSERT INTO playkernel_requests VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET token = ?3 WHERE token <> ?3";
    let take = "INSERT INTO playkernel_profiles VALUES (?1, ?2, 1, ?3)
        ON CONFLICT DO UPDATE SET token = token + (owner IS NOT ?2), owner = ?2 RETURNING token, data";
    let visit = "INSERT INTO playkernel_visits VALUES (?1, unixepoch('subsec'))
        ON CONFLICT DO UPDATE SET at = excluded.at WHERE at < excluded.at - ?2";

    let arguments = params![player.as_str(), query.server, query.grace()];
    let owner: Option<(ServerId, f64, bool, i64)> =
        connection.prepare_cached(other_owner)?.query_one(arguments, |row| row.try_into()).optional()?;
    if let Some((server, expires, is_live, token)) = owner {
        connection.prepare_cached(ask)?.execute(params![server, player.as_str(), token * query.asker.sign()])?;
        if is_live {
            return Ok(Claim::Busy(Some(Lease { server, expires })));
        }
    }
    if is_dated(player) {
        connection.prepare_cached(visit)?.execute(params![player.as_str(), VISIT_PRECISION.as_secs_f64()])?;
    }
    let arguments = params![player.as_str(), query.server, EMPTY_PROFILE];
    let (token, bytes): (i64, Vec<u8>) = connection.prepare_cached(take)?.query_one(arguments, |row| row.try_into())?;
    Ok(Claim::Taken { token, size: bytes.len(), bytes })
}

pub fn letters(
    connection: &mut Connection,
    query: Arc<LetterQuery>,
    players: Vec<PlayerId>,
) -> StoreResult<Vec<(i64, Envelope)>> {
    let transaction = connection.transaction()?;
    let mut waiting = Vec::new();
    for player in &players {
        waiting.extend(waiting_letters(&transaction, &query, player)?.into_iter().map(|id| (id, player)));
    }
    waiting.sort_unstable_by_key(|&(id, _)| id);
    waiting.truncate(query.count);

    let mut read = transaction.prepare_cached("SELECT kind, body FROM playkernel_letters WHERE id = ?")?;
    let mut letters = Vec::new();
    let mut bytes_read = 0;
    for (id, player) in waiting {
        if bytes_read >= query.budget {
            break;
        }
        let (kind, body): (String, Vec<u8>) = read.query_one([id], |row| row.try_into())?;
        bytes_read += body.len();
        letters.push((id, Envelope { to: player.clone(), kind, body, sequence: 0 }));
    }
    Ok(letters)
}

fn waiting_letters(connection: &Connection, query: &LetterQuery, player: &PlayerId) -> rusqlite::Result<Vec<i64>> {
    let mut find = connection.prepare_cached("SELECT id, kind FROM playkernel_letters WHERE player = ? ORDER BY id")?;
    let mut rows = find.query([player.as_str()])?;
    let mut ids = Vec::new();
    while ids.len() < query.per_player
        && let Some(row) = rows.next()?
    {
        let id = row.get(0)?;
        if query.skip.contains(&id) {
            continue;
        }
        let kind = row.get_ref(1)?.as_str()?;
        if query.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|known| known == kind)) {
            ids.push(id);
        }
    }
    Ok(ids)
}

pub fn commit(connection: &mut Connection, server: ServerId, batch: Arc<Batch>) -> StoreResult<Fenced> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    if batch.is_stored(stored_number(&transaction, server)?)? {
        return Ok(Fenced::new());
    }
    let fenced = write(&transaction, server, &batch)?;
    if fenced.is_empty() {
        let sql = "UPDATE playkernel_servers SET batch = ? WHERE id = ?";
        let finished = transaction.execute(sql, [batch.number, server]).and_then(|_| transaction.commit());
        finished.map_err(|error| StoreError::Sqlite(error.to_string()))?;
    }
    Ok(fenced)
}

pub fn rehearse(connection: &mut Connection, server: ServerId, batch: Batch) -> StoreResult<()> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    write(&transaction, server, &batch)?;
    Ok(transaction.rollback()?)
}

fn write(connection: &Connection, server: ServerId, batch: &Batch) -> StoreResult<Fenced> {
    let save = "UPDATE playkernel_profiles SET data = ? WHERE player = ? AND owner = ? AND token = ?";
    let mut save = connection.prepare_cached(save)?;
    let mut fenced = Fenced::new();
    for row in &batch.rows {
        if save.execute(params![&row.data[..], row.player.as_str(), server, row.token])? == 0 {
            fenced.insert(row.player.clone());
        }
    }
    // Whatever is wrong with the other tables, saves that do not involve them can go on.
    let written = write_letters(connection, batch).and_then(|()| write_entries(connection, batch));
    written.map_err(|error| match StoreError::from(error) {
        StoreError::Sqlite(cause) if cause.starts_with("no such") => StoreError::Refused(format!("SQLite: {cause}")),
        other => other,
    })?;
    Ok(fenced)
}

fn write_letters(connection: &Connection, batch: &Batch) -> rusqlite::Result<()> {
    for id in batch.applied() {
        connection.prepare_cached("DELETE FROM playkernel_letters WHERE id = ?")?.execute([id])?;
    }
    for Envelope { to, kind, body, .. } in batch.envelopes() {
        let sql = "INSERT INTO playkernel_letters (player, kind, body) VALUES (?, ?, ?)";
        connection.prepare_cached(sql)?.execute(params![to.as_str(), kind, body])?;
    }
    Ok(())
}

pub fn last_batch(connection: &mut Connection, server: ServerId) -> StoreResult<i64> {
    stored_number(connection, server)
}

fn stored_number(connection: &Connection, server: ServerId) -> StoreResult<i64> {
    let number = connection.query_one("SELECT batch FROM playkernel_servers WHERE id = ?", [server], |row| row.get(0));
    number.optional().map_err(|error| StoreError::Sqlite(error.to_string()))?.ok_or(StoreError::Unregistered)
}

pub fn players(connection: &mut Connection, after: String, limit: i64) -> StoreResult<Vec<PlayerId>> {
    let sql = "SELECT player FROM playkernel_profiles WHERE player > ?1 AND player >= ' '
        UNION SELECT player FROM playkernel_letters WHERE player > ?1 ORDER BY player LIMIT ?2";
    Ok(connection.prepare(sql)?.query_map(params![after, limit], |row| player_at(row, 0))?.collect::<Result<_, _>>()?)
}

pub fn read(connection: &mut Connection, player: PlayerId) -> StoreResult<Option<Vec<u8>>> {
    let sql = "SELECT data FROM playkernel_profiles WHERE player = ?";
    Ok(connection.prepare_cached(sql)?.query_one([player.as_str()], |row| row.get(0)).optional()?)
}

pub fn find(connection: &mut Connection, range: Range) -> StoreResult<Vec<(PlayerId, usize)>> {
    let sql = "SELECT player, length(data) FROM playkernel_profiles
        WHERE player BETWEEN ? AND ? AND (player >= ' ' OR length(data) > 1) ORDER BY player LIMIT ?";
    let mut find = connection.prepare_cached(sql)?;
    let arguments = params![range.low, range.high, range.limit as i64];
    let rows = find.query_map(arguments, |row| Ok((player_at(row, 0)?, row.get::<_, i64>(1)? as usize)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn back_up(connection: &mut Connection, to: &Path) -> StoreResult<()> {
    let named =
        |cause: String| StoreError::Sqlite(format!("the backup cannot be written to {}: {cause}", to.display()));
    drop(create_private(to).map_err(|error| named(error.to_string()))?);
    copy_into(connection, to).map_err(|error| {
        _ = std::fs::remove_file(to);
        named(error.to_string())
    })
}

fn copy_into(connection: &Connection, to: &Path) -> playkernel::ServiceResult {
    let to = std::path::absolute(to)?;
    connection.execute("VACUUM INTO ?", [to.to_str().ok_or("its name is not UTF-8")?])?;
    // No server of the original will be running when the copy is used.
    let revoke_all = "UPDATE playkernel_servers SET expires = unixepoch('subsec') - ?";
    Connection::open(&to)?.execute(revoke_all, [REVOKED_AGE.as_secs_f64()])?;
    std::fs::File::options().write(true).open(&to)?.sync_all()?;
    Ok(sync_folder_of(&to)?)
}
