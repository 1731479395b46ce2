//! Each limit at exactly its value, and one past it.

use playkernel_data::admin::{AdminError, WaitingLetters};
use playkernel_data::{Board, Leaderboards, MAX_NOTE_BYTES, MAX_PAGE};

use crate::guilds::*;
use crate::support::*;

crate::cases![
    a_page_holds_100_records_and_one_more_is_on_the_next,
    an_accounts_id_may_take_256_bytes,
    a_label_of_256_bytes_is_whole_and_one_more_is_cut,
    an_operator_may_give_256_bytes_of_reason_and_prune_after_a_day,
];

/// They do not depend on the store.
pub const IN_MEMORY: &[crate::Case] = &[
    ("a_hundred_thousand_transactions_may_wait_and_all_of_them_run", a_hundred_thousand_transactions_may_wait),
    ("a_hundred_thousand_reads_may_wait_and_all_are_answered", a_hundred_thousand_reads_may_wait),
    ("a_game_may_have_1000_boards_with_names_of_64_bytes", a_game_may_have_1000_boards),
    ("a_key_and_a_ban_hold_until_their_last_millisecond", a_key_and_a_ban_hold_until_their_last_millisecond),
];

pub const ON_SQLITE: &[crate::Case] =
    &[("a_transaction_and_a_read_wait_for_the_lease_and_15_seconds_more", a_wait_has_an_end)];

const WAITING: usize = 100_000;
const MILLISECOND: Duration = Duration::from_millis(1);

/// Counts the answers that it gets.
#[derive(Default)]
struct Clerk(usize);

