//! Who sees what, and when.

use crate::support::*;

#[test]
fn a_rooms_state_is_for_its_members_from_when_they_come_until_they_go() -> ServiceResult {
    let (mut game, server) = game();
    let red = game.join("red")?;
    let room = game.create_scope()?;
    server.set(1, &walker(1.0));
    game.probe(|cx| cx.state(room))?.set(2, &walker(2.0));
    assert_eq!(changes(&mut game, red), [(1, Change::Added)]);
    game.scopes().join(room, red)?;
    assert_eq!(changes(&mut game, red), [(2, Change::Added)]);
    game.scopes().leave(room, red);
    assert_eq!(changes(&mut game, red), [(2, Change::Removed)]);
    game.scopes().join(room, red)?;
    assert_eq!(game.mirror::<Walker>(red)?.len(), 2);
    game.end_scope(room);
    assert_eq!(game.mirror::<Walker>(red)?, [(1, walker(1.0))].into());
    assert!(game.probe(|cx| cx.state(room)).is_err());
    game.finish()
}

#[test]
fn only_its_owner_is_sent_the_id_in_a_player_field() -> ServiceResult {
    const ADDRESS: &str = "red@mail.example";
    let (mut game, state) = game();
    let red = game.join(ADDRESS)?;
    let blue = game.join("blue")?;
    state.set(1, &Note { player: player(ADDRESS), text: "hello".into() });
    state.set_visibility::<Note>(1, &player("blue"), Visibility::Shown);
    let mut owners = Mirror::default();
    let mut others = Mirror::default();
    tick_into(&mut game, red, &mut owners);
    tick_into(&mut game, blue, &mut others);
    assert_eq!(owners.get(1)?, Some(Note { player: player(ADDRESS), text: "hello".into() }));
    assert_eq!(owners.mine::<Note>()?, Some(1));
    assert_eq!(others.get(1)?, Some(Note { player: player(""), text: "hello".into() }));
    assert_eq!(others.mine::<Note>()?, None);
    game.finish()
}

#[test]
fn a_new_owner_has_a_private_field_in_that_tick_and_the_old_one_loses_it() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let mut mule = Walker { player: Some(player("red")), bag: vec![7], ..walker(0.0) };
    state.set(1, &mule);
    assert_eq!(game.mirror::<Walker>(red)?[&1].bag, [7]);
    assert!(game.mirror::<Walker>(blue)?[&1].bag.is_empty());
    mule.player = Some(player("blue"));
    state.set(1, &mule);
    assert!(game.mirror::<Walker>(red)?[&1].bag.is_empty());
    assert_eq!(game.mirror::<Walker>(blue)?[&1].bag, [7]);
    let reloaded = game.join("blue")?;
    assert_eq!(game.mirror::<Walker>(reloaded)?[&1].bag, [7]);
    game.finish()
}

#[test]
fn a_clients_frames_are_the_same_bytes_whatever_happens_out_of_its_sight() -> ServiceResult {
    let run = |has_secrets: bool| -> ServiceResult<Vec<Vec<u8>>> {
        let (mut game, state) = game();
        let blue = game.join("blue")?;
        game.join("red")?;
        state.sight(&player("blue"), [0.0, 0.0], 10.0);
        let mut frames = Vec::new();
        for round in 0..8 {
            let secret = if has_secrets { round } else { 0 };
            if has_secrets && round < 5 {
                state.set(1, &Note { player: player("red"), text: format!("secret {round}") });
                state.set(1, &Tree { at: [100.0, round as f32] });
                state.set(1, &walker(round as f32));
                state.set_visibility::<Walker>(1, &player("blue"), Visibility::Hidden);
            } else {
                state.remove::<Note>(1);
                state.remove::<Tree>(1);
                state.remove::<Walker>(1);
            }
            state.set(2, &Tree { at: [1.0, round as f32] });
            state.set(2, &Walker { player: Some(player("red")), bag: vec![secret], ..walker(round as f32) });
            frames.push(tick(&mut game, blue));
        }
        Ok(frames)
    };
    assert_eq!(run(true)?, run(false)?);
    Ok(())
}

