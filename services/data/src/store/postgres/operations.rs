//! The operations on PostgreSQL. Each is described where the `Store` lists it, and handles many players at once.

use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;
use tokio_postgres::Row;

use super::connection::{Connection, Statement};
use super::entries::entry_statements;
use super::errors::{for_everyone, unreachable};
use crate::StoreError;
use crate::batch::Batch;
use crate::format::{EMPTY_PROFILE, Envelope};
use crate::row_id::is_dated;
use crate::store::types::*;

/// A batch goes in statements of about this size, so that each fits in the server's working memory.
const CHUNK_BYTES: usize = 1 << 20;
/// Waiting for a table is everyone's trouble. After that, a row that somebody has locked must not hold up the rest.
const LOCK_PROFILES: &str = "LOCK TABLE playkernel_profiles IN ROW EXCLUSIVE MODE; SET LOCAL lock_timeout = 200";

pub(super) fn player(row: &Row) -> PlayerId {
    row.get::<_, &str>("player").into()
}

fn bind_tenures<'a>(statement: Statement<'a>, tenures: &'a [Tenure]) -> Statement<'a> {
    let (players, tokens): (Vec<_>, Vec<_>) = tenures.iter().map(|(player, token)| (player.as_str(), *token)).unzip();
    statement.bind(players).bind(tokens)
}

pub(super) fn chunks<T>(mut items: &[T], size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut chunks = Vec::new();
    while !items.is_empty() {
        let mut length = 0;
        let mut filled = 0;
        while length < items.len() && filled < CHUNK_BYTES {
            filled += size(&items[length]);
            length += 1;
        }
        chunks.extend(items.split_off(..length));
    }
    chunks
}

pub async fn renew(connection: &Connection, server: ServerId, lease: Duration) -> StoreResult<bool> {
    let sql = "WITH extended AS (
            INSERT INTO playkernel_servers (id, expires) VALUES ($1, now() + make_interval(secs => $2))
            ON CONFLICT (id) DO UPDATE SET expires = excluded.expires
        )
        SELECT 1 FROM playkernel_servers WHERE id = $1 AND expires > now()";
    let was_live = connection.write(Statement::new(sql).bind(server).bind(lease.as_secs_f64())).await?;
    Ok(!was_live.is_empty())
}

pub async fn resign(connection: &Connection, server: ServerId) -> StoreResult<()> {
    let sql =
        "WITH gone AS (DELETE FROM playkernel_servers WHERE id = $1) DELETE FROM playkernel_requests WHERE owner = $1";
    connection.write(Statement::new(sql).bind(server)).await?;
    Ok(())
}

pub async fn revoke(connection: &Connection, server: ServerId, if_expires: Option<f64>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_servers SET expires = now() - make_interval(secs => $3)
        WHERE id = $1 AND ($2 IS NULL OR extract(epoch FROM expires)::float8 = $2)";
    connection.write(Statement::new(sql).bind(server).bind(if_expires).bind(REVOKED_AGE.as_secs_f64())).await?;
    Ok(())
}

pub async fn sweep(connection: &Connection) -> StoreResult<()> {
    let sql = "WITH unheard AS (
            DELETE FROM playkernel_requests WHERE (owner, player) IN (
                SELECT owner, player FROM playkernel_requests
                WHERE owner NOT IN (SELECT id FROM playkernel_servers WHERE expires > now()) FOR UPDATE SKIP LOCKED
            )
        )
        DELETE FROM playkernel_servers WHERE id IN (
            SELECT id FROM playkernel_servers WHERE expires < now() - make_interval(secs => $1) FOR UPDATE SKIP LOCKED
        )";
    connection.unless_locked(Statement::new(sql).bind(SERVER_RETENTION.as_secs_f64())).await?;
    Ok(())
}

pub async fn requests(connection: &Connection, server: ServerId) -> StoreResult<Vec<Request>> {
    let sql = "DELETE FROM playkernel_requests WHERE owner = $1 RETURNING player, token";
    let taken = connection.unless_locked(Statement::new(sql).bind(server)).await?;
    Ok(taken.iter().map(|row| Request::from_row(player(row), row.get("token"))).collect())
}

