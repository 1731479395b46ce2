//! A format 1 database is upgraded in place, while a server of format 1 goes on using it.

use playkernel_data::admin::WaitingLetters;

use crate::admin::{KILLS, boot, top};
use crate::fixture::install_format_1;
use crate::support::*;

crate::cases![
    a_tool_leaves_the_format_and_a_boot_raises_it,
    servers_that_boot_together_upgrade_once,
    a_guests_absence_counts_from_the_upgrade,
    an_old_servers_statements_work_beside_a_new_server,
    a_server_with_no_boards_keeps_the_scores_in_a_profile,
    tables_left_from_another_database_are_refused,
];

#[cfg(feature = "test-postgres")]
pub const ON_POSTGRES: &[crate::Case] =
    &[("the_new_tables_join_the_old_whoever_adds_them", the_new_tables_join_the_old_whoever_adds_them)];

/// The server that the fixture was made by. It has `red` and `blue`.
const OLD_SERVER: i64 = 7778693723366700859;

/// A release of format 1 boots only if this is 1.
fn format(world: &World) -> ServiceResult<i64> {
    world.number("SELECT format FROM playkernel_meta")
}

fn a_tool_leaves_the_format_and_a_boot_raises_it(world: &World) -> ServiceResult {
    install_format_1(world)?;
    let id = world.number("SELECT id FROM playkernel_meta")?;
    Admin::open(&world.settings)?.ban("blue", "cheating", None)?;
    ensure_eq!(format(world)?, 1);

    let mut server = boot(world)?;
    ensure_eq!((format(world)?, world.number("SELECT id FROM playkernel_meta")?), (2, id));
    ensure!(server.kernel.start_session("blue").is_err());
    let red = server.join("red")?;
    server.donate("Knights", 10).wait([&mut server])?;
    server.withdraw("Knights", red, 10).wait([&mut server])?;
    ensure_eq!((server.gold(red)?, world.stored_gold("blue")?), (115, Some(100)));
    Ok(())
}

fn servers_that_boot_together_upgrade_once(world: &World) -> ServiceResult {
    install_format_1(world)?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| drop(boot(world).unwrap()));
        }
    });
    ensure_eq!((format(world)?, world.gold("red")?), (2, 105));
    Ok(())
}

fn a_guests_absence_counts_from_the_upgrade(world: &World) -> ServiceResult {
    install_format_1(world)?;
    world.sql("UPDATE playkernel_profiles SET player = 'guest-1', owner = NULL WHERE player = 'blue'")?;
    let day = Duration::from_hours(24);
    let admin = Admin::open(&world.settings)?;
    ensure_eq!(admin.prune(day, WaitingLetters::Keep)?, 0);
    drop(world.boot()?);
    ensure_eq!(admin.prune(day, WaitingLetters::Keep)?, 0);
    let age = "UPDATE playkernel_visits SET at = at -";
    world.either(&format!("{age} 2 * 86400"), &format!("{age} interval '2 days'"))?;
    ensure_eq!(admin.prune(day, WaitingLetters::Keep)?, 1);
    Ok(())
}

