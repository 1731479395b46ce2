use crate::support::*;

#[test]
fn a_nested_fire_has_its_own_context_and_never_changes_the_outer_one() {
    let mut game = game(|cx| {
        cx.sig().on("outer", |cx, _| cx.sig().fire("inner name"), Priority::CORE);
        for name in ["outer", "inner name"] {
            cx.sig().on(
                name,
                |cx, it| cx.note(format!("{:?}", (it.name, it.uid1, it.uid2, it.num1, it.num2, it.str1))),
                0,
            );
        }
        Ok(())
    });
    game.fire(SigContext { name: "outer", uid1: 1, uid2: 2, num1: 3.0, num2: 4.0, str1: "tag" });
    assert_eq!(heard(&mut game), r#"("inner name", 0, 0, 0.0, 0.0, "") ("outer", 1, 2, 3.0, 4.0, "tag")"#);
}

#[test]
fn sig_and_the_bus_do_not_hear_each_other() {
    let mut game = game(|cx| {
        cx.subscribe_named("*", |cx, _| cx.note("bus"))?;
        cx.sig().on("Combat.Hit", |cx, _| cx.note("sig"), 0);
        Ok(())
    });
    game.fire("Combat.Hit");
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "sig bus");
}

#[test]
fn the_ninth_nested_fire_is_dropped_and_counted_even_through_the_bus() {
    let mut game = game(|cx| {
        cx.sig().on("echo", |cx, _| cx.publish(&Hit(1)), 0);
        cx.subscribe(|cx, _: &Hit| cx.sig().fire("echo"));
        Ok(())
    });
    game.fire("echo");
    assert_eq!(game.count::<Hit>(), 8);
    assert_eq!(act(&mut game, |cx| cx.sig().dropped()), 1);
    assert_eq!(game.fault_count(), 0);
}

#[test]
fn off_and_clear_take_effect_at_once_and_spare_the_bus() {
    let mut game = game(|cx| {
        cx.subscribe::<Hit, _>(says("bus"));
        let only = cx.sig().on("a", |cx, _| cx.note("a"), 0);
        assert!(cx.sig().has("a") && cx.sig().off(only) && !cx.sig().has("a"));
        cx.sig().on("b", |cx, _| cx.sig().clear(), 1);
        cx.sig().on("b", |cx, _| cx.note("too late"), 0);
        Ok(())
    });
    game.fire("a");
    game.fire("b");
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game).as_str(), "bus");
    assert_eq!(game.wiring().len(), 1);
}
