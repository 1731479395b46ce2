//! Days and weeks, on servers whose dates the test sets.

use playkernel::{Out, UtcTime};
use playkernel_data::{Board, Leaderboards, PeriodEnd};

use crate::support::*;

crate::cases![
    a_week_that_ends_in_play_begins_afresh_and_pays_once,
    weeks_that_end_while_every_server_is_down_are_closed_once_and_in_order,
    a_period_whose_rewards_fail_stays_open,
];

pub const DURABLE: &[crate::Case] = &[
    ("a_period_is_kept_for_35_days_after_its_end", a_period_is_kept_for_35_days_after_its_end),
    ("old_periods_are_deleted", old_periods_are_deleted),
];

const KILLS: Board = Board::total("kills").weekly();
const TODAY: Board = Board::total("kills").daily();
const DAY: Duration = Duration::from_hours(24);
const WEEK: Duration = Duration::from_hours(7 * 24);
/// The midnight at which Monday 8 January 2024 began.
const MONDAY: UtcTime = UtcTime::from_unix_millis(1_704_672_000_000);

/// Pays each week's winner.
#[derive(Default)]
struct Prizes {
    is_broken: bool,
    closed: Vec<UtcTime>,
}

impl Prizes {
    fn pay(&mut self, transaction: &mut Transaction, _: &mut Out, end: &PeriodEnd) -> ServiceResult {
        for winner in end.ranking.top(1) {
            transaction.send_letter(winner.player, &Gift(winner.score.try_into()?))?;
        }
        ensure!(!self.is_broken, "no prizes");
        self.closed.push(end.start);
        Ok(())
    }
}

impl Service for Prizes {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>().service::<Leaderboards>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        Ok(cx.on_period_end(KILLS, Self::pay)?)
    }
}

fn boot_at(world: &World, date: UtcTime) -> ServiceResult<TestKernel> {
    let builder = Kernel::builder().section(world.settings.clone()).service(world.driver());
    let builder = builder.service(Leaderboards::default().board(KILLS).board(TODAY)).service(Prizes::default());
    Ok(TestKernel::boot_at(builder, date)?)
}

/// Each step waits for the database, so the servers' time never runs ahead of it.
#[track_caller]
fn play_until<const N: usize>(mut games: [&mut TestKernel; N], holds: impl Fn(&mut [&mut TestKernel; N]) -> bool) {
    for _ in 0..2000 {
        if holds(&mut games) {
            return;
        }
        for game in &mut games {
            game.advance(Duration::from_millis(100));
            game.finish_tasks().unwrap();
        }
    }
    panic!("it never happened");
}

fn score(game: &mut TestKernel, player: &str, points: i64) -> ServiceResult {
    let session = match game.sessions().of_player(player) {
        Some(session) => session,
        None => game.start_session(player)?,
    };
    play_until([game], |[game]| game.sessions().milestone::<ProfileLoaded>(session).is_some());
    game.sessions().score(session, TODAY, points, player)?;
    let total = game.sessions().score(session, KILLS, points, player)?;
    play_until([game], |[game]| game.board(KILLS).unwrap().standing(player).is_some_and(|row| row.score == total));
    Ok(())
}

fn closed(game: &TestKernel) -> &[UtcTime] {
    &game.service::<Prizes>().unwrap().closed
}

fn a_week_that_ends_in_play_begins_afresh_and_pays_once(world: &World) -> ServiceResult {
    let mut game = boot_at(world, MONDAY - DAY - Duration::from_hours(1))?;
    score(&mut game, "red", 3)?;
    game.fast_forward(DAY + Duration::from_mins(55));
    score(&mut game, "red", 4)?;
    score(&mut game, "blue", 5)?;
    ensure_eq!(game.board(KILLS)?.period(), Some(MONDAY - WEEK..MONDAY));
    play_until([&mut game], |[game]| game.board(TODAY).unwrap().len() == 2);
    ensure_eq!((game.board(KILLS)?.top(1)[0].score, game.board(TODAY)?.top(1)[0].score), (7, 5));

    game.fast_forward(Duration::from_mins(5));
    ensure!(game.board(KILLS)?.is_empty() && game.previous_board(KILLS)?.len() == 2);
    score(&mut game, "blue", 100)?;
    ensure_eq!(game.board(KILLS)?.top(1)[0].score, 100);
    game.fast_forward(Duration::from_mins(1));
    play_until([&mut game], |[game]| !closed(game).is_empty());
    game.finish()?;

    let mut again = boot_at(world, MONDAY + DAY)?;
    play_until([&mut again], |[game]| game.now() > Duration::from_secs(7));
    ensure!(closed(&again).is_empty());
    again.finish()?;
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (7, 0));
    Ok(())
}