#[test]
fn an_entity_that_comes_into_sight_brings_nothing_of_its_past() -> ServiceResult {
    let run = |earlier: Walker| -> ServiceResult<Vec<u8>> {
        let (mut game, state) = game();
        let blue = game.join("blue")?;
        for heading in [120.0, 240.0, 0.0] {
            state.set(1, &Walker { heading: heading * earlier.heading, ..earlier.clone() });
            state.set_visibility::<Walker>(1, &player("blue"), Visibility::Hidden);
            tick(&mut game, blue);
        }
        state.set(1, &walker(5.0));
        state.set_visibility::<Walker>(1, &player("blue"), Visibility::Usual);
        Ok(tick(&mut game, blue))
    };
    assert_eq!(run(walker(1.0))?, run(Walker { heading: 1.0, ..walker(9.0) })?);
    Ok(())
}

#[test]
fn one_who_sees_an_entity_for_two_reasons_loses_it_once_with_the_second() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.set(1, &Tree { at: [3.0, 4.0] });
    assert!(changes(&mut game, red).is_empty(), "with no sight, it sees nothing");
    state.sight(&player("red"), [0.0, 0.0], 5.0);
    state.set_visibility::<Tree>(1, &player("red"), Visibility::Shown);
    assert_eq!(changes(&mut game, red), [(1, Change::Added)]);
    state.sight(&player("red"), [0.0, 0.0], 4.9);
    assert!(changes(&mut game, red).is_empty());
    state.set_visibility::<Tree>(1, &player("red"), Visibility::Usual);
    assert_eq!(changes(&mut game, red), [(1, Change::Removed)]);
    game.finish()
}

#[test]
fn a_new_entity_does_not_wait_for_the_third_tick_but_a_change_does() -> ServiceResult {
    let (mut game, state) = game_with(Replication::default().every(3));
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    state.set(1, &walker(1.0));
    tick_into(&mut game, red, &mut mirror);
    state.set(1, &walker(1.5));
    state.set(2, &walker(2.0));
    tick_into(&mut game, red, &mut mirror);
    assert_eq!(mirror.all()?, [(1, walker(1.0)), (2, walker(2.0))].into());
    tick_into(&mut game, red, &mut mirror);
    assert_eq!(mirror.get(1)?, Some(walker(1.5)));
    game.finish()
}

#[test]
fn one_who_gains_an_entity_between_two_frames_is_not_sent_what_it_last_held() -> ServiceResult {
    let (mut game, state) = game_with(Replication::default().every(3));
    let blue = game.join("blue")?;
    let mut mirror = Mirror::default();
    state.set(1, &Walker { player: Some(player("red")), bag: vec![7], ..walker(0.0) });
    state.set(2, &walker(7.0));
    state.set_visibility::<Walker>(2, &player("blue"), Visibility::Hidden);
    tick_into(&mut game, blue, &mut mirror);
    state.set(1, &Walker { player: Some(player("blue")), bag: vec![8], ..walker(0.0) });
    state.set(2, &walker(8.0));
    state.set_visibility::<Walker>(2, &player("blue"), Visibility::Usual);
    state.set(3, &walker(0.0));
    tick_into(&mut game, blue, &mut mirror);
    assert!(mirror.all::<Walker>()?[&1].bag.is_empty());
    assert_eq!(mirror.get::<Walker>(2)?, None);
    tick_into(&mut game, blue, &mut mirror);
    assert_eq!(mirror.all::<Walker>()?[&1].bag, [8]);
    assert_eq!(mirror.get(2)?, Some(walker(8.0)));
    game.finish()
}

#[test]
fn an_id_that_is_used_again_in_one_tick_is_a_new_entity_that_does_not_glide() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    state.set(1, &walker(0.0));
    tick_into(&mut game, red, &mut mirror);
    state.remove::<Walker>(1);
    state.set(1, &walker(100.0));
    let events = mirror.apply(&tick(&mut game, red), game.now())?;
    assert_eq!(events.iter().map(|event| event.change).collect::<Vec<_>>(), [Change::Removed, Change::Added]);
    assert_eq!(mirror.smooth::<Walker>(game.now() + STEP / 2)?[&1].x, 0.0);
    assert_eq!(mirror.smooth::<Walker>(game.now() + STEP * 3 / 2)?[&1].x, 100.0);
    game.finish()
}

