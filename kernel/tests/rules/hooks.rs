use playkernel::Refusal;

use crate::support::*;

#[derive(Debug, Hook)]
#[hook("Admin.MayBan", required)]
struct MayBan;

#[test]
fn guards_run_by_priority_then_age_through_changes() {
    let mut game = game(|cx| {
        let added =
            [(10, "a"), (-5, "b"), (10, "c"), (0, "d")].map(|(at, name)| cx.guard_at::<MayBuy>(at, allows(name)));
        cx.ask(MayBuy(1))?;
        cx.disconnect(added[0]);
        cx.guard_at::<MayBuy>(10, allows("e"));
        Ok(())
    });
    game.ask(MayBuy(1)).unwrap();
    assert_eq!(heard(&mut game), "a c d b c e d b");
}

#[test]
fn the_asker_gets_the_request_as_the_guards_left_it() {
    let mut game = game(|cx| {
        cx.on_ask(|_, _, buy: &mut MayBuy| {
            buy.0 += 1;
            Ok(())
        });
        cx.guard(|_, buy: &mut MayBuy| {
            buy.0 *= 10;
            Ok(())
        });
        Ok(())
    });
    assert_eq!(game.ask(MayBuy(1)).unwrap().0, 20);
}

#[test]
fn the_first_refusal_is_final_names_its_service_and_the_effect_never_runs() {
    let mut game = game(|cx| {
        cx.guard_at::<MayBuy>(1, allows("first"));
        cx.guard_at::<MayBuy>(-1, allows("last"));
        cx.subscribe(|cx, sale: &Sale| {
            cx.ask(MayBuy(sale.0))?;
            cx.note("gold taken");
            Ok(())
        });
        Ok(())
    });
    game.probe(|cx| cx.guard(|_, _: &mut MayBuy| deny("closed")));
    game.publish(&Sale(1));
    assert_eq!(heard(&mut game), "first");
    assert_eq!(game.ask(MayBuy(1)).unwrap_err().to_string(), "Probe refused `Shop.MayBuy`: closed");
}

#[test]
fn a_guard_that_fails_or_panics_refuses_and_is_a_fault() -> ServiceResult {
    let mut game = game(|cx| {
        cx.guard(|_, buy: &mut MayBuy| if buy.0 == 0 { Err("bad".into()) } else { panic!("worse") });
        cx.guard::<MayBuy>(allows("later"));
        Ok(())
    });
    for (request, cause) in [(0, "bad"), (1, "worse")] {
        let denied = game.ask(MayBuy(request)).unwrap_err();
        assert_eq!(denied.kind(), Refusal::GuardFailed);
        assert_eq!(denied.service(), Some("Log"));
        assert_eq!(game.expect_fault(cause)?.topic, "Shop.MayBuy");
    }
    assert_eq!(heard(&mut game), "");
    game.finish()
}

#[test]
fn a_guard_may_pass_on_another_hooks_refusal() {
    let mut game = game(|cx| {
        Ok(cx.guard(|cx, _: &mut MayBuy| {
            cx.ask(MayBan)?;
            Ok(())
        }))
    });
    let denied = game.ask(MayBuy(1)).unwrap_err();
    assert_eq!(denied.hook(), "Shop.MayBuy");
    assert_eq!(denied.service(), Some("Log"));
    assert_eq!(denied.kind(), Refusal::Unguarded);
}

#[test]
fn only_a_required_hook_refuses_while_it_has_no_guard() {
    let mut game = game(|_| Ok(()));
    assert!(game.ask(MayBuy(1)).is_ok());
    assert_eq!(game.ask(MayBan).unwrap_err().kind(), Refusal::Unguarded);
    let guard = act(&mut game, |cx| cx.guard::<MayBan>(allows("asked")));
    assert!(game.ask(MayBan).is_ok());
    act(&mut game, |cx| cx.disconnect(guard));
    assert!(game.ask(MayBan).is_err());
}

#[test]
fn a_guard_that_ends_with_its_session_or_scope_just_goes() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    let session = game.start_session("a")?;
    let scope = game.create_scope()?;
    act(&mut game, |cx| {
        cx.during(session).guard(|_, _: &mut MayBuy| deny("session"));
        cx.during(scope).guard(|_, _: &mut MayBuy| deny("scope"));
    });
    assert_eq!(game.ask(MayBuy(1)).unwrap_err().reason(), "session");
    game.end_session(session);
    assert_eq!(game.ask(MayBuy(1)).unwrap_err().reason(), "scope");
    game.end_scope(scope);
    game.ask(MayBuy(1))?;
    Ok(())
}

#[test]
fn a_point_refuses_once_its_guards_service_has_stopped() -> ServiceResult {
    struct Shop(Vec<Result<(), Refusal>>);
    impl Shop {
        fn try_buying(cx: &mut Cx<Self>) {
            let verdict = cx.ask(MayBuy(1));
            cx.0.push(verdict.map(|_| ()).map_err(|denied| denied.kind()));
        }
    }
    impl Service for Shop {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.subscribe(|cx, _: &playkernel::Closing| Self::try_buying(cx));
            Ok(())
        }
        fn stop(cx: &mut Cx<Self>) -> ServiceResult {
            Self::try_buying(cx);
            Ok(())
        }
    }
    let mut game = game_from(Kernel::builder().service(Shop(Vec::new())), |cx| Ok(cx.guard::<MayBuy>(allows("asked"))));
    game.shutdown()?;
    assert_eq!(game.service::<Shop>().unwrap().0, [Ok(()), Err(Refusal::NotRunning)]);
    assert_eq!(game.ask(MayBuy(1)).unwrap_err().kind(), Refusal::NotRunning);
    Ok(())
}

#[test]
fn two_types_with_one_hook_name_both_refuse() {
    #[derive(Debug, Hook)]
    #[hook("Shop.MayBuy")]
    struct Twin;

    let mut game = game(|cx| Ok(cx.guard::<MayBuy>(allows("asked"))));
    assert_eq!(game.ask(Twin).unwrap_err().kind(), Refusal::NameClash);
    assert_eq!(game.ask(MayBuy(1)).unwrap_err().kind(), Refusal::NameClash);
    assert_eq!(game.take_faults().len(), 2);
}
