use playkernel::ext::Infrastructure;
use playkernel::{Closing, DrainError, Draining, FaultKind, NotReady};

use crate::support::*;

#[test]
fn a_server_is_ready_only_while_no_service_says_otherwise() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    act(&mut game, |cx| cx.not_ready("an earlier reason"));
    let monitor = game.monitor();
    act(&mut game, |cx| cx.not_ready("the database is down"));
    game.probe(|cx| cx.not_ready("warming up"));
    assert_eq!(monitor.readiness().unwrap_err().to_string(), "Log: the database is down; Probe: warming up");

    act(&mut game, |cx| cx.ready());
    assert_eq!(monitor.readiness(), Err(NotReady::Services(vec![("Probe", "warming up".into())])));
    game.probe(|cx| cx.ready());
    assert_eq!(monitor.readiness(), Ok(()));
    game.shutdown()?;
    assert_eq!(monitor.readiness(), Err(NotReady::Closing));
    Ok(())
}

#[test]
fn a_metric_exists_from_when_it_is_made_and_one_name_is_one_number() {
    let mut game = game(|_| Ok(()));
    let monitor = game.monitor();
    assert_eq!(monitor.metric("sales_total"), None);
    let sales = act(&mut game, |cx| cx.counter("sales_total", "Sales."));
    assert_eq!(monitor.metric("sales_total"), Some(0.0));

    std::thread::spawn(move || sales.add(2)).join().unwrap();
    act(&mut game, |cx| cx.counter("sales_total", "Sales.").add(3));
    act(&mut game, |cx| cx.gauge("price", "The price.").set(-1.5));
    assert_eq!(monitor.metric("sales_total"), Some(5.0));
    assert_eq!(monitor.metric("price"), Some(-1.5));
}

#[test]
fn a_name_that_would_spoil_a_scrape_is_a_fault() -> ServiceResult {
    let mut kernel = Kernel::builder().service(Log::default()).boot()?;
    act(&mut kernel, |cx| {
        cx.on(|log, _, fault: &Fault| log.note(fault.kind == FaultKind::Misuse));
        cx.counter("taken", "A counter.");
        for name in ["two words", "", "taken", "turned_away_total"] {
            cx.gauge(name, "A gauge.").set(1.0);
        }
    });
    assert_eq!(heard(&mut kernel), "true true true true");
    assert_eq!(kernel.monitor().metric("taken"), Some(0.0));
    assert_eq!(kernel.monitor().metric("two words"), None);
    Ok(())
}

#[test]
fn each_of_the_kernels_limits_counts_what_it_turns_away() -> ServiceResult {
    let builder = configured("max_sessions: 1, handle_capacity: 1, max_jobs: 1, max_tasks: 1");
    let mut kernel = builder.service(Log::default()).boot()?;
    let monitor = kernel.monitor();
    for (player, refusals) in [("within", 0), ("past", 1)] {
        _ = kernel.start_session(player);
        _ = kernel.handle().publish(Hit(1));
        act(&mut kernel, |cx| {
            cx.long_job(Urgency::Normal, |_| Ok(Progress::Done));
            cx.spawn(std::future::pending(), |_, ()| {});
        });
        for limit in ["max_sessions", "handle_capacity", "max_jobs", "max_tasks"] {
            assert_eq!(monitor.turned_away(limit), Some(refusals), "{limit}");
        }
    }
    Ok(())
}

#[test]
fn a_drain_admits_nobody_and_ends_at_its_limit() -> ServiceResult {
    let mut game = game_from(configured("drain_limit: 10"), |cx| {
        Ok(cx.on(|log, _, draining: &Draining| log.note(draining.limit.as_secs())))
    });
    game.start_session("stays")?;
    act(&mut game, |cx| cx.drain())?;
    act(&mut game, |cx| cx.drain())?;
    assert_eq!(heard(&mut game), "10");
    assert!(game.start_session("late").unwrap_err().to_string().contains("join another"));
    assert_eq!(game.monitor().turned_away("draining"), Some(1));
    assert_eq!(game.monitor().readiness(), Err(NotReady::Draining));

    game.catch_up(ms(9_990));
    assert!(!game.shutdown_requested());
    game.catch_up(ms(10_000));
    assert!(game.shutdown_requested());
    Ok(())
}

#[test]
fn a_drain_cannot_begin_during_the_shutdown() -> ServiceResult {
    let mut game = game(|cx| {
        Ok(cx.subscribe(|cx, _: &Closing| {
            let is_refused = cx.drain() == Err(DrainError::Closing);
            cx.note(is_refused);
        }))
    });
    game.shutdown()?;
    assert_eq!(game.service::<Log>().unwrap().0, ["true"]);
    Ok(())
}
