use std::thread;

use playkernel::{HandleAskError, HandleError};

use crate::support::*;

fn kernel(wire: impl FnOnce(&mut Cx<Log>)) -> Kernel {
    let mut kernel = Kernel::builder().service(Log::default()).boot().unwrap();
    act(&mut kernel, wire);
    kernel
}

#[test]
fn calls_from_several_threads_all_arrive_in_each_threads_order_and_wake_an_idle_loop() -> ServiceResult {
    let mut kernel = kernel(|cx| {
        cx.on(|log, _, hit: &Hit| log.note(hit.0));
        cx.on(|log, _, sale: &Sale| log.note(sale.0));
    });
    let handle = kernel.handle();
    let senders = thread::spawn(move || {
        let send = |n| if n % 3 == 0 { handle.publish(Hit(n)).is_ok() } else { handle.publish(Sale(n)).is_ok() };
        thread::scope(|threads| {
            for thread in 0..4 {
                threads.spawn(move || {
                    for n in 0..2000 {
                        assert!(send(thread * 2000 + n));
                    }
                });
            }
        });
        // No tick is scheduled, so an answer shows that the loop woke for it.
        let answer = handle.ask_blocking(MayBuy(7));
        handle.request_shutdown();
        answer.map(|buy| buy.0)
    });
    kernel.run()?;
    assert_eq!(senders.join().unwrap(), Ok(7));
    let mut arrived: Vec<u32> = kernel.service::<Log>().unwrap().0.iter().map(|n| n.parse().unwrap()).collect();
    arrived.sort_by_key(|n| n / 2000);
    assert_eq!(arrived, Vec::from_iter(0..8000));
    Ok(())
}

#[test]
fn a_handle_says_when_it_is_full_or_stopped_and_what_it_took_is_not_lost() -> ServiceResult {
    let mut game = game_from(configured("handle_capacity: 2"), |cx| Ok(cx.on(|log, _, hit: &Hit| log.note(hit.0))));
    let handle = game.handle();
    let send = |n| handle.publish(Hit(n)).map_err(|unsent| (unsent.fact.0, unsent.why));
    assert_eq!([1, 2, 3].map(send), [Ok(()), Ok(()), Err((3, HandleError::Full))]);
    handle.request_shutdown();
    assert!(game.shutdown_requested());
    game.tick(ms(1));
    assert_eq!(send(4), Ok(()));
    game.shutdown()?;
    assert_eq!(send(5), Err((5, HandleError::Stopped)));
    assert_eq!(heard(&mut game), "1 2 4");
    Ok(())
}

#[test]
fn a_handler_that_feeds_the_handle_cannot_make_a_tick_endless() -> ServiceResult {
    let mut game = game(|cx| {
        Ok(cx.subscribe(|cx, _: &Hit| {
            _ = cx.handle().publish(Hit(1));
        }))
    });
    game.handle().publish(Hit(1))?;
    game.tick(ms(1));
    game.tick(ms(2));
    assert_eq!(game.count::<Hit>(), 2);
    Ok(())
}

#[test]
fn a_task_can_ask_and_the_kernels_own_thread_cannot_wait_for_itself() -> ServiceResult {
    let mut kernel = kernel(|cx| {
        cx.guard(|_, _: &mut MayBuy| deny("closed"));
        assert_eq!(cx.handle().ask_blocking(MayBuy(1)).unwrap_err(), HandleAskError::Unasked(HandleError::OwnThread));
        cx.spawn(cx.handle().ask(MayBuy(1)), |cx, answer| {
            cx.note(answer.unwrap_err());
            cx.request_shutdown();
        });
    });
    kernel.run()?;
    assert_eq!(heard(&mut kernel), "Log refused `Shop.MayBuy`: closed");
    Ok(())
}

#[test]
fn with_runs_as_a_service_and_failures_from_outside_are_faults() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    let handle = game.handle();
    handle.with(|_: &mut Cx<Log>| panic!("bad"))?;
    assert!(handle.publish(Bomb).is_ok());
    handle.with(|cx: &mut Cx<Log>| cx.note("ran"))?;
    game.tick(ms(1));
    assert_eq!(game.expect_fault("bad")?.service, Some("Log"));
    assert_eq!(heard(&mut game).as_str(), "ran");
    game.expect_fault("boom")?;
    game.finish()
}