pub async fn lost(connection: &Connection, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<Vec<Tenure>> {
    let sql = "SELECT player, token FROM unnest($2, $3) AS t (player, token)
        WHERE NOT EXISTS (
            SELECT FROM playkernel_profiles p WHERE p.player = t.player AND p.token = t.token AND owner = $1
        )";
    let rows = connection.query(bind_tenures(Statement::new(sql).bind(server), &tenures)).await?;
    Ok(rows.iter().map(|row| (player(row), row.get("token"))).collect())
}

pub async fn release(connection: &Connection, server: ServerId, tenures: Vec<Tenure>) -> StoreResult<()> {
    // A locked row stays ours until another server asks for it.
    let sql = "WITH locked AS MATERIALIZED (
            SELECT player, player < ' ' AND octet_length(data) = 1 AS is_empty_record
            FROM playkernel_profiles JOIN unnest($2, $3) AS t (player, token) USING (player, token)
            WHERE player = ANY ($2) AND owner = $1 FOR UPDATE OF playkernel_profiles SKIP LOCKED
        ), dropped AS (
            DELETE FROM playkernel_profiles WHERE player = ANY (ARRAY(SELECT player FROM locked WHERE is_empty_record))
        )
        UPDATE playkernel_profiles SET owner = NULL
        WHERE player = ANY (ARRAY(SELECT player FROM locked WHERE NOT is_empty_record))";
    connection.write(bind_tenures(Statement::new(sql).bind(server), &tenures)).await?;
    Ok(())
}

pub async fn load(
    connection: &Connection,
    query: LoadQuery,
    wanted: Vec<Wanted>,
) -> StoreResult<Vec<(PlayerId, Claim)>> {
    // Rows are taken in one order, or skipped if locked, so servers never deadlock.
    let create = "INSERT INTO playkernel_profiles SELECT name, $2, 1, $3 FROM unnest($1) name
        WHERE NOT EXISTS (SELECT FROM playkernel_profiles WHERE player = name) ORDER BY name ON CONFLICT DO NOTHING";
    let ask = "INSERT INTO playkernel_requests
        SELECT owner, player, token * $3 FROM playkernel_profiles JOIN playkernel_servers ON id = owner
        WHERE player = ANY ($1) AND owner <> $2 ORDER BY owner, player ON CONFLICT DO NOTHING";
    // The row must be just as it was when its lease was looked at. Otherwise a lease newer than this statement's
    // snapshot would seem not to exist.
    let take = "WITH seen AS MATERIALIZED (
            SELECT player, token FROM playkernel_profiles WHERE player = ANY ($1) AND owner IS DISTINCT FROM $2
            AND NOT EXISTS (
                SELECT FROM playkernel_servers WHERE id = owner AND expires > now() - make_interval(secs => $3)
            )
        ), locked AS MATERIALIZED (
            SELECT player FROM playkernel_profiles JOIN seen USING (player, token) WHERE player = ANY ($1)
            FOR UPDATE OF playkernel_profiles SKIP LOCKED
        )
        UPDATE playkernel_profiles SET owner = $2, token = token + 1
        WHERE player = ANY (ARRAY(SELECT player FROM locked))";
    let visit = "INSERT INTO playkernel_visits SELECT player, now() FROM playkernel_profiles p
        WHERE player = ANY ($1) AND owner = $2 AND NOT EXISTS (
            SELECT FROM playkernel_visits WHERE player = p.player AND at > now() - make_interval(secs => $3)
        )
        ON CONFLICT (player) DO UPDATE SET at = excluded.at";
    // The budget goes to those with least left to read. This follows the commit, or a paused reader would hold locks.
    let read = "WITH wanted AS MATERIALIZED (
            SELECT player, start, CASE WHEN owner = $2 THEN greatest(octet_length(data) - start, 0) ELSE 0 END AS unread
            FROM unnest($1, $3) AS w (player, start) JOIN playkernel_profiles USING (player) WHERE player = ANY ($1)
        ), shares AS MATERIALIZED (
            SELECT player, start, least(unread, $4 + unread - sum(unread) OVER (ORDER BY unread, player)) AS share
            FROM wanted
        )
        SELECT player, token, octet_length(data) AS size, owner, extract(epoch FROM expires)::float8 AS expires,
            CASE WHEN share > 0 THEN substring(data FROM start::int + 1 FOR share::int) ELSE '' END AS bytes
        FROM shares JOIN playkernel_profiles USING (player) LEFT JOIN playkernel_servers ON id = owner
        WHERE player = ANY ($1)";

    let names: Vec<_> = wanted.iter().map(|wanted| wanted.player.as_str()).collect();
    let offsets: Vec<_> = wanted.iter().map(|wanted| wanted.offset as i64).collect();
    let about_them = |sql| Statement::new(sql).bind(names.clone()).bind(query.server);
    let mut statements = vec![
        Statement::script(&connection.begin),
        Statement::script(LOCK_PROFILES),
        about_them(create).bind(EMPTY_PROFILE),
        about_them(ask).bind(query.asker.sign()),
        about_them(take).bind(query.grace()),
    ];
    let dated = wanted.iter().map(|wanted| &wanted.player).filter(|player| is_dated(player));
    let dated: Vec<_> = dated.map(PlayerId::as_str).collect();
    if !dated.is_empty() {
        statements.push(Statement::new(visit).bind(dated).bind(query.server).bind(VISIT_PRECISION.as_secs_f64()));
    }
    statements.push(Statement::script("COMMIT"));
    statements.push(about_them(read).bind(offsets).bind(query.budget as i64));
    let rows = connection.run_all(statements).await?;
    Ok(rows.iter().map(|row| (player(row), claim(row, query.server))).collect())
}

