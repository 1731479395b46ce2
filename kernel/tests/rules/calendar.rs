use std::time::SystemTime;

use playkernel::{Occurrence, TimeOfDay, UtcDate, UtcTime, Weekday};

use crate::support::*;

const FOUR: TimeOfDay = TimeOfDay::new(4, 0);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

fn date(year: u16, month: u8, day: u8) -> UtcDate {
    UtcDate::new(year, month, day).unwrap()
}

fn note_date(log: &mut Log, _: &mut Io, occurrence: &Occurrence) {
    log.note(format!("{}+{}", occurrence.due.date(), occurrence.skipped));
}

fn daily_game() -> TestKernel {
    game(|cx| Ok(cx.on_daily(FOUR, note_date)))
}

#[test]
fn dates_agree_with_known_unix_times() {
    let known = [
        (0, "1970-01-01T00:00:00.000Z", Weekday::Thursday),
        (951_868_799_999, "2000-02-29T23:59:59.999Z", Weekday::Tuesday),
        (1_234_567_890_000, "2009-02-13T23:31:30.000Z", Weekday::Friday),
        (4_107_542_400_000, "2100-03-01T00:00:00.000Z", Weekday::Monday),
        (253_402_300_799_000, "9999-12-31T23:59:59.000Z", Weekday::Friday),
    ];
    for (millis, text, weekday) in known {
        let time = UtcTime::from_unix_millis(millis);
        assert_eq!(time.to_string(), text);
        assert_eq!(time.date().weekday(), weekday);
        let (year, month, day) = time.date().year_month_day();
        assert_eq!(date(year as u16, month, day), time.date());
    }
    for (year, month, day) in [(2100, 2, 29), (1969, 12, 31), (2024, 13, 1), (2024, 4, 31), (2024, 1, 0)] {
        assert_eq!(UtcDate::new(year, month, day), None);
    }
    assert_eq!(date(2024, 3, 1).days_since(date(2024, 2, 28)), 2);
}

#[test]
fn a_real_kernel_has_the_systems_date() {
    let system = || UtcTime::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let before = system();
    let kernel = Kernel::builder().without_signals().boot().unwrap();
    assert!((before..=system()).contains(&kernel.utc_now()));
}

#[test]
fn a_daily_timer_runs_on_time_and_the_date_stands_still_within_the_tick() {
    let start = date(2030, 5, 1).at(FOUR) - ms(1000);
    let mut game = TestKernel::boot_at(Kernel::builder().service(Log::default()), start).unwrap();
    let clock = game.clock();
    act(&mut game, |cx| {
        cx.on_daily(FOUR, move |log, io, _| {
            clock.spend(ms(5));
            log.note(io.utc_now());
        })
    });
    game.advance(ms(999));
    assert_eq!(heard(&mut game), "", "one millisecond early");
    game.advance(ms(1));
    assert_eq!(heard(&mut game), "2030-05-01T04:00:00.000Z");
}

#[test]
fn fast_forward_runs_each_day_and_week_in_order_and_plays_no_other_tick() {
    let mut game = game(|cx| {
        cx.on_daily(FOUR, |log, io, _| log.note(io.utc_now().date().year_month_day().2));
        cx.on_weekly(Weekday::Wednesday, FOUR, |log, _, _| log.note("weekly"));
        Ok(())
    });
    game.fast_forward(9 * DAY);
    assert_eq!(heard(&mut game), "2 3 weekly 4 5 6 7 8 9 10 weekly");
    assert_eq!(game.utc_now().to_string(), "2024-01-10T12:00:00.000Z");

    act(&mut game, |cx| cx.each_tick(says("tick")));
    game.fast_forward(DAY);
    assert_eq!(heard(&mut game), "11 tick");
    assert_eq!(game.now(), Duration::ZERO);
}

#[test]
fn a_clock_that_jumps_ahead_runs_the_timer_once_and_counts_the_rest() {
    let mut game = daily_game();
    game.set_utc(date(2024, 1, 5).at(FOUR) + HOUR);
    game.advance(ms(17));
    assert_eq!(heard(&mut game), "2024-01-05+3");
    game.advance(DAY);
    assert_eq!(heard(&mut game), "2024-01-06+0");
}

#[test]
fn a_clock_that_is_set_back_repeats_nothing() {
    let mut game = daily_game();
    game.fast_forward(17 * HOUR);
    assert_eq!(heard(&mut game), "2024-01-02+0");
    game.set_utc(date(2024, 1, 2).at(FOUR) - HOUR);
    game.advance(26 * HOUR);
    assert_eq!(heard(&mut game), "2024-01-03+0");
}

#[test]
fn a_clock_that_was_years_ahead_does_not_silence_the_timer_once_it_is_mended() {
    let mut game = daily_game();
    let true_time = game.utc_now();
    game.set_utc(date(2090, 1, 1).at(FOUR));
    game.advance(ms(17));
    assert!(heard(&mut game).starts_with("2090-01-01"));
    game.set_utc(true_time);
    game.advance(DAY);
    assert_eq!(heard(&mut game), "2024-01-02+0");
}

#[test]
fn a_cancelled_daily_timer_runs_no_more() {
    let mut game = game(|_| Ok(()));
    let timer = act(&mut game, |cx| cx.on_daily(FOUR, note_date));
    game.fast_forward(DAY);
    assert!(act(&mut game, |cx| cx.cancel(timer)));
    game.fast_forward(3 * DAY);
    assert_eq!(heard(&mut game), "2024-01-02+0");
}
