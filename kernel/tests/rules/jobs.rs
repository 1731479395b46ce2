use std::cell::Cell;
use std::rc::Rc;

use playkernel::testing::VirtualClock;
use playkernel::{Overload, Recovered};

use crate::support::*;

/// A step of 20 ms, and a budget of 10.
fn paced() -> (TestKernel, VirtualClock) {
    let game = game_from(configured("tick_rate: 50"), |_| Ok(()));
    let clock = game.clock();
    (game, clock)
}

fn queue(cx: &mut Cx<Log>, clock: &VirtualClock, urgency: Urgency, count: usize, cost: Duration) {
    for _ in 0..count {
        let clock = clock.clone();
        cx.job(urgency, move |cx| {
            clock.spend(cost);
            cx.note(&format!("{urgency:?}")[..1]);
        });
    }
}

fn one_tick(game: &mut TestKernel) -> String {
    let now = game.clock().now();
    game.tick(now);
    heard(game).replace(' ', "")
}

#[test]
fn critical_work_always_runs_and_lower_work_waits_but_never_starves() {
    let (mut game, clock) = paced();
    act(&mut game, |cx| {
        queue(cx, &clock, Urgency::Background, 20, ms(1));
        queue(cx, &clock, Urgency::Normal, 13, ms(1));
        queue(cx, &clock, Urgency::Critical, 12, ms(1));
    });
    assert_eq!(one_tick(&mut game), "CCCCCCCCCCCCNB");
    assert_eq!(one_tick(&mut game), "NNNNNNNNNB");
    assert_eq!(one_tick(&mut game), "NNNBBBBBBB");
}

#[test]
fn normal_jobs_get_what_background_jobs_leave() {
    let (mut game, clock) = paced();
    act(&mut game, |cx| {
        queue(cx, &clock, Urgency::Background, 1, ms(0));
        queue(cx, &clock, Urgency::Normal, 20, ms(1));
    });
    assert_eq!(one_tick(&mut game), "NNNNNNNNNBN");
}

#[test]
fn long_work_resumes_across_ticks_even_when_no_time_is_left() {
    let (mut game, clock) = paced();
    let stopwatch = clock.clone();
    let mut left = 15;
    act(&mut game, |cx| {
        cx.long_job(Urgency::Normal, move |cx| {
            while left > 0 && cx.has_time() {
                stopwatch.spend(ms(1));
                cx.note("x");
                left -= 1;
            }
            Ok(if left > 0 { Progress::More } else { Progress::Done })
        });
    });
    assert_eq!(one_tick(&mut game), "xxxxxxxxxx");
    act(&mut game, |cx| queue(cx, &clock, Urgency::Critical, 1, ms(50)));
    assert_eq!(one_tick(&mut game), "Cx");
    assert_eq!(one_tick(&mut game), "xxxx");
    assert_eq!(one_tick(&mut game), "");
}

#[test]
fn a_job_that_queues_itself_runs_once_a_tick() {
    fn again(cx: &mut Cx<Log>, urgency: Urgency) {
        cx.job(urgency, move |cx| {
            cx.note("x");
            again(cx, urgency);
        });
    }
    let mut game = game(|cx| {
        for it in [Urgency::Critical, Urgency::Normal, Urgency::Background] {
            again(cx, it);
        }
        Ok(())
    });
    assert_eq!(one_tick(&mut game), "xxx");
    assert_eq!(one_tick(&mut game), "xxx");
}

#[test]
fn a_job_ends_with_its_owner_or_its_failure_and_the_queue_has_a_limit() -> ServiceResult {
    let mut game = game_from(configured("max_jobs: 3"), |cx| {
        let session = cx.start_session("a")?;
        cx.during(session).job(Urgency::Normal, |cx| cx.note("ghost"));
        cx.end_session(session);
        cx.long_job(Urgency::Normal, |_| Err("bad".into()));
        for n in 0..2 {
            cx.job(Urgency::Normal, move |cx| cx.note(n));
        }
        Ok(())
    });
    assert_eq!(one_tick(&mut game), "0");
    assert_eq!(one_tick(&mut game), "");
    game.expect_fault("max_jobs")?;
    game.expect_fault("bad")?;
    game.finish()
}

#[test]
fn critical_jobs_still_run_at_the_shutdown() -> ServiceResult {
    let mut game = game(|cx| {
        cx.start_session("a")?;
        cx.job(Urgency::Critical, |cx| cx.note("queued"));
        cx.job(Urgency::Normal, |cx| cx.note("normal"));
        cx.subscribe(|cx, _: &SessionEnd| cx.job(Urgency::Critical, |cx| cx.note("farewell")));
        Ok(())
    });
    game.shutdown()?;
    assert_eq!(heard(&mut game), "queued farewell");
    Ok(())
}

/// A game in which each tick costs `Log` 1 ms, and `Probe` whatever the cell holds.
fn loaded() -> (TestKernel, Rc<Cell<Duration>>) {
    let (mut game, clock) = paced();
    let cost = Rc::new(Cell::new(ms(0)));
    let probes_clock = clock.clone();
    let probes_cost = cost.clone();
    game.probe(|cx| cx.each_tick(move |_, _| probes_clock.spend(probes_cost.get())));
    act(&mut game, |cx| {
        cx.every(ms(20), move |_, _| clock.spend(ms(1)));
        cx.on(|log, io, overload: &Overload| log.note(format!("{:?} {:?}", io.now(), overload.services)));
        cx.subscribe(|cx, recovered: &Recovered| cx.note(format!("recovered after {:?}", recovered.after)));
    });
    (game, cost)
}

fn play_until(game: &mut TestKernel, seconds: u64) {
    game.advance(Duration::from_secs(seconds).saturating_sub(game.clock().now()));
}

#[test]
fn three_missed_windows_are_one_overload_that_names_the_services_and_later_one_recovery() {
    let (mut game, cost) = loaded();
    cost.set(ms(14));
    play_until(&mut game, 60);
    assert_eq!(heard(&mut game), r#"3s [("Probe", 700ms), ("Log", 50ms)]"#);
    cost.set(ms(0));
    play_until(&mut game, 120);
    assert_eq!(heard(&mut game), "recovered after 60s");
}

#[test]
fn a_load_that_comes_and_goes_does_not_flap() {
    let (mut game, cost) = loaded();
    for second in 0..60 {
        // Two bad windows in three never overload. After a real overload, two good ones in three never recover.
        let bad = if second < 30 { second % 3 != 2 } else { second < 33 || second % 3 == 2 };
        cost.set(ms(if bad { 14 } else { 0 }));
        play_until(&mut game, second + 1);
        assert_eq!(game.count::<Overload>(), usize::from(second >= 32), "{second}");
        assert_eq!(game.count::<Recovered>(), 0, "{second}");
    }
}

#[test]
fn a_backlog_of_normal_jobs_is_an_overload_but_background_work_and_rare_spikes_are_not() {
    for (urgency, overloads) in [(Urgency::Background, 0), (Urgency::Normal, 1)] {
        let (mut game, clock) = paced();
        act(&mut game, |cx| {
            queue(cx, &clock, urgency, 3000, ms(1));
            cx.every(Duration::from_secs(60), move |_, _| clock.spend(ms(50)));
        });
        play_until(&mut game, 600);
        assert_eq!(game.count::<Overload>(), overloads);
        assert_eq!(game.count::<Recovered>(), overloads);
    }
}