fn claim(row: &Row, server: ServerId) -> Claim {
    match (row.get("owner"), row.get("expires")) {
        (Some::<ServerId>(owner), _) if owner == server => {
            Claim::Taken { token: row.get("token"), size: row.get::<_, i32>("size") as usize, bytes: row.get("bytes") }
        }
        (Some(server), Some(expires)) => Claim::Busy(Some(Lease { server, expires })),
        _ => Claim::Busy(None),
    }
}

pub async fn letters(
    connection: &Connection,
    query: Arc<LetterQuery>,
    players: Vec<PlayerId>,
) -> StoreResult<Vec<(i64, Envelope)>> {
    let sql = "WITH waiting AS (
            SELECT id, octet_length(body) AS size, row_number() OVER (PARTITION BY player ORDER BY id) AS place
            FROM playkernel_letters
            WHERE player = ANY ($1) AND ($2 IS NULL OR kind = ANY ($2)) AND id NOT IN (SELECT unnest($3))
        ), oldest AS (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM waiting WHERE place <= $4 ORDER BY id LIMIT $5
        )
        SELECT id, player, kind, body FROM playkernel_letters
        WHERE id = ANY (ARRAY(SELECT id FROM oldest WHERE before < $6)) ORDER BY id";
    let statement = Statement::new(sql)
        .bind(Vec::from_iter(players.iter().map(PlayerId::as_str)))
        .bind(query.kinds.as_deref())
        .bind(Vec::from_iter(query.skip.iter().copied()))
        .bind(query.per_player as i64)
        .bind(query.count as i64)
        .bind(query.budget as i64);
    let envelope = |row: &Row| Envelope { to: player(row), kind: row.get("kind"), body: row.get("body"), sequence: 0 };
    Ok(connection.unless_locked(statement).await?.iter().map(|row| (row.get("id"), envelope(row))).collect())
}

/// How the statements of a batch went.
enum Written {
    Whole,
    /// Its number does not follow the last, or the server is not known.
    NotNext,
    /// Some of its rows are not ours.
    Partly,
}

pub async fn commit(connection: &Connection, server: ServerId, batch: Arc<Batch>) -> StoreResult<Fenced> {
    // The lock also waits out an earlier attempt that is still running on a lost connection.
    let advance =
        Statement::new("UPDATE playkernel_servers SET batch = $2 WHERE id = $1 AND batch < $2 AND batch >= $3");
    let advance = advance.bind(server).bind(batch.number).bind(batch.follows);
    let written = write(connection, server, &batch, advance, None).await;
    // The commit has a round trip of its own, so a delayed attempt can never be stored after we have given it up.
    let ending = if let Ok(Written::Whole) = written { "COMMIT" } else { "ROLLBACK" };
    let ended = connection.run_all(vec![Statement::script(ending)]).await;
    let written = written?;
    ended.map_err(for_everyone)?;
    match written {
        Written::Whole => Ok(Fenced::new()),
        Written::NotNext if batch.is_stored(last_batch(connection, server).await?)? => Ok(Fenced::new()),
        Written::NotNext => Err(unreachable("the server's row changed during a save")),
        Written::Partly => {
            let tenures = batch.rows.iter().map(|row| (row.player.clone(), row.token)).collect();
            let fenced: Fenced =
                lost(connection, server, tenures).await?.into_iter().map(|(player, _)| player).collect();
            if fenced.is_empty() { Err(skipped_rows()) } else { Ok(fenced) }
        }
    }
}

fn skipped_rows() -> StoreError {
    StoreError::Refused("PostgreSQL: a save changed fewer rows than it should; look for a trigger or a policy".into())
}

pub async fn rehearse(connection: &Connection, server: ServerId, batch: Batch) -> StoreResult<()> {
    let written = write(connection, server, &batch, Statement::new("SELECT 1"), Some("ROLLBACK")).await?;
    if let Written::Partly = written {
        let tenures = batch.rows.iter().map(|row| (row.player.clone(), row.token)).collect();
        if lost(connection, server, tenures).await?.is_empty() {
            return Err(skipped_rows());
        }
    }
    Ok(())
}

