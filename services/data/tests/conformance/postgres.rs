//! What only a database across a network can do to us.

use playkernel_testkit::{Postgres, Proxy};

use crate::guilds::Guild;
use crate::support::*;

crate::cases![
    a_commit_whose_answer_is_lost_is_not_applied_twice,
    a_server_cut_off_in_mid_commit_does_not_keep_its_players_locked,
    large_profiles_on_a_slow_link_hold_up_nobody_as_they_load,
    large_profiles_on_a_slow_link_hold_up_nobody_as_they_are_saved,
    a_profile_too_large_for_the_link_is_held_back_alone,
    a_row_that_somebody_has_locked_holds_up_nobody_else,
    a_read_on_a_stalled_link_times_out_and_the_next_gets_its_own_answer,
];

pub fn server_of(world: &World) -> &Postgres {
    let Backend::Postgres(server) = &world.backend else { unreachable!() };
    server.wait()
}

fn behind_proxy(world: &World, lease: u64) -> ServiceResult<(Server, Proxy)> {
    let proxy = Proxy::to(server_of(world).port);
    let url = Postgres::url(proxy.port, &world.database).as_str().into();
    let settings = DataSettings { url, lease: Duration::from_secs(lease), ..world.settings.clone() };
    Ok((world.boot_with(settings, bank_and_diary)?, proxy))
}

fn a_commit_whose_answer_is_lost_is_not_applied_twice(world: &World) -> ServiceResult {
    let (mut server, proxy) = behind_proxy(world, 4)?;
    proxy.lose_answer_to(&["INSERT INTO playkernel_letters", "COMMIT\0"]);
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
    let (mut cut_off, proxy) = behind_proxy(world, 4)?;
    let [red] = cut_off.join_rich(["red"])?;
    // The new gold, 0x4141414141414141, is in the statement that writes and locks the row.
    proxy.lose_answer_to(&["AAAAAAAA"]);
    cut_off.set_gold(red, u64::from_be_bytes(*b"AAAAAAAA"))?;
    cut_off.until(|server| !server.game().news.is_empty());
    ensure_eq!(world.gold("red")?, 100);
    cut_off.crash();
    Ok(())
}

/// Gives each of these players a diary of 1 MiB, different from the others'.
fn fill_diaries(server: &mut Server, sessions: &[SessionId]) -> ServiceResult {
    for (number, &session) in sessions.iter().enumerate() {
        server.kernel.sessions().part_mut::<Diary>(session)?.0 = diary(number);
    }
    Ok(())
}

fn diary(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let page: String = (0..1021).map(|_| random.alphanumeric()).collect();
    page.repeat(1027)
}

fn large_profiles_on_a_slow_link_hold_up_nobody_as_they_load(world: &World) -> ServiceResult {
    let mut writer = world.boot_with(world.settings.clone(), bank_and_diary)?;
    let sessions = writer.join_many("large", 30)?;
    fill_diaries(&mut writer, &sessions)?;
    writer.kernel.shutdown()?;

    let (mut server, proxy) = behind_proxy(world, 20)?;
    proxy.throttle(Some(2_000_000));
    let large = server.start_many("large", 30)?;
    server.until(|server| large.iter().any(|&session| server.is_loaded(session)));
    server.join_rich(["small"])?;
    let loaded = large.iter().filter(|&&session| server.is_loaded(session)).count();
    ensure!(loaded < 15, "a small profile waited for {loaded} large ones");

    server.until(|server| large.iter().all(|&session| server.is_loaded(session)));
    for (number, &session) in large.iter().enumerate() {
        ensure!(server.kernel.sessions().part::<Diary>(session)?.0 == diary(number));
    }
    ensure!(server.game().news.is_empty() && server.game().faults.is_empty());
    Ok(())
}

