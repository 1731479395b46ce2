//! Making the tables, and checking that they can hold our data.

use super::connection::{Connection, Statement};
use super::errors::for_everyone;
use crate::StoreError;
use crate::store::{Opener, StoreResult, leftover_tables};

const USE_THE_OWNER: &str = "connect as the role that owns the tables, or as a member of it";
const UPGRADE: &str = "INSERT INTO playkernel_visits SELECT '', now() FROM playkernel_meta WHERE format = 1;
    UPDATE playkernel_meta SET format = 2 WHERE format = 1";
/// A tool may connect as another role than the game does. The tables that it adds must join the others.
const USE_THEIR_SCHEMA: &str = "SELECT set_config('search_path', relnamespace::regnamespace::text, true)
    FROM pg_class WHERE oid = 'playkernel_meta'::regclass";
const GIVE_TO_THEIR_OWNER: &str = "DO $$
    DECLARE
        owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'playkernel_meta'::regclass);
    BEGIN
        EXECUTE format('ALTER TABLE playkernel_visits OWNER TO %s', owner);
        EXECUTE format('ALTER TABLE playkernel_entries OWNER TO %s', owner);
    END
    $$";

pub async fn install(connection: &Connection, id: i64, opener: Opener) -> StoreResult<(i64, i64)> {
    let installed = install_in_transaction(connection, id, opener).await;
    // After an error this rolls back.
    let ended = connection.run_all(vec![Statement::script("COMMIT")]).await;
    let meta = installed.map_err(for_everyone)?;
    ended.map_err(for_everyone)?;
    Ok(meta)
}

async fn install_in_transaction(connection: &Connection, id: i64, opener: Opener) -> StoreResult<(i64, i64)> {
    let lock = Statement::script("SELECT pg_advisory_xact_lock(hashtext('playkernel_meta'))");
    // Asked of the catalogue itself, since `to_regclass` may answer from a cache older than the lock.
    let find = Statement::new(
        "SELECT tablename = 'playkernel_entries' FROM pg_tables
        WHERE tablename IN ('playkernel_meta', 'playkernel_entries') AND schemaname = ANY (current_schemas(false))",
    );
    let tables = connection.run_all(vec![Statement::script(&connection.begin), lock, find]).await?;
    let is_new = tables.iter().all(|table| table.get(0));
    let has_entries = tables.iter().any(|table| table.get(0));
    if is_new && has_entries {
        return Err(leftover_tables());
    }
    let mut statements = Vec::new();
    if is_new {
        check_encoding(connection).await?;
        statements.push(Statement::script(include_str!("../postgres.sql")));
        statements.push(Statement::new("INSERT INTO playkernel_meta VALUES (1, $1)").bind(id));
    }
    let (format, _) = run_and_read_meta(connection, statements).await?;

    let mut statements = Vec::new();
    if format == 1 && !has_entries {
        check_may_add_tables(connection).await?;
        statements.push(Statement::script(USE_THEIR_SCHEMA));
        statements.push(Statement::script(include_str!("../postgres-2.sql")));
        statements.push(Statement::script(include_str!("protect.sql")));
        statements.push(Statement::script(GIVE_TO_THEIR_OWNER));
    }
    if format == 1 && (is_new || opener == Opener::Server) {
        statements.push(Statement::script(UPGRADE));
    }
    statements.push(Statement::script(include_str!("protect.sql")));
    run_and_read_meta(connection, statements).await
}

async fn check_may_add_tables(connection: &Connection) -> StoreResult<()> {
    let sql = "SELECT current_setting('server_version_num')::int >= 130000, pg_has_role(relowner, 'USAGE')
        FROM pg_class WHERE oid = 'playkernel_meta'::regclass";
    for row in connection.query(Statement::new(sql)).await? {
        if !row.get::<_, bool>(0) {
            return Err(unfit("this version is too old for format 2", "upgrade it to 13 or later"));
        }
        if !row.get::<_, bool>(1) {
            return Err(unfit("this role may not add the tables of format 2", USE_THE_OWNER));
        }
    }
    Ok(())
}

async fn run_and_read_meta(connection: &Connection, mut statements: Vec<Statement<'_>>) -> StoreResult<(i64, i64)> {
    statements.push(Statement::new("SELECT format, id FROM playkernel_meta"));
    match connection.run_all(statements).await?.first() {
        Some(row) => Ok((row.get(0), row.get(1))),
        None => Err(unfit("`playkernel_meta` is empty, or hidden from this role", USE_THE_OWNER)),
    }
}

pub async fn check_fitness(connection: &Connection) -> StoreResult<()> {
    check_encoding(connection).await?;
    let columns = "SELECT s.id, s.expires, s.batch, p.player, p.owner, p.token, p.data, r.owner, r.player, r.token,
        l.id, l.player, l.kind, l.body, v.player, v.at, e.digest, e.list, e.stamp, e.player, e.number, e.at, e.note
        FROM playkernel_servers s, playkernel_profiles p, playkernel_requests r, playkernel_letters l,
        playkernel_visits v, playkernel_entries e LIMIT 0";
    let tables = "SELECT name, relpersistence = 'p', (
            SELECT string_agg(privilege, ', ') FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
            WHERE NOT has_table_privilege(pg_class.oid, privilege)
        )
        FROM unnest('{playkernel_servers,playkernel_profiles,playkernel_requests,playkernel_letters,
            playkernel_visits,playkernel_entries}'::text[]) name
        JOIN pg_class ON pg_class.oid = to_regclass(name)";
    for row in connection.query(Statement::new(tables)).await? {
        let table: &str = row.get(0);
        if let Some(lacking) = row.get::<_, Option<&str>>(2) {
            return Err(unfit(&format!("this role lacks {lacking} on `{table}`"), USE_THE_OWNER));
        }
        if !row.get::<_, bool>(1) {
            let problem = format!("`{table}` is unlogged, so a crash would empty it");
            return Err(unfit(&problem, "run `ALTER TABLE … SET LOGGED` on it"));
        }
    }
    match connection.query(Statement::new(columns)).await {
        Err(StoreError::Postgres(cause)) => Err(unfit(
            &format!("the tables are not as they were made: {cause}"),
            "undo that change, or restore a backup",
        )),
        outcome => outcome.and(Ok(())),
    }
}

async fn check_encoding(connection: &Connection) -> StoreResult<()> {
    let rows = connection.query(Statement::new("SELECT current_setting('server_encoding')")).await?;
    // SQL_ASCII converts nothing, so it keeps any text.
    match rows.first().map(|row| row.get(0)) {
        Some("UTF8" | "SQL_ASCII") | None => Ok(()),
        Some(other) => Err(unfit(
            &format!("the database's encoding is {other}, which cannot hold every player's id"),
            "make one with `CREATE DATABASE … ENCODING 'UTF8' TEMPLATE template0`, and move any profiles with `pg_dump`",
        )),
    }
}

fn unfit(problem: &str, mend: &'static str) -> StoreError {
    StoreError::Unfit { problem: format!("PostgreSQL: {problem}"), mend }
}
