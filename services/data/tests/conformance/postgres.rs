//! What only a database across a network can do to us.

use playkernel_testkit::{Postgres, Proxy};

use crate::support::*;

crate::cases![
    a_commit_whose_answer_is_lost_is_not_applied_twice,
    a_server_cut_off_in_mid_commit_does_not_keep_its_players_locked,
    tls_checks_the_certificate_and_the_name,
    a_boot_that_cannot_connect_says_so_without_the_password,
    servers_that_boot_together_make_the_tables_once,
];

fn server_of(world: &World) -> &Postgres {
    let Backend::Postgres(server) = &world.backend else { unreachable!() };
    server.wait()
}

fn behind_proxy(world: &World) -> ServiceResult<(Server, Proxy)> {
    let proxy = Proxy::to(server_of(world).port);
    let url = Postgres::url(proxy.port, &world.database).as_str().into();
    let settings = DataSettings { url, lease: Duration::from_secs(4), ..world.settings.clone() };
    Ok((world.boot_with(settings, bank)?, proxy))
}

fn a_commit_whose_answer_is_lost_is_not_applied_twice(world: &World) -> ServiceResult {
    let (mut server, proxy) = behind_proxy(world)?;
    proxy.lose_answer_to("COMMIT");
    server.act(|cx| cx.send_letter("red", &Gift(5)))?;
    let answer = server.ask_to_confirm(None)?;
    server.until(|_| Admin::open(&world.settings).unwrap().read("red").unwrap().is_some());
    ensure_eq!((world.gold("red")?, answer.take()), (5, None));

    server.until(|server| !server.game().news.is_empty());
    proxy.restore();
    server.until(|_| answer.borrow().is_some());
    ensure_eq!((world.gold("red")?, answer.take()), (5, Some(Ok(()))));
    Ok(())
}

fn a_server_cut_off_in_mid_commit_does_not_keep_its_players_locked(world: &World) -> ServiceResult {
    let (mut cut_off, proxy) = behind_proxy(world)?;
    let [red] = cut_off.join_rich(["red"])?;
    // The new gold, 0x4141414141414141, is in the statement that writes and locks the row.
    proxy.lose_answer_to("AAAAAAAA");
    cut_off.set_gold(red, u64::from_be_bytes(*b"AAAAAAAA"))?;
    cut_off.until(|server| !server.game().news.is_empty());
    ensure_eq!(world.gold("red")?, 100);
    cut_off.crash();
    Ok(())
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
    let encrypted = "SELECT count(*) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND datname = current_database() AND query LIKE '%playkernel_%'";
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
        let error = world.boot_with(settings, bank).err().ok_or("it booted")?.to_string();
        ensure!(
            error.contains("`DataDriver` failed") && error.contains("PostgreSQL") && !error.contains("hunter2"),
            "{error}"
        );
    }
    Ok(())
}

fn servers_that_boot_together_make_the_tables_once(world: &World) -> ServiceResult {
    std::thread::scope(|threads| {
        let boots: Vec<_> = (0..4).map(|_| threads.spawn(|| Admin::open(&world.settings).map(drop))).collect();
        boots.into_iter().try_for_each(|boot| boot.join().unwrap())
    })?;
    ensure_eq!(server_of(world).sql(&world.database, "SELECT count(*) FROM playkernel_meta"), "1");
    Ok(())
}