#[test]
fn a_heading_turns_the_short_way_and_a_teleport_does_not_glide() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    for id in [1, 2] {
        state.set(id, &Walker { heading: 359.0, ..walker(0.0) });
    }
    // It stands for a while, and must not be drawn as if it had been moving all that time.
    for _ in 0..10 {
        tick_into(&mut game, red, &mut mirror);
    }
    for id in [1, 2] {
        state.set(id, &Walker { heading: 1.0, ..walker(10.0) });
    }
    state.teleport::<Walker>(2);
    tick_into(&mut game, red, &mut mirror);
    let halfway = mirror.smooth::<Walker>(game.now() + STEP / 2)?;
    assert_eq!(halfway[&1], Walker { heading: 0.0, ..walker(5.0) });
    assert_eq!(halfway[&2], Walker { heading: 359.0, ..walker(0.0) });
    assert_eq!(mirror.smooth::<Walker>(game.now() + STEP * 3 / 2)?[&2].x, 10.0);
    game.finish()
}

#[test]
fn a_bad_number_is_a_fault_that_names_its_field_and_the_rest_goes_on() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.set(1, &walker(1.0));
    for (x, health, fault, seen) in [
        (f32::NAN, 100, "`Walker.x` is NaN", (1.0, 100)),
        (3e7, 99, "`Walker.x` is 30000000, which is more than two billion of its steps", (1.0, 99)),
        (2.0, 101, "`Walker.health` is 101, which is outside its range", (2.0, 99)),
    ] {
        state.set(1, &Walker { health, ..walker(x) });
        let walker = &game.mirror::<Walker>(red)?[&1];
        assert_eq!((walker.x, walker.health), seen);
        assert!(game.expect_fault(fault)?.message.contains("cases.rs"));
    }
    game.finish()
}

#[test]
fn an_entity_holds_262_144_numbers_and_bytes() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let note = |bytes| Note { player: player("red"), text: "x".repeat(bytes) };
    state.set(1, &note(1 << 18));
    state.set(1, &note((1 << 18) + 1));
    assert_eq!(game.mirror::<Note>(red)?[&1], note(1 << 18));
    game.expect_fault("with `Note.text`, an entity holds over 262144")?;
    game.finish()
}

#[test]
fn hiding_what_is_not_there_is_a_fault_and_so_is_a_sight_of_nan() -> ServiceResult {
    let (mut game, state) = game();
    state.set_visibility::<Walker>(1, &player("red"), Visibility::Hidden);
    state.sight(&player("red"), [f32::NAN, 0.0], 1.0);
    game.advance(STEP);
    game.expect_fault("there is no `Walker` to show or hide")?;
    game.expect_fault("makes no sense")?;
    game.finish()
}

#[test]
fn state_with_no_service_names_the_mend() -> ServiceResult {
    let mut game = TestKernel::boot(Kernel::builder())?;
    let error = game.probe(|cx| cx.server_state()).err().unwrap();
    assert!(error.to_string().contains("Replication::default()"));
    Ok(())
}

#[test]
fn sync_removes_what_it_does_not_name() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut walkers: BTreeMap<u32, _> = (1..=3).map(|id| (id, walker(0.0))).collect();
    state.sync(&walkers);
    game.state_events(red)?;
    walkers.remove(&2);
    state.sync(&walkers);
    assert_eq!(changes(&mut game, red), [(2, Change::Removed)]);
    state.sync([(3, walker(1.0))]);
    assert_eq!(changes(&mut game, red), [(1, Change::Removed), (3, Change::Changed)]);
    game.finish()
}

#[test]
fn a_resume_changes_what_is_still_there_and_removes_the_rest() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.sync([(1, walker(1.0)), (2, walker(2.0))]);
    game.state_events(red)?;
    game.cut(red)?;
    state.sync([(2, walker(2.5)), (3, walker(3.0))]);
    game.advance(STEP);
    game.resume(red)?;
    assert_eq!(changes(&mut game, red), [(1, Change::Removed), (2, Change::Changed), (3, Change::Added)]);
    game.finish()
}

