//! The operations on lists. Each is described where the `Store` lists it.
//!
//! Transactions commit in any order, so a stamp is a transaction's id, and a mark is a snapshot. No writer waits for another.

use playkernel::PlayerId;
use tokio_postgres::Row;

use super::connection::{Connection, Statement};
use super::operations::chunks;
use crate::StoreError;
use crate::batch::Batch;
use crate::entry::{Change, Digest, Entry, EntryWrite};
use crate::store::types::*;

/// Removes the entries with the digests `$1`: from the lists `$2`, pair by pair, or with none from every list.
pub(super) const REMOVE_ENTRIES: &str = "UPDATE playkernel_entries e
    SET stamp = DEFAULT, player = NULL, number = 0, at = extract(epoch FROM now()) * 1000, note = ''
    FROM unnest($1, $2) AS t (digest, list) WHERE e.digest = t.digest AND (t.list IS NULL OR e.list = t.list)";

pub(super) fn entry_statements(batch: &Batch) -> Vec<Statement<'_>> {
    let set = "INSERT INTO playkernel_entries (digest, list, player, number, at, note)
        SELECT * FROM unnest($1, $2, $3, $4, $5, $6) ON CONFLICT (digest, list) DO UPDATE
        SET stamp = DEFAULT, player = excluded.player, number = excluded.number, at = excluded.at, note = excluded.note";
    let (removals, settings): (Vec<&EntryWrite>, Vec<_>) = batch.entries().partition(|write| write.entry.is_none());
    let mut statements = Vec::new();
    for chunk in chunks(&settings, |write| write.size()) {
        let entries = || chunk.iter().flat_map(|&write| &write.entry);
        let statement = bind_keys(Statement::new(set), chunk)
            .bind(Vec::from_iter(entries().map(|entry| entry.player.as_str())))
            .bind(Vec::from_iter(entries().map(|entry| entry.number)))
            .bind(Vec::from_iter(entries().map(|entry| entry.at)))
            .bind(Vec::from_iter(entries().map(|entry| &*entry.note)));
        statements.push(statement);
    }
    if !removals.is_empty() {
        statements.push(bind_keys(Statement::new(REMOVE_ENTRIES), &removals));
    }
    statements
}

fn bind_keys<'a>(statement: Statement<'a>, writes: &[&'a EntryWrite]) -> Statement<'a> {
    let (digests, lists): (Vec<_>, Vec<_>) = writes.iter().map(|write| (&write.digest.0[..], &*write.list)).unzip();
    statement.bind(digests).bind(lists)
}

fn entry(row: &Row) -> Option<Entry> {
    let player = row.get::<_, Option<&str>>(0)?.into();
    Some(Entry { player, number: row.get(1), at: row.get(2), note: row.get::<_, &str>(3).into() })
}

pub async fn mark(connection: &Connection, lists: Vec<String>, since: Mark) -> StoreResult<(Mark, Vec<String>)> {
    let sql = "WITH present AS MATERIALIZED (
            SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS next,
            ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::bigint) AS pending
        )
        SELECT next, pending, (extract(epoch FROM now()) * 1000)::bigint, ARRAY(
            SELECT name FROM unnest($1) name, LATERAL (
                (SELECT FROM playkernel_entries WHERE list = name AND stamp >= $2 AND stamp < next ORDER BY stamp LIMIT 1)
                UNION ALL (SELECT FROM playkernel_entries WHERE list = name AND stamp = ANY ($3) ORDER BY stamp LIMIT 1)
                LIMIT 1
            ) changed
        )
        FROM present";
    let statement = Statement::new(sql).bind(Some(&lists[..])).bind(since.next).bind(since.pending);
    let rows = connection.in_index_order(statement).await?;
    let row = rows.first().ok_or_else(|| StoreError::Postgres("it gave no snapshot".into()))?;
    Ok((Mark { next: row.get(0), pending: row.get(1), time: row.get(2) }, row.get(3)))
}

pub async fn entries(connection: &Connection, query: EntryQuery, limit: usize) -> StoreResult<Vec<Change>> {
    let sql = "SELECT player, number, at, note, stamp, digest FROM playkernel_entries
        WHERE list = $1 AND (stamp, digest) > ($2, $3) AND stamp < $4 AND (stamp >= $5 OR stamp = ANY ($6))
        ORDER BY stamp, digest LIMIT $7";
    let (stamp, digest) = query.after;
    let statement = Statement::new(sql)
        .bind(query.list.as_str())
        .bind(stamp)
        .bind(&digest.0[..])
        .bind(query.before)
        .bind(query.since.next)
        .bind(query.since.pending)
        .bind(limit as i64);
    let mut changes = Vec::new();
    for row in connection.in_index_order(statement).await? {
        let digest = row.get::<_, &[u8]>(5).try_into();
        let digest = digest.map_err(|_| StoreError::Refused("PostgreSQL: an entry's digest is damaged".into()))?;
        changes.push(Change { stamp: row.get(4), digest: Digest(digest), entry: entry(&row) });
    }
    Ok(changes)
}

pub async fn forward_letters(connection: &Connection, players: Vec<PlayerId>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_letters l SET player = e.note FROM playkernel_entries e
        WHERE e.list = '@links' AND e.note = ANY ($1) AND l.player = e.player";
    connection.unless_locked(Statement::new(sql).bind(Vec::from_iter(players.iter().map(PlayerId::as_str)))).await?;
    Ok(())
}

pub async fn lists(connection: &Connection) -> StoreResult<Vec<String>> {
    let sql = "SELECT list FROM playkernel_entries WHERE list > $1 AND player IS NOT NULL ORDER BY list LIMIT 1";
    let mut lists: Vec<String> = Vec::new();
    loop {
        let last = lists.last().map_or("", |last| last);
        let Some(row) = connection.in_index_order(Statement::new(sql).bind(last)).await?.pop() else {
            return Ok(lists);
        };
        lists.push(row.get(0));
    }
}

pub async fn entries_of(connection: &Connection, player: PlayerId) -> StoreResult<Vec<(String, Entry)>> {
    let sql = "SELECT player, number, at, note, list FROM playkernel_entries
        WHERE digest = $1 OR (list = '@links' AND note = $2) ORDER BY list, player";
    let digest = Digest::of(player.as_str());
    let rows = connection.query(Statement::new(sql).bind(&digest.0[..]).bind(player.as_str())).await?;
    Ok(rows.iter().filter_map(|row| Some((row.get(4), entry(row)?))).collect())
}
