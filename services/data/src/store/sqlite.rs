//! The operations on SQLite, in a file or in memory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use playkernel::PlayerId;
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};

use super::{Fenced, ServerId, Store, StoreResult, Tenure};
use crate::StoreError;
use crate::batch::Batch;
use crate::format::{EMPTY_PROFILE, Envelope, FORMAT};

/// Profiles in memory, for tests. Clones share them, so a test can reboot, or run two servers.
#[derive(Clone, Default)]
pub struct MemoryStore(Sqlite);

impl From<MemoryStore> for Store {
    fn from(memory: MemoryStore) -> Self {
        Self::Sqlite(memory.0)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Sqlite {
    /// With none, it is in memory, and each operation runs at once on the caller's thread.
    file: Option<Arc<Path>>,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Sqlite {
    pub(super) fn file(path: PathBuf) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let Self { file, connection } = self.clone();
        let work = move || match &mut *connection.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(open) => operation(open),
            closed => operation(closed.insert(connect(file.as_deref())?)),
        };
        if self.file.is_some() { playkernel::blocking(work).await } else { work() }
    }
}

fn connect(file: Option<&Path>) -> StoreResult<Connection> {
    let Some(file) = file else { return Ok(Connection::open_in_memory()?) };
    let named = |cause: &dyn std::fmt::Display| StoreError::Sqlite(format!("{}: {cause}", file.display()));
    // Absolute, or SQLite would take "", ":memory:" and "file:…" for databases that vanish.
    let path = std::path::absolute(file).map_err(|error| named(&error))?;
    let connection = Connection::open_with_flags(path, OpenFlags::default()).map_err(|error| named(&error))?;
    // In WAL mode only FULL syncs each commit. Large pages hold several profiles each, so a batch writes fewer.
    let pragmas = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
        PRAGMA fullfsync = ON; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 4096";
    // Switching to WAL does not wait for a lock as other statements do, so two first boots at once could collide.
    let attempt = || connection.execute_batch(pragmas);
    let is_busy = |error: &rusqlite::Error| error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy);
    let retry = |result: rusqlite::Result<()>, _| match result {
        Err(error) if is_busy(&error) => {
            std::thread::sleep(Duration::from_millis(50));
            attempt()
        }
        other => other,
    };
    (0..3).fold(attempt(), retry).map_err(|error| named(&error))?;
    Ok(connection)
}

fn player_at(row: &Row<'_>, column: usize) -> rusqlite::Result<PlayerId> {
    Ok(row.get_ref(column)?.as_str()?.into())
}

pub(super) fn install(connection: &mut Connection, id: i64) -> StoreResult<(i64, i64)> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    if !transaction.table_exists(None, "playkernel_meta")? {
        transaction.execute_batch(include_str!("sqlite.sql"))?;
        transaction.execute("INSERT INTO playkernel_meta VALUES (?, ?)", [FORMAT, id])?;
    }
    let meta = transaction.query_one("SELECT format, id FROM playkernel_meta", [], |row| row.try_into())?;
    transaction.commit()?;
    Ok(meta)
}

pub(super) fn renew(connection: &mut Connection, server: ServerId, lease: Duration) -> StoreResult<()> {
    let sql = "INSERT INTO playkernel_servers (id, expires) VALUES (?, unixepoch('subsec') + ?)
        ON CONFLICT DO UPDATE SET expires = excluded.expires";
    connection.prepare_cached(sql)?.execute(params![server, lease.as_secs_f64()])?;
    Ok(())
}

pub(super) fn resign(connection: &mut Connection, server: ServerId) -> StoreResult<()> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    transaction.execute("DELETE FROM playkernel_servers WHERE id = ?", [server])?;
    transaction.execute("DELETE FROM playkernel_requests WHERE owner = ?", [server])?;
    Ok(transaction.commit()?)
}

pub(super) fn acquire(
    connection: &mut Connection,
    server: ServerId,
    players: Vec<PlayerId>,
    from_expired: bool,
) -> StoreResult<Vec<(Tenure, Vec<u8>)>> {
    let ask = "INSERT OR REPLACE INTO playkernel_requests
        SELECT owner, player, token FROM playkernel_profiles JOIN playkernel_servers ON id = owner
        WHERE player = ?1 AND owner <> ?2";
    let take = "INSERT INTO playkernel_profiles VALUES (?1, ?2, 1, ?3)
        ON CONFLICT DO UPDATE SET token = token + (owner IS NOT ?2), owner = ?2
        WHERE owner = ?2 OR NOT EXISTS (
            SELECT 1 FROM playkernel_servers WHERE id = owner AND (expires > unixepoch('subsec') OR NOT ?4)
        )
        RETURNING token, data";
    let (transaction, mut taken) = (connection.transaction_with_behavior(Immediate)?, Vec::new());
    for player in players {
        transaction.prepare_cached(ask)?.execute(params![player.as_str(), server])?;
        let arguments = params![player.as_str(), server, EMPTY_PROFILE, from_expired];
        let row: Option<(i64, Vec<u8>)> =
            transaction.prepare_cached(take)?.query_one(arguments, |row| row.try_into()).optional()?;
        taken.extend(row.map(|(token, data)| ((player, token), data)));
    }
    transaction.commit()?;
    Ok(taken)
}

