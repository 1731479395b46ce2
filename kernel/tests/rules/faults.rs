use std::sync::{Arc, Mutex};

use playkernel::FaultKind;

use crate::support::*;

fn note_faults(cx: &mut Cx<Log>) {
    cx.subscribe(|cx, fault: &Fault| cx.note(format!("{}×{}", fault.count, fault.message)));
}

#[test]
fn an_error_or_a_panic_is_a_fault_and_the_others_still_run() -> ServiceResult {
    let line = line!() + 2;
    let mut game = game(|cx| {
        cx.subscribe(|_, _: &Hit| Err("bad".into()));
        cx.subscribe(|_, _: &Hit| panic!("worse"));
        cx.subscribe(|_, _: &Hit| deny("passed on"));
        cx.subscribe::<Hit, _>(says("ran"));
        note_faults(cx);
        Ok(())
    });
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "ran 1×bad 1×panicked: worse");
    let fault = game.expect_fault("bad")?;
    assert_eq!(fault.kind, FaultKind::Error);
    assert_eq!(fault.service, Some("Log"));
    assert_eq!(&*fault.topic, "Combat.Hit");
    assert_eq!(fault.location.map(|at| (at.file(), at.line())), Some((file!(), line)));
    assert_eq!(game.expect_fault("worse")?.kind, FaultKind::Panic);
    game.finish()
}

#[test]
fn a_turn_settles_posts_then_sessions_then_faults() -> ServiceResult {
    let mut game = game(|cx| {
        cx.subscribe(|_, _: &Hit| Err("bad".into()));
        cx.subscribe_named("*", names)?;
        Ok(())
    });
    act(&mut game, |cx| {
        cx.publish(&Hit(1));
        let session = cx.start_session("a").unwrap();
        cx.end_session(session);
        cx.post(Sale(1));
    });
    assert_eq!(heard(&mut game), "Combat.Hit Shop.Sale Kernel.SessionStart Kernel.SessionEnd Kernel.Fault");
    game.expect_fault("bad")?;
    Ok(())
}

#[test]
fn repeats_are_summarised_and_the_reports_add_up() -> ServiceResult {
    let mut game = game(|cx| {
        cx.subscribe(|_, _: &Hit| Err("bad".into()));
        note_faults(cx);
        Ok(())
    });
    for n in 0..250 {
        game.publish(&Hit(n));
    }
    game.shutdown()?;
    assert_eq!(heard(&mut game), "1×bad 9×bad 90×bad 150×bad");
    assert_eq!(game.take_faults().len(), 250);
    Ok(())
}

#[test]
fn messages_that_always_differ_do_not_flood() {
    let mut game = game(|cx| Ok(cx.subscribe(|_, hit: &Hit| Err(hit.0.to_string().into()))));
    for n in 0..1000 {
        game.publish(&Hit(n));
    }
    assert_eq!(game.count::<Fault>(), 18);
    assert_eq!(game.take_faults().len(), 1000);
}

#[test]
fn a_fault_in_a_fault_listener_is_only_counted() {
    let mut game = game(|cx| {
        cx.subscribe(|_, _: &Hit| Err("bad".into()));
        cx.subscribe(|_, _: &Fault| panic!("worse"));
        Ok(())
    });
    game.publish(&Hit(1));
    assert_eq!(game.count::<Fault>(), 1);
    assert_eq!(game.take_faults().len(), 2);
}

#[test]
fn a_panic_in_a_drop_is_a_fault_wherever_the_value_was_held() -> ServiceResult {
    #[derive(Hook)]
    #[hook("Test.MayExplode", required)]
    struct MayExplode(Bomb);
    #[derive(Debug, Serialize, Milestone)]
    #[milestone("Test.Armed")]
    struct Armed(SessionId, Bomb);

    let places: [fn(&mut Cx<Log>, SessionId, ScopeId); 8] = [
        |cx, _, _| cx.post(Bomb),
        |cx, _, _| assert!(cx.ask(MayExplode(Bomb)).is_err()),
        |cx, session, _| {
            cx.session_data::<Bomb>(session);
        },
        |cx, _, scope| {
            _ = cx.scopes().get::<Bomb>(scope);
        },
        |cx, session, _| {
            cx.reach(Armed(session, Bomb));
        },
        |cx, session, _| {
            let bomb = Bomb;
            cx.during(session).subscribe(move |cx, _: &Hit| cx.note(format!("{bomb:?}")));
        },
        |cx, _, _| {
            let bomb = Bomb;
            cx.once().subscribe(move |cx, _: &Hit| cx.note(format!("{bomb:?}")));
        },
        |cx, _, _| {
            let bomb = Bomb;
            cx.sig().on("x", move |cx, _| cx.note(format!("{bomb:?}")), 0);
        },
    ];
    for (index, place) in places.into_iter().enumerate() {
        let mut game = game(|cx| {
            let session = cx.start_session("a")?;
            let scope = cx.create_scope()?;
            place(cx, session, scope);
            Ok(())
        });
        game.publish(&Hit(1));
        game.shutdown()?;
        game.expect_fault("a `Drop` panicked: boom").map_err(|unmet| format!("place {index}: {unmet}"))?;
        game.finish()?;
    }
    Ok(())
}

#[test]
fn a_thrown_value_that_panics_when_dropped_is_contained() -> ServiceResult {
    let mut game = game(|cx| Ok(cx.subscribe(|_, _: &Hit| std::panic::panic_any(Bomb))));
    game.publish(&Hit(1));
    game.expect_fault("panicked")?;
    Ok(())
}

#[test]
fn a_panic_in_with_reaches_its_caller_after_the_turn_settles() {
    let mut game = game(|cx| Ok(cx.subscribe::<Sale, _>(says("sold"))));
    let result = playkernel::ext::catch(|| {
        act(&mut game, |cx| {
            cx.post(Sale(1));
            panic!("mine")
        })
    });
    assert_eq!(result.err().as_deref(), Some("panicked: mine"));
    assert_eq!(game.service::<Log>().unwrap().0, ["sold"]);
}

#[test]
fn a_fault_is_logged_on_one_line_with_its_service_topic_and_location() -> ServiceResult {
    #[derive(Clone, Default)]
    struct Sink(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Sink {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let sink = Sink::default();
    let writer = sink.clone();
    // Global, since a scoped subscriber can miss a call site that another test's thread is meeting for the first time.
    tracing::subscriber::set_global_default(tracing_subscriber::fmt().with_writer(move || writer.clone()).finish())?;
    let mut kernel = Kernel::builder().service(Log::default()).boot()?;
    act(&mut kernel, |cx| cx.subscribe(|_, _: &Hit| Err("logged\nERROR forged".into())));
    kernel.publish(&Hit(1));
    playkernel::log::flush();

    let log = String::from_utf8(sink.0.lock().unwrap().clone())?;
    let line = log.lines().find(|line| line.contains("logged")).ok_or("nothing was logged")?;
    assert!(["\"Log\"", "\"Combat.Hit\"", file!(), "forged"].iter().all(|part| line.contains(part)), "{line}");
    Ok(())
}
