use crate::support::*;

#[test]
fn a_timer_waits_its_full_delay_and_runs_once() {
    let mut game = game(|cx| {
        cx.after(ms(50), |cx| cx.note("closure"));
        cx.io().out.post_after(ms(50), Hit(1));
        cx.subscribe::<Hit, _>(says("fact"));
        Ok(())
    });
    game.tick(ms(50) - Duration::from_nanos(1));
    assert_eq!(heard(&mut game), "");
    game.tick(ms(50));
    game.tick(ms(100));
    assert_eq!(heard(&mut game), "closure fact");
}

#[test]
fn a_costly_repeating_timer_stays_on_its_grid() {
    let mut game = game(|_| Ok(()));
    let clock = game.clock();
    act(&mut game, |cx| {
        cx.every(ms(100), move |cx, beat| {
            clock.spend(ms(30));
            cx.note(beat.due.as_nanos());
        })
    });
    game.advance(Duration::from_secs(100));
    let expected: Vec<_> = (1..=1000).map(|run| ms(run * 100).as_nanos().to_string()).collect();
    assert_eq!(game.service::<Log>().unwrap().0, expected);
}

#[test]
fn a_repeating_timer_makes_up_a_few_late_runs_and_is_told_of_the_rest() {
    let mut game =
        game(|cx| Ok(cx.every(ms(10), |cx, beat| cx.note(format!("{}-{}", beat.due.as_millis(), beat.skipped)))));
    game.tick(ms(25));
    game.tick(ms(1000));
    assert_eq!(heard(&mut game), "10-0 20-0 960-93 970-0 980-0 990-0 1000-0");
}

#[test]
fn a_sessions_timer_fires_for_neither_it_nor_the_next_session() -> ServiceResult {
    let held = std::rc::Rc::new(());
    let mut game = game(|_| Ok(()));
    let inside = held.clone();
    let session = game.start_session("a")?;
    act(&mut game, |cx| cx.during(session).after(ms(5000), move |cx| cx.note(format!("{inside:?}"))));
    game.advance(ms(2000));
    game.end_session(session);
    assert_eq!(std::rc::Rc::strong_count(&held), 1, "it is dropped as the player leaves");
    game.advance(ms(1000));
    game.start_session("a")?;
    act(&mut game, |cx| cx.during(session).after(ms(1), |cx| cx.note("stale")));
    game.advance(ms(10_000));
    assert_eq!(heard(&mut game), "");
    Ok(())
}

#[test]
fn a_zero_period_or_a_timer_that_sets_itself_runs_once_a_tick() {
    fn again(cx: &mut Cx<Log>) {
        cx.note("again");
        cx.after(ms(0), again);
    }
    let mut game = game(|cx| {
        cx.every(ms(0), |cx, _| cx.note("every"));
        cx.after(ms(0), again);
        Ok(())
    });
    for now in [0, 0, 500] {
        game.tick(ms(now));
    }
    assert_eq!(heard(&mut game), "every again every again every again");
}

#[test]
fn a_failing_timer_is_a_fault_and_goes_on_repeating() -> ServiceResult {
    let line = line!() + 1;
    let mut game = game(|cx| Ok(cx.every(ms(1), |_, _| panic!("bad"))));
    game.tick(ms(2));
    let faults = game.take_faults();
    assert_eq!(faults.len(), 2);
    assert_eq!(faults[1].service, Some("Log"));
    assert_eq!(faults[1].location.map(|at| at.line()), Some(line));
    game.finish()
}

#[test]
fn the_longest_delays_and_times_do_not_overflow() {
    let mut game = game(|cx| {
        cx.after(Duration::MAX, |cx| cx.note("after"));
        cx.every(Duration::MAX, |cx, _| cx.note("every"));
        Ok(())
    });
    game.advance(Duration::from_secs(500 * 365 * 86_400));
    assert_eq!(heard(&mut game), "");
    game.tick(Duration::MAX);
    game.catch_up(Duration::MAX);
    assert_eq!(heard(&mut game), "after every");
}

#[test]
fn timers_may_fill_their_limit_but_not_pass_it() -> ServiceResult {
    let mut game = game_from(configured("max_timers: 2"), |cx| {
        for n in 0..3 {
            cx.after(ms(1), move |cx| cx.note(n));
        }
        Ok(())
    });
    game.expect_fault("max_timers")?;
    game.tick(ms(1));
    assert_eq!(heard(&mut game), "0 1");
    game.finish()
}

#[test]
fn a_panic_in_the_drop_of_a_timer_or_job_is_a_fault() -> ServiceResult {
    fn holding_a_bomb() -> impl Fn(&mut Cx<Log>) {
        let bomb = Bomb;
        move |cx| cx.note(format!("{bomb:?}"))
    }
    let mut game = game(|cx| {
        let cancelled = cx.after(ms(1), holding_a_bomb());
        cx.cancel(cancelled);
        cx.after(ms(1), holding_a_bomb());
        cx.after(ms(9), holding_a_bomb());
        cx.job(Urgency::Normal, holding_a_bomb());
        Ok(())
    });
    game.tick(ms(1));
    act(&mut game, |cx| cx.job(Urgency::Normal, holding_a_bomb()));
    game.shutdown()?;
    assert_eq!(game.take_faults().len(), 5);
    Ok(())
}