pub(super) fn release(connection: &mut Connection, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_profiles SET owner = NULL WHERE player = ? AND owner = ? AND token = ?";
    let transaction = connection.transaction_with_behavior(Immediate)?;
    for (player, token) in tenures {
        transaction.prepare_cached(sql)?.execute(params![player.as_str(), server, token])?;
    }
    Ok(transaction.commit()?)
}

pub(super) fn commit(connection: &mut Connection, server: ServerId, batch: Arc<Batch>) -> StoreResult<Fenced> {
    let (transaction, mut fenced) = (connection.transaction_with_behavior(Immediate)?, Fenced::new());
    let last = transaction
        .query_one("SELECT batch FROM playkernel_servers WHERE id = ?", [server], |row| row.get::<_, i64>(0));
    if last.optional()?.ok_or(StoreError::Unregistered)? >= batch.number {
        return Ok(fenced);
    }
    let mut save = transaction
        .prepare_cached("UPDATE playkernel_profiles SET data = ? WHERE player = ? AND owner = ? AND token = ?")?;
    for row in &batch.rows {
        if save.execute(params![row.data, row.player.as_str(), server, row.token])? == 0 {
            fenced.insert(row.player.clone());
        }
    }
    drop(save);
    if fenced.is_empty() {
        for id in batch.applied() {
            transaction.prepare_cached("DELETE FROM playkernel_letters WHERE id = ?")?.execute([id])?;
        }
        for Envelope { to, kind, body } in batch.envelopes() {
            let sql = "INSERT INTO playkernel_letters (player, kind, body) VALUES (?, ?, ?)";
            transaction.prepare_cached(sql)?.execute(params![to.as_str(), kind, body])?;
        }
        transaction.execute("UPDATE playkernel_servers SET batch = ? WHERE id = ?", [batch.number, server])?;
        transaction.commit()?;
    }
    Ok(fenced)
}

pub(super) fn requests(connection: &mut Connection, server: ServerId) -> StoreResult<Vec<Tenure>> {
    let mut take =
        connection.prepare_cached("DELETE FROM playkernel_requests WHERE owner = ? RETURNING player, token")?;
    Ok(take.query_map([server], |row| Ok((player_at(row, 0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}

pub(super) fn letters(
    connection: &mut Connection,
    players: Vec<PlayerId>,
    kinds: Option<Vec<String>>,
    skip: HashSet<i64>,
    limit: i64,
) -> StoreResult<Vec<(i64, Envelope)>> {
    let transaction = connection.transaction()?;
    let mut find =
        transaction.prepare_cached("SELECT id, kind, body FROM playkernel_letters WHERE player = ? ORDER BY id")?;
    let mut letters = Vec::new();
    for to in players {
        let found = find.query_map([to.as_str()], |row| {
            Ok((row.get(0)?, Envelope { to: to.clone(), kind: row.get(1)?, body: row.get(2)? }))
        })?;
        let unwanted = |(id, letter): &(i64, Envelope)| {
            skip.contains(id) || kinds.as_ref().is_some_and(|kinds| !kinds.contains(&letter.kind))
        };
        for letter in found.filter(|letter| !letter.as_ref().is_ok_and(unwanted)).take(limit as usize - letters.len()) {
            letters.push(letter?);
        }
    }
    Ok(letters)
}

pub(super) fn players(connection: &mut Connection, after: String, limit: i64) -> StoreResult<Vec<PlayerId>> {
    let sql = "SELECT player FROM playkernel_profiles WHERE player > ?1
        UNION SELECT player FROM playkernel_letters WHERE player > ?1 ORDER BY player LIMIT ?2";
    Ok(connection.prepare(sql)?.query_map(params![after, limit], |row| player_at(row, 0))?.collect::<Result<_, _>>()?)
}

pub(super) fn read(connection: &mut Connection, player: PlayerId) -> StoreResult<Option<Vec<u8>>> {
    let sql = "SELECT data FROM playkernel_profiles WHERE player = ?";
    Ok(connection.query_one(sql, [player.as_str()], |row| row.get(0)).optional()?)
}

pub(super) fn erase(connection: &mut Connection, player: PlayerId) -> StoreResult<()> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    for table in ["profiles", "letters", "requests"] {
        transaction.execute(&format!("DELETE FROM playkernel_{table} WHERE player = ?"), [player.as_str()])?;
    }
    Ok(transaction.commit()?)
}
