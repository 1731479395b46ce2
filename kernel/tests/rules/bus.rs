use std::cell::Cell;
use std::rc::Rc;

use playkernel::FaultKind;

use crate::support::*;

#[test]
fn publish_is_synchronous_and_depth_first() {
    let mut game = game(|cx| {
        cx.subscribe(|cx, _: &Hit| {
            cx.note("A");
            cx.publish(&Sale(1));
        });
        cx.subscribe::<Hit, _>(says("B"));
        cx.subscribe::<Sale, _>(says("C"));
        Ok(())
    });
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "A C B");
}

#[test]
fn posted_facts_follow_their_cause_in_order_across_types() {
    let mut game = game(|cx| {
        cx.on(|_, io, hit: &Hit| {
            if hit.0 == 0 {
                io.out.post(Sale(1));
                io.out.post(Hit(2));
                io.out.post(Sale(3));
            }
        });
        cx.subscribe_named("*", |cx, event| cx.note(format!("{:?}", event.payload())))?;
        Ok(())
    });
    game.publish(&Hit(0));
    assert_eq!(heard(&mut game), "Hit(0) Sale(1) Hit(2) Sale(3)");
}

#[test]
fn a_chain_of_5000_posts_needs_no_depth() {
    let mut game = game(|cx| {
        cx.on(|_, io, hit: &Hit| {
            if hit.0 < 5000 {
                io.out.post(Hit(hit.0 + 1));
            }
        });
        Ok(())
    });
    game.publish(&Hit(1));
    assert_eq!(game.count::<Hit>(), 5000);
}

#[test]
fn exact_listeners_run_before_families_and_each_group_by_priority_then_age() {
    let mut game = game(|cx| {
        cx.subscribe_named("Combat.*", |cx, _| cx.note("family-old"))?;
        cx.subscribe_named("*", |cx, _| cx.note("all"))?;
        cx.subscribe_named("Combat.*", |cx, _| cx.note("family-new"))?;
        cx.at(i32::MAX).subscribe_named("*", |cx, _| cx.note("all-max"))?;
        cx.subscribe_at::<Hit, _>(i32::MIN, says("min"));
        cx.subscribe::<Hit, _>(says("typed-old"));
        cx.subscribe_named("Combat.Hit", |cx, _| cx.note("named"))?;
        cx.subscribe::<Hit, _>(says("typed-new"));
        cx.subscribe_at::<Hit, _>(Priority::EFFECTS, says("effects"));
        cx.subscribe_at::<Hit, _>(Priority::CORE, says("core"));
        Ok(())
    });
    let order = "core effects typed-old named typed-new min all-max family-old all family-new";
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), order);
    game.publish_named("Combat.Hit", &Hit(1));
    assert_eq!(heard(&mut game), order, "by name, the order is the same");
}

#[test]
fn a_named_listener_can_downcast_print_and_serialize() {
    let mut game = game(|cx| {
        cx.on_named("Combat.*", |log, _, event| {
            let payload = event.payload();
            let json = serde_json::to_string(event.payload())?;
            log.note(format!(
                "{} {:?} {payload:?} {json}",
                event.topic(),
                payload.downcast_ref::<Hit>().map(|hit| hit.0)
            ));
            Ok(())
        })?;
        Ok(())
    });
    game.publish(&Hit(7));
    game.publish_named("Combat.Taunt", &"ha");
    assert_eq!(heard(&mut game), r#"Combat.Hit Some(7) Hit(7) 7 Combat.Taunt None "ha" "ha""#);
}

#[test]
fn another_type_under_a_typed_name_is_a_fault_that_names_both() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Combat.Hit")]
    struct Impostor;

    let mut game = game(|cx| Ok(cx.subscribe_named("Combat.Hit", names)?));
    // Warm both routes first: with no typed listener, nobody misses anything.
    game.publish_named("Combat.Hit", &1_u8);
    game.publish(&Impostor);
    assert_eq!(game.fault_count(), 0);

    act(&mut game, |cx| cx.subscribe::<Hit, _>(says("typed")));
    game.publish_named("Combat.Hit", &1_u8);
    game.publish(&Impostor);
    for given in ["`u8`", "Impostor`"] {
        let fault = game.expect_fault(given)?;
        assert!(fault.kind == FaultKind::WrongType && fault.message.contains("support::Hit`"), "{fault}");
    }
    assert_eq!(heard(&mut game), ["Combat.Hit"; 4].join(" "), "named listeners still hear it");
    game.finish()
}

#[test]
fn a_family_hears_its_members_and_nothing_else() {
    let mut game = game(|cx| Ok(cx.subscribe_named("Combat.*", names)?));
    for name in ["Combat", "CombatX.Hit", "Combat.Hit", "Combat.Hit.Critical", "Old.Combat.Hit", "combat.Hit"] {
        game.publish_named(name, &());
    }
    assert_eq!(heard(&mut game), "Combat.Hit Combat.Hit.Critical");
}