fn weeks_that_end_while_every_server_is_down_are_closed_once_and_in_order(world: &World) -> ServiceResult {
    let mut game = boot_at(world, MONDAY - DAY)?;
    score(&mut game, "red", 3)?;
    game.finish()?;

    // Longer than scores are otherwise kept.
    let much_later = MONDAY + WEEK * 7 + DAY;
    let mut first = boot_at(world, much_later)?;
    let mut second = boot_at(world, much_later)?;
    play_until([&mut first, &mut second], |[first, second]| closed(first).len() + closed(second).len() >= 8);
    let settled = first.now() + Duration::from_secs(3);
    play_until([&mut first, &mut second], |[first, _]| first.now() > settled);
    ensure!(closed(&first).is_sorted() && closed(&second).is_sorted());
    let mut all = [closed(&first), closed(&second)].concat();
    all.sort();
    ensure_eq!(all, Vec::from_iter((0..8).map(|week| MONDAY - WEEK + WEEK * week)));
    first.finish()?;
    second.finish()?;
    ensure_eq!(world.gold("red")?, 3);
    Ok(())
}

fn a_period_whose_rewards_fail_stays_open(world: &World) -> ServiceResult {
    let mut game = boot_at(world, MONDAY - DAY)?;
    score(&mut game, "red", 3)?;
    game.with(|prizes: &mut Cx<Prizes>| prizes.is_broken = true).unwrap();
    game.set_utc(MONDAY + DAY);
    play_until([&mut game], |[game]| game.count::<Fault>() > 0);
    game.expect_fault("no prizes")?;
    game.with(|prizes: &mut Cx<Prizes>| prizes.is_broken = false).unwrap();
    game.set_utc(MONDAY + DAY * 2);
    play_until([&mut game], |[game]| closed(game) == [MONDAY - WEEK]);
    game.finish()?;
    ensure_eq!(world.gold("red")?, 3);
    Ok(())
}

fn old_periods_are_deleted(world: &World) -> ServiceResult {
    let mut game = boot_at(world, MONDAY - DAY)?;
    score(&mut game, "red", 3)?;
    game.fast_forward(WEEK * 2 + DAY);
    score(&mut game, "red", 4)?;
    let count = || world.number("SELECT count(*) FROM playkernel_entries").unwrap();
    ensure_eq!(count(), 4);
    game.fast_forward(WEEK * 4 + DAY);
    play_until([&mut game], |_| count() <= 2);
    ensure_eq!(world.number("SELECT count(*) FROM playkernel_entries WHERE number = 4")?, 2);
    game.finish()
}

fn a_period_is_kept_for_35_days_after_its_end(world: &World) -> ServiceResult {
    const MINUTE: Duration = Duration::from_secs(60);
    let mut game = boot_at(world, MONDAY - DAY)?;
    score(&mut game, "red", 3)?;
    let days = || world.number("SELECT count(*) FROM playkernel_entries WHERE list LIKE '%@day-%'").unwrap();
    game.set_utc(MONDAY + DAY * 35 - MINUTE);
    // Old lists are deleted twice in each lease.
    let swept = game.utc_now() + world.settings.lease * 2;
    play_until([&mut game], |[game]| game.utc_now() > swept);
    ensure_eq!(days(), 1);
    game.set_utc(MONDAY + DAY * 35);
    play_until([&mut game], |_| days() == 0);
    game.finish()
}
