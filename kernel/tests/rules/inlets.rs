use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;

use playkernel::ext::{Infrastructure, Inlet, InletError};
use playkernel::{Overload, Sight, TimeDropped};

use crate::support::*;

fn noting_inlet(game: &mut Kernel, capacity: usize) -> Inlet<u32> {
    act(game, |cx| cx.inlet("numbers", capacity, |cx, number: u32| cx.note(number)))
}

fn noting_tick_inlet(game: &mut Kernel) -> Inlet<&'static str> {
    act(game, |cx| cx.tick_inlet("words", 8, |cx, word: &'static str| cx.note(word)))
}

#[test]
fn a_tick_runs_its_five_phases_in_order() {
    let mut game = game(|cx| {
        cx.on_output(says("output"));
        cx.job(Urgency::Normal, |cx| cx.note("job"));
        cx.at(i32::MAX).each_tick(says("update"));
        cx.after(ms(1), |cx| cx.note("timer"));
        cx.on_input(says("input"));
        Ok(())
    });
    noting_tick_inlet(&mut game).send("item").unwrap();
    game.advance(ms(17));
    assert_eq!(heard(&mut game), "item input timer update job output");
}

#[test]
fn a_needed_service_is_first_to_take_input_and_last_to_send_output() {
    struct Caller;
    impl Service for Caller {
        fn needs(needs: &mut Needs) {
            needs.service::<Log>();
        }
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.at(i32::MAX).on_input(|cx, _| Ok(cx.with(|log: &mut Cx<Log>| log.note("caller-in"))?));
            cx.at(i32::MIN).on_output(|cx, _| Ok(cx.with(|log: &mut Cx<Log>| log.note("caller-out"))?));
            Ok(())
        }
    }
    let mut game = game_from(Kernel::builder().service(Caller), |cx| {
        cx.on_input(says("in"));
        cx.on_output(says("out"));
        cx.at(1).on_output(says("early-out"));
        Ok(())
    });
    game.advance(ms(17));
    assert_eq!(heard(&mut game), "in caller-in caller-out early-out out");
}

#[test]
fn the_kernel_sleeps_again_once_its_last_output_handler_is_gone() {
    let mut game = game(|_| Ok(()));
    let output = act(&mut game, |cx| cx.on_output(says("output")));
    assert!(game.catch_up(Duration::ZERO).is_some());
    act(&mut game, |cx| cx.disconnect(output));
    assert_eq!(game.catch_up(Duration::ZERO), None);
}

#[test]
fn each_item_is_a_turn_of_its_own_and_a_panic_spares_the_next() {
    let mut game = game(|cx| Ok(cx.subscribe(says::<Hit>("posted"))));
    let inlet = act(&mut game, |cx| {
        cx.inlet("numbers", 8, |cx, number: u32| {
            assert_ne!(number, 2, "boom");
            cx.post(Hit(number));
            cx.note(number);
        })
    });
    inlet.send_all(&mut vec![1, 2, 3]).unwrap();
    game.advance(Duration::ZERO);
    assert_eq!(heard(&mut game), "1 posted 3 posted");
    assert_eq!(game.expect_fault("boom").unwrap().topic, "numbers");
}

#[test]
fn a_full_inlet_hands_items_back_and_counts_them() {
    let mut game = game(|_| Ok(()));
    let inlet = noting_inlet(&mut game, 3);
    inlet.send(1).unwrap();
    assert_eq!(inlet.room(), 2);

    let mut batch = vec![2, 3, 4, 5];
    assert_eq!(inlet.send_all(&mut batch), Err(InletError::Full(())));
    assert_eq!(batch, [4, 5]);
    assert_eq!(inlet.send(6), Err(InletError::Full(6)));
    assert_eq!(game.monitor().turned_away("numbers"), Some(2));

    game.advance(Duration::ZERO);
    assert_eq!(heard(&mut game), "1 2 3");
    assert_eq!(inlet.room(), 3);
}

#[test]
fn an_item_for_the_next_tick_waits_for_it_and_makes_a_sleeping_kernel_tick() {
    let mut game = game(|_| Ok(()));
    let inlet = noting_tick_inlet(&mut game);
    game.advance(ms(5000));
    inlet.send("intent").unwrap();

    game.advance(ms(16));
    assert_eq!(heard(&mut game), "", "the tick is not due yet");
    game.advance(ms(1));
    assert_eq!(heard(&mut game), "intent");
    assert_eq!(game.catch_up(ms(5017)), None, "nothing is left to tick for");
    game.expect_none::<TimeDropped>().unwrap();
}

