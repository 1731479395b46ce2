use crate::support::*;

fn two_matches() -> (TestKernel, ScopeId, ScopeId) {
    let mut game = game(|_| Ok(()));
    let red = game.create_scope().unwrap();
    let blue = game.create_scope().unwrap();
    (game, red, blue)
}

#[test]
fn a_scoped_fact_reaches_its_scope_and_the_global_listeners_in_one_order() -> ServiceResult {
    let (mut game, red, blue) = two_matches();
    act(&mut game, |cx| {
        cx.during(red).at(9).subscribe_named("Match.*", |cx, _| cx.note("red-family")).unwrap();
        cx.subscribe::<Goal, _>(says("old"));
        cx.during(red).subscribe::<Goal, _>(says("red"));
        cx.during(blue).at(1).subscribe::<Goal, _>(says("blue"));
        cx.subscribe::<Goal, _>(says("new"));
    });
    for (scope, order) in
        [(Some(red), "old red new red-family"), (Some(blue), "blue old new"), (None, "blue old red new red-family")]
    {
        game.publish(&Goal(scope));
        game.publish_named("Match.Goal", &Goal(scope));
        act(&mut game, |cx| cx.post(Goal(scope)));
        assert_eq!(heard(&mut game), [order; 3].join(" "));
    }
    game.end_scope(red);
    game.publish(&Goal(Some(red)));
    assert_eq!(heard(&mut game), "old new");
    Ok(())
}

#[test]
fn hooks_and_replays_keep_to_their_scope() -> ServiceResult {
    #[derive(Hook)]
    #[hook("Match.MayScore")]
    struct MayScore(#[scope] ScopeId);
    #[derive(Debug, Serialize, Milestone)]
    #[milestone("Match.Spawned")]
    struct Spawned(SessionId, #[scope] ScopeId);

    let (mut game, red, blue) = two_matches();
    let a = game.start_session("a")?;
    let b = game.start_session("b")?;
    game.reach(Spawned(a, red));
    game.reach(Spawned(b, blue));
    act(&mut game, |cx| {
        cx.during(blue).on_reached(|log, io, spawned: &Spawned| {
            log.note(io.sessions.player(spawned.0)?);
            Ok(())
        });
        cx.during(red).guard(|_, _: &mut MayScore| deny("paused"));
    });
    assert!(game.ask(MayScore(red)).is_err() && game.ask(MayScore(blue)).is_ok());
    assert_eq!(heard(&mut game), "b");
    Ok(())
}

#[test]
fn on_end_comes_once_while_the_data_and_members_are_there() -> ServiceResult {
    let (mut game, red, blue) = two_matches();
    let a = game.start_session("a")?;
    let b = game.start_session("b")?;
    for (scope, session) in [(red, a), (red, b), (blue, a)] {
        assert!(game.scopes().join(scope, session)?);
    }
    *game.scopes().get::<u32>(red)? = 3;
    game.end_session(b);
    assert!(game.scopes().join(red, b).is_err());

    for scope in [red, blue] {
        let on_end = game.scopes().on_end(scope)?;
        act(&mut game, |cx| {
            cx.connect(&on_end, |cx, &scope| {
                let state = (*cx.scopes().get::<u32>(scope)?, cx.scopes().members(scope)?.len());
                cx.note(format!("{state:?}"));
                Ok(())
            })
        });
    }
    assert_eq!([game.end_scope(red), game.end_scope(red)], [true, false]);
    assert_eq!(game.scopes().of_session(a)?.iter().collect::<Vec<_>>(), [&blue]);
    assert!(game.scopes().get::<u32>(red).is_err() && game.wiring().len() == 1);
    game.shutdown()?;
    assert_eq!(heard(&mut game), "(3, 1) (0, 0)");
    Ok(())
}
