//! The operations on PostgreSQL. Each statement handles many players, through arrays.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;
use tokio_postgres::Row;

use super::connection::Link;
use super::{Fenced, ServerId, StoreResult, Tenure};
use crate::StoreError;
use crate::batch::Batch;
use crate::format::{EMPTY_PROFILE, Envelope, FORMAT};

/// A batch goes in statements of about this size, so that each fits in the server's working memory.
const CHUNK_BYTES: usize = 1 << 20;

fn names(players: &[PlayerId]) -> Vec<&str> {
    players.iter().map(PlayerId::as_str).collect()
}

fn player(row: &Row) -> PlayerId {
    row.get::<_, &str>("player").into()
}

fn chunks<T>(items: &[T], size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut filled = 0;
    let fits = |item: &T, _: &T| {
        filled += size(item) + 64;
        filled < CHUNK_BYTES || std::mem::take(&mut filled) == 0
    };
    items.chunk_by(fits).collect()
}

pub(super) async fn install(link: &mut Link, id: i64) -> StoreResult<(i64, i64)> {
    link.script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('playkernel_meta'))").await?;
    // Asked of the catalogue itself, since `to_regclass` may answer from a cache older than the lock.
    let installed =
        "SELECT 1 FROM pg_tables WHERE tablename = 'playkernel_meta' AND schemaname = ANY (current_schemas(false))";
    if link.query(installed, &[]).await?.is_empty() {
        link.script(include_str!("postgres.sql")).await?;
        link.execute("INSERT INTO playkernel_meta VALUES ($1, $2)", &[&FORMAT, &id]).await?;
    }
    let meta = link.query("SELECT format, id FROM playkernel_meta", &[]).await?;
    link.script("COMMIT").await?;
    meta.first()
        .map(|row| (row.get(0), row.get(1)))
        .ok_or_else(|| StoreError::Postgres("`playkernel_meta` is empty".into()))
}

pub(super) async fn renew(link: &mut Link, server: ServerId, lease: Duration) -> StoreResult<()> {
    let sql = "INSERT INTO playkernel_servers (id, expires) VALUES ($1, now() + make_interval(secs => $2))
        ON CONFLICT (id) DO UPDATE SET expires = excluded.expires";
    link.execute(sql, &[&server, &lease.as_secs_f64()]).await.map(drop)
}

pub(super) async fn resign(link: &mut Link, server: ServerId) -> StoreResult<()> {
    let sql =
        "WITH gone AS (DELETE FROM playkernel_servers WHERE id = $1) DELETE FROM playkernel_requests WHERE owner = $1";
    link.execute(sql, &[&server]).await.map(drop)
}

pub(super) async fn acquire(
    link: &mut Link,
    server: ServerId,
    players: Vec<PlayerId>,
    from_expired: bool,
) -> StoreResult<Vec<(Tenure, Vec<u8>)>> {
    // Rows are taken in one order, or skipped if locked, so servers never deadlock. No statement that locks also
    // returns profiles, since a paused reader would then hold the locks.
    let create = "INSERT INTO playkernel_profiles SELECT name, $2, 1, $3 FROM unnest($1::text[]) name
        WHERE NOT EXISTS (SELECT FROM playkernel_profiles WHERE player = name) ORDER BY name ON CONFLICT DO NOTHING";
    let ask = "INSERT INTO playkernel_requests
        SELECT owner, player, token FROM playkernel_profiles JOIN playkernel_servers ON id = owner
        WHERE player = ANY ($1) AND owner <> $2 ORDER BY owner, player ON CONFLICT DO NOTHING";
    // The row must be just as it was when its lease was looked at. Otherwise a lease newer than this statement's
    // snapshot would seem not to exist.
    let take = "WITH seen AS MATERIALIZED (
            SELECT player, token FROM playkernel_profiles WHERE player = ANY ($1) AND owner IS DISTINCT FROM $2
            AND NOT EXISTS (SELECT FROM playkernel_servers WHERE id = owner AND (expires > now() OR NOT $3))
        ), locked AS MATERIALIZED (
            SELECT player FROM playkernel_profiles JOIN seen USING (player, token) WHERE player = ANY ($1)
            FOR UPDATE OF playkernel_profiles SKIP LOCKED
        )
        UPDATE playkernel_profiles SET owner = $2, token = token + 1
        WHERE player = ANY (ARRAY(SELECT player FROM locked))";
    let read = "SELECT player, token, data FROM playkernel_profiles WHERE player = ANY ($1) AND owner = $2";
    let names = names(&players);
    if link.execute(create, &[&names, &server, &EMPTY_PROFILE]).await? < names.len() as u64 {
        link.execute(ask, &[&names, &server]).await?;
        link.execute(take, &[&names, &server, &from_expired]).await?;
    }
    Ok(link.query(read, &[&names, &server]).await?.iter().map(|row| ((player(row), row.get(1)), row.get(2))).collect())
}

pub(super) async fn release(link: &mut Link, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_profiles p SET owner = NULL FROM unnest($2::text[], $3::bigint[]) AS t (player, token)
        WHERE p.player = t.player AND p.token = t.token AND owner = $1";
    let (players, tokens): (Vec<_>, Vec<_>) = tenures.iter().map(|(player, token)| (player.as_str(), *token)).unzip();
    link.execute(sql, &[&server, &players, &tokens]).await.map(drop)
}