#[test]
fn bad_patterns_are_errors_and_bad_names_are_faults() {
    let mut game = game(|cx| Ok(cx.subscribe_named("Combat.*", names)?));
    let long = format!("Combat.{}", "x".repeat(249));
    let bad = [
        "Combat.*.Hit",
        "Combat*",
        "*.Hit",
        "**",
        ".*",
        "",
        ".",
        "Combat.",
        ".Hit",
        "Combat..Hit",
        "Combat. Hit",
        "Combat.Hit\n",
        "Combat.\u{a0}",
        &long,
    ];
    for pattern in bad {
        assert!(act(&mut game, |cx| cx.subscribe_named(pattern, names)).is_err(), "{pattern:?}");
    }
    for name in bad.into_iter().chain(["Combat.*", "*"]) {
        game.publish_named(name, &());
        assert_eq!(game.take_faults().iter().map(|it| it.kind).collect::<Vec<_>>(), [FaultKind::BadName], "{name:?}");
    }
    assert_eq!(heard(&mut game), "");
    game.publish_named(&long[..255], &());
    game.publish_named("Combat.Zoë", &());
    assert_eq!(heard(&mut game), format!("{} Combat.Zoë", &long[..255]));
}

#[test]
fn once_listeners_are_spent_before_their_bodies_run() {
    let mut game = game(|cx| {
        cx.once().subscribe(|cx, _: &Hit| {
            cx.note("A");
            cx.publish(&Hit(2));
        });
        cx.once().subscribe::<Hit, _>(says("B"));
        Ok(())
    });
    game.publish(&Hit(1));
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "A B");
    assert!(game.wiring().is_empty());
}

#[test]
fn a_listener_removed_during_a_publish_is_not_called_again() {
    let mut game = game(|cx| {
        let doomed = Rc::new(Cell::new([Connection::default(); 2]));
        let both = doomed.clone();
        let a = cx.subscribe(move |cx, _: &Hit| {
            cx.note("A");
            for connection in both.get() {
                assert!(cx.disconnect(connection));
                assert!(!cx.disconnect(connection), "twice is harmless");
            }
        });
        doomed.set([a, cx.subscribe::<Hit, _>(says("B"))]);
        cx.subscribe::<Hit, _>(says("C"));
        Ok(())
    });
    game.publish(&Hit(1));
    game.publish(&Hit(2));
    assert_eq!(heard(&mut game), "A C C");
}

#[test]
fn a_listener_added_during_a_publish_first_hears_the_next() {
    fn breed(cx: &mut Cx<Log>, hit: &Hit) {
        cx.note(hit.0);
        cx.subscribe(breed);
    }
    let mut game = game(|cx| Ok(cx.subscribe(breed)));
    act(&mut game, |cx| {
        cx.publish(&Hit(1));
        cx.publish(&Hit(2));
    });
    assert_eq!(heard(&mut game), "1 2 2");
}

#[test]
fn a_stale_or_foreign_connection_disconnects_nothing() {
    let mut ours = game(|_| Ok(()));
    let mut theirs = game(|_| Ok(()));
    let stale = act(&mut ours, |cx| cx.subscribe::<Hit, _>(says("old")));
    let foreign = act(&mut theirs, |cx| cx.subscribe::<Hit, _>(says("old")));
    assert!(!act(&mut ours, |cx| cx.disconnect(foreign)));
    assert!(act(&mut ours, |cx| cx.disconnect(stale)));
    act(&mut ours, |cx| cx.subscribe::<Hit, _>(says("new")));
    assert!(!act(&mut ours, |cx| cx.disconnect(stale)));
    ours.publish(&Hit(1));
    assert_eq!(heard(&mut ours), "new");
}

#[test]
fn a_disconnected_closure_is_dropped_by_the_end_of_the_turn() {
    let mut game = game(|_| Ok(()));
    let held = Rc::new(());
    for pattern in ["Combat.Hit", "Combat.Other", "Combat.*", "*"] {
        let inside = held.clone();
        let connection = act(&mut game, |cx| cx.subscribe_named(pattern, move |_, _| drop(inside.clone()))).unwrap();
        game.publish(&Hit(1));
        game.publish_named("Combat.Other", &());
        act(&mut game, |cx| cx.disconnect(connection));
        assert_eq!(Rc::strong_count(&held), 1, "{pattern}");
    }
}

#[test]
fn a_service_can_be_re_entered_through_another() {
    let mut game = game(|cx| {
        cx.subscribe(|cx, hit: &Hit| {
            cx.note(format!("in{}", hit.0));
            cx.publish(&Sale(hit.0));
            cx.note(format!("out{}", hit.0));
        });
        Ok(())
    });
    game.probe(|cx| {
        cx.subscribe(|cx, sale: &Sale| {
            if sale.0 == 1 {
                cx.publish(&Hit(2));
            }
        })
    });
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "in1 in2 out2 out1");
}

#[test]
fn deferred_work_follows_the_posts_and_session_changes_and_a_report_is_a_fault() -> ServiceResult {
    let mut game = game(|cx| {
        cx.subscribe_named("*", names)?;
        cx.start_session("a")?;
        cx.defer(|cx| {
            cx.report("chore", "bad");
            cx.note("deferred");
        });
        cx.post(Hit(1));
        Ok(())
    });
    assert_eq!(heard(&mut game), "Combat.Hit Kernel.SessionStart deferred Kernel.Fault");
    assert_eq!(game.expect_fault("bad")?.service, Some("Log"));
    game.finish()
}