fn large_profiles_on_a_slow_link_hold_up_nobody_as_they_are_saved(world: &World) -> ServiceResult {
    let (mut server, proxy) = behind_proxy(world, 20)?;
    proxy.throttle(Some(2_000_000));
    let large = server.join_many("large", 30)?;
    fill_diaries(&mut server, &large)?;
    let all = server.ask_to_confirm(None)?;
    let small = server.join("small")?;
    server.set_gold(small, 1)?;
    server.confirm(small)?;
    ensure!(server.metric("profiles_saved_total") < 15.0 && all.borrow().is_none());

    server.until(|_| all.borrow().is_some());
    ensure_eq!(world.number("SELECT count(*) FROM playkernel_profiles WHERE length(data) > 1000000")?, 30);
    ensure!(all.take() == Some(Ok(())) && server.game().news.is_empty());
    Ok(())
}

fn a_profile_too_large_for_the_link_is_held_back_alone(world: &World) -> ServiceResult {
    let (mut server, proxy) = behind_proxy(world, 6)?;
    let [large, small] = server.join_rich(["large", "small"])?;
    proxy.throttle(Some(100_000));
    server.kernel.sessions().part_mut::<Diary>(large)?.0 = "x".repeat(3 << 20);
    let answer = server.ask_to_confirm(Some(large))?;
    server.set_gold(small, 1)?;
    server.confirm(small)?;
    ensure!(server.has_fault(r#"{"large"} cannot be stored"#) && answer.borrow().is_none());

    proxy.throttle(None);
    proxy.restore();
    server.until(|_| answer.borrow().is_some());
    ensure_eq!(answer.take(), Some(Ok(())));
    Ok(())
}

fn a_row_that_somebody_has_locked_holds_up_nobody_else(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red, blue] = server.join_rich(["red", "blue"])?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let url = Postgres::url(server_of(world).port, &world.database);
    let (client, connection) = runtime.block_on(tokio_postgres::connect(&url, tokio_postgres::NoTls))?;
    runtime.spawn(connection);
    runtime.block_on(client.batch_execute("BEGIN; SELECT FROM playkernel_profiles WHERE player = 'red' FOR UPDATE"))?;

    server.set_gold(red, 1)?;
    let answer = server.ask_to_confirm(Some(red))?;
    server.set_gold(blue, 2)?;
    server.confirm(blue)?;
    ensure!(server.has_fault("locked") && server.game().news.is_empty());

    runtime.block_on(client.batch_execute("COMMIT"))?;
    server.until(|_| answer.borrow().is_some());
    ensure_eq!((world.stored_gold("red")?, world.stored_gold("blue")?), (Some(1), Some(2)));
    Ok(())
}

/// Keeps what each read gave.
#[derive(Default)]
struct Reader(Vec<Result<Option<Guild>, DataError>>);

impl Service for Reader {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn a_read_on_a_stalled_link_times_out_and_the_next_gets_its_own_answer(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.donate("Knights", 1).wait([&mut server])?;
    server.donate("Rogues", 2).wait([&mut server])?;
    drop(server);

    let proxy = Proxy::to(server_of(world).port);
    let url = Postgres::url(proxy.port, &world.database).as_str().into();
    let builder = Kernel::builder().section(DataSettings { url, ..world.settings.clone() });
    let mut game = TestKernel::boot(builder.service(world.driver()).service(Reader::default()))?;
    let read = |game: &mut TestKernel, guild: &str| {
        game.with(|cx: &mut Cx<Reader>| cx.read_record::<Guild, _>(guild, |cx, found| cx.0.push(found))).unwrap()
    };
    let answers = |game: &TestKernel| game.service::<Reader>().unwrap().0.clone();

    // With no round under way, the read leaves at once.
    game.finish_tasks()?;
    proxy.silence();
    read(&mut game, "Knights")?;
    game.advance(world.settings.lease + Duration::from_millis(15_300));
    game.take_faults();
    ensure_eq!(answers(&game), [Err(DataError::TimedOut)]);

    read(&mut game, "Rogues")?;
    proxy.restore();
    // It ends, since the second read has a deadline too.
    while answers(&game).len() < 2 {
        game.finish_tasks()?;
        game.advance(Duration::from_millis(100));
    }
    game.take_faults();
    ensure_eq!(answers(&game), [Err(DataError::TimedOut), Ok(Some(Guild { gold: 2 }))]);
    game.finish()
}