impl Service for Clerk {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn office() -> ServiceResult<TestKernel> {
    Ok(TestKernel::boot(Kernel::builder().service(DataDriver::in_memory()).service(Clerk::default()))?)
}

/// Makes one more call than may wait, all in one turn.
fn fill_the_backlog(call: impl Fn(&mut Cx<Clerk>) -> Result<(), DataError>) -> ServiceResult {
    let mut game = office()?;
    let filled = game.with(|cx: &mut Cx<Clerk>| {
        for _ in 0..WAITING {
            call(cx)?;
        }
        ensure_eq!(call(cx), Err(DataError::Backlog(WAITING)));
        ServiceResult::Ok(())
    });
    filled.ok_or("there is no clerk")??;
    game.advance(Duration::from_secs(1));
    ensure_eq!(game.service::<Clerk>().map(|clerk| clerk.0), Some(WAITING));
    game.finish()
}

fn a_hundred_thousand_transactions_may_wait(_: &World) -> ServiceResult {
    fill_the_backlog(|cx| cx.transaction().run(|_, _, _| Ok(()), |cx, done| cx.0 += usize::from(done.is_ok())))
}

fn a_hundred_thousand_reads_may_wait(_: &World) -> ServiceResult {
    fill_the_backlog(|cx| cx.read_record::<Guild, _>("none", |cx, found| cx.0 += usize::from(found.is_ok())))
}

fn a_wait_has_an_end(world: &World) -> ServiceResult {
    let builder = Kernel::builder().section(world.settings.clone()).service(world.driver());
    let mut game = TestKernel::boot(builder.service(Clerk::default()))?;
    let away = world.folder.path().join("away");
    std::fs::rename(&world.settings.file, &away)?;
    game.with(|cx: &mut Cx<Clerk>| {
        let late = Err(DataError::TimedOut.into());
        let plan = cx.transaction().record::<Guild>("Knights");
        plan.run(|_, _, _| Ok(()), move |cx, done| cx.0 += usize::from(done == late))?;
        cx.read_record::<Guild, _>("Knights", |cx, found| cx.0 += usize::from(found == Err(DataError::TimedOut)))
    })
    .ok_or("there is no clerk")??;
    let timed_out = |game: &TestKernel| game.service::<Clerk>().map(|clerk| clerk.0);
    game.advance(world.settings.lease + Duration::from_secs(15));
    ensure_eq!(timed_out(&game), Some(0));
    // Deadlines are looked at four times a second.
    game.advance(Duration::from_millis(300));
    ensure_eq!(timed_out(&game), Some(2));
    std::fs::rename(away, &world.settings.file)?;
    ensure!(game.take_faults().iter().any(|fault| fault.message.contains("could not run in 35s")));
    game.finish()
}

fn a_game_may_have_1000_boards(_: &World) -> ServiceResult {
    let boot = |count: usize, name_bytes: usize| {
        let mut boards = Leaderboards::default();
        for number in 0..count {
            boards = boards.board(Board::best(format!("{number:0name_bytes$}").leak()));
        }
        TestKernel::boot(Kernel::builder().service(DataDriver::in_memory()).service(boards))
    };
    boot(1000, 64)?.finish()?;
    ensure!(boot(1001, 64).is_err_and(|error| error.to_string().contains("there may be 1000 boards")));
    ensure!(boot(1, 65).is_err_and(|error| error.to_string().contains("1 to 64 bytes")));
    Ok(())
}

fn a_key_and_a_ban_hold_until_their_last_millisecond(_: &World) -> ServiceResult {
    let lifetime = DataSettings::default().key_lifetime;
    let mut game = office()?;
    let pay = |game: &mut TestKernel| {
        game.with(|cx: &mut Cx<Clerk>| {
            let work = |clerk: &mut Clerk, _: &mut Transaction, _: &mut Out| {
                clerk.0 += 1;
                Ok(())
            };
            cx.transaction().once("order").run(work, |_, _| {}).unwrap();
        });
        game.service::<Clerk>().map(|clerk| clerk.0)
    };
    game.start_session("red")?;
    game.with(|cx: &mut Cx<Clerk>| cx.ban("red", "spam", Some(lifetime), |_, _| {})).ok_or("there is no clerk")??;
    ensure_eq!(pay(&mut game), Some(1));
    game.fast_forward(lifetime - MILLISECOND);
    ensure_eq!((pay(&mut game), game.start_session("red").is_ok()), (Some(1), false));
    game.fast_forward(MILLISECOND);
    ensure_eq!((pay(&mut game), game.start_session("red").is_ok()), (Some(2), true));
    Ok(())
}

fn a_page_holds_100_records_and_one_more_is_on_the_next(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let made: Vec<_> = (0..MAX_PAGE).map(|number| server.donate(&format!("{number:03}"), 1)).collect();
    for done in made {
        done.wait([&mut server])?;
    }
    for on_the_next_page in [0, 1] {
        let first = server.guilds("", None)?;
        let second = server.guilds("", first.next.as_deref())?;
        ensure_eq!((first.records.len(), second.records.len(), second.next), (MAX_PAGE, on_the_next_page, None));
        server.donate("last", 1).wait([&mut server])?;
    }
    Ok(())
}

fn an_accounts_id_may_take_256_bytes(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [guest] = server.join_rich(["guest-1"])?;
    let longest = "a".repeat(256);
    let refused = server.act(|cx| cx.link_account(guest, "a".repeat(257), |_, _| {}));
    ensure!(matches!(refused, Err(DataError::BadAccount(_))));
    Later::of(&mut server, |cx: &mut Cx<Game>, then| cx.link_account(guest, &*longest, then)).wait([&mut server])?;
    let again = server.join(&longest)?;
    ensure_eq!(server.gold(again)?, 100);
    Ok(())
}

fn a_label_of_256_bytes_is_whole_and_one_more_is_cut(world: &World) -> ServiceResult {
    const KILLS: Board = Board::total("kills");
    let builder = Kernel::builder().section(world.settings.clone()).service(Leaderboards::default().board(KILLS));
    let mut server = world.boot_from(builder, bank)?;
    let [red, blue] = server.join_rich(["red", "blue"])?;
    server.kernel.sessions().score(red, KILLS, 2, &"x".repeat(MAX_NOTE_BYTES))?;
    server.kernel.sessions().score(blue, KILLS, 1, &"x".repeat(MAX_NOTE_BYTES + 1))?;
    server.until(|server| server.kernel.board(KILLS).is_ok_and(|board| board.len() == 2));
    ensure!(server.kernel.board(KILLS)?.top(2).iter().all(|row| row.label.len() == MAX_NOTE_BYTES));
    Ok(())
}

fn an_operator_may_give_256_bytes_of_reason_and_prune_after_a_day(world: &World) -> ServiceResult {
    const DAY: Duration = Duration::from_hours(24);
    world.boot()?.join_rich(["red"])?;
    let admin = Admin::open(&world.settings)?;
    admin.ban("red", &"x".repeat(MAX_NOTE_BYTES), None)?;
    let refused = admin.ban("red", &"y".repeat(MAX_NOTE_BYTES + 1), None);
    ensure!(refused.is_err_and(|error| error.to_string().contains("limit is 256")));
    ensure_eq!(admin.bans()?[0].1.reason, "x".repeat(MAX_NOTE_BYTES));
    ensure_eq!(admin.prune(DAY, WaitingLetters::Keep)?, 0);
    ensure!(matches!(admin.prune(DAY - MILLISECOND, WaitingLetters::Keep), Err(AdminError::ShortAbsence)));
    Ok(())
}
