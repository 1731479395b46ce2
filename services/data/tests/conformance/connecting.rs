//! Reaching PostgreSQL, and refusing one that cannot hold our data.

use playkernel::Config;
use playkernel_testkit::{Pooler, Postgres, Proxy};

use crate::postgres::server_of;
use crate::support::*;

crate::cases![
    tls_checks_the_certificate_and_the_name,
    a_boot_that_cannot_connect_says_so_without_the_password,
    servers_that_boot_together_make_the_tables_once,
    a_url_names_its_authority_as_it_would_for_psql,
    a_host_that_hangs_or_is_a_standby_is_passed_over,
    a_server_moves_to_its_second_host_when_the_first_goes,
    a_boot_waits_for_a_database_that_is_starting,
    a_pooler_in_transaction_mode_works_and_one_in_statement_mode_is_refused,
    a_database_that_cannot_hold_our_data_is_refused_with_the_mend,
    only_the_games_role_can_touch_the_tables,
];

fn boot_at(world: &World, url: &str) -> ServiceResult<Server> {
    world.boot_with(DataSettings { url: url.into(), ..world.settings.clone() }, bank)
}

fn refusal(world: &World, url: &str) -> String {
    boot_at(world, url).err().map_or("it booted".to_owned(), |error| error.to_string())
}

fn tls_checks_the_certificate_and_the_name(world: &World) -> ServiceResult {
    let postgres = server_of(world);
    let boot = |host: &str, ca_file| {
        let url = format!("postgres://test@{host}:{}/{}?sslmode=require", postgres.port, world.database);
        world.boot_with(DataSettings { url: url.as_str().into(), ca_file, ..world.settings.clone() }, bank)
    };
    ensure!(boot("localhost", None).is_err_and(|error| error.to_string().contains("UnknownIssuer")));
    ensure!(
        boot("127.0.0.1", Some(postgres.ca_file()))
            .is_err_and(|error| error.to_string().contains("not valid for name"))
    );
    let mut server = boot("localhost", Some(postgres.ca_file()))?;
    server.join_rich(["red"])?;
    let encrypted = "SELECT count(*) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND datname = current_database() AND application_name <> 'psql'";
    server.until(|_| postgres.sql(&world.database, encrypted) != "0");
    Ok(())
}

fn a_boot_that_cannot_connect_says_so_without_the_password(world: &World) -> ServiceResult {
    let proxy = Proxy::to(server_of(world).port);
    proxy.cut();
    for url in [
        format!("postgres://test:hunter2@127.0.0.1:{}/game", proxy.port),
        "postgres://test:hunter2@127.0.0.1:port/game".into(),
    ] {
        let settings = DataSettings { url: url.as_str().into(), ..world.settings.clone() };
        let config = Config { boot_deadline: Duration::from_secs(3), ..Config::default() };
        let error = world
            .boot_from(Kernel::builder().section(settings).section(config), bank)
            .err()
            .ok_or("it booted")?
            .to_string();
        ensure!(
            error.contains("`DataDriver` failed") && error.contains("PostgreSQL") && !error.contains("hunter2"),
            "{error}"
        );
    }
    Ok(())
}

fn servers_that_boot_together_make_the_tables_once(world: &World) -> ServiceResult {
    std::thread::scope(|threads| {
        let boots: Vec<_> = (0..4).map(|_| threads.spawn(|| Admin::open(&world.settings))).collect();
        for boot in boots {
            boot.join().unwrap()?;
        }
        ServiceResult::Ok(())
    })?;
    ensure_eq!(server_of(world).sql(&world.database, "SELECT count(*) FROM playkernel_meta"), "1");
    Ok(())
}

fn a_url_names_its_authority_as_it_would_for_psql(world: &World) -> ServiceResult {
    let postgres = server_of(world);
    let url =
        |host: &str, query: &str| format!("postgresql://test@{host}:{}/{}?{query}", postgres.port, world.database);
    let root = format!("sslrootcert={}", postgres.ca_file().display());
    boot_at(world, &url("localhost", &format!("sslmode=verify-full&{root}")))?.join_rich(["red"])?;
    boot_at(world, &url("127.0.0.1", &format!("{root}&sslmode=verify-ca")))?.join_rich(["red"])?;
    ensure!(refusal(world, &url("127.0.0.1", &format!("sslmode=verify-full&{root}"))).contains("`sslmode=verify-ca`"));
    ensure!(refusal(world, &url("localhost", "sslmode=verify-ca")).contains("`sslrootcert=`"));

    let stranger = Postgres::start();
    let query = format!("sslmode=verify-ca&sslrootcert={}", stranger.ca_file().display());
    ensure!(refusal(world, &url("127.0.0.1", &query)).contains("invalid peer certificate"));
    Ok(())
}

