use playkernel::TimeDropped;

use crate::support::*;

#[test]
fn a_tick_serves_outside_work_then_timers_then_handlers_then_jobs() -> ServiceResult {
    let mut game = game(|cx| {
        cx.job(Urgency::Critical, |cx| cx.note("job"));
        cx.on_tick(|log, _, tick| log.note(format!("old:{}:{:?}:{:?}", tick.number, tick.now, tick.delta)));
        cx.each_tick(|cx, _| cx.note("new"));
        cx.at(1).once().each_tick(|cx, _| cx.post(Hit(1)));
        cx.after(ms(0), |cx| cx.note("timer"));
        cx.subscribe::<Hit, _>(says("hit"));
        Ok(())
    });
    game.handle().publish(Hit(1))?;
    game.tick(ms(10));
    assert_eq!(heard(&mut game), "hit timer hit old:1:10ms:10ms new job");
    game.tick(ms(25));
    game.tick(ms(5));
    assert_eq!(heard(&mut game), "old:2:25ms:15ms new old:3:25ms:0ns new", "time never goes back");
    game.finish()
}

#[test]
fn a_tick_handler_ends_with_its_owner_and_its_panic_spares_the_rest() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    let session = game.start_session("a")?;
    act(&mut game, |cx| [cx.during(session).each_tick(|_, _| panic!("bad")), cx.each_tick(|cx, _| cx.note("ran"))]);
    game.tick(ms(1));
    game.end_session(session);
    game.tick(ms(2));
    assert_eq!(heard(&mut game).as_str(), "ran ran");
    assert_eq!(game.take_faults().len(), 1);
    Ok(())
}

#[test]
fn an_hour_at_60_hz_is_216000_ticks_on_the_grid() {
    let mut game = game(|cx| {
        cx.each_tick(|cx, tick| {
            if tick.number % 216_000 == 0 {
                cx.note(format!("{:?}", tick.now));
            }
        });
        Ok(())
    });
    game.advance(Duration::from_secs(3600));
    assert_eq!(heard(&mut game), "3600s");
}

#[test]
fn an_idle_kernel_sleeps_until_its_next_timer_and_drops_nothing() -> ServiceResult {
    let mut game = game_from(configured("tick_rate: 20"), |_| Ok(()));
    assert_eq!(game.catch_up(ms(10)), None);
    act(&mut game, |cx| cx.after(Duration::from_secs(3600), |cx| cx.0 = vec![format!("{:?}", cx.now())]));
    let wakes = std::iter::successors(Some(ms(10)), |&now| game.catch_up(now)).count();
    assert!(wakes < 10, "it woke {wakes} times");
    assert_eq!(heard(&mut game), "3600.05s");
    Ok(game.expect_none::<TimeDropped>()?)
}

#[test]
fn after_a_jump_of_an_hour_catch_up_is_capped_and_the_rest_is_reported() -> ServiceResult {
    let mut game = game_from(configured("tick_rate: 20"), |cx| {
        cx.subscribe(|cx, dropped: &TimeDropped| cx.note(format!("-{}:{:?}", dropped.ticks, dropped.time)));
        cx.each_tick(|cx, tick| cx.note(tick.now.as_millis() % 1000));
        Ok(())
    });
    assert_eq!(game.catch_up(ms(250)), Some(ms(300)));
    assert_eq!(heard(&mut game), "50 100 150 200 250", "five late ticks are made up");
    assert_eq!(game.catch_up(ms(3_600_260)), Some(ms(3_600_300)));
    assert_eq!(heard(&mut game), "-71995:3599.75s 50 100 150 200 250");
    Ok(())
}

#[test]
fn ticks_that_cost_more_than_their_step_still_serve_input_and_the_shutdown() -> ServiceResult {
    let mut game = game_from(configured("tick_rate: 20"), |cx| Ok(cx.subscribe(|cx, _: &Hit| cx.request_shutdown())));
    let clock = game.clock();
    let handle = game.handle();
    act(&mut game, |cx| {
        cx.each_tick(move |_, tick| {
            clock.spend(ms(80));
            if tick.number == 100 {
                handle.publish(Hit(1))?;
            }
            Ok(())
        });
        cx.each_tick(|cx, tick| cx.0 = vec![tick.number.to_string()]);
    });
    game.advance(Duration::from_secs(3600));
    assert!(game.shutdown_requested() && game.count::<TimeDropped>() > 0);
    assert_eq!(heard(&mut game), "101");
    Ok(())
}