#[test]
fn one_id_in_two_of_a_players_rooms_is_a_fault() -> ServiceResult {
    let (mut game, server) = game();
    let red = game.join("red")?;
    let room = game.create_scope()?;
    let state = game.probe(|cx| cx.state(room))?;
    game.scopes().join(room, red)?;
    server.set(1, &walker(0.0));
    state.set(2, &walker(0.0));
    game.advance(STEP);
    assert!(game.take_faults().is_empty());
    state.set(1, &walker(0.0));
    game.advance(STEP);
    game.expect_fault("two rooms that each have `Walker` 1")?;
    game.finish()
}

#[test]
fn a_bad_value_in_a_handover_does_not_give_the_new_owner_the_old_ones_secrets() -> ServiceResult {
    let (mut game, state) = game();
    let blue = game.join("blue")?;
    state.set(1, &Walker { player: Some(player("red")), bag: vec![42], ..walker(0.0) });
    state.set(1, &Note { player: player("red"), text: "secret".into() });
    game.advance(STEP);
    state.set(1, &Walker { player: Some(player("blue")), bag: vec![0; 300_000], ..walker(0.0) });
    state.set(1, &Note { player: player("blue"), text: "x".repeat(300_000) });
    assert!(game.mirror::<Walker>(blue)?[&1].bag.is_empty());
    assert_eq!(game.mirror::<Note>(blue)?[&1].text, "");
    game.expect_fault("in `Walker` 1")?;
    game.expect_fault("in `Note` 1")?;
    game.finish()
}

#[test]
fn a_new_entity_with_a_bad_value_is_not_added() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.sight(&player("red"), [0.0, 0.0], 5.0);
    state.set(1, &Tree { at: [f32::NAN, f32::NAN] });
    assert!(game.mirror::<Tree>(red)?.is_empty());
    game.expect_fault("it was not added")?;
    game.finish()
}

#[test]
fn an_id_that_one_sync_has_twice_is_a_fault() -> ServiceResult {
    let (mut game, state) = game();
    state.sync([(1, walker(0.0)), (1, walker(1.0))]);
    game.advance(STEP);
    game.expect_fault("has `Walker` 1 twice")?;
    game.finish()
}

#[test]
fn an_owner_keeps_their_fields_until_the_frame_that_names_the_next() -> ServiceResult {
    let (mut game, state) = game_with(Replication::default().every(3));
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    for round in 0..20 {
        let owner = if round % 8 < 4 { "red" } else { "blue" };
        state.set(1, &Walker { player: Some(player(owner)), bag: vec![7], ..walker(0.0) });
        tick_into(&mut game, red, &mut mirror);
        let seen = mirror.get::<Walker>(1)?.unwrap();
        assert_eq!(seen.player == Some(player("red")), seen.bag == [7], "in round {round}");
    }
    game.finish()
}

#[test]
fn each_of_a_crowd_sees_just_what_is_in_their_sight() -> ServiceResult {
    let (mut game, state) = game();
    let mut dice = playkernel::Dice::new(6);
    let mut crowd = Vec::new();
    for number in 0..20 {
        let name = format!("player{number}");
        crowd.push((game.join(name.as_str())?, player(&name)));
    }
    for _ in 0..20 {
        let mut trees = BTreeMap::new();
        for _ in 0..200 {
            let at = [dice.range(-50..50) as f32, dice.range(0..30) as f32];
            trees.insert(dice.range(0..300_u64), Tree { at });
        }
        state.sync(&trees);
        for (session, player) in &crowd {
            let [x, y] = [dice.range(-60..60) as f32, dice.range(-10..40) as f32];
            let radius = *dice.pick(&[0.0, 5.0, 25.0, f32::INFINITY]).unwrap();
            state.sight(player, [x, y], radius);
            let mut near = trees.clone();
            near.retain(|_, tree| (tree.at[0] - x).powi(2) + (tree.at[1] - y).powi(2) <= radius * radius);
            assert_eq!(game.mirror::<Tree>(*session)?, near);
        }
    }
    game.finish()
}