fn a_host_that_hangs_or_is_a_standby_is_passed_over(world: &World) -> ServiceResult {
    let primary = server_of(world).port;
    let hanging = Proxy::to(primary);
    hanging.silence();
    let standby = Postgres::start();
    standby.sql("postgres", &format!("CREATE DATABASE {}", world.database));
    standby.become_standby();
    ensure!(refusal(world, &Postgres::url(standby.port, &world.database)).contains("name the primary"));

    let hosts = [hanging.port, standby.port, primary].map(|port| format!("127.0.0.1:{port}")).join(",");
    boot_at(world, &format!("postgres://test@{hosts}/{}", world.database))?.join_rich(["red"])?;
    ensure_eq!(world.stored_gold("red")?, Some(100));
    Ok(())
}

fn a_server_moves_to_its_second_host_when_the_first_goes(world: &World) -> ServiceResult {
    let port = server_of(world).port;
    let first = Proxy::to(port);
    let mut server =
        boot_at(world, &format!("postgres://test@127.0.0.1:{},127.0.0.1:{port}/{}", first.port, world.database))?;
    let [red] = server.join_rich(["red"])?;
    first.cut();
    server.set_gold(red, 1)?;
    server.confirm(red)?;
    ensure_eq!(world.stored_gold("red")?, Some(1));
    Ok(())
}

fn a_boot_waits_for_a_database_that_is_starting(world: &World) -> ServiceResult {
    let proxy = Proxy::to(server_of(world).port);
    proxy.cut();
    let url = Postgres::url(proxy.port, &world.database);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while proxy.refusals() < 3 {
                std::thread::sleep(Duration::from_millis(10));
            }
            proxy.restore();
        });
        boot_at(world, &url)?.join_rich(["red"])?;
        Ok(())
    })
}

fn a_pooler_in_transaction_mode_works_and_one_in_statement_mode_is_refused(world: &World) -> ServiceResult {
    let port = server_of(world).port;
    let pooler = Pooler::start(port, &world.database, "transaction");
    let url = Postgres::url(pooler.port, &world.database);
    let mut servers = [boot_at(world, &url)?, boot_at(world, &url)?, boot_at(world, &url)?];
    for round in 0..9 {
        let red = servers[round % 3].kernel.start_session("red")?;
        servers[round % 3].act(|cx| cx.send_letter("red", &Gift(1)))?;
        until(servers.each_mut(), |servers| servers[round % 3].gold(red).is_ok_and(|gold| gold == round as u64 + 1));
    }
    ensure!(servers.iter().all(|server| server.game().faults.is_empty() && server.game().news.is_empty()));

    ensure!(refusal(world, &Postgres::url(pooler.port, "typo")).contains("check the database in `url`"));

    let pooler = Pooler::start(port, &world.database, "statement");
    let error = refusal(world, &Postgres::url(pooler.port, &world.database));
    ensure!(error.contains("transaction or session mode"), "{error}");
    Ok(())
}

fn a_database_that_cannot_hold_our_data_is_refused_with_the_mend(world: &World) -> ServiceResult {
    let port = server_of(world).port;
    let database = &world.database;
    world.sql(&format!("CREATE DATABASE {database}_latin ENCODING 'LATIN1' TEMPLATE template0"))?;
    ensure!(refusal(world, &Postgres::url(port, &format!("{database}_latin"))).contains("ENCODING 'UTF8'"));

    world.sql(&format!("CREATE ROLE {database}_role LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC"))?;
    let as_role = format!("postgres://{database}_role@127.0.0.1:{port}/{database}");
    ensure!(refusal(world, &as_role).contains("GRANT USAGE, CREATE ON SCHEMA"));
    world.sql(&format!("GRANT CREATE ON SCHEMA public TO {database}_role"))?;
    boot_at(world, &as_role)?.join_rich(["red"])?;

    world.sql(&format!("REVOKE DELETE ON playkernel_letters FROM {database}_role"))?;
    ensure!(refusal(world, &as_role).contains("lacks DELETE on `playkernel_letters`"));
    world.sql("ALTER TABLE playkernel_profiles SET UNLOGGED")?;
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("SET LOGGED")));
    Ok(())
}

fn only_the_games_role_can_touch_the_tables(world: &World) -> ServiceResult {
    let anon = format!("{}_anon", world.database);
    world
        .sql(&format!("CREATE ROLE {anon}; ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO {anon}"))?;
    let open_tables = format!(
        "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'playkernel%'
        AND has_table_privilege('{anon}', tablename, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')"
    );
    world.sql(include_str!("../fixtures/format-1/postgres.sql"))?;
    ensure_eq!(world.number(&open_tables)?, 5);
    world.boot()?;
    ensure_eq!(world.number(&open_tables)?, 0);

    world.sql(
        "DROP TABLE playkernel_meta, playkernel_servers, playkernel_profiles, playkernel_requests, playkernel_letters,
        playkernel_visits, playkernel_entries",
    )?;
    world.boot()?.join_rich(["red"])?;
    ensure_eq!(world.number(&open_tables)?, 0);
    world.sql(&format!("GRANT ALL ON ALL TABLES IN SCHEMA public TO {anon}"))?;
    world.sql(&format!("SET ROLE {anon}; DELETE FROM playkernel_profiles"))?;
    ensure_eq!(world.stored_gold("red")?, Some(100));
    Ok(())
}