/// Begins a transaction, and writes a batch in it. `first` must touch a row, or the batch counts as `NotNext`.
async fn write(
    connection: &Connection,
    server: ServerId,
    batch: &Batch,
    first: Statement<'_>,
    ending: Option<&str>,
) -> StoreResult<Written> {
    let saves = save_statements(server, batch);
    let save_count = saves.len();
    let mut statements = vec![Statement::script(&connection.begin), first, Statement::script(LOCK_PROFILES)];
    statements.extend(saves);
    statements.extend(letter_statements(batch));
    statements.extend(entry_statements(batch));
    statements.push(Statement::script("SET CONSTRAINTS ALL IMMEDIATE"));
    statements.extend(ending.map(Statement::script));

    let mut outcomes = connection.pipeline(statements).await?.into_iter();
    let opening = outcomes.by_ref().take(3).collect::<StoreResult<Vec<_>>>().map_err(for_everyone)?;
    if opening[1].changed == 0 {
        return Ok(Written::NotNext);
    }
    let mut saved = 0;
    for outcome in outcomes.by_ref().take(save_count) {
        saved += outcome?.changed;
    }
    for outcome in outcomes {
        // Whatever is wrong with the other tables, saves that do not involve them can go on.
        outcome.map_err(|error| match error {
            StoreError::Postgres(cause)
                if cause.contains("playkernel_letters") || cause.contains("playkernel_entries") =>
            {
                StoreError::Refused(format!("PostgreSQL: {cause}"))
            }
            other => other,
        })?;
    }
    Ok(if saved == batch.rows.len() { Written::Whole } else { Written::Partly })
}

fn save_statements(server: ServerId, batch: &Batch) -> Vec<Statement<'_>> {
    let save = "UPDATE playkernel_profiles p SET data = t.data FROM unnest($2, $3, $4) AS t (player, token, data)
        WHERE p.player = t.player AND p.token = t.token AND owner = $1";
    let mut statements = Vec::new();
    for chunk in chunks(&batch.rows, |row| row.size()) {
        let (players, tokens, data): (Vec<_>, Vec<_>, Vec<_>) =
            chunk.iter().map(|row| (row.player.as_str(), row.token, &row.data[..])).collect();
        statements.push(Statement::new(save).bind(server).bind(players).bind(tokens).bind(data));
    }
    statements
}

fn letter_statements(batch: &Batch) -> Vec<Statement<'_>> {
    let send = "INSERT INTO playkernel_letters (player, kind, body) SELECT * FROM unnest($1, $2, $3)";
    let mut statements = Vec::new();
    for chunk in chunks(&batch.envelopes(), |letter| letter.size()) {
        let (players, kinds, bodies): (Vec<_>, Vec<_>, Vec<_>) =
            chunk.iter().map(|&letter| (letter.to.as_str(), letter.kind.as_str(), letter.body.as_slice())).collect();
        statements.push(Statement::new(send).bind(players).bind(kinds).bind(bodies));
    }
    let applied: Vec<_> = batch.applied().collect();
    if !applied.is_empty() {
        statements.push(Statement::new("DELETE FROM playkernel_letters WHERE id = ANY ($1)").bind(applied));
    }
    statements
}

pub async fn last_batch(connection: &Connection, server: ServerId) -> StoreResult<i64> {
    let sql = "SELECT batch FROM playkernel_servers WHERE id = $1 FOR UPDATE";
    let rows = connection.write(Statement::new(sql).bind(server)).await.map_err(for_everyone)?;
    Ok(rows.first().ok_or(StoreError::Unregistered)?.get(0))
}

pub async fn players(connection: &Connection, after: String, limit: i64) -> StoreResult<Vec<PlayerId>> {
    let sql = "(SELECT player FROM playkernel_profiles WHERE player > $1 AND player >= ' ' ORDER BY player LIMIT $2)
        UNION (SELECT DISTINCT player FROM playkernel_letters WHERE player > $1 ORDER BY player LIMIT $2)
        ORDER BY player LIMIT $2";
    Ok(connection.query(Statement::new(sql).bind(after.as_str()).bind(limit)).await?.iter().map(player).collect())
}

pub async fn read(connection: &Connection, player: PlayerId) -> StoreResult<Option<Vec<u8>>> {
    let statement = Statement::new("SELECT data FROM playkernel_profiles WHERE player = $1").bind(player.as_str());
    Ok(connection.query(statement).await?.first().map(|row| row.get(0)))
}

pub async fn find(connection: &Connection, range: Range) -> StoreResult<Vec<(PlayerId, usize)>> {
    let sql = "SELECT player, octet_length(data) AS size FROM playkernel_profiles
        WHERE player BETWEEN $1 AND $2 AND (player >= ' ' OR octet_length(data) > 1) ORDER BY player LIMIT $3";
    let statement = Statement::new(sql).bind(range.low.as_str()).bind(range.high.as_str()).bind(range.limit as i64);
    let rows = connection.query(statement).await?;
    Ok(rows.iter().map(|row| (player(row), row.get::<_, i32>("size") as usize)).collect())
}
