use playkernel::{FaultKind, Refusal};

use crate::support::*;

fn count_down(cx: &mut Cx<Log>) -> ServiceResult {
    cx.subscribe(|cx, hit: &Hit| {
        if hit.0 > 1 {
            cx.publish(&Hit(hit.0 - 1));
        }
    });
    Ok(())
}

#[test]
fn nesting_may_reach_the_cap_but_not_pass_it() -> ServiceResult {
    for (builder, cap) in [(Kernel::builder(), 64), (configured("nesting_cap: 5"), 5)] {
        let mut game = game_from(builder, count_down);
        game.publish(&Hit(cap));
        assert_eq!(game.count::<Hit>(), cap as usize);
        assert_eq!(game.fault_count(), 0);
        game.publish(&Hit(cap + 1));
        assert_eq!(game.expect_fault("Combat.Hit → Combat.Hit")?.kind, FaultKind::TooDeep);
        game.publish(&Hit(2));
        assert_eq!(game.count::<Hit>(), 2 * cap as usize + 2, "the next turn is back to normal");
        game.finish()?;
    }
    Ok(())
}

#[test]
fn a_runaway_that_fans_out_ends_with_one_fault_and_spares_bystanders() -> ServiceResult {
    let mut game = game(|cx| {
        cx.subscribe(|cx, _: &Hit| {
            for _ in 0..3 {
                cx.publish(&Sale(1));
            }
        });
        cx.subscribe(|cx, _: &Sale| {
            for _ in 0..3 {
                cx.publish(&Hit(1));
            }
        });
        cx.subscribe(|cx, _: &Sale| {
            for _ in 0..3 {
                cx.publish(&Hit(1));
            }
        });
        cx.subscribe(|cx, hit: &Hit| {
            if hit.0 == 0 {
                cx.publish(&Goal(None));
            }
        });
        cx.subscribe(|cx, hit: &Hit| {
            if hit.0 == 0 {
                cx.post(Goal(None));
            }
        });
        cx.subscribe::<Goal, _>(says("bystander"));
        Ok(())
    });
    game.publish(&Hit(0));
    assert_eq!(heard(&mut game), "bystander bystander");
    assert_eq!(game.expect_fault("Combat.Hit → Shop.Sale → Combat.Hit")?.service, Some("Log"));
    game.finish()
}

#[test]
fn a_runaway_of_fresh_copies_ends_too() -> ServiceResult {
    fn breed(cx: &mut Cx<Log>, _: &Hit) {
        for _ in 0..2 {
            cx.once().subscribe(breed);
            cx.publish(&Hit(1));
        }
    }
    fn breed_by_replay(cx: &mut Cx<Log>, _: &SessionStart) {
        cx.on_milestone(breed_by_replay);
    }
    let mut game = game(|cx| Ok(cx.once().subscribe(breed)));
    game.publish(&Hit(1));
    game.expect_fault("Combat.Hit → Combat.Hit")?;
    game.start_session("a")?;
    game.start_session("b")?;
    act(&mut game, |cx| cx.on_milestone(breed_by_replay));
    game.expect_fault("Kernel.SessionStart → Kernel.SessionStart")?;
    game.finish()
}

#[test]
fn with_no_repeat_only_the_deepest_listener_is_muted() -> ServiceResult {
    let mut game = game_from(configured("nesting_cap: 3"), |cx| {
        for step in 0..3 {
            cx.subscribe_named(&format!("Step{step}"), move |cx, _| {
                cx.note(step);
                cx.publish_named(&format!("Step{}", step + 1), &());
            })?;
        }
        Ok(())
    });
    act(&mut game, |cx| {
        cx.publish_named("Step0", &());
        cx.publish_named("Step0", &());
    });
    assert_eq!(heard(&mut game), "0 1 2 0 1");
    game.expect_fault("Step0 → Step1 → Step2 → Step3")?;
    game.finish()
}

#[test]
fn hooks_share_the_cap_and_a_muted_guard_refuses() -> ServiceResult {
    let mut game = game(|cx| {
        cx.guard(|cx, buy: &mut MayBuy| {
            if buy.0 > 0 {
                cx.publish(&Hit(1));
            }
            Ok(())
        });
        cx.subscribe(|cx, _: &Hit| {
            cx.ask(MayBuy(1))?;
            Ok(())
        });
        Ok(())
    });
    let denied = act(&mut game, |cx| {
        cx.publish(&Hit(1));
        cx.ask(MayBuy(0)).unwrap_err()
    });
    assert_eq!(denied.kind(), Refusal::Runaway);
    assert_eq!(denied.service(), Some("Log"));
    game.expect_fault("Combat.Hit → Shop.MayBuy → Combat.Hit")?;
    assert!(game.ask(MayBuy(0)).is_ok());
    game.finish()
}

#[test]
fn an_ask_at_the_cap_is_refused_even_with_no_guards() -> ServiceResult {
    let mut game = game_from(configured("nesting_cap: 1"), |cx| {
        cx.subscribe(|cx, _: &Hit| assert_eq!(cx.ask(MayBuy(1)).unwrap_err().kind(), Refusal::Runaway));
        Ok(())
    });
    game.publish(&Hit(1));
    game.expect_fault("nested more than 1 deep")?;
    game.finish()
}

#[test]
fn width_is_never_a_runaway() {
    let mut game = game(|cx| {
        Ok(cx.subscribe(|cx, _: &Hit| {
            for n in 0..100_000 {
                cx.publish(&Sale(n));
            }
        }))
    });
    game.publish(&Hit(1));
    assert_eq!(game.count::<Sale>(), 100_000);
}

#[test]
fn posts_past_the_limit_are_refused_with_one_fault_and_those_queued_arrive() -> ServiceResult {
    let mut game = game_from(configured("posts_per_turn: 10"), |_| Ok(()));
    act(&mut game, |cx| {
        for n in 0..10 {
            cx.post(Sale(n));
        }
    });
    assert_eq!(game.count::<Sale>(), 10);
    assert_eq!(game.fault_count(), 0);
    act(&mut game, |cx| {
        for n in 0..50 {
            cx.post(Sale(n));
        }
    });
    assert_eq!(game.count::<Sale>(), 20);
    assert_eq!(game.expect_fault("posts_per_turn")?.kind, FaultKind::Overflow);
    game.finish()
}

#[test]
fn an_endless_chain_of_posts_ends_at_a_million() -> ServiceResult {
    let mut kernel = Kernel::builder().service(Log::default()).boot()?;
    act(&mut kernel, |cx| {
        cx.on(|log, io, hit: &Hit| {
            if hit.0 >= 1_000_000 {
                log.note(hit.0);
            }
            io.out.post(Hit(hit.0 + 1));
        })
    });
    kernel.publish(&Hit(0));
    assert_eq!(heard(&mut kernel).as_str(), "1000000");
    assert_eq!(kernel.fault_count(), 1);
    Ok(())
}

#[test]
fn sessions_that_restart_each_other_end_with_the_turns_allowance() -> ServiceResult {
    let mut game = game_from(configured("posts_per_turn: 100"), |cx| {
        cx.subscribe(|cx, start: &SessionStart| {
            _ = cx.start_session(&start.player);
        });
        Ok(())
    });
    game.start_session("ghost")?;
    assert_eq!(game.count::<SessionStart>(), 100);
    assert_eq!(game.count::<SessionEnd>(), 99);
    game.expect_fault("posts_per_turn")?;
    game.finish()
}