/// The old server is played by format 1's statements, with their arguments filled in.
fn an_old_servers_statements_work_beside_a_new_server(world: &World) -> ServiceResult {
    install_format_1(world)?;
    let renew = |later| {
        format!(
            "INSERT INTO playkernel_servers (id, expires) VALUES ({OLD_SERVER}, {later})
            ON CONFLICT (id) DO UPDATE SET expires = excluded.expires"
        )
    };
    world.either(&renew("unixepoch('subsec') + 600"), &renew("now() + make_interval(secs => 600)"))?;
    let mut server = boot(world)?;
    server.donate("Knights", 10).wait([&mut server])?;

    // The new server asks for a profile in the way that the old one knows, and for nothing else.
    let blue = server.kernel.start_session("blue")?;
    let requests = format!("SELECT count(*) FROM playkernel_requests WHERE owner = {OLD_SERVER}");
    server.until(|_| world.number(&requests).unwrap() > 0);
    ensure_eq!(world.number(&format!("{requests} AND NOT (player = 'blue' AND token = 1)"))?, 0);
    ensure!(!server.is_loaded(blue));

    // It saves 42 gold, sends a gift of 3, and lets go.
    let save = |bytes: fn(&str) -> String| {
        let profile = bytes("81a677616c6c65749201c40781a4676f6c642a");
        let gift = bytes("03");
        let is_ours = format!("player = 'blue' AND owner = {OLD_SERVER} AND token = 1");
        format!(
            "BEGIN; UPDATE playkernel_profiles SET data = {profile} WHERE {is_ours};
            INSERT INTO playkernel_letters (player, kind, body) VALUES ('blue', 'gift', {gift});
            UPDATE playkernel_servers SET batch = 3 WHERE id = {OLD_SERVER};
            DELETE FROM playkernel_requests WHERE owner = {OLD_SERVER};
            UPDATE playkernel_profiles SET owner = NULL WHERE {is_ours}; COMMIT"
        )
    };
    world.either(&save(|hex| format!("x'{hex}'")), &save(|hex| format!("'\\x{hex}'")))?;
    server.until(|server| server.gold(blue).is_ok_and(|gold| gold == 45));

    // It makes a new player's row with no column named, and records no visit.
    let create = |empty| format!("INSERT INTO playkernel_profiles VALUES ('guest-1', NULL, 1, {empty})");
    world.either(&create("x'80'"), &create("'\\x80'"))?;
    ensure_eq!(Admin::open(&world.settings)?.prune(Duration::from_hours(24), WaitingLetters::Keep)?, 0);
    server.join("guest-1")?;
    ensure!(server.game().faults.is_empty(), "{:?}", server.game().faults);
    Ok(())
}

/// To a server of format 1, the scores are likewise a part that it does not know.
fn a_server_with_no_boards_keeps_the_scores_in_a_profile(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    let red = server.join("red")?;
    server.kernel.sessions().score(red, KILLS, 7, "Red")?;
    server.kernel.shutdown()?;
    world.boot()?.join_rich(["red"])?;

    let mut server = boot(world)?;
    ensure_eq!(top(&mut server, KILLS)[0].score, 7);
    let red = server.join("red")?;
    ensure_eq!((server.gold(red)?, server.kernel.sessions().score(red, KILLS, 1, "Red")?), (100, 8));
    Ok(())
}

/// As after a script that resets a database by dropping the tables of format 1.
fn tables_left_from_another_database_are_refused(world: &World) -> ServiceResult {
    drop(world.boot()?);
    for table in ["meta", "servers", "profiles", "requests", "letters"] {
        world.sql(&format!("DROP TABLE playkernel_{table}"))?;
    }
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("drop every table")));
    Ok(())
}

#[cfg(feature = "test-postgres")]
fn the_new_tables_join_the_old_whoever_adds_them(world: &World) -> ServiceResult {
    let game = format!("{}_game", world.database);
    let reader = format!("{}_reader", world.database);
    let url = world.settings.url.reveal().ok_or("no URL")?;
    let as_role = |role: &str| {
        let url = url.replace("test@", &format!("{role}@"));
        DataSettings { url: url.as_str().into(), ..world.settings.clone() }
    };
    let format_1 = include_str!("../fixtures/format-1/postgres.sql");
    // The operator, `test`, would make tables in a schema of their own.
    world.sql(&format!(
        "CREATE ROLE {game} LOGIN; CREATE ROLE {reader} LOGIN; CREATE SCHEMA test;
        GRANT CREATE ON SCHEMA public TO {game}, {reader};
        SET ROLE {game}; {format_1} GRANT SELECT ON playkernel_meta TO {reader}"
    ))?;
    ensure!(Admin::open(&as_role(&reader)).is_err_and(|error| error.to_string().contains("owns the tables")));

    ensure_eq!(world.stored_gold("red")?, Some(100));
    crate::admin::boot_with(world, as_role(&game))?.join_rich(["guest-1"])?;
    let protected = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public' AND rowsecurity";
    ensure_eq!(world.number(&format!("{protected} AND tableowner = '{game}'"))?, 7);
    Ok(())
}
