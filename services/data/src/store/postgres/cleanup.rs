//! The operations that delete. Each is described where the `Store` lists it.

use playkernel::PlayerId;

use super::connection::{Connection, Statement};
use super::entries::REMOVE_ENTRIES;
use super::operations::player;
use crate::entry::Digest;
use crate::store::types::*;

/// The guests who have been away for `$1` seconds, whom no server has, and who are not linked.
///
/// `OFFSET 0` makes each guest a look-up. As a join, every page would read the visits and the links from their start.
const ABSENT_GUESTS: &str = "SELECT player FROM playkernel_profiles p
    WHERE player >= 'guest-' AND player < 'guest.'
    AND (SELECT at FROM playkernel_visits WHERE player = '') < now() - make_interval(secs => $1)
    AND NOT EXISTS (
        SELECT FROM playkernel_visits WHERE player = p.player AND at >= now() - make_interval(secs => $1) OFFSET 0
    )
    AND NOT EXISTS (SELECT FROM playkernel_servers WHERE id = owner)
    AND NOT EXISTS (SELECT FROM playkernel_entries WHERE list = '@links' AND note = p.player OFFSET 0)";

fn absent_guests_sql(absence: Absence) -> String {
    let mut sql = ABSENT_GUESTS.to_owned();
    if absence.spares_those_with_letters {
        sql += " AND NOT EXISTS (SELECT FROM playkernel_letters WHERE player = p.player OFFSET 0)";
    }
    sql
}

pub async fn expire(connection: &Connection, expired: Expired) -> StoreResult<()> {
    // The visit is locked first, so a key that is being asked for again is left alone.
    let sql = "WITH old_keys AS (
            DELETE FROM playkernel_visits WHERE player = ANY (ARRAY(
                SELECT player FROM playkernel_visits
                WHERE player > '' AND player < ' ' AND at < now() - make_interval(secs => $1)
                LIMIT $5 FOR UPDATE SKIP LOCKED
            )) RETURNING player
        ), their_records AS (
            DELETE FROM playkernel_profiles WHERE player = ANY (ARRAY(SELECT player FROM old_keys))
        ), removals AS (
            DELETE FROM playkernel_entries WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM playkernel_entries
                WHERE player IS NULL AND at < ((extract(epoch FROM now()) - $2) * 1000)::bigint
                LIMIT $5 FOR UPDATE SKIP LOCKED
            ))
        )
        DELETE FROM playkernel_entries WHERE ctid = ANY (ARRAY(
            SELECT place FROM unnest($3, $4) AS t (low, high), LATERAL (
                SELECT ctid AS place FROM playkernel_entries WHERE list >= low AND list < high
                ORDER BY list LIMIT $5 FOR UPDATE SKIP LOCKED
            ) old LIMIT $5
        ))";
    let (lows, highs): (Vec<_>, Vec<_>) = expired.lists.iter().map(|(low, high)| (&**low, &**high)).unzip();
    let statement = Statement::new(sql)
        .bind(expired.key_age.as_secs_f64())
        .bind(REMOVAL_RETENTION.as_secs_f64())
        .bind(lows)
        .bind(highs)
        .bind(SWEPT_ROWS);
    connection.in_index_order(statement).await?;
    Ok(())
}

pub async fn erase(connection: &Connection, ids: Vec<PlayerId>) -> StoreResult<()> {
    connection.run_all(vec![Statement::script(&connection.begin)]).await?;
    delete_and_commit(connection, &ids).await
}

async fn delete_and_commit(connection: &Connection, players: &[PlayerId]) -> StoreResult<()> {
    let delete = "WITH letters AS (DELETE FROM playkernel_letters WHERE player = ANY ($1)),
        requests AS (DELETE FROM playkernel_requests WHERE player = ANY ($1)),
        visits AS (DELETE FROM playkernel_visits WHERE player = ANY ($1))
        DELETE FROM playkernel_profiles WHERE player = ANY ($1)";
    let digests: Vec<_> = players.iter().map(|player| Digest::of(player.as_str())).collect();
    let digests: Vec<_> = digests.iter().map(|digest| &digest.0[..]).collect();
    let remove = format!("{REMOVE_ENTRIES} AND e.list <> '@bans'");
    let statements = vec![
        Statement::new(delete).bind(Vec::from_iter(players.iter().map(PlayerId::as_str))),
        Statement::new(&remove).bind(digests).bind(None::<&[String]>),
        Statement::script("COMMIT"),
    ];
    connection.run_all(statements).await?;
    Ok(())
}

pub async fn absent_guests(
    connection: &Connection,
    absence: Absence,
    after: String,
    limit: i64,
) -> StoreResult<Vec<PlayerId>> {
    let absent = absent_guests_sql(absence);
    let sql = format!("{absent} AND player > $2 ORDER BY player LIMIT $3");
    let statement = Statement::new(&sql).bind(absence.length.as_secs_f64()).bind(after.as_str()).bind(limit);
    Ok(connection.query(statement).await?.iter().map(player).collect())
}

pub async fn prune(connection: &Connection, guests: Vec<PlayerId>, absence: Absence) -> StoreResult<usize> {
    // They are looked at after they are locked, so a login is either seen or kept out.
    let lock = "SELECT FROM playkernel_profiles WHERE player = ANY ($1) ORDER BY player FOR UPDATE";
    let absent = absent_guests_sql(absence);
    let still_absent = format!("{absent} AND player = ANY ($2)");
    let names: Vec<_> = guests.iter().map(PlayerId::as_str).collect();
    let statements = vec![
        Statement::script(&connection.begin),
        Statement::new(lock).bind(names.clone()),
        Statement::new(&still_absent).bind(absence.length.as_secs_f64()).bind(names),
    ];
    let absent: Vec<_> = match connection.run_all(statements).await {
        Ok(rows) => rows.iter().map(player).collect(),
        Err(error) => {
            connection.run_all(vec![Statement::script("ROLLBACK")]).await?;
            return Err(error);
        }
    };
    delete_and_commit(connection, &absent).await?;
    Ok(absent.len())
}