pub(super) async fn commit(link: &mut Link, server: ServerId, batch: Arc<Batch>) -> StoreResult<Fenced> {
    link.script("BEGIN").await?;
    // The lock also waits out an earlier attempt that is still running on a lost connection.
    let last = link.query("SELECT batch FROM playkernel_servers WHERE id = $1 FOR UPDATE", &[&server]).await?;
    if last.first().ok_or(StoreError::Unregistered)?.get::<_, i64>(0) >= batch.number {
        return link.script("ROLLBACK").await.map(|()| Fenced::new());
    }
    let fenced = save_rows(link, server, &batch).await?;
    if !fenced.is_empty() {
        return link.script("ROLLBACK").await.map(|()| fenced);
    }
    let envelopes: Vec<_> = batch.envelopes().collect();
    for chunk in chunks(&envelopes, |letter| letter.body.len()) {
        let (players, kinds, bodies): (Vec<_>, Vec<_>, Vec<_>) =
            chunk.iter().map(|it| (it.to.as_str(), &it.kind, &it.body)).collect();
        let sql = "INSERT INTO playkernel_letters (player, kind, body)
            SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])";
        link.execute(sql, &[&players, &kinds, &bodies]).await?;
    }
    let finish = "WITH gone AS (DELETE FROM playkernel_letters WHERE id = ANY ($3))
        UPDATE playkernel_servers SET batch = $2 WHERE id = $1";
    link.execute(finish, &[&server, &batch.number, &batch.applied().collect::<Vec<_>>()]).await?;
    link.script("COMMIT").await.map(|()| fenced)
}

async fn save_rows(link: &mut Link, server: ServerId, batch: &Batch) -> StoreResult<Fenced> {
    let save = "UPDATE playkernel_profiles p SET data = t.data
        FROM unnest($2::text[], $3::bigint[], $4::bytea[]) AS t (player, token, data)
        WHERE p.player = t.player AND p.token = t.token AND owner = $1";
    let lost = "SELECT player FROM unnest($2::text[], $3::bigint[]) AS t (player, token)
        WHERE NOT EXISTS (
            SELECT FROM playkernel_profiles p WHERE p.player = t.player AND p.token = t.token AND owner = $1
        )";
    let mut fenced = Fenced::new();
    for chunk in chunks(&batch.rows, |row| row.data.len()) {
        let (players, tokens, data): (Vec<_>, Vec<_>, Vec<_>) =
            chunk.iter().map(|row| (row.player.as_str(), row.token, &row.data)).collect();
        if link.execute(save, &[&server, &players, &tokens, &data]).await? < chunk.len() as u64 {
            fenced.extend(link.query(lost, &[&server, &players, &tokens]).await?.iter().map(player));
            if fenced.is_empty() {
                return Err(StoreError::Postgres("a save changed fewer rows than it should".into()));
            }
        }
    }
    Ok(fenced)
}

pub(super) async fn requests(link: &mut Link, server: ServerId) -> StoreResult<Vec<Tenure>> {
    let taken =
        link.query("DELETE FROM playkernel_requests WHERE owner = $1 RETURNING player, token", &[&server]).await?;
    Ok(taken.iter().map(|row| (player(row), row.get(1))).collect())
}

pub(super) async fn letters(
    link: &mut Link,
    players: Vec<PlayerId>,
    kinds: Option<Vec<String>>,
    skip: HashSet<i64>,
    limit: i64,
) -> StoreResult<Vec<(i64, Envelope)>> {
    let sql = "SELECT id, player, kind, body FROM playkernel_letters
        WHERE player = ANY ($1) AND ($2::text[] IS NULL OR kind = ANY ($2))
        AND id NOT IN (SELECT unnest($4::bigint[])) ORDER BY id LIMIT $3";
    let found = link.query(sql, &[&names(&players), &kinds, &limit, &Vec::from_iter(skip)]).await?;
    Ok(found.iter().map(|row| (row.get(0), Envelope { to: player(row), kind: row.get(2), body: row.get(3) })).collect())
}

pub(super) async fn players(link: &mut Link, after: String, limit: i64) -> StoreResult<Vec<PlayerId>> {
    let sql = "(SELECT player FROM playkernel_profiles WHERE player > $1 ORDER BY player LIMIT $2)
        UNION (SELECT DISTINCT player FROM playkernel_letters WHERE player > $1 ORDER BY player LIMIT $2)
        ORDER BY player LIMIT $2";
    Ok(link.query(sql, &[&after, &limit]).await?.iter().map(player).collect())
}

pub(super) async fn read(link: &mut Link, player: PlayerId) -> StoreResult<Option<Vec<u8>>> {
    Ok(link
        .query("SELECT data FROM playkernel_profiles WHERE player = $1", &[&player.as_str()])
        .await?
        .first()
        .map(|row| row.get(0)))
}

pub(super) async fn erase(link: &mut Link, player: PlayerId) -> StoreResult<()> {
    let sql = "WITH letters AS (DELETE FROM playkernel_letters WHERE player = $1),
        requests AS (DELETE FROM playkernel_requests WHERE player = $1)
        DELETE FROM playkernel_profiles WHERE player = $1";
    link.execute(sql, &[&player.as_str()]).await.map(drop)
}