#[test]
fn both_kinds_of_inlet_wake_a_running_kernel_and_lose_nothing_when_full() {
    const ITEMS: u32 = 200;
    for waits_for_tick in [false, true] {
        let mut kernel = Kernel::builder().without_signals().service(Log::default()).boot().unwrap();
        let handler = |cx: &mut Cx<Log>, number: u32| {
            cx.note(number);
            if number == ITEMS - 1 {
                cx.request_shutdown();
            }
        };
        act(&mut kernel, |cx| {
            let inlet =
                if waits_for_tick { cx.tick_inlet("numbers", 16, handler) } else { cx.inlet("numbers", 16, handler) };
            let produce = async move {
                for number in 0..ITEMS {
                    inlet.wait_for_room().await;
                    inlet.send(number).unwrap();
                }
            };
            cx.spawn(produce, |_, ()| {});
            cx.after(ms(30_000), |cx| cx.request_shutdown());
        });
        kernel.run().unwrap();
        let expected: Vec<_> = (0..ITEMS).map(|number| number.to_string()).collect();
        assert_eq!(kernel.service::<Log>().unwrap().0, expected);
    }
}

#[test]
fn taken_items_are_served_before_sessions_end_and_later_ones_are_handed_back() {
    let mut game = game(|cx| Ok(cx.subscribe(says::<SessionEnd>("end"))));
    game.start_session("red").unwrap();
    let inlet = noting_tick_inlet(&mut game);
    inlet.send("last").unwrap();
    game.shutdown().unwrap();

    assert_eq!(game.service::<Log>().unwrap().0, ["last", "end"]);
    assert_eq!(inlet.send("late"), Err(InletError::Closed("late")));
    assert_eq!(inlet.room(), 0);
}

#[test]
fn a_failed_boot_closes_its_inlets() {
    struct Doomed(mpsc::Sender<Inlet<u32>>);
    impl Service for Doomed {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            let inlet = cx.inlet("numbers", 1, |_, _: u32| {});
            cx.0.send(inlet).unwrap();
            Err("no".into())
        }
    }
    let (sender, receiver) = mpsc::channel();
    assert!(TestKernel::of(Doomed(sender)).is_err());
    assert!(receiver.recv().unwrap().is_closed());
}

#[test]
fn the_observer_can_serialize_each_item() {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let recording = seen.clone();
    let mut game = game(|cx| {
        cx.also_observe(move |sight| {
            if let Sight::Arrived { inlet, item } = sight {
                recording.borrow_mut().push(format!("{inlet} {}", serde_json::to_string(item).unwrap()));
            }
        });
        Ok(())
    });
    noting_inlet(&mut game, 8).send(7).unwrap();
    noting_tick_inlet(&mut game).send("go").unwrap();
    game.advance(ms(17));
    assert_eq!(*seen.borrow(), ["numbers 7", "words \"go\""]);
}

#[test]
fn an_overload_blames_the_listener_and_not_the_inlets_owner() {
    let mut game = game(|cx| {
        cx.subscribe(|cx, overload: &Overload| cx.note(format!("{:?}", overload.services)));
        Ok(())
    });
    let clock = game.clock();
    let owners_clock = game.clock();
    act(&mut game, |cx| cx.subscribe(move |_, _: &Hit| clock.spend(ms(12))));
    game.probe(|cx| {
        let inlet = cx.tick_inlet("hits", 8, move |cx, damage: u32| {
            cx.publish(&Hit(damage));
            owners_clock.spend(ms(1));
        });
        cx.on_output(move |_, _| Ok(inlet.send(1)?));
    });
    game.advance(ms(3500));
    assert_eq!(heard(&mut game), r#"[("Log", 720ms), ("Probe", 60ms)]"#);
}

#[test]
fn real_time_stands_still_within_a_tick_while_the_stopwatch_runs() {
    let mut game = game(|_| Ok(()));
    let clock = game.clock();
    let inlet = act(&mut game, |cx| {
        cx.inlet("readings", 8, move |cx, (): ()| {
            clock.spend(ms(2));
            let readings = format!("{:?}/{:?}", cx.real_time(), cx.stopwatch());
            cx.note(readings);
        })
    });
    game.advance(ms(100));
    inlet.send_all(&mut vec![(), ()]).unwrap();
    game.advance(Duration::ZERO);
    assert_eq!(heard(&mut game), "100ms/102ms 100ms/104ms");
}
